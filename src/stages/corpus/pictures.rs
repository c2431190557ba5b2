//! Sets cues against their rows of features, by the text tower of the model that made those.

use std::path::Path;

use reelpack_dataset::{Features, rows_between};

use crate::Result;
use crate::captions::Track;
use crate::captions::curate::{Likeness, PictureJudge};
use crate::models::probe;
use crate::text::{self, Matcher, check_width, mean_row};

pub struct Pictures {
    features: Features,
    matcher: Matcher,
}

impl Pictures {
    pub fn open(features: &Path, options: &text::Options) -> Result<Self> {
        Ok(Self { features: Features::find(features)?, matcher: Matcher::open(features, options)? })
    }
}

impl PictureJudge for Pictures {
    fn compare(&self, track: &Track) -> Result<Vec<Likeness>> {
        let mut likenesses = vec![Likeness::NoPicture; track.cues.len()];
        let Some(file) = self.features.get(&track.id)? else { return Ok(likenesses) };

        let mut judged = Vec::new();
        for (place, cue) in track.cues.iter().enumerate() {
            match rows_between([cue.start, cue.end], self.features.rows_per_second(), file.rows) {
                Some(rows) if self.matcher.tower.understands(&cue.text) => judged.push((place, rows)),
                Some(_) => likenesses[place] = Likeness::UnknownWords,
                None => {}
            }
        }
        let texts: Vec<&str> = judged.iter().map(|(place, _)| &*track.cues[*place].text).collect();
        let embeddings = self.matcher.tower.embed(&texts)?;
        for ((place, rows), text) in judged.into_iter().zip(embeddings) {
            let picture = mean_row(&file, rows)?;
            check_width(self.matcher.model, &file, &text)?;
            likenesses[place] = Likeness::Cosine(cosine(text, picture));
        }
        Ok(likenesses)
    }
}

fn cosine(mut a: Vec<f32>, mut b: Vec<f32>) -> f32 {
    probe::normalize(&mut a);
    probe::normalize(&mut b);
    a.iter().zip(&b).map(|(a, b)| a * b).sum()
}
