//! Runs a build on Slurm: a job array extracts, and a job that depends on it packs.

use std::ffi::OsString;
use std::io::Write;
use std::num::NonZeroU32;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::{Error, Result};
use reelpack_dataset::IoContext;

#[derive(Clone, Debug)]
pub struct Options {
    /// Tasks in the extraction array
    pub tasks: NonZeroU32,
    /// GPUs for each extraction task, as for sbatch --gpus: 1, or a100:2
    pub gpus: Option<String>,
    /// Resources for each extraction task, as for sbatch --gres
    pub gres: Option<String>,
    /// Cores for each task [default: 16 with a GPU, else the cluster's]
    pub cpus_per_task: Option<NonZeroU32>,
    pub partition: Option<String>,
    /// [default: --partition]
    pub pack_partition: Option<String>,
    /// Time limit of each job, as for sbatch --time. A task that nears it is requeued.
    pub time: Option<String>,
    /// Times that a job is requeued after it was killed or ran out of time
    pub max_requeues: u32,
    /// Further options for both jobs. Those that are about [`HARDWARE`] go to the extraction alone.
    pub sbatch: Vec<String>,
    pub extract_sbatch: Vec<String>,
    pub pack_sbatch: Vec<String>,
}

/// How the options of sbatch start that ask for cards, or for the nodes that have them.
const HARDWARE: [&str; 12] = [
    "--gres",
    "--gpu",
    "-G",
    "--tres-",
    "--cpus-per-gpu",
    "--mem-per-gpu",
    "--ntasks-per-gpu",
    "--constraint",
    "-C",
    "--nodelist",
    "-w",
    "--prefer",
];

/// Variables that would make sbatch run a job otherwise than the scripts rely on.
const NEVER_INHERITED: [&str; 3] = ["SBATCH_ARRAY_INX", "SBATCH_NO_REQUEUE", "SBATCH_WAIT"];

impl Default for Options {
    fn default() -> Self {
        Self {
            tasks: NonZeroU32::new(16).expect("not zero"),
            gpus: None,
            gres: None,
            cpus_per_task: None,
            partition: None,
            pack_partition: None,
            time: None,
            max_requeues: 20,
            sbatch: Vec::new(),
            extract_sbatch: Vec::new(),
            pack_sbatch: Vec::new(),
        }
    }
}

impl Options {
    pub fn asks_for_a_gpu(&self) -> bool {
        let others = self.sbatch.iter().chain(&self.extract_sbatch);
        let is_for_gpus = |option: &String| {
            option.starts_with("--gpus")
                || option.starts_with("-G")
                || (option.starts_with("--gres") && option.contains("gpu"))
        };
        self.gpus.is_some()
            || self.gres.as_ref().is_some_and(|gres| gres.contains("gpu"))
            || others.into_iter().any(is_for_gpus)
    }
}

/// What the two jobs run: whole `reelpack build` command lines, for the current folder.
pub struct Commands {
    pub extract: Vec<OsString>,
    pub pack: Vec<OsString>,
}

/// The extraction array and the packing job.
pub struct Jobs {
    pub extract: Job,
    pub pack: Job,
}

pub struct Job {
    pub script: Vec<u8>,
    /// The options of its `#SBATCH` lines.
    directives: Vec<String>,
    needs_no_gpu: bool,
}

/// The ids of the two jobs.
pub struct Submitted {
    pub extract: String,
    pub pack: String,
}

impl Jobs {
    pub fn new(commands: &Commands, out: &Path, options: &Options) -> Result<Self> {
        let option = |name: &str, value: &Option<String>| value.as_ref().map(|value| format!("--{name}={value}"));
        let logs = std::path::absolute(out.join("logs")).or_cannot("open", out)?;
        let logs = logs.display().to_string().replace('%', "%%");
        let cores = options.cpus_per_task.map(NonZeroU32::get).or(options.asks_for_a_gpu().then_some(16));
        let common = |stage: &str, log: &str| {
            let mut directives =
                vec![format!("--job-name=reelpack-{stage}"), format!("--output={logs}/{stage}-{log}.log")];
            directives.extend(["--open-mode=append", "--nodes=1", "--requeue", "--signal=B:USR1@60"].map(String::from));
            directives.extend(option("time", &options.time));
            directives.extend(cores.map(|cores| format!("--cpus-per-task={cores}")));
            directives
        };

        let mut extract = common("extract", "%A_%a");
        extract.push(format!("--array=0-{}", options.tasks.get() - 1));
        extract.extend(option("partition", &options.partition));
        extract.extend(option("gpus", &options.gpus));
        extract.extend(option("gres", &options.gres));
        extract.extend(options.sbatch.iter().chain(&options.extract_sbatch).cloned());
        let part = format!("--split \"$SLURM_ARRAY_TASK_ID/{}\"", options.tasks);

        let mut pack = common("pack", "%j");
        pack.extend(option("partition", &options.partition).filter(|_| options.pack_partition.is_none()));
        pack.extend(
            options.sbatch.iter().filter(|option| !HARDWARE.iter().any(|start| option.starts_with(start))).cloned(),
        );
        pack.extend(option("partition", &options.pack_partition));
        pack.extend(options.pack_sbatch.iter().cloned());
        Ok(Self {
            extract: Job {
                script: script(&extract, &commands.extract, &part, options.max_requeues)?,
                directives: extract,
                needs_no_gpu: false,
            },
            pack: Job {
                script: script(&pack, &commands.pack, "--pack-only", options.max_requeues)?,
                directives: pack,
                needs_no_gpu: true,
            },
        })
    }

    pub fn submit(&self, out: &Path) -> Result<Submitted> {
        std::fs::create_dir_all(out.join("logs")).or_cannot("create", out)?;
        let extract = self.extract.submit(None)?;
        // After any outcome: packing says what is missing, where `afterok` would wait for ever.
        let pack = self.pack.submit(Some(format!("--dependency=afterany:{extract}"))).map_err(|error| {
            Error::Unavailable(format!(
                "{error}\nThe extraction was submitted as job {extract}; cancel it, or pack by hand"
            ))
        })?;
        Ok(Submitted { extract, pack })
    }
}

fn script(directives: &[String], command: &[OsString], arguments: &str, max_requeues: u32) -> Result<Vec<u8>> {
    let mut header = String::from("#!/bin/bash\n");
    for directive in directives {
        if directive.contains(|c: char| c.is_control() || c == '"' || c == '\\') {
            return Err(Error::Usage(format!(
                "{directive:?} cannot go into a Slurm script; leave out quotes, backslashes and line breaks"
            )));
        }
        header += &match directive.split_once('=') {
            Some((name, value)) if value.contains([' ', '#', '\'']) => format!("#SBATCH {name}=\"{value}\"\n"),
            _ => format!("#SBATCH {directive}\n"),
        };
    }
    let quote = |words: &[OsString]| {
        shlex::bytes::try_join(words.iter().map(|word| word.as_bytes())).expect("arguments have no NUL")
    };
    let folder = std::env::current_dir().or_cannot("open", Path::new("."))?;
    let ending = format!(
        r#" {arguments} &
job=$!
# Slurm warns a minute before the time limit.
trap 'kill -TERM "$job"' USR1
while wait "$job"; status=$?; kill -0 "$job" 2>/dev/null; do :; done

# 3 means finished, with some videos failed.
if ((status == 0 || status == 3)); then exit 0; fi
if ((status > 128 && ${{SLURM_RESTART_COUNT:-0}} < {max_requeues})); then
    scontrol requeue "${{SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}}${{SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}}"
fi
exit "$status"
"#
    );
    Ok([header.as_bytes(), b"\ncd ", &quote(&[folder.into()]), b" || exit\n", &quote(command), ending.as_bytes()]
        .concat())
}

impl Job {
    /// Returns its id.
    fn submit(&self, dependency: Option<String>) -> Result<String> {
        let mut command = Command::new("sbatch");
        command.arg("--parsable").args(dependency);
        // `SBATCH_*` variables override a script's lines, and only arguments override those.
        for directive in &self.directives {
            match directive.split_once(' ').filter(|(name, _)| !name.contains('=')) {
                Some((name, value)) => command.args([name, value.trim()]),
                None => command.arg(directive),
            };
        }
        for (name, _) in std::env::vars_os() {
            let name = name.to_string_lossy();
            let is_about_gpus =
                name.starts_with("SBATCH_") && ["GPU", "GRES", "TRES"].iter().any(|word| name.contains(word));
            if NEVER_INHERITED.contains(&&*name) || (is_about_gpus && self.needs_no_gpu) {
                command.env_remove(&*name);
            }
        }
        let mut run = || {
            let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
            // If sbatch leaves early, its own message says why.
            let _ = child.stdin.take().expect("piped").write_all(&self.script);
            child.wait_with_output()
        };
        let output = run().map_err(|error| {
            Error::Unavailable(format!("cannot run sbatch ({error}); submit from a Slurm login node, or use --dry-run"))
        })?;
        if !output.status.success() {
            let reason = String::from_utf8_lossy(&output.stderr);
            return Err(Error::Unavailable(format!("sbatch refused the job: {}", reason.trim())));
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim().split(';').next().unwrap_or_default().to_owned())
    }
}
