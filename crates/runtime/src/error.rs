//! Errors that stop a whole command. One bad input among many is a count in a summary instead.

use std::path::Path;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written, or holds the wrong thing.
    #[error(transparent)]
    File(#[from] reelpack_dataset::Error),
    /// Options that cannot go together.
    #[error("{0}")]
    Usage(String),
    /// Weights, a tokenizer, a device or a program that the job needs is not to be had.
    #[error("{0}")]
    Unavailable(String),
    /// The worker process could not run the network.
    #[error("{0}")]
    Worker(String),
    #[error("stopped on request; finished work is kept, and the same command resumes")]
    Stopped { signal: i32 },
}

impl Error {
    /// `problem` ends with the remedy.
    pub fn invalid(path: impl AsRef<Path>, problem: impl Into<String>) -> Self {
        reelpack_dataset::Error::invalid(path, problem).into()
    }

    /// The message for where the path is given already.
    pub fn without_path(self) -> String {
        match self {
            Self::File(reelpack_dataset::Error::Invalid { problem, .. }) => problem,
            Self::File(reelpack_dataset::Error::Io { source, .. }) => {
                format!("cannot be read ({source}); check the path and its permissions")
            }
            other => other.to_string(),
        }
    }

    /// Lets the caller add its remedy if something is not to be had.
    pub fn reword_unavailable(self, reword: impl FnOnce(String) -> String) -> Self {
        match self {
            Self::Unavailable(cause) => Self::Unavailable(reword(cause)),
            other => other,
        }
    }
}
