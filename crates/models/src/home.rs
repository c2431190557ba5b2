//! Finds a published file: beside the project, in the cache, or by downloading it.

use std::env;
use std::path::{Path, PathBuf};

use reelpack_dataset::cache::{self, HubModel};
use reelpack_runtime::download::{self, Check};
use reelpack_runtime::progress::note;
use reelpack_runtime::{Error, Result};

use crate::hub;
use crate::sums::sha1_of;

const FOLDER: &str = "pretrained_models";

/// Where a model's authors publish a file.
#[derive(Clone, Copy)]
pub enum Home {
    Web {
        folder_url: &'static str,
        file: &'static str,
    },
    /// The same, for a file that many can only get from a stranger.
    Fading {
        folder_url: &'static str,
        file: &'static str,
        sha1: &'static str,
        /// A page that says where people have found copies.
        copies_url: &'static str,
    },
    /// A name on the Hugging Face Hub.
    Hub(&'static str),
    /// One that the user has named. Of a dataset's model, only its last part is known.
    Folder(&'static Path),
}

impl Home {
    /// What a copy is called: a file, or for the Hub a folder.
    pub fn name(self) -> &'static str {
        let path = match self {
            Self::Web { file: path, .. } | Self::Fading { file: path, .. } | Self::Hub(path) => path,
            Self::Folder(folder) => folder.to_str().unwrap_or_default(),
        };
        path.rsplit('/').next().unwrap_or(path)
    }

    /// A copy that is on this machine already.
    pub fn find(self) -> Option<PathBuf> {
        let folders = [FOLDER.into(), checkout().join(FOLDER), cache::folder()];
        let copy = folders.iter().find_map(|folder| hub::checkpoint_at(&folder.join(self.name())));
        match self {
            Self::Web { .. } | Self::Fading { .. } => copy,
            Self::Folder(folder) => hub::checkpoint_at(folder).or(copy),
            Self::Hub(name) => copy.or_else(|| hub::cached(hub_model(name))),
        }
    }

    /// Whether `copy` is the published file; `None` if there is no sum to tell by.
    pub(crate) fn has_sha1_of(self, copy: &Path) -> Result<Option<bool>> {
        let Self::Fading { sha1, .. } = self else { return Ok(None) };
        Ok(Some(sha1_of(&[copy.to_owned()])? == sha1))
    }

    /// A local copy, downloaded if there is none. `flag` is the option that takes one.
    pub(crate) fn locate(self, flag: &str, check: Check) -> Result<PathBuf> {
        if let Some(copy) = self.find() {
            return Ok(copy);
        }
        let copies = match self {
            Self::Fading { copies_url, sha1, .. } => {
                format!("People have found copies through {copies_url}; a true one has the SHA-1 {sha1}.\n")
            }
            _ => String::new(),
        };
        let add_remedy = |cause| {
            format!(
                "no {flag}: {cause}.\n{copies}Get {} and pass it with --{flag}, or put it in {FOLDER}/ or in {}/",
                self.name(),
                cache::folder().display()
            )
        };
        self.download(check).map_err(|error| error.reword_unavailable(add_remedy))
    }

    fn download(self, check: Check) -> Result<PathBuf> {
        match self {
            Self::Hub(name) => hub::locate(hub_model(name)),
            Self::Folder(folder) => Err(Error::Unavailable(format!("there is no checkpoint in {}", folder.display()))),
            Self::Web { folder_url, file } | Self::Fading { folder_url, file, .. } => {
                let folder_url = env::var("REELPACK_WEIGHTS_URL").unwrap_or_else(|_| folder_url.into());
                let url = format!("{}/{file}", folder_url.trim_end_matches('/'));
                let cached = cache::folder().join(self.name());
                note(format_args!("Downloading {url}"));
                download::fetch(&url, &cached, check)?;
                Ok(cached)
            }
        }
    }
}

/// The top of the checkout that Reelpack was built from, in which this crate is `crates/models`.
fn checkout() -> &'static Path {
    let this_crate = Path::new(env!("CARGO_MANIFEST_DIR"));
    this_crate.ancestors().nth(2).unwrap_or(this_crate)
}

fn hub_model(name: &str) -> HubModel<'_> {
    HubModel::parse(name).expect("the table's names are valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The published files cannot be part of the tests, so this takes the example of FIPS 180.
    #[test]
    fn only_a_true_copy_has_the_published_sum() {
        let sha1 = "a9993e364706816aba3e25717850c26c9cd0d89d";
        let home = Home::Fading { folder_url: "", file: "abc", sha1, copies_url: "" };
        let copy = tempfile::NamedTempFile::new().unwrap();
        for (content, matches) in [("abc", true), ("abd", false)] {
            std::fs::write(&copy, content).unwrap();
            assert_eq!(home.has_sha1_of(copy.path()).unwrap(), Some(matches));
        }
    }
}
