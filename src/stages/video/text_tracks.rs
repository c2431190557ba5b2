//! Which subtitle tracks a video's file has inside it.

use std::path::Path;

use reelpack_dataset::store::{Failure, Video};
use reelpack_dataset::tables::{Column, Kind};
use serde_json::{Map, Value};

use super::VideoStage;
use crate::captions::embedded::Tags;
use crate::media::{self, TextTrack};

const COLUMN: &str = "text_tracks";

pub struct TextTracks;

impl TextTracks {
    /// Those that the stage has found, in the file's order.
    pub fn labels(video: &Video) -> Vec<String> {
        let labels = video.facts.to_map().remove(COLUMN);
        labels.and_then(|labels| serde_json::from_value(labels).ok()).unwrap_or_default()
    }
}

impl VideoStage for TextTracks {
    const NAME: &str = "text tracks";

    fn columns() -> Vec<Column> {
        vec![Column::new(COLUMN, Kind::Texts)]
    }

    fn examine(video: &Path) -> Result<Map<String, Value>, Failure> {
        let labels: Vec<String> = media::text_tracks(video)?.iter().map(label).collect();
        Ok((!labels.is_empty()).then(|| (COLUMN.to_owned(), labels.into())).into_iter().collect())
    }
}

fn label(track: &TextTrack) -> String {
    let TextTrack { ref language, ref title, is_forced, is_commentary, is_for_the_deaf } = *track;
    Tags { language, title, is_forced, is_commentary, is_for_the_deaf }.label()
}
