//! Lets workers read mounted files through the main program. So all share one set of indices and one cache, each byte
//! is fetched once, and the process that parses videos has no code for archives or the network.
//!
//! A connection is one open file. The worker sends its path, and gets its stamp. Then it sends offsets, and gets
//! the bytes there.

mod client;
mod hashing;
mod server;

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;

pub use client::mount;
pub(super) use hashing::finish_hash;
pub use server::lend_to;

/// The variable that gives a worker the socket's name.
const VARIABLE: &str = "REELPACK_RELAY";
/// The most that one answer holds.
const CHUNK_BYTES: usize = 64 << 10;

/// A message is some bytes, or the text of an error. A negative length marks the latter.
fn send(mut socket: &UnixStream, message: io::Result<&[u8]>) -> io::Result<()> {
    let framed = match message {
        Ok(bytes) => [&(bytes.len() as i32).to_le_bytes(), bytes].concat(),
        Err(error) => {
            let text = error.to_string();
            [&(!(text.len() as i32)).to_le_bytes(), text.as_bytes()].concat()
        }
    };
    socket.write_all(&framed)
}

fn receive(mut socket: &UnixStream) -> io::Result<Vec<u8>> {
    let mut len = [0; 4];
    socket.read_exact(&mut len)?;
    let len = i32::from_le_bytes(len);
    let mut bytes = vec![0; len.max(!len) as usize];
    socket.read_exact(&mut bytes)?;
    if len < 0 { Err(io::Error::other(String::from_utf8_lossy(&bytes))) } else { Ok(bytes) }
}
