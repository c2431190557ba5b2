//! A worker's side of its socket, and how its life ends.

use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process;
use std::sync::{Arc, Mutex, MutexGuard};

use reelpack_runtime::memory;
use reelpack_runtime::storage::relay;
use serde::Serialize;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::protocol;

/// The exit code of a worker that could get no memory, or no thread.
pub const OUT_OF_MEMORY: i32 = 12;

/// The way back to the program that started us.
pub struct Outbox(Mutex<UnixStream>);

impl Outbox {
    pub fn send(&self, message: &impl Serialize) {
        if protocol::send(&lock(&self.0), message).is_err() {
            leave(1);
        }
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the process")
}

/// Ends the process without running destructors of libraries that other threads are using.
pub fn leave(code: i32) -> ! {
    signal_hook::low_level::exit(code)
}

/// Takes up the socket that is our standard input. From then on a panic ends the worker, for the
/// supervisor to deal with.
pub fn connect() -> (BufReader<UnixStream>, Outbox) {
    relay::mount();
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if memory::is_cause_of(panic) {
            leave(OUT_OF_MEMORY);
        }
        report_panic(panic);
        process::abort()
    }));
    open_socket().unwrap_or_else(|_| {
        eprintln!("This program is started by `reelpack extract`; run that instead.");
        leave(2)
    })
}

fn open_socket() -> io::Result<(BufReader<UnixStream>, Outbox)> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.local_addr()?;
    // Terminals and schedulers signal every process. Only the supervisor may decide to stop, or it
    // would blame our death on a video.
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    Ok((BufReader::new(socket.try_clone()?), Outbox(Mutex::new(socket))))
}

/// Runs `load` on a pool that is for it alone: afterwards each thread has work of its own.
pub fn on_threads<T: Send>(threads: usize, load: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("threads start").install(load)
}
