//! What a video file is: its length, size and codec, and the subtitle tracks inside it.

use std::path::Path;

use reelpack_dataset::store::{Failure, Video};
use reelpack_dataset::tables::{Column, Kind};
use serde_json::{Map, Value, json};

use super::VideoStage;
use crate::captions::embedded::Tags;
use crate::media::{self, TextTrack};

const TEXT_TRACKS: &str = "text_tracks";

pub struct Probe;

impl Probe {
    /// The labels of those that the stage has found, in the file's order.
    pub fn text_tracks(video: &Video) -> Vec<String> {
        let labels = video.facts.to_map().remove(TEXT_TRACKS);
        labels.and_then(|labels| serde_json::from_value(labels).ok()).unwrap_or_default()
    }
}

impl VideoStage for Probe {
    const NAME: &str = "probe";

    fn columns() -> Vec<Column> {
        vec![
            Column::new("duration", Kind::Float),
            Column::new("width", Kind::Int),
            Column::new("height", Kind::Int),
            Column::new("fps", Kind::Float),
            Column::new("codec", Kind::Text),
            Column::new("has_audio", Kind::Bool),
            Column::new(TEXT_TRACKS, Kind::Texts),
        ]
    }

    fn examine(video: &Path) -> Result<Map<String, Value>, Failure> {
        let description = media::describe(video)?;
        let Value::Object(mut columns) = json!(description) else { unreachable!("a struct is an object") };
        if !description.text_tracks.is_empty() {
            columns.insert(TEXT_TRACKS.into(), description.text_tracks.iter().map(label).collect());
        }
        Ok(columns)
    }
}

fn label(track: &TextTrack) -> String {
    let TextTrack { ref language, ref title, is_forced, is_commentary, is_for_the_deaf } = *track;
    Tags { language, title, is_forced, is_commentary, is_for_the_deaf }.label()
}
