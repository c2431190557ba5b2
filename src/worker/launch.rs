//! Chooses a worker program, starts it, and talks to it.

use std::io::{self, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;
use std::{env, fs, iter, thread};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use reelpack_kernels::Isa;
use reelpack_runtime::storage::relay;
use reelpack_runtime::wait::{POLL, Wait};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::death::Death;
use super::libtorch;
use super::protocol::{self, Backend, Device, Setup};
use crate::models::Model;
use crate::progress::note;
use crate::{Error, Result};

const NATIVE_WORKER: &str = "reelpack-worker";
const TORCH_WORKER: &str = "reelpack-worker-torch";
/// Messages that may wait for the supervisor before the worker has to.
const MAX_UNREAD: usize = 4096;
/// Without these, glibc hands each tensor's memory back and faults it in again, which is half of a model's start-up.
const KEEP_FREED_MEMORY: [(&str, &str); 2] =
    [("MALLOC_MMAP_THRESHOLD_", "33554432"), ("MALLOC_TRIM_THRESHOLD_", "67108864")];

/// A worker program and the libraries that it needs.
#[derive(Clone)]
pub struct Launcher {
    program: PathBuf,
    libtorch: Option<PathBuf>,
}

impl Launcher {
    pub fn choose(setup: &Setup) -> Result<Self> {
        Self::choose_for(setup.model, setup.device, setup.backend)
    }

    pub fn choose_for(model: Model, device: Device, backend: Backend) -> Result<Self> {
        let runs_natively = model.card().runs_natively;
        let wants_cuda = matches!(device, Device::Cuda(_));
        match backend {
            Backend::Native if wants_cuda => {
                Err(Error::Usage("--backend native runs on the CPU, so it cannot go with --device cuda".into()))
            }
            Backend::Native if !runs_natively => {
                let others = Model::names_where(|card| card.runs_natively);
                Err(Error::Usage(format!("--backend native runs {others} only; leave it out for --model {model}")))
            }
            Backend::Native => Self::native(),
            Backend::Libtorch => Self::torch(model),
            Backend::Auto if wants_cuda || !runs_natively => Self::torch(model),
            Backend::Auto if libtorch_may_be_faster(device) => Self::torch(model).or_else(|error| {
                note(format_args!("warning: using the native CPU kernels, since {error}"));
                Self::native()
            }),
            Backend::Auto => Self::native(),
        }
    }

    pub fn native() -> Result<Self> {
        Ok(Self { program: find_program(NATIVE_WORKER)?, libtorch: None })
    }

    pub fn torch(model: Model) -> Result<Self> {
        if !cfg!(feature = "torch") {
            let needs =
                if model.card().runs_natively { "CUDA needs too".into() } else { format!("--model {model} needs") };
            return Err(Error::Unavailable(format!(
                "this build has no libtorch, which {needs}; build Reelpack with its `torch` feature"
            )));
        }
        Ok(Self { program: find_program(TORCH_WORKER)?, libtorch: Some(libtorch::find()?) })
    }

    /// Starts a worker on a task whose messages to us are of the type `M`.
    pub fn start<M: DeserializeOwned + Send + 'static>(&self, task: &str) -> Result<Worker<M>> {
        self.spawn(task).map_err(|error| Error::Worker(format!("cannot start {}: {error}", self.program.display())))
    }

    fn spawn<M: DeserializeOwned + Send + 'static>(&self, task: &str) -> io::Result<Worker<M>> {
        let (socket, theirs) = UnixStream::pair()?;
        let mut command = Command::new(&self.program);
        command.arg(task).stdin(OwnedFd::from(theirs)).stdout(io::stderr());
        command.envs(KEEP_FREED_MEMORY);
        relay::lend_to(&mut command);
        if let Some(folder) = &self.libtorch {
            libtorch::lend_to(&mut command, folder)?;
        }
        let events = read_from(socket.try_clone()?);
        let outbox = write_to(socket);
        Ok(Worker { child: command.spawn()?, outbox, events, was_asked: false })
    }
}

fn libtorch_may_be_faster(device: Device) -> bool {
    let has_kernels = Isa::available()[0] != Isa::PORTABLE;
    let has_gpu_driver = ["/dev/nvidiactl", "/dev/dxg"].iter().any(|node| Path::new(node).exists());
    !has_kernels || (device == Device::Auto && has_gpu_driver)
}

fn read_from<M: DeserializeOwned + Send + 'static>(socket: UnixStream) -> Receiver<M> {
    let (sender, events) = crossbeam_channel::bounded(MAX_UNREAD);
    let mut reader = BufReader::new(socket);
    thread::spawn(move || iter::from_fn(|| protocol::receive(&mut reader)).try_for_each(|event| sender.send(event)));
    events
}

/// Writes on a thread of its own, so that a frozen worker cannot block its supervisor.
fn write_to(mut socket: UnixStream) -> Sender<Vec<u8>> {
    let (outbox, waiting) = crossbeam_channel::unbounded::<Vec<u8>>();
    thread::spawn(move || waiting.iter().try_for_each(|message| socket.write_all(&message)));
    outbox
}

/// A running worker. Dropping it ends the process.
pub struct Worker<M> {
    child: Child,
    outbox: Sender<Vec<u8>>,
    /// Disconnects when the worker dies.
    pub events: Receiver<M>,
    was_asked: bool,
}

impl<M> Worker<M> {
    /// A worker that is already dead shows as the end of its events.
    pub fn give(&self, message: &impl Serialize) {
        let _ = self.outbox.send(protocol::encode(message));
    }

    /// Gives it a message and waits for its next.
    pub fn ask(&mut self, question: &impl Serialize, patience: Duration) -> Result<M> {
        self.give(question);
        let mut wait = Wait::new("the worker's first answer");
        if std::mem::replace(&mut self.was_asked, true) {
            wait.keep_quiet();
        }
        while wait.elapsed() < patience {
            wait.go_on()?;
            match self.events.recv_timeout(POLL) {
                Ok(answer) => return Ok(answer),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    let cause = self.cause_of_death();
                    return Err(Error::Worker(format!("the worker died ({cause}); check the free memory")));
                }
            }
        }
        Err(Error::Worker(format!("the worker gave no answer in {} s", patience.as_secs())))
    }

    /// How a worker whose events have ended died.
    pub fn cause_of_death(&mut self) -> Death {
        let _ = self.child.kill();
        Death(self.child.wait())
    }

    /// Whether any of its threads is held up by a disk, a mount or swapping: state D, in the words of `ps`.
    pub fn is_waiting_for_disk(&self) -> bool {
        let threads = fs::read_dir(format!("/proc/{}/task", self.child.id())).into_iter().flatten().flatten();
        let mut statuses = threads.filter_map(|thread| fs::read_to_string(thread.path().join("status")).ok());
        statuses.any(|status| status.contains("\nState:\tD"))
    }
}

impl<M> Drop for Worker<M> {
    fn drop(&mut self) {
        self.cause_of_death();
    }
}

/// Looks beside the running program, then on the PATH.
fn find_program(name: &str) -> Result<PathBuf> {
    let beside = env::current_exe().ok().and_then(|program| Some(program.parent()?.to_owned()));
    let on_path = env::var_os("PATH").unwrap_or_default();
    let mut candidates = beside.into_iter().chain(env::split_paths(&on_path)).map(|folder| folder.join(name));
    candidates
        .find(|path| path.is_file())
        .ok_or_else(|| Error::Unavailable(format!("{name} is not found; keep it beside reelpack, or on the PATH")))
}
