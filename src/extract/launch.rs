//! Chooses a worker program, finds libtorch for it if it needs that, and starts it.

use std::io::{self, BufReader};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, thread};

use crossbeam_channel::Receiver;
use reelpack_kernels::Isa;

use crate::worker::protocol::{self, Backend, Device, Event, Job, Setup};
use crate::{Error, Result};

const NATIVE_WORKER: &str = "reelpack-worker";
const TORCH_WORKER: &str = "reelpack-worker-torch";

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
            (Backend::Native, _) => Self::native(),
            (Backend::Libtorch, _) | (_, Device::Cuda(_)) => Self::torch(),
            (Backend::Auto, device) if !has_kernels || (device == Device::Auto && has_gpu_driver) => Self::torch()
                .or_else(|error| {
                    crate::progress::note(format_args!("warning: using the native CPU kernels, since {error}"));
                    Self::native()
                }),
            (Backend::Auto, _) => Self::native(),
        }
    }

    fn native() -> Result<Self> {
        Ok(Self { program: find_program(NATIVE_WORKER)?, libtorch: None })
    }

    fn torch() -> Result<Self> {
        if !cfg!(feature = "torch") {
            return Err(Error::Unavailable(
                "this build has no libtorch, which CUDA needs too; build Reelpack with its `torch` feature".into(),
            ));
        }
        Ok(Self { program: find_program(TORCH_WORKER)?, libtorch: Some(find_libtorch()?) })
    }

    pub fn start(&self, setup: &Setup) -> Result<Worker> {
        self.spawn(setup).map_err(|error| Error::Worker(format!("cannot start {}: {error}", self.program.display())))
    }

    fn spawn(&self, setup: &Setup) -> io::Result<Worker> {
        let (socket, theirs) = UnixStream::pair()?;
        let mut command = Command::new(&self.program);
        command.stdin(OwnedFd::from(theirs)).stdout(io::stderr());
        if let Some(folder) = &self.libtorch {
            // libtorch maps every large tensor afresh, which huge pages make cheap.
            command.env("THP_MEM_ALLOC_ENABLE", "1");
            let inherited = env::var_os("LD_LIBRARY_PATH").filter(|paths| !paths.is_empty());
            let folders = [folder.clone()].into_iter().chain(inherited.iter().flat_map(env::split_paths));
            command.env("LD_LIBRARY_PATH", env::join_paths(folders).map_err(io::Error::other)?);
        }
        // A worker that is already dead shows as the end of its events.
        let _ = protocol::send(&socket, setup);
        let mut reader = BufReader::new(socket.try_clone()?);
        let (sender, events) = crossbeam_channel::bounded(4096);
        let child = command.spawn()?;
        thread::spawn(move || {
            std::iter::from_fn(|| protocol::receive(&mut reader)).try_for_each(|event| sender.send(event))
        });
        let (jobs, waiting) = crossbeam_channel::unbounded::<Job>();
        // On a thread of its own, so that a frozen worker cannot block its supervisor.
        thread::spawn(move || waiting.iter().try_for_each(|job| protocol::send(&socket, &job)));
        Ok(Worker { child, jobs, events })
    }
}

/// A running worker. Dropping it ends the process.
pub struct Worker {
    child: Child,
    jobs: crossbeam_channel::Sender<Job>,
    /// Disconnects when the worker dies.
    pub events: Receiver<Event>,
}

impl Worker {
    pub fn give(&self, job: Job) {
        let _ = self.jobs.send(job);
    }

    /// How a worker whose events have ended died.
    pub fn cause_of_death(&mut self) -> String {
        let _ = self.child.kill();
        self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}

impl Drop for Worker {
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
