//! The models: their frame recipes, their weights, and the networks that turn clips into rows.
//!
//! A [`Model`] is an entry of one table or an encoder from the Hub, and its [`Card`] says all that is particular to it. An executor takes a
//! [`Setup`] and gives a [`Loaded`] network: [`native`] runs on our own kernels, and `reelpack-torch` on libtorch.

mod card;
mod checkpoint;
mod executor;
mod home;
mod hub;
mod identity;
mod model;
pub mod native;
pub mod network;
pub mod probe;
mod published;
pub mod s3d;
mod setup;
pub mod speech;
mod sums;
mod table;
pub mod transformer;
mod weights;
pub mod words;

pub use card::{Architecture, BatchSizes, Card, Raw, RawKind, Row, Text, Values, Width, WindowRule};
pub use checkpoint::{Checkpoint, Parameters, STAND_IN_WARNING};
pub use executor::{ClipView, EmbedError, Engine, Executor, Loaded};
pub use home::Home;
pub use hub::CONFIG_FILE;
pub use identity::sha1_verdict;
pub use model::Model;
pub use reelpack_dataset::store::{Identity, PixelScale};
pub use setup::{Backend, Device, Precision, Setup};

/// The libtorch that `tch` binds. The set-up script reads it from here too.
pub const LIBTORCH_VERSION: &str = "2.11";
