//! A worker's side of the relay.

use std::env;
use std::io::{self, ErrorKind, Read};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reelpack_dataset::Stamp;
use reelpack_dataset::mount::{self, Mount, Opened, ReadAt};

use super::{CHUNK_BYTES, VARIABLE, receive, send};
use crate::storage::lock;

/// Less than the usual stall timeout, so that a silent server is not taken for a fault of the video.
const PATIENCE: Duration = Duration::from_secs(100);

/// From now on, this worker opens mounted files through the program that started it.
pub fn mount() {
    mount::install(&Relay);
}

struct Relay;

impl Mount for Relay {
    fn stamp(&self, path: &Path) -> io::Result<Stamp> {
        Ok(self.open(path)?.stamp)
    }

    fn open(&self, path: &Path) -> io::Result<Opened> {
        let name = env::var(VARIABLE).map_err(|_| io::Error::other("the worker was given no way to read it"))?;
        let socket = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        let stamp: Stamp =
            rmp_serde::from_slice(&ask(&socket, path.as_os_str().as_bytes())?).map_err(io::Error::other)?;
        let line = Mutex::new(Line { socket: Ok(socket), start: 0, chunk: Vec::new() });
        Ok(Opened { stamp, content: Arc::new(Relayed { len: stamp.bytes, line }) })
    }
}

fn ask(socket: &UnixStream, question: &[u8]) -> io::Result<Vec<u8>> {
    send(socket, Ok(question)).and_then(|()| receive(socket)).map_err(|error| match error.kind() {
        ErrorKind::WouldBlock => io::Error::other(format!("its storage gave no answer in {} s", PATIENCE.as_secs())),
        _ => error,
    })
}

struct Relayed {
    len: u64,
    line: Mutex<Line>,
}

struct Line {
    /// Or the first error: a late answer would be taken for that to the next question.
    socket: Result<UnixStream, String>,
    /// Where the latest chunk begins in the file.
    start: u64,
    chunk: Vec<u8>,
}

impl ReadAt for Relayed {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if offset >= self.len {
            return Ok(0);
        }
        let mut line = lock(&self.line);
        let start = offset - offset % CHUNK_BYTES as u64;
        if line.start != start || line.chunk.is_empty() {
            let socket = line.socket.as_ref().map_err(|problem| io::Error::other(problem.clone()))?;
            let chunk = ask(socket, &start.to_le_bytes());
            line.chunk = chunk.inspect_err(|error| line.socket = Err(error.to_string()))?;
            line.start = start;
        }
        line.chunk.get((offset - start) as usize..).unwrap_or_default().read(buffer)
    }
}
