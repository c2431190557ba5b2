//! Errors that name the file, the cause and the remedy.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{}: cannot {action}: {source}; {}", path.display(), remedy(path, source))]
    Io { path: PathBuf, action: &'static str, source: io::Error },
    /// The file's content is not what it should be. `problem` ends with the remedy.
    #[error("{}: {problem}", path.display())]
    Invalid { path: PathBuf, problem: String },
    /// The caller asked for something that cannot be.
    #[error("{0}")]
    Argument(String),
}

impl Error {
    pub fn invalid(path: impl AsRef<Path>, problem: impl Into<String>) -> Self {
        Self::Invalid { path: path.as_ref().to_owned(), problem: problem.into() }
    }

    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Io { source, .. } if source.kind() == ErrorKind::NotFound)
    }
}

fn remedy(path: &Path, error: &io::Error) -> &'static str {
    match error.kind() {
        _ if crate::mount::is_remote(path) => "check the address, the AWS settings and the server, then run again",
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
            "the disk or quota is full: make room, then run the same command again to resume"
        }
        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::IsADirectory | ErrorKind::AlreadyExists => {
            "check the path"
        }
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => "check the permissions",
        _ => "check the file and its disk, then run again",
    }
}

/// Adds the path, and what was being done to it, to an I/O error.
pub trait IoContext<T> {
    fn or_cannot(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> IoContext<T> for Result<T, E> {
    fn or_cannot(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { path: path.to_owned(), action, source: source.into() })
    }
}
