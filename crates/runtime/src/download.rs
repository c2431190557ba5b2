//! Fetches weights and tokenizers into the user's cache.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fmt};

use reelpack_dataset::{NewFile, cache, tokenizer};
use ureq::tls::{RootCerts, TlsConfig};

use crate::progress::Progress;
use crate::{Error, Result, stop};

/// A model's tokenizer on the Hugging Face Hub, from the cache if it is there.
pub fn hub_tokenizer(model: &str) -> Result<PathBuf> {
    hub_file(model, tokenizer::FILE_NAME, |path| Ok(tokenizer::Plain::read(path).map(drop)?))
}

/// The same for any of its files.
pub fn hub_file(model: &str, file: &str, check: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let not_a_name = || Error::Unavailable(format!("{model} is not the name of a model on the Hub"));
    let path = cache::hub_folder(model).ok_or_else(not_a_name)?.join(file);
    if !path.exists() {
        let endpoint = env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
        let url = format!("{}/{model}/resolve/main/{file}", endpoint.trim_end_matches('/'));
        fetch(&url, env::var("HF_TOKEN").ok().as_deref(), &path, check)?;
    }
    Ok(path)
}

/// Saves `url` as `path`, provided that `check` accepts the content: servers answer a dead link
/// with a web page as often as with an error.
pub fn fetch(url: &str, token: Option<&str>, path: &Path, check: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let failed = |cause: &dyn fmt::Display| Error::Unavailable(format!("cannot download {url}: {cause}"));
    let mut file = NewFile::create(path)?;
    if path.exists() {
        // Another process fetched it while we waited for our turn.
        return Ok(());
    }
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    let config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("reelpack/", env!("CARGO_PKG_VERSION")))
        .timeout_connect(Some(Duration::from_secs(20)))
        .timeout_recv_response(Some(Duration::from_secs(300)))
        .timeout_recv_body(Some(Duration::from_secs(3 * 3600)));
    let mut request = config.build().new_agent().get(url);
    if let Some(token) = token {
        request = request.header("Authorization", format!("Bearer {token}"));
    }
    let body = request.call().map_err(|error| failed(&error))?.into_body();
    let progress = Progress::bytes("download", body.content_length().unwrap_or(0));
    let (mut reader, mut buffer) = (body.into_reader(), vec![0; 64 << 10]);
    while let len @ 1.. = reader.read(&mut buffer).map_err(|error| failed(&error))? {
        stop::check()?;
        file.append(&buffer[..len])?;
        progress.advance(len as u64);
    }
    let unusable = |error: Error| {
        failed(&format_args!("the server sent something else, such as a web page: it {}", error.without_path()))
    };
    check(file.sync()?).map_err(unusable)?;
    file.commit()?;
    Ok(())
}
