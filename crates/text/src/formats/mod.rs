//! A reader for each caption format. None knows where its file was found, or what becomes of its cues.

pub mod columns;
mod cue_row;
pub mod delimited;
pub mod grouped;
mod json;
pub mod json_lines;
pub mod markup;
pub mod parquet;
pub mod parsed;
pub mod pickle;
pub mod raw_caption;
pub mod subtitles;
pub mod transcript;
