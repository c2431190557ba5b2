//! What every long job shares: its [`Error`], its [`progress`] on the terminal, a clean [`stop`] on request,
//! and the slow ways to its inputs, which are to [`scan`] folders, to read archives and S3 as [`storage`], and to
//! [`download`].

mod cores;
pub mod download;
mod error;
mod groups;
pub mod memory;
pub mod panics;
pub mod progress;
pub mod scan;
pub mod stop;
pub mod storage;
pub mod wait;

pub use cores::cores;
pub use error::{Error, Result};
pub use groups::Groups;
pub use reelpack_dataset::IoContext;
