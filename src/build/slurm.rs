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
    /// Cores for each task [default: 16 with --gpus, else the cluster's]
    pub cpus_per_task: Option<NonZeroU32>,
    pub partition: Option<String>,
    /// [default: --partition]
    pub pack_partition: Option<String>,
    /// Time limit of each job, as for sbatch --time. A task that nears it is requeued.
    pub time: Option<String>,
    /// Times that a job is requeued after it was killed or ran out of time
    pub max_requeues: u32,
    /// A further option for both jobs, such as --sbatch=--mem=16G
    pub sbatch: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            tasks: NonZeroU32::new(16).expect("not zero"),
            gpus: None,
            cpus_per_task: None,
            partition: None,
            pack_partition: None,
            time: None,
            max_requeues: 20,
            sbatch: Vec::new(),
        }
    }
}

/// The batch scripts of the extraction array and of the packing job.
pub struct Scripts {
    pub extract: Vec<u8>,
    pub pack: Vec<u8>,
}

impl Scripts {
    /// `command` is a whole `reelpack build` command line, to be run in the current folder.
    pub fn new(command: &[OsString], out: &Path, options: &Options) -> Result<Self> {
        let directive =
            |name: &str, value: Option<&dyn ToString>| value.map(|value| format!("--{name}={}", value.to_string()));
        let text = |value: &Option<String>, name| directive(name, value.as_ref().map(|value| value as _));
        let logs =
            std::path::absolute(out.join("logs")).or_cannot("open", out)?.display().to_string().replace('%', "%%");
        let cores = options.cpus_per_task.map(NonZeroU32::get).or(options.gpus.as_ref().map(|_| 16));
        let shared = [text(&options.time, "time"), directive("cpus-per-task", cores.as_ref().map(|cores| cores as _))];
        let script = |stage: &str, log: &str, own: &[Option<String>], arguments: &str| {
            let mut directives =
                vec![format!("--job-name=reelpack-{stage}"), format!("--output={logs}/{stage}-{log}.log")];
            directives.extend(["--open-mode=append", "--nodes=1", "--requeue", "--signal=B:USR1@60"].map(String::from));
            directives.extend(own.iter().chain(&shared).flatten().chain(&options.sbatch).cloned());
            script(&directives, command, arguments, options.max_requeues)
        };
        let array = [
            directive("array", Some(&format!("0-{}", options.tasks.get() - 1))),
            text(&options.partition, "partition"),
            text(&options.gpus, "gpus"),
        ];
        let pack_partition = options.pack_partition.clone().or(options.partition.clone());
        Ok(Self {
            extract: script(
                "extract",
                "%A_%a",
                &array,
                &format!("--split \"$SLURM_ARRAY_TASK_ID/{}\"", options.tasks),
            )?,
            pack: script("pack", "%j", &[text(&pack_partition, "partition")], "--pack-only")?,
        })
    }

    /// Returns the ids of the two jobs.
    pub fn submit(&self, out: &Path) -> Result<[String; 2]> {
        std::fs::create_dir_all(out.join("logs")).or_cannot("create", out)?;
        let array = sbatch(&self.extract, &[])?;
        // After any outcome: packing says what is missing, where `afterok` would wait for ever.
        let pack = sbatch(&self.pack, &[format!("--dependency=afterany:{array}")]).map_err(|error| {
            Error::Unavailable(format!(
                "{error}\nThe extraction was submitted as job {array}; cancel it, or pack by hand"
            ))
        })?;
        Ok([array, pack])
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

fn sbatch(script: &[u8], arguments: &[String]) -> Result<String> {
    let run = || {
        let mut child = Command::new("sbatch")
            .arg("--parsable")
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        // If sbatch leaves early, its own message says why.
        let _ = child.stdin.take().expect("piped").write_all(script);
        child.wait_with_output()
    };
    let output = run().map_err(|error| {
        Error::Unavailable(format!("cannot run sbatch ({error}); submit from a Slurm login node, or use --dry-run"))
    })?;
    if !output.status.success() {
        return Err(Error::Unavailable(format!(
            "sbatch refused the job: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        )));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().split(';').next().unwrap_or_default().to_owned())
}
