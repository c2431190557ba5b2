//! Captions: [`read`] streams them from any format, [`dedup`] removes repeats, [`write`] saves them.

pub mod dedup;
pub(crate) mod read;
mod write;

/// One caption on screen, with times in seconds.
#[derive(Clone, Debug, PartialEq)]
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
