//! The folders of videos that `--exclude` names. A dataset remembers their prints, and needs them no more.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use reelpack_dataset::id::Naming;
use reelpack_dataset::store::{Content, Record, Removed};
use reelpack_dataset::{Features, IoContext, Stamp, Xxh3};

use crate::progress::note;
use crate::sources::{Plan, VideoFile};
use crate::stages::analysis::{self, made_from};
use crate::worker::jobs::Crew;
use crate::{Result, stop};

pub struct Benchmarks {
    files: Vec<VideoFile>,
    crew: Crew,
}

impl Benchmarks {
    pub fn list(folders: &[PathBuf], crew: Crew) -> Result<Self> {
        let mut files = Vec::new();
        for folder in folders {
            // By their paths, since a benchmark may use one name in each of its subfolders.
            let plan = Plan::of_some(std::slice::from_ref(folder), Naming::Path)?;
            for rejected in &plan.rejected {
                note(format_args!("warning: --exclude passes over {}: {}", rejected.path.display(), rejected.failure));
            }
            files.extend(plan.videos);
        }
        Ok(Self { files, crew })
    }

    /// Analyses the videos, and adds those that are not among the `known` yet.
    pub fn add_to(&self, known: &mut Vec<Removed>, features: &Path) -> Result<()> {
        if self.files.is_empty() {
            return Ok(());
        }
        let record = |file: &VideoFile| {
            let path = file.path();
            Ok(Record::new(file.id(), &path, Stamp::of(&path).or_cannot("open", &path)?))
        };
        let records: Vec<Record> = self.files.par_iter().map(record).collect::<Result<_>>()?;
        analysis::complete(&Features::open(features)?, &Vec::from_iter(&records), self.crew)?;

        let keys: HashSet<_> = known.iter().filter_map(|video| video.analysis).collect();
        let describe = |(record, file): (&Record, &VideoFile)| {
            stop::check()?;
            let content = Content { bytes: record.bytes, xxh3: Some(Xxh3::of_file(&file.path())?) };
            Ok(Removed { id: file.id().into(), content: Some(content), analysis: Some(made_from(record)) })
        };
        let new = records.par_iter().zip(&self.files).filter(|(record, _)| !keys.contains(&made_from(record)));
        known.extend(new.map(describe).collect::<Result<Vec<_>>>()?);
        Ok(())
    }
}
