//! A reader for each caption format. None knows where its file was found, or what becomes of its cues.

pub mod ass;
pub mod benchmarks;
pub mod columns;
mod hls;
mod json;
pub mod markup;
pub mod parsed;
pub mod pickle;
pub mod sample;
pub mod subtitles;
pub mod table;
pub mod transcript;
pub mod written_list;
pub mod xml;
