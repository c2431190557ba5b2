//! What a video file is: its length, size and codec.

use std::path::Path;

use reelpack_dataset::store::Failure;
use reelpack_dataset::tables::{Column, Kind};
use serde_json::{Map, Value, json};

use super::VideoStage;
use crate::media;

pub struct Probe;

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
        ]
    }

    fn examine(video: &Path) -> Result<Map<String, Value>, Failure> {
        let Value::Object(columns) = json!(media::describe(video)?) else { unreachable!("a struct is an object") };
        Ok(columns)
    }
}
