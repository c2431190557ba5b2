//! The rule that drops cues whose text does not match the picture.

use std::path::Path;

use reelpack_dataset::{Features, rows_between};

use crate::Result;
use crate::captions::{Cue, Track};
use crate::extract::Device;
use crate::model::probe;
use crate::text::{self, Matcher, mean_row};

pub const RULE: &str = "min_picture_match";

/// Features, and the text tower of the model that made them.
pub struct Pictures {
    features: Features,
    matcher: Matcher,
}

/// What the rule did to one video.
#[derive(Default)]
pub struct Mismatches {
    /// Each with its cosine.
    pub cues: Vec<(Cue, f32)>,
    /// Whether the video has no cue left that has a picture.
    pub took_all: bool,
}

impl Pictures {
    pub fn open(features: &Path, options: &text::Options, device: Device) -> Result<Self> {
        Ok(Self { features: Features::open(features)?, matcher: Matcher::open(features, options, device)? })
    }

    /// Takes out the cues whose cosine with the mean of their rows is below `limit`. Those that cannot
    /// be judged stay: without rows, or without a word that the tower knows.
    pub(super) fn remove_mismatches(&self, Track { id, cues }: &mut Track, limit: f64) -> Result<Mismatches> {
        let Some(file) = self.features.get(id)? else { return Ok(Mismatches::default()) };
        let rows = |cue: &Cue| rows_between([cue.start, cue.end], self.features.rows_per_second(), file.rows);
        let rows_to_judge = |cue: &Cue| rows(cue).filter(|_| self.matcher.tower.understands(&cue.text));
        let judged: Vec<_> = cues.iter().map(rows_to_judge).collect();
        let texts: Vec<&str> =
            cues.iter().zip(&judged).filter(|(_, rows)| rows.is_some()).map(|(cue, _)| &*cue.text).collect();
        let (mut embeddings, mut mismatches) = (self.matcher.tower.embed(&texts)?.into_iter(), Vec::new());
        for (cue, rows) in std::mem::take(cues).into_iter().zip(judged) {
            if let Some(rows) = rows {
                let mut pair = [embeddings.next().expect("one for each"), mean_row(&file, rows)?];
                self.matcher.check(&file, &pair[0])?;
                pair.iter_mut().for_each(|vector| probe::normalize(vector));
                let cosine: f32 = pair[0].iter().zip(&pair[1]).map(|(a, b)| a * b).sum();
                if f64::from(cosine) < limit {
                    mismatches.push((cue, cosine));
                    continue;
                }
            }
            cues.push(cue);
        }
        let has_picture = |cue: &Cue| rows(cue).is_some() && !cue.text.trim().is_empty();
        Ok(Mismatches { took_all: !mismatches.is_empty() && !cues.iter().any(has_picture), cues: mismatches })
    }
}
