//! The libtorch worker's task of running CLIP's text tower. It answers each list of texts' ids.

use std::ffi::OsString;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::process::{self, leave};
use super::protocol::{self, Device};
use crate::Result;

pub const TASK: &str = "texts";
/// How long an answer may take, the first of which waits for libtorch to load.
pub const PATIENCE: Duration = Duration::from_secs(1800);

/// The first message.
#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub weights: OsString,
    pub device: Device,
}

pub type Embeddings = Result<Vec<Vec<f32>>, String>;

pub fn serve<Tower: Fn(&[Vec<u32>]) -> Embeddings>(load: impl FnOnce(&Setup) -> Result<Tower>) -> ! {
    let (mut inbox, outbox) = process::connect();
    let Some(setup) = protocol::receive(&mut inbox) else { leave(1) };
    let tower = load(&setup);
    while let Some(texts) = protocol::receive::<Vec<Vec<u32>>>(&mut inbox) {
        outbox.send(&tower.as_ref().map_err(ToString::to_string).and_then(|tower| tower(&texts)));
    }
    leave(0)
}
