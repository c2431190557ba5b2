//! Hands the flags of `submit` on to the `build` commands that Slurm runs.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};

use clap::parser::ValueSource;
use clap::{ArgMatches, Args};
use reelpack::build::{self, slurm};
use reelpack::progress::note;
use reelpack::{Error, Result};

use super::args::Build;
use super::options::{Flags, Slurm};
use super::{Exit, print};

pub fn submit(Build { videos, out, flags, .. }: Build, slurm: Slurm, given: &ArgMatches) -> Result<Exit> {
    let options = flags.continuing(&out)?;
    let is_dry_run = slurm.dry_run;
    let slurm = slurm.options()?;
    if options.extract.split.is_some() || options.pack_only {
        return Err(Error::Usage("submit sets --split and --pack-only itself; leave them out".into()));
    }
    if videos.is_empty() {
        return Err(Error::Usage("submit needs --videos".into()));
    }
    // The config's values are among the flags, so editing it later does not change jobs in the queue.
    let mut commands = slurm::Commands {
        extract: build_command(given, &["config"])?,
        pack: build_command(given, &["config", "device"])?,
    };
    if slurm.asks_for_a_gpu() && given.value_source("device") != Some(ValueSource::CommandLine) {
        // A card that is paid for and not found should be an error.
        commands.extract.push("--device=cuda".into());
    }
    let jobs = slurm::Jobs::new(&commands, &out, &slurm)?;
    if is_dry_run {
        let between = b"\n# Then, with --dependency=afterany on that array:\n";
        let _ = io::stdout().write_all(&[&jobs.extract.script[..], between, &jobs.pack.script].concat());
    } else {
        build::prepare(&videos, &out, &options)?;
        let slurm::Submitted { extract, pack } = jobs.submit(&out)?;
        print(format_args!("extract: {extract}\npack: {pack}"));
        note(format_args!("Follow it with `reelpack status {0}`; logs go to {0}/logs", out.display()));
    }
    Ok(Exit::Done)
}

/// `reelpack build` with the flags that were given, `except` some.
fn build_command(given: &ArgMatches, except: &[&str]) -> Result<Vec<OsString>> {
    let program = std::env::current_exe()
        .map_err(|error| Error::Unavailable(format!("cannot tell where this program is: {error}")))?;
    let mut command = vec![program.into(), "build".into()];
    for arg in Build::augment_args(clap::Command::new("build")).get_arguments() {
        let id = arg.get_id().as_str();
        if except.contains(&id) || given.value_source(id) != Some(ValueSource::CommandLine) {
            continue;
        }
        for value in given.get_raw(id).into_iter().flatten() {
            let mut flag = OsString::from(format!("--{}", arg.get_long().unwrap_or_default()));
            if arg.get_action().takes_values() {
                flag.extend([OsStr::new("="), value]);
            }
            command.push(flag);
        }
    }
    Ok(command)
}
