//! Where downloads are kept: Reelpack's own cache, and the one that all clients of the Hugging Face Hub share.

use std::path::PathBuf;
use std::{env, fmt, fs};

const USUAL_REVISION: &str = "main";

/// `$XDG_CACHE_HOME/reelpack`, by default `~/.cache/reelpack`.
pub fn folder() -> PathBuf {
    user_cache().join("reelpack")
}

/// The file in which `hf auth login` saves its token.
pub fn hub_token_file() -> PathBuf {
    path_in("HF_TOKEN_PATH").unwrap_or_else(|| hub_home().join("token"))
}

fn hub_cache() -> PathBuf {
    path_in("HF_HUB_CACHE").or_else(|| path_in("HUGGINGFACE_HUB_CACHE")).unwrap_or_else(|| hub_home().join("hub"))
}

fn hub_home() -> PathBuf {
    path_in("HF_HOME").unwrap_or_else(|| user_cache().join("huggingface"))
}

fn user_cache() -> PathBuf {
    dirs::cache_dir().unwrap_or_else(|| ".cache".into())
}

/// The path in a variable of the environment. As in the Hub's Python client, it may begin with `~`.
fn path_in(variable: &str) -> Option<PathBuf> {
    let path = PathBuf::from(env::var_os(variable).filter(|value| !value.is_empty())?);
    match (path.strip_prefix("~"), dirs::home_dir()) {
        (Ok(rest), Some(home)) => Some(home.join(rest)),
        _ => Some(path),
    }
}

/// Whether a name from outside can be one part of a path or of a URL as it is.
pub fn is_plain_name(name: &str) -> bool {
    let is_plain = |c: u8| c.is_ascii_alphanumeric() || b"-_.".contains(&c);
    !name.is_empty() && !name.starts_with('.') && name.bytes().all(is_plain)
}

/// A model on the Hugging Face Hub, written `OWNER/NAME` or `OWNER/NAME@REVISION`.
///
/// In the Hub's cache, `refs/` gives each branch's commit, and `snapshots/` has a folder for each commit,
/// whose files are links into `blobs/`.
#[derive(Clone, Copy)]
pub struct HubModel<'a> {
    pub name: &'a str,
    /// A branch, a tag or a commit.
    pub revision: &'a str,
}

impl<'a> HubModel<'a> {
    /// `None` if that cannot be a model's name. Old models have no owner.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (name, revision) = text.split_once('@').unwrap_or((text, USUAL_REVISION));
        let is_valid = name.split('/').count() <= 2 && name.split('/').chain(revision.split('/')).all(is_plain_name);
        is_valid.then_some(Self { name, revision })
    }

    /// The folders that may hold its files, best first.
    pub fn folders(self) -> impl Iterator<Item = PathBuf> {
        [self.plain_folder()].into_iter().chain(self.commit().map(|commit| self.snapshot(&commit)))
    }

    /// One of its files, if that has been downloaded.
    pub fn cached(self, file: &str) -> Option<PathBuf> {
        self.folders().map(|folder| folder.join(file)).find(|path| path.is_file())
    }

    /// For files of no known commit: those from a plain web server, and those that earlier releases fetched.
    pub fn plain_folder(self) -> PathBuf {
        folder().join("hub").join(self.to_string().replace('/', "--"))
    }

    /// The commit that its revision stands for on this machine.
    pub fn commit(self) -> Option<String> {
        let Some(file) = self.ref_file() else { return Some(self.revision.to_owned()) };
        Some(fs::read_to_string(file).ok()?.trim().to_owned()).filter(|commit| is_plain_name(commit))
    }

    /// `None` if the revision is a commit itself.
    pub fn ref_file(self) -> Option<PathBuf> {
        let is_commit = self.revision.len() == 40 && self.revision.bytes().all(|c| c.is_ascii_hexdigit());
        (!is_commit).then(|| self.repository().join("refs").join(self.revision))
    }

    pub fn snapshot(self, commit: &str) -> PathBuf {
        self.repository().join("snapshots").join(commit)
    }

    pub fn blob(self, etag: &str) -> PathBuf {
        self.repository().join("blobs").join(etag)
    }

    /// The same from within a snapshot, so that the cache can be moved.
    pub fn link_to_blob(etag: &str) -> PathBuf {
        ["..", "..", "blobs", etag].iter().collect()
    }

    fn repository(self) -> PathBuf {
        hub_cache().join(format!("models--{}", self.name.replace('/', "--")))
    }
}

impl fmt::Display for HubModel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.revision {
            USUAL_REVISION => f.write_str(self.name),
            revision => write!(f, "{}@{revision}", self.name),
        }
    }
}
