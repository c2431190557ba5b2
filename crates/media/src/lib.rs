//! All of Reelpack's use of FFmpeg. It opens the one local file that it is given, and nothing else.
//!
//! [`describe`] says what a video is, [`ClipReader`] turns it into clips of RGB bytes, [`analyze`] finds
//! its shots, [`cut`] makes MP4 files of its parts, and [`thumbnails`] picks a few small pictures.
//!
//! Inside, `input` opens the file, `container` gives its packets and `decoder` its pictures. `clock` says how
//! many frames of the output each picture fills, and `picture` scales those that fill any, with `tone` for HDR.
//! `machine` keeps the faults of a disk or of memory from being blamed on a video.

mod analysis;
mod clips;
mod clock;
mod container;
mod decoder;
mod description;
mod extent;
#[allow(unsafe_code)]
mod ffi;
mod frames;
mod graph;
mod input;
mod limits;
mod machine;
mod orientation;
mod picture;
mod playback;
mod processor;
mod reader;
mod shortcut;
mod size;
mod sound;
mod text_tracks;
mod thumbnails;
mod tone;

pub use analysis::{Analyzed, analyze};
pub use clips::{CutClip, Cutting, cut};
pub use description::{Description, describe, is_hdr};
pub use ffi::ffmpeg_version;
pub use frames::FrameReader;
pub use limits::{MAX_PIXELS, MAX_SECONDS};
pub use reader::{Clip, ClipReader, Findings};
pub use reelpack_dataset::store::{Cause, Failure, Recipe, Scaler};
pub use sound::{SAMPLE_RATE, Sound, SoundReader};
pub use text_tracks::{Subtitles, TextTrack, subtitles};
pub use thumbnails::{Thumbnail, thumbnails};
