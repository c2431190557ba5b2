//! Why a video has no features.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    BadName,
    IdClash,
    Unreadable,
    Empty,
    WebPage,
    Playlist,
    NotVideo,
    NoIndex,
    NoVideoTrack,
    UnknownCodec,
    Undecodable,
    Truncated,
    TooLarge,
    TooLong,
    Crashed,
    Stalled,
    NotFinite,
    OutOfMemory,
    DamagedArchive,
}

impl Cause {
    /// A short name, and what to do about it.
    fn texts(self) -> (&'static str, &'static str) {
        const AGAIN: &str = "download it again, or remove it";
        const RETRY: &str = "re-encode or remove it, or try again with --retry-failed";
        match self {
            Self::BadName => ("unusable name", "rename it"),
            Self::IdClash => ("id clash", "rename or remove all but one, or give --ids path to tell folders apart"),
            Self::Unreadable => ("unreadable", "check the path, its permissions and its disk, then run again"),
            Self::DamagedArchive => ("damaged archive", "its other members were read; download it again, or remove it"),
            Self::Empty => ("empty file", AGAIN),
            Self::WebPage => ("web page", AGAIN),
            Self::Playlist => ("playlist", "give the video files themselves"),
            Self::NotVideo => ("not a video", AGAIN),
            Self::NoIndex => ("no index", AGAIN),
            Self::NoVideoTrack => ("no video track", "download it with its picture, or remove it"),
            Self::UnknownCodec => ("unknown codec", "re-encode it, or build against an FFmpeg that has the codec"),
            Self::Undecodable => ("undecodable", AGAIN),
            Self::Truncated => ("truncated", "download it again, or keep what is there with --keep-truncated"),
            Self::TooLarge => ("picture too large", "scale it down"),
            Self::TooLong => ("too long", "cut it into parts"),
            Self::Crashed => ("crashed", RETRY),
            Self::Stalled => ("stalled", RETRY),
            Self::OutOfMemory => ("out of memory", "run again with more memory, or with fewer --threads"),
            Self::NotFinite => ("features not finite", "check the weights, then run with --retry-failed"),
        }
    }

    /// Whether it says nothing of the video, so that the next run should try again.
    pub fn is_of_machine(self) -> bool {
        matches!(self, Self::Unreadable | Self::OutOfMemory)
    }

    pub fn because(self, detail: impl fmt::Display) -> Failure {
        Failure { cause: self, detail: detail.to_string() }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.texts().0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{cause}: {detail}; {}", cause.texts().1)]
pub struct Failure {
    pub cause: Cause,
    pub detail: String,
}
