//! What is found out and decided about videos: for each [`video`] alone, and for the whole [`corpus`].

pub mod analysis;
pub mod caption_files;
pub mod corpus;
pub mod video;
