//! What the supervisor and its worker say to each other, as MessagePack over a socket.

use std::ffi::OsString;
use std::io::{self, BufReader, Write};
use std::os::unix::net::UnixStream;

use reelpack_pictures::Analysis;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::media::{Failure, Findings};
pub use crate::models::{Backend, Device, Engine, Precision, Setup};

/// The supervisor's first message is a [`Setup`], and every later one is this.
#[derive(Debug, Serialize, Deserialize)]
pub struct Job {
    pub ticket: u64,
    pub path: OsString,
    pub codec_threads: usize,
    /// Stop once this many rows are made.
    pub enough_rows: usize,
    /// Whether to analyse its pictures on the way.
    pub analyze: bool,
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
        analysis: Option<Box<Analysis>>,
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
