//! The main program's side of the relay.

use std::ffi::OsStr;
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::thread;

use rustix::net::sockopt::socket_peercred;
use rustix::process::geteuid;

use super::hashing::Hashing;
use super::{CHUNK_BYTES, VARIABLE, receive, send};
use crate::storage::location::Location;
use crate::wait::POLL;

/// Of the socket. It is abstract, so a killed program leaves no file behind.
static NAME: LazyLock<io::Result<String>> = LazyLock::new(listen);

/// Lets the worker that this command starts use the relay. Plain files need none, so a failure here shows only later.
pub fn lend_to(worker: &mut Command) {
    match &*NAME {
        Ok(name) => worker.env(VARIABLE, name),
        Err(_) => worker.env_remove(VARIABLE),
    };
}

fn listen() -> io::Result<String> {
    let name = format!("reelpack-{}-{:016x}", std::process::id(), fastrand::u64(..));
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
    thread::Builder::new().spawn(move || {
        for socket in listener.incoming() {
            // An abstract socket has no permissions of its own.
            let is_ours = |socket: &UnixStream| socket_peercred(socket).is_ok_and(|peer| peer.uid == geteuid());
            match socket {
                Ok(socket) if is_ours(&socket) => drop(thread::Builder::new().spawn(move || serve(&socket))),
                Ok(_) => {}
                Err(_) => thread::sleep(POLL),
            }
        }
    })?;
    Ok(name)
}

/// Until the worker closes the file.
fn serve(socket: &UnixStream) -> io::Result<()> {
    let path = receive(socket)?;
    let path = Path::new(OsStr::from_bytes(&path));
    let file = match Location::of(path).and_then(|location| location.open()) {
        Ok(file) => file,
        Err(error) => return send(socket, Err(error)),
    };
    send(socket, Ok(&rmp_serde::to_vec(&file.stamp).expect("plain data")))?;
    let file = Hashing::new(path, file);
    let mut chunk = vec![0; CHUNK_BYTES];
    loop {
        let offset = receive(socket)?.try_into().map_err(|_| io::ErrorKind::InvalidData)?;
        let read = file.fill_at(&mut chunk, u64::from_le_bytes(offset));
        send(socket, read.map(|len| &chunk[..len]))?;
    }
}
