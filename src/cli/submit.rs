//! Hands the flags of `submit` on to the `build` commands that Slurm runs.

use std::ffi::OsString;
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
    let (out, options) = (&out, &flags.options());
    let is_dry_run = slurm.dry_run;
    let slurm = &slurm.options();
    if options.extract.split.is_some() || options.pack_only {
        return Err(Error::Usage("submit sets --split and --pack-only itself; leave them out".into()));
    }
    let program = std::env::current_exe()
        .map_err(|error| Error::Unavailable(format!("cannot tell where this program is: {error}")))?;
    let mut command = vec![program.into(), "build".into()];
    // The config's values are among these, so editing it later does not change jobs in the queue.
    for arg in Build::augment_args(clap::Command::new("build")).get_arguments().filter(|arg| arg.get_id() != "config") {
        let (id, flag) = (arg.get_id().as_str(), format!("--{}", arg.get_long().unwrap_or_default()));
        for value in
            given.get_raw(id).into_iter().flatten().filter(|_| given.value_source(id) == Some(ValueSource::CommandLine))
        {
            let parts = if arg.get_action().takes_values() {
                vec![flag.as_ref(), "=".as_ref(), value]
            } else {
                vec![flag.as_ref()]
            };
            command.push(OsString::from_iter::<Vec<&std::ffi::OsStr>>(parts));
        }
    }
    if slurm.gpus.is_some() && given.value_source("device") != Some(ValueSource::CommandLine) {
        // A card that is paid for and not found should be an error.
        command.push("--device=cuda".into());
    }
    let scripts = slurm::Scripts::new(&command, out, slurm)?;
    if is_dry_run {
        let _ = io::stdout().write_all(
            &[&scripts.extract[..], b"\n# Then, with --dependency=afterany on that array:\n", &scripts.pack].concat(),
        );
    } else {
        build::prepare(&videos.folders, options)?;
        let [array, pack] = scripts.submit(out)?;
        print(format_args!("extract: {array}\npack: {pack}"));
        note(format_args!("Follow it with `reelpack status {0}`; logs go to {0}/logs", out.display()));
    }
    Ok(Exit::Done)
}
