//! Chooses a worker program, finds libtorch for it if it needs that, and starts it.

use std::io::{self, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use reelpack_kernels::Isa;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::protocol::{self, Backend, Device, Setup};
use crate::models::Model;
use crate::{Error, Result, stop};

const NATIVE_WORKER: &str = "reelpack-worker";
const TORCH_WORKER: &str = "reelpack-worker-torch";
/// How often a wait for a worker looks for a request to stop.
pub const POLL: Duration = Duration::from_millis(100);

/// A worker program and the libraries that it needs.
#[derive(Clone)]
pub struct Launcher {
    program: PathBuf,
    libtorch: Option<PathBuf>,
}

impl Launcher {
    pub fn choose(setup: &Setup) -> Result<Self> {
        let has_kernels = Isa::available()[0] != Isa::PORTABLE;
        let has_gpu_driver = ["/dev/nvidiactl", "/dev/dxg"].iter().any(|device| Path::new(device).exists());
        match (setup.backend, setup.device) {
            (Backend::Native, Device::Cuda(_)) => {
                Err(Error::Usage("--backend native runs on the CPU, so it cannot go with --device cuda".into()))
            }
            (Backend::Native, _) if !setup.model.card().runs_natively => {
                Err(Error::Usage(format!("--backend native runs S3D only; leave it out for --model {}", setup.model)))
            }
            (Backend::Native, _) => Self::native(),
            (Backend::Libtorch, _) | (_, Device::Cuda(_)) => Self::torch(setup.model),
            (Backend::Auto, _) if !setup.model.card().runs_natively => Self::torch(setup.model),
            (Backend::Auto, device) if !has_kernels || (device == Device::Auto && has_gpu_driver) => {
                Self::torch(setup.model).or_else(|error| {
                    crate::progress::note(format_args!("warning: using the native CPU kernels, since {error}"));
                    Self::native()
                })
            }
            (Backend::Auto, _) => Self::native(),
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
        Ok(Self { program: find_program(TORCH_WORKER)?, libtorch: Some(find_libtorch()?) })
    }

    /// Starts a worker on a task whose messages to us are of the type `M`.
    pub fn start<M: DeserializeOwned + Send + 'static>(&self, task: &str) -> Result<Worker<M>> {
        self.spawn(task).map_err(|error| Error::Worker(format!("cannot start {}: {error}", self.program.display())))
    }

    fn spawn<M: DeserializeOwned + Send + 'static>(&self, task: &str) -> io::Result<Worker<M>> {
        let (socket, theirs) = UnixStream::pair()?;
        let mut command = Command::new(&self.program);
        command.arg(task).stdin(OwnedFd::from(theirs)).stdout(io::stderr());
        if let Some(folder) = &self.libtorch {
            // libtorch maps every large tensor afresh, which huge pages make cheap.
            command.env("THP_MEM_ALLOC_ENABLE", "1");
            let inherited = env::var_os("LD_LIBRARY_PATH").filter(|paths| !paths.is_empty());
            let folders = [folder.clone()].into_iter().chain(inherited.iter().flat_map(env::split_paths));
            command.env("LD_LIBRARY_PATH", env::join_paths(folders).map_err(io::Error::other)?);
        }
        let mut reader = BufReader::new(socket.try_clone()?);
        let (sender, events) = crossbeam_channel::bounded(4096);
        let child = command.spawn()?;
        thread::spawn(move || {
            std::iter::from_fn(|| protocol::receive(&mut reader)).try_for_each(|event| sender.send(event))
        });
        let (outbox, waiting) = crossbeam_channel::unbounded::<Vec<u8>>();
        // On a thread of its own, so that a frozen worker cannot block its supervisor.
        thread::spawn(move || waiting.iter().try_for_each(|message| (&socket).write_all(&message)));
        Ok(Worker { child, outbox, events })
    }
}

/// A running worker. Dropping it ends the process.
pub struct Worker<M> {
    child: Child,
    outbox: Sender<Vec<u8>>,
    /// Disconnects when the worker dies.
    pub events: Receiver<M>,
}

impl<M> Worker<M> {
    /// A worker that is already dead shows as the end of its events.
    pub fn give(&self, message: &impl Serialize) {
        let _ = self.outbox.send(protocol::encode(message));
    }

    /// Gives it a message and waits for its next.
    pub fn ask(&mut self, question: &impl Serialize, patience: Duration) -> Result<M> {
        self.give(question);
        let began = Instant::now();
        while began.elapsed() < patience {
            match stop::check().map(|()| self.events.recv_timeout(POLL))? {
                Ok(answer) => return Ok(answer),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::Worker(format!(
                        "the worker died ({}); check the free memory",
                        self.cause_of_death()
                    )));
                }
            }
        }
        Err(Error::Worker(format!("the worker gave no answer in {} s", patience.as_secs())))
    }

    /// How a worker whose events have ended died.
    pub fn cause_of_death(&mut self) -> String {
        let _ = self.child.kill();
        self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string())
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

/// The folder with libtorch's libraries: the one that is set, the one built against, or Python's.
fn find_libtorch() -> Result<PathBuf> {
    let libraries = |folder: PathBuf| {
        [folder.join("lib"), folder].into_iter().find(|folder| folder.join("libtorch_cpu.so").exists())
    };
    if let Some(folder) = env::var_os("REELPACK_LIBTORCH") {
        let missing = || {
            Error::Unavailable(format!(
                "REELPACK_LIBTORCH is {folder:?}, which has no libtorch_cpu.so; set it to PyTorch's folder"
            ))
        };
        return libraries(folder.clone().into()).ok_or_else(missing);
    }
    let from_python = || {
        // Asks for the package's place, which is far quicker than importing it.
        let script = "import sys; sys.path.pop(0); from importlib import metadata, util\n\
                      if metadata.version('torch').startswith(sys.argv[1]): \
                      print(util.find_spec('torch').submodule_search_locations[0])";
        let output = Command::new("python3")
            .args(["-c", script, &format!("{}.", crate::LIBTORCH_VERSION)])
            .stderr(Stdio::null())
            .output()
            .ok()?;
        libraries(String::from_utf8(output.stdout).ok()?.strip_suffix('\n')?.into())
    };
    option_env!("BUILT_AGAINST_LIBTORCH").and_then(|folder| libraries(folder.into())).or_else(from_python).ok_or_else(
        || {
            let version = crate::LIBTORCH_VERSION;
            Error::Unavailable(format!(
                "libtorch {version} is not found; \
             run `pip install 'torch=={version}.*'`, or set REELPACK_LIBTORCH to its folder"
            ))
        },
    )
}
