//! What the supervisor and its worker say to each other, as MessagePack over a socket.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::str::FromStr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::model::Model;
use crate::video::{Failure, Findings, Recipe};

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
            "auto" => Some(Self::Auto),
            "cpu" => Some(Self::Cpu),
            "cuda" => Some(Self::Cuda(None)),
            other => other.strip_prefix("cuda:").and_then(|card| card.parse().ok()).map(|card| Self::Cuda(Some(card))),
        }
        .ok_or("expected auto, cpu, cuda or cuda:N")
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

/// The supervisor's first message. Every later one is a [`Job`].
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

#[derive(Debug, Serialize, Deserialize)]
pub struct Job {
    pub ticket: u64,
    pub path: OsString,
    pub codec_threads: usize,
    /// Stop once this many rows are made.
    pub enough_rows: usize,
}

/// How the worker ended up running the network.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Engine {
    /// Such as "native avx2 int16".
    pub description: String,
    pub is_exact: bool,
    pub on_gpu: bool,
    /// Threads that run the network.
    pub lanes: usize,
    pub libraries: BTreeMap<String, String>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    Ready(Engine),
    /// Sent before the file is touched, so that a crash can be laid at its door.
    Started {
        ticket: u64,
    },
    Opened {
        ticket: u64,
        expected_seconds: Option<f64>,
    },
    /// `count` equal rows from row `first` on. Rows arrive in any order, even after `Ended`.
    Rows {
        ticket: u64,
        first: usize,
        count: usize,
        values: Vec<f32>,
        network_seconds: f64,
    },
    Ended {
        ticket: u64,
        ending: Ending,
        decode_seconds: f64,
    },
    Note(String),
    /// The worker cannot go on, and no video is to blame.
    Fatal(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Ending {
    Decoded {
        rows: usize,
        findings: Findings,
    },
    Failed(Failure),
    /// The video is damaged, and only one codec thread conceals damage the same way every time.
    NeedsOneThread,
}

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec(message).expect("plain data")
}

pub fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    socket.write_all(&encode(message))
}

/// `None` once the other side is gone.
pub fn receive<T: DeserializeOwned>(socket: &mut BufReader<UnixStream>) -> Option<T> {
    rmp_serde::from_read(socket).ok()
}
