//! Streams the rows of tables, whatever they are about: cues or metadata.

pub mod delimited;
pub mod input;
pub mod json;
pub mod json_lines;
pub mod parquet;
