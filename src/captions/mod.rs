//! Captions: a [`Source`] streams them from any format, [`dedup`] removes repeats, and [`curate`]
//! removes videos.

pub mod curate;
pub mod dedup;
pub mod info;
pub(crate) mod minhash;
pub(crate) mod read;
pub mod stats;
pub(crate) mod write;

use serde::{Deserialize, Serialize};

pub use read::{Losses, Source};

/// One caption on screen, with times in seconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cue {
    pub start: f64,
    pub end: f64,
    pub text: String,
}

/// The captions of one video.
#[derive(Clone, Debug, PartialEq)]
pub struct Track {
    pub id: String,
    pub cues: Vec<Cue>,
}

/// Thai, Lao, Myanmar, Khmer, Chinese and Japanese, which put no spaces between words.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3000}'..='\u{30ff}'
        | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}
