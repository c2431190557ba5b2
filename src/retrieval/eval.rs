//! Text-to-video retrieval on a benchmark's clips, from stored features.

use std::fmt;
use std::path::Path;

use ndarray::ArrayView2;
use rayon::prelude::*;
use reelpack_dataset::Features;
use reelpack_dataset::downstream::{Annotations, Filmed, Set};
use serde::Serialize;

use crate::models::probe;
use crate::progress::{Progress, counted};
use crate::text::{Matcher, Options, check_width, mean_row};
use crate::{Error, Result, stop};

/// Texts that are embedded at a time, and those of them that one core ranks at a time.
const TEXT_BATCH: usize = 2048;
const RANK_BATCH: usize = 256;

#[derive(Debug, Serialize)]
pub struct Scores {
    pub set: String,
    /// The percentage of texts whose own clip is among the first 1, 5 and 10.
    #[serde(rename = "R@1")]
    pub recall_at_1: f64,
    #[serde(rename = "R@5")]
    pub recall_at_5: f64,
    #[serde(rename = "R@10")]
    pub recall_at_10: f64,
    pub median_rank: f64,
    /// What was ranked.
    pub texts: usize,
    pub clips: usize,
    /// In the whole set, and those of them that have no features.
    pub videos: usize,
    pub missing_videos: usize,
    /// Clips that start after their video's last row.
    pub late_clips: usize,
}

impl fmt::Display for Scores {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { set, recall_at_1, recall_at_5, recall_at_10, median_rank, missing_videos, .. } = self;
        writeln!(f, "{set}, text to video: {} against {}", counted(self.texts, "text"), counted(self.clips, "clip"))?;
        writeln!(f, "R@1 {recall_at_1:.1}  R@5 {recall_at_5:.1}  R@10 {recall_at_10:.1}  median rank {median_rank}")?;
        write!(f, "{missing_videos} of {} missing", counted(self.videos, "video"))?;
        if self.late_clips > 0 {
            write!(f, "; {} after the end of the features", counted(self.late_clips, "clip"))?;
        }
        if missing_videos + self.late_clips > 0 {
            write!(f, ". Those are left out, which makes the task easier than the published one.")?;
        }
        Ok(())
    }
}

/// Without a `set`, it takes the usual test set of the `annotations`.
pub fn eval(features: &Path, annotations: &Path, set: Option<Set>, options: &Options) -> Result<Scores> {
    let files = Annotations::open(annotations)?;
    let set = set.map_or_else(|| usual_test(&files.sets()), Ok)?;
    let filmed = Filmed::new(files.clips(set)?, &Features::find(features)?)?;
    let matcher = Matcher::open(features, options)?;

    let clips = filmed.clips.par_iter().map(|(_, file, rows)| mean_row(file, rows.clone()));
    let mut clips: Vec<Vec<f32>> = clips.collect::<Result<_>>()?;
    // Each as its authors do: MIL-NCE takes the plain mean, and CLIP's users the cosine.
    if matcher.model.text()?.scores_by_cosine() {
        clips.iter_mut().for_each(|clip| probe::normalize(clip));
    }
    let clips = clips.concat();

    let texts =
        filmed.clips.iter().enumerate().flat_map(|(at, (clip, ..))| clip.texts.iter().map(move |text| (at, &**text)));
    let (owners, texts): (Vec<usize>, Vec<&str>) = texts.unzip();
    let (mut ranks, progress) = (Vec::new(), Progress::described("eval", texts.len() as u64));
    for (owners, texts) in owners.chunks(TEXT_BATCH).zip(texts.chunks(TEXT_BATCH)) {
        stop::check()?;
        let embeddings = matcher.tower.embed(texts)?;
        check_width(matcher.model, &filmed.clips[0].1, &embeddings[0])?;
        let batches = embeddings.par_chunks(RANK_BATCH).zip(owners.par_chunks(RANK_BATCH));
        ranks.par_extend(batches.flat_map_iter(|(texts, owners)| rank(&texts.concat(), owners, &clips, filmed.width)));
        progress.advance(texts.len() as u64);
    }

    ranks.sort_unstable();
    let recall = |within| 100.0 * ranks.partition_point(|&rank| rank <= within) as f64 / ranks.len() as f64;
    Ok(Scores {
        set: set.to_string(),
        recall_at_1: recall(1),
        recall_at_5: recall(5),
        recall_at_10: recall(10),
        median_rank: (ranks[(ranks.len() - 1) / 2] + ranks[ranks.len() / 2]) as f64 / 2.0,
        texts: ranks.len(),
        clips: filmed.clips.len(),
        videos: filmed.videos,
        missing_videos: filmed.missing_videos.len(),
        late_clips: filmed.late_clips,
    })
}

fn usual_test(sets: &[Set]) -> Result<Set> {
    let tests = || sets.iter().copied().filter(|set| !set.is_for_training());
    let first = tests().next().filter(|first| tests().all(|set| set.is_youcook2() == first.is_youcook2()));
    first.ok_or_else(|| {
        let names: Vec<_> = sets.iter().map(Set::to_string).collect();
        Error::Usage(format!(
            "the annotations have no one usual test set; give --test with one of {}",
            names.join(", ")
        ))
    })
}

/// The place of each text's own clip, from 1. It comes last among those with the same score, so
/// features that tell nothing apart score nothing.
fn rank(texts: &[f32], owners: &[usize], clips: &[f32], width: usize) -> Vec<usize> {
    let matrix = |values| ArrayView2::from_shape((<[f32]>::len(values) / width, width), values).expect("whole rows");
    let scores = matrix(texts).dot(&matrix(clips).t());
    let rows = scores.rows().into_iter().zip(owners);
    rows.map(|(scores, &own)| scores.len() - scores.iter().filter(|&&score| score < scores[own]).count()).collect()
}
