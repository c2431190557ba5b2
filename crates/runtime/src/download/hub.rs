//! Fetches files from the Hugging Face Hub into the cache that its other clients use, and obeys their variables.
//!
//! The `hf-hub` crate would do this, but as of 1.0 it cannot resume a download, nor check one before it is cached.

use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use reelpack_dataset::cache::{self, HubModel};
use reelpack_dataset::{remove_if_present, sha256, tokenizer, write_file};
use ureq::http::{StatusCode, Uri};

use super::http::{Request, Response};
use super::retry::{Setback, Tries};
use super::{Check, save};
use crate::{Error, IoContext, Result};

const USUAL_ENDPOINT: &str = "https://huggingface.co";
const MAX_RENAMES: usize = 5;
const SHA256_DIGITS: usize = 64;

/// A model's tokenizer, from the cache if it is there.
pub fn hub_tokenizer(model: &str) -> Result<PathBuf> {
    let not_a_name = || Error::Unavailable(format!("{model} is not the name of a model on the Hub"));
    let model = HubModel::parse(model).ok_or_else(not_a_name)?;
    hub_file(model, &[tokenizer::FILE_NAME], &|path| Ok(tokenizer::Plain::read(path).map(drop)?))
}

/// The first of these files that the cache has or else that the model has. A file is passed over only if the Hub
/// says that there is none.
pub fn hub_file(model: HubModel, choices: &[&str], check: Check) -> Result<PathBuf> {
    if let Some(cached) = choices.iter().find_map(|file| model.cached(file)) {
        return Ok(cached);
    }
    let wanted = choices.join(" or ");
    if let Some(variable) = ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"].into_iter().find(|name| is_on(name)) {
        return Err(Error::Unavailable(format!("{model} has no {wanted} in the cache, and {variable} is set")));
    }
    for file in choices {
        if let Some(offer) = Offer::find(model, file)? {
            return offer.download(model, file, check);
        }
    }
    Err(Error::Unavailable(format!("the Hub has no {wanted} of {model}")))
}

/// A file that the server has.
struct Offer {
    url: String,
    /// A plain web server, as opposed to the Hub, gives none.
    origin: Option<Origin>,
}

struct Origin {
    commit: String,
    /// For a large file, its SHA-256.
    etag: String,
}

impl Offer {
    /// A branch stays at the commit that the cache has, so that fetching one file does not lose track of the others.
    fn find(model: HubModel, file: &str) -> Result<Option<Self>> {
        let latest = Self::ask(model, file)?;
        let latest_commit = latest.as_ref().and_then(|offer| offer.origin.as_ref()).map(|origin| &origin.commit);
        match model.commit() {
            Some(cached) if latest_commit.is_some_and(|latest| *latest != cached) => {
                Ok(Self::ask(HubModel { revision: &cached, ..model }, file)?.or(latest))
            }
            _ => Ok(latest),
        }
    }

    fn ask(model: HubModel, file: &str) -> Result<Option<Self>> {
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| USUAL_ENDPOINT.into());
        let revision = model.revision.replace('/', "%2F");
        let url = format!("{}/{}/resolve/{revision}/{file}", endpoint.trim_end_matches('/'), model.name);
        let mut tries = Tries::new(&url);
        let response = loop {
            match head(&url) {
                Ok(response) => break response,
                Err(setback) => tries.wait_after(setback)?,
            }
        };
        Ok((response.status != StatusCode::NOT_FOUND).then(|| Self { origin: Origin::of(&response), url }))
    }

    fn download(self, model: HubModel, file: &str, check: Check) -> Result<PathBuf> {
        let request = Request::get(&self.url).with_token(token());
        let Some(Origin { commit, etag }) = self.origin else {
            let path = model.plain_folder().join(file);
            return save(&request, &path, check).map(|()| path);
        };
        save(&request, &model.blob(&etag), &|path| check_digest(path, &etag).and_then(|()| check(path)))?;
        let path = model.snapshot(&commit).join(file);
        link(&path, model, &etag)?;
        if let Some(ref_file) = model.ref_file() {
            write_file(&ref_file, commit.as_bytes())?;
        }
        Ok(path)
    }
}

impl Origin {
    fn of(response: &Response) -> Option<Self> {
        let commit = response.header("x-repo-commit")?;
        let etag = response.header("x-linked-etag").or(response.header("etag"))?;
        let etag = etag.trim_start_matches("W/").trim_matches('"');
        // Both become names of files.
        [commit, etag].into_iter().all(cache::is_plain_name).then(|| Self { commit: commit.into(), etag: etag.into() })
    }
}

/// Follows redirects within the Hub, as for a renamed model, but not the one to where a large file is stored:
/// that redirect itself describes the file.
fn head(url: &str) -> Result<Response, Setback> {
    let ask = |url: &str| Request::head(url).with_token(token()).send().map_err(suggest_login);
    let mut response = ask(url)?;
    for _ in 0..MAX_RENAMES {
        let location = response.header("location").filter(|_| response.status.is_redirection());
        let Some(next) = location.and_then(|path| on_same_host(url, path)) else { break };
        response = ask(&next)?;
    }
    Ok(response)
}

fn on_same_host(url: &str, location: &str) -> Option<String> {
    let url: Uri = url.parse().ok()?;
    let is_path = location.starts_with('/') && !location.starts_with("//");
    is_path.then_some(format!("{}://{}{location}", url.scheme()?, url.authority()?))
}

fn suggest_login(setback: Setback) -> Setback {
    match setback {
        Setback::Denied(cause) => {
            Setback::Denied(format!("{cause}; a private or gated model needs `hf auth login` or HF_TOKEN"))
        }
        other => other,
    }
}

fn check_digest(path: &Path, etag: &str) -> Result<()> {
    if etag.len() == SHA256_DIGITS && sha256(path)? != etag {
        return Err(Error::invalid(path, "has not the SHA-256 that the Hub states; try again"));
    }
    Ok(())
}

/// Makes `path`, in a snapshot, lead to a blob.
fn link(path: &Path, model: HubModel, etag: &str) -> Result<()> {
    let snapshot = path.parent().expect("it is in a snapshot");
    fs::create_dir_all(snapshot).or_cannot("create", snapshot)?;
    if path.is_symlink() && !path.exists() {
        remove_if_present(path)?;
    }
    let linked = match symlink(HubModel::link_to_blob(etag), path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        // Some file systems have no links.
        Err(_) => fs::rename(model.blob(etag), path),
        Ok(()) => Ok(()),
    };
    Ok(linked.or_cannot("create", path)?)
}

fn token() -> Option<String> {
    let token = variable("HF_TOKEN").or_else(|| fs::read_to_string(cache::hub_token_file()).ok())?;
    Some(token.trim().to_owned()).filter(|token| !token.is_empty() && !is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str()))
}
