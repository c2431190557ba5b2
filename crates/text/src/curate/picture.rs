//! The rule that drops cues whose text does not match the picture.

use std::mem;

use reelpack_runtime::Result;

use super::decision::DroppedCue;
use crate::track::Track;

/// Sets texts against pictures, as a model with a text tower can.
pub trait PictureJudge: Sync {
    /// One answer for each cue.
    fn compare(&self, track: &Track) -> Result<Vec<Likeness>>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Likeness {
    /// The video has no features for the cue's time.
    NoPicture,
    /// The model knows no word of the text.
    UnknownWords,
    /// Between the text's embedding and the picture's.
    Cosine(f32),
}

/// What the rule did to one video.
#[derive(Default)]
pub struct Mismatches {
    pub dropped: Vec<DroppedCue>,
    /// Whether it left no cue that has a picture.
    pub took_all: bool,
}

/// Takes out the cues whose cosine is below `limit`. Those that cannot be judged stay.
pub fn drop_mismatches(track: &mut Track, judge: &dyn PictureJudge, limit: f64) -> Result<Mismatches> {
    let likenesses = judge.compare(track)?;
    assert_eq!(likenesses.len(), track.cues.len(), "a judge answers for each cue");
    let mut dropped = Vec::new();
    let mut keeps_a_picture = false;
    for (cue, likeness) in mem::take(&mut track.cues).into_iter().zip(likenesses) {
        match likeness {
            Likeness::Cosine(cosine) if f64::from(cosine) < limit => dropped.push(DroppedCue { cue, cosine }),
            _ => {
                keeps_a_picture |= likeness != Likeness::NoPicture && !cue.is_blank();
                track.cues.push(cue);
            }
        }
    }
    Ok(Mismatches { took_all: !dropped.is_empty() && !keeps_a_picture, dropped })
}
