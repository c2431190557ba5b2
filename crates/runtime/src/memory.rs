//! Tells a lack of memory from a bug, when a process panics or dies.

use std::io::{self, ErrorKind};
use std::panic::PanicHookInfo;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::{fs, panic};

use rustix::process::{Resource, getrlimit};
use signal_hook::consts::SIGABRT;

pub const SHORTAGE: &str =
    "the system has no more memory or threads for us; raise the limit (see `ulimit -a`), or give fewer --threads";

/// Whether the system refuses allocations, as under `ulimit -v`. Otherwise it grants them and kills a process later.
pub fn is_limited() -> bool {
    let has_limit = [Resource::As, Resource::Data].into_iter().any(|resource| getrlimit(resource).current.is_some());
    has_limit || fs::read_to_string("/proc/sys/vm/overcommit_memory").is_ok_and(|mode| mode.trim() == "2")
}

/// Call it first thing in a panic hook. Libraries, and the standard one too, panic if they get no thread or no
/// mapping, and `errno` then still says why.
pub fn is_cause_of(panic: &PanicHookInfo) -> bool {
    let is_about_threads = || panic.payload_as_str().is_some_and(|message| message.contains("spawn thread"));
    io::Error::last_os_error().kind() == ErrorKind::OutOfMemory || is_about_threads()
}

/// From now on, a lack of memory ends the process with a message and this code, not with a panic or a core dump.
pub fn exit_on_shortage(code: i32) -> io::Result<()> {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if is_cause_of(panic) {
            eprintln!("error: {SHORTAGE}");
            signal_hook::low_level::exit(code);
        }
        usual(panic);
    }));
    // Rust says that an allocation failed, and aborts.
    signal_hook::flag::register_conditional_shutdown(SIGABRT, code, Arc::new(AtomicBool::new(is_limited()))).map(drop)
}
