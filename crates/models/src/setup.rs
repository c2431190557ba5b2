//! Which network to run, where and how.

use std::ffi::OsString;
use std::str::FromStr;

use reelpack_dataset::store::Recipe;
use serde::{Deserialize, Serialize};

use crate::model::Model;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Device {
    /// Every GPU if there is one, else the CPU.
    #[default]
    Auto,
    Cpu,
    /// One card, or every visible one.
    Cuda(Option<usize>),
}

impl FromStr for Device {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(None)),
            other => match other.strip_prefix("cuda:").map(str::parse) {
                Some(Ok(card)) => Ok(Self::Cuda(Some(card))),
                _ => Err("expected auto, cpu, cuda or cuda:N"),
            },
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Backend {
    /// Our own kernels on x86-64 processors, libtorch elsewhere
    #[default]
    Auto,
    /// Our own CPU kernels
    Native,
    Libtorch,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Precision {
    /// The fastest arithmetic that stays within 2e-2 of f32 on a probe clip
    #[default]
    Auto,
    /// True f32
    Exact,
}

/// All that an executor needs to load a network.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    pub model: Model,
    pub weights: OsString,
    pub recipe: Recipe,
    /// Values in a row.
    pub width: usize,
    pub device: Device,
    pub backend: Backend,
    pub precision: Precision,
    pub threads: usize,
    pub batch_size: Option<usize>,
}

impl Setup {
    /// Whether rows are taken from before the model's last step.
    pub fn is_raw(&self) -> bool {
        self.model.card().raw_kind_at(self.width).is_some()
    }
}
