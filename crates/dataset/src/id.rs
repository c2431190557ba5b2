//! What a video is called, and when two spellings are one name.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use unicode_normalization::{UnicodeNormalization, is_nfc};
use xxhash_rust::xxh3::xxh3_128;

/// In bytes; with `.npy`, the longest file name.
pub(crate) const LONGEST: usize = 251;
/// What stands for a slash, since an id is a file name.
const FOLDER_SEPARATOR: &str = "__";

pub const VIDEO_EXTENSIONS: &[&str] = &[
    "mp4", "webm", "mkv", "avi", "mov", "m4v", "flv", "f4v", "wmv", "asf", "mpg", "mpeg", "mpe", "m1v", "m2v", "vob",
    "ts", "mts", "m2ts", "m2t", "3gp", "3g2", "ogv", "ogg", "ogm", "rm", "rmvb", "mxf", "nut", "dv", "divx", "qt",
    "ivf", "y4m", "gif", "wtv", "h264", "264", "h265", "265", "hevc",
];

/// Which part of a video's path is its id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Naming {
    /// The file's name: `cats/001.mp4` is `001`.
    #[default]
    Name,
    /// Its folders too: `cats/001.mp4` is `cats__001`.
    Path,
}

impl Naming {
    /// The id for a path that is relative to the folder that was named, and has no extension.
    pub fn id(self, path: &str) -> Cow<'_, str> {
        match (self, path.rsplit_once('/')) {
            (_, None) => path.into(),
            (Self::Name, Some((_, name))) => name.into(),
            (Self::Path, Some(_)) => path.trim_start_matches("./").replace('/', FOLDER_SEPARATOR).into(),
        }
    }

    /// The id that a table means, where it may have a file's name or path instead, with either kind of slash.
    pub fn id_of_listed(self, video: &str) -> Cow<'_, str> {
        let path = without_video_extension(video);
        if path.contains('\\') { self.id(&path.replace('\\', "/")).into_owned().into() } else { self.id(path) }
    }
}

/// Stands for an id, in less memory. Ids that differ only in Unicode normalisation have one key:
/// macOS hands out `é` as two characters, and most else as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key([u64; 2]);

impl Key {
    pub fn of(id: &str) -> Self {
        Self(bytemuck::cast(xxh3_128(normalized(id).as_bytes())))
    }
}

/// In Unicode's composed form.
pub fn normalized(id: &str) -> Cow<'_, str> {
    if id.is_ascii() || is_nfc(id) { id.into() } else { id.nfc().collect::<String>().into() }
}

/// Why this cannot be a video's id, if it cannot. An id is a file name and a line of a list.
pub fn problem(id: &str) -> Option<&'static str> {
    if id.is_empty() || id.trim() != id {
        Some("is empty, or starts or ends with white space")
    } else if id.contains(|c: char| c == '/' || c.is_control() || matches!(c, '\u{2028}' | '\u{2029}')) {
        Some("contains a slash, a line break or a control character")
    } else if id.len() > LONGEST {
        Some("is longer than 251 bytes")
    } else {
        None
    }
}

pub fn without_video_extension(name: &str) -> &str {
    match name.rsplit_once('.') {
        Some((stem, extension)) if VIDEO_EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(extension)) => stem,
        _ => name,
    }
}
