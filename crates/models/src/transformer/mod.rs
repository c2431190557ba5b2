//! The transformers of CLIP, X-CLIP, SigLIP, DINOv2, ViT and Whisper, described once.
//!
//! [`Vision`], [`TextStack`] and [`Whisper`] read a checkpoint, and say in which order its layers run. An executor
//! supplies only the [`Ops`]: our kernels do on a CPU, and libtorch on a GPU.

mod config;
mod decoding;
mod family;
mod layer;
mod ops;
mod positions;
mod reader;
mod text;
mod vision;
mod whisper;

pub use decoding::{Attended, Decoding};
pub use family::Family;
pub(crate) use family::Kind;
pub use ops::{Ops, Shape};
pub use reelpack_kernels::dense::{Activation, Attention, Before, Norm, Sight};
pub use text::TextStack;
pub use vision::{Patching, Vision};
pub use whisper::Whisper;
