//! `shots.parquet`.

use std::path::Path;

use rayon::prelude::*;
use reelpack_dataset::generation::Draft;
use reelpack_dataset::store::Video;
use reelpack_dataset::tables::{Shot, ShotCursor, ShotTable, ShotsWriter};
use reelpack_dataset::{Checksum, Features, Fingerprint, layout};

use super::Output;
use crate::account::Account;
use crate::corpus::Corpus;
use crate::ledger::{Ledger, fingerprint};
use crate::stages::analysis::Analyses;
use crate::{Result, stop};

/// Videos whose shots are read at a time.
const BATCH: usize = 4096;

pub struct Shots;

impl Output for Shots {
    fn name(&self) -> &'static str {
        "shots"
    }

    fn write(&self, corpus: &Corpus, draft: &Draft, ledger: &Ledger) -> Result<Account> {
        let videos = corpus.in_order_of_tables();
        let analyzed = Fingerprint::of_each(videos.iter().map(|video| (&video.id, video.analysis)));
        let made_from = fingerprint((layout::SHOTS_TABLE, analyzed));
        ledger.or_write(made_from, &draft.folder().join(layout::SHOTS_TABLE), |path| {
            let analyses = Analyses::read(&Features::open(&draft.dataset().join(layout::FEATURES))?)?;
            // A dataset that was copied without its features has their shots only in this table.
            let is_lost = |video: &&Video| video.analysis.is_some_and(|made_from| analyses.get(made_from).is_none());
            let published =
                videos.iter().any(is_lost).then(|| ShotTable::open(&draft.dataset().join(layout::SHOTS_TABLE)));
            write(&videos, &analyses, published.transpose()?.flatten().as_ref(), path)
        })?;
        Ok(Account::default())
    }
}

/// Where a video's analysis is lost, its shots are those that were `published`.
pub fn write(videos: &[&Video], analyses: &Analyses, published: Option<&ShotTable>, path: &Path) -> Result<Checksum> {
    let shots_of = |cursor: &mut ShotCursor, video: &&Video| -> Result<Vec<Shot>> {
        let Some(made_from) = video.analysis else { return Ok(Vec::new()) };
        match (analyses.get(made_from), published) {
            (Some(saved), _) => Ok(analyses.shots(saved)?.into_iter().map(row).collect()),
            (None, Some(table)) => Ok(table.get(&video.id, cursor)?),
            (None, None) => Ok(Vec::new()),
        }
    };
    let mut writer = ShotsWriter::create(path)?;
    for videos in videos.chunks(BATCH) {
        stop::check()?;
        let shots: Vec<Vec<Shot>> = videos.par_iter().map_init(ShotCursor::default, shots_of).collect::<Result<_>>()?;
        videos.iter().zip(shots).try_for_each(|(video, shots)| writer.append(&video.id, &shots))?;
    }
    Ok(writer.commit()?)
}

fn row(reelpack_pictures::Shot { start, end, motion }: reelpack_pictures::Shot) -> Shot {
    Shot { start, end, motion }
}
