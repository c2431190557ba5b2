//! Where downloads are kept.

use std::path::PathBuf;

/// `$XDG_CACHE_HOME/reelpack`, by default `~/.cache/reelpack`.
pub fn folder() -> PathBuf {
    dirs::cache_dir().unwrap_or_else(|| ".cache".into()).join("reelpack")
}

/// The folder for a model of the Hugging Face Hub; `None` if that cannot be a model's name.
pub fn hub_folder(model: &str) -> Option<PathBuf> {
    let is_plain = |part: &str| {
        !part.starts_with('.')
            && !part.is_empty()
            && part.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_.".contains(&c))
    };
    let is_name = model.split('/').count() <= 2 && model.split('/').all(is_plain);
    is_name.then(|| folder().join("hub").join(model.replace('/', "--")))
}
