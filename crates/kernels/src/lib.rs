//! Convolution, transformers, max-pooling, resizing and scoring for video on one CPU core, behind safe functions.
//!
//! Activations are [`Volume`]s of `f32` in planes of 16 channels. A [`Conv`] cuts its input into
//! Winograd tiles and multiplies them in `f32` or in 16-bit integers; see [`Arithmetic`].
//! The instruction set is chosen at run time through [`Isa`].

// Loops over constant ranges are unrolled into registers; closures would lose the target features.
#![allow(clippy::needless_range_loop)]

mod conv;
pub mod dense;
mod differences;
mod dot;
mod memory;
mod pool;
mod resize;
mod simd;
mod tile;
mod volume;

pub use conv::{Arithmetic, Conv, Filter, MAX_INPUTS, Scratch};
pub use differences::sum_of_differences;
pub use dot::{Values, dot_rows};
pub use memory::{Arena, Memory};
pub use pool::Pool;
pub use resize::{Resizer, Taps, vectorized};
pub use simd::Isa;
pub use volume::{BLOCK, Shape, View, Volume};
