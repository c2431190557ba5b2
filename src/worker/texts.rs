//! The libtorch worker's task of running CLIP's text tower. It answers each list of texts' ids.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::process::{self, leave};
use super::protocol::{self, Device};
use crate::Result;
use crate::models::EmbedError;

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

/// The whole life of a worker. If the tower cannot be loaded, the reason is its answer to every question.
pub fn serve<Tower>(
    load: impl FnOnce(&Path, Device) -> Result<Tower>,
    embed: impl Fn(&Tower, &[Vec<u32>]) -> Result<Vec<Vec<f32>>, EmbedError>,
) -> ! {
    let (mut inbox, outbox) = process::connect();
    let Some(setup) = protocol::receive::<Setup>(&mut inbox) else { leave(1) };
    let tower = load(Path::new(&setup.weights), setup.device);
    while let Some(texts) = protocol::receive::<Vec<Vec<u32>>>(&mut inbox) {
        let answer: Embeddings = match &tower {
            Ok(tower) => embed(tower, &texts).map_err(|error| error.to_string()),
            Err(error) => Err(error.to_string()),
        };
        outbox.send(&answer);
    }
    leave(0)
}
