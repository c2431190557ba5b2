//! The store is the dataset: all that is known of each video. Lists, shards and tables are views of it.
//!
//! It has two halves. [`Features`] holds what is done for each video alone, by any number of machines at once:
//! rows, [`Records`] and [`Facts`]. The [`Store`] holds what one build decided about them all, and is replaced
//! whole, with the views. Each file has one type here, which alone reads and writes it.

mod cues;
mod facts;
mod failure;
mod features;
mod journal;
mod manifest;
mod plan;
mod recipe;
mod records;
mod settings;
mod state;
mod transcripts;
mod video;

use std::fs::File;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

pub use cues::{CueFile, CueWriter, Span};
pub use facts::{Fact, Facts};
pub use failure::{Cause, Failure};
pub use features::{Features, FeaturesManifest};
pub use journal::{Journal, now};
pub use manifest::{Manifest, Origins, Sources};
pub use plan::SavedPlan;
pub use recipe::{PixelScale, Processor, Recipe, Scaler};
pub use records::{History, Record, Records};
pub use settings::{BuildSettings, Identity, Settings, TokenSettings};
pub use state::{Removed, State};
pub use transcripts::{HeardFile, Outcome, Transcription, Transcripts};
pub use video::{Bar, Columns, Content, Curation, Place, Reason, Text, Video};

use crate::{Checksum, Error, IoContext, NewFile, Result};

/// Videos that are turned into JSON at a time.
const BATCH: usize = 4096;

/// The folder `store` of a dataset.
#[derive(Clone, Copy)]
pub struct Store<'a>(pub &'a Path);

impl Store<'_> {
    pub fn videos_file(self) -> PathBuf {
        self.0.join("videos.jsonl")
    }

    /// Each video's deduplicated cues, as they were read: nothing in it is masked.
    pub fn cues_file(self) -> PathBuf {
        self.0.join("cues.dat")
    }

    /// The cues of the videos whose text curation has changed.
    pub fn curated_file(self) -> PathBuf {
        self.0.join("curated.dat")
    }

    /// A copy of curation's block list, which had this file name.
    pub fn block_list(self, name: &Path) -> PathBuf {
        self.0.join("block_list").join(name.file_name().unwrap_or_default())
    }

    /// A copy of the tokenizer that the dataset was built with.
    pub fn tokenizer(self) -> PathBuf {
        self.0.join(crate::tokenizer::FILE_NAME)
    }

    pub fn read_videos(self) -> Result<Vec<Video>> {
        let path = self.videos_file();
        let mut videos = Vec::new();
        journal::for_each_batch(File::open(&path).or_cannot("open", &path)?, &path, |lines| {
            let parsed: Result<Vec<Video>, _> = lines.par_lines().map(serde_json::from_str).collect();
            let damaged = |error| Error::invalid(&path, format!("is damaged ({error}); {}", Self::REMEDY));
            videos.extend(parsed.map_err(damaged)?);
            Ok(())
        })?;
        Ok(videos)
    }

    pub fn write_videos(self, videos: &[Video]) -> Result<Checksum> {
        let path = self.videos_file();
        let mut file = NewFile::create(&path)?;
        let lines = |videos: &[Video]| {
            let mut lines = Vec::new();
            for video in videos {
                serde_json::to_writer(&mut lines, video).expect("plain data");
                lines.push(b'\n');
            }
            lines
        };
        for batch in videos.chunks(BATCH) {
            let pieces: Vec<Vec<u8>> = batch.par_chunks(BATCH / 16).map(lines).collect();
            pieces.iter().try_for_each(|piece| file.append(piece))?;
        }
        file.commit()
    }

    pub fn lost_its_cues() -> Error {
        Error::invalid(crate::layout::STORE, format!("has lost a file of cues; {}", Self::REMEDY))
    }

    const REMEDY: &'static str =
        "restore it from a backup, or delete its folder to have the next build start from the published files";
}
