//! Runs the command that was asked for. Messages go to standard error, results to standard output.

mod args;
mod config;

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, CommandFactory, FromArgMatches};
use reelpack::build::{self, slurm};
use reelpack::captions::info::InfoFiles;
use reelpack::captions::{Source, curate, dedup};
use reelpack::extract::folder::Lengths;
use reelpack::pack::{shard, split, tokenize, verify};
use reelpack::progress::{counted, note};
use reelpack::{Error, Result, export, extract};

use args::{Build, Cli, Command, Language};
use config::MmptDataset;

#[derive(Clone, Copy)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    WrongUsage = 2,
    SomeInputsFailed = 3,
}

pub fn run() -> Result<Exit> {
    let arguments = config::expand(&Cli::command(), std::env::args_os().collect())?;
    let matches = Cli::command().get_matches_from(arguments);
    let (_, given) = matches.subcommand().expect("a command is required");
    match Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command {
        Command::Build(Build { videos, out, options, .. }) => {
            let summary = build::build(&videos.folders, &out, &options)?;
            let exit = close(&summary, summary.failures());
            for (name, path) in summary.packed.iter().flat_map(|packed| &packed.trainer_paths) {
                print(format_args!("{name}: {}", path.display()));
            }
            Ok(exit)
        }
        Command::Extract { videos, out, options } => {
            extract::extract(&videos.folders, &out, &options).map(|summary| close(&summary, summary.failures()))
        }
        Command::Dedup { captions, out, show, features, language, options } => {
            let captions = language.open(&captions)?;
            if let Some(id) = show {
                for (title, cues) in ["before", "after"].into_iter().zip(dedup::show(&captions, &id, &options)?) {
                    print(format_args!("{title}: {}", counted(cues.len(), "cue")));
                    cues.iter()
                        .for_each(|cue| print(format_args!("{:9.2} {:9.2}  {:?}", cue.start, cue.end, cue.text)));
                }
            }
            let Some(out) = out else { return Ok(Exit::Done) };
            let (summary, _) = dedup::dedup(&captions, &lengths(features)?, &out, &options)?;
            Ok(close(&summary, summary.losses.total()))
        }
        Command::Curate { captions, out, features, info, language, options, .. } => {
            let info = InfoFiles::find(&[info.unwrap_or(captions.clone())])?;
            let (summary, _) = curate::curate(&language.open(&captions)?, &lengths(features)?, &info, &out, &options)?;
            let listed = format!("{summary}\n  removals are listed in {}", curate::removals_file(&out).display());
            Ok(close(listed, summary.losses.total()))
        }
        Command::Split { features, captions, out, seed, language, mut options } => {
            options.split_seed = seed.unwrap_or(options.split_seed);
            split::split(&features, captions.map(|path| language.open(&path)).transpose()?.as_ref(), &out, &options)
                .map(|summary| close(&summary, summary.failures()))
        }
        Command::Shard { features, train, val, out, options } => {
            shard::shard(&features, &train, &val, &out, &options).map(|summary| close(summary, 0))
        }
        Command::Tokenize { mmpt_config, mut captions, mut shards, language, mut options } => {
            if let Some(config) = mmpt_config.as_deref().map(MmptDataset::read).transpose()? {
                captions.get_or_insert(config.caption_pkl_path);
                shards.get_or_insert(config.target_dir);
                if given.value_source("tokenizer") != Some(ValueSource::CommandLine) {
                    options.tokenizer = config.bert_name;
                }
            }
            let (captions, shards) = captions.zip(shards).expect("required unless the config gives them");
            tokenize::tokenize(&language.open(&captions)?, &shards, &options)
                .map(|summary| close(&summary, summary.losses.total()))
        }
        Command::Status { folder, json } => {
            let status = extract::Status::of(&folder)?;
            print(if json { serde_json::to_string_pretty(&status).expect("plain data") } else { status.to_string() });
            Ok(Exit::Done)
        }
        Command::Verify { folder } => {
            let report = verify::verify(&folder)?;
            print(&report);
            Ok(if report.faults.is_empty() { Exit::Done } else { Exit::Failed })
        }
        Command::Export { folder, format, out, options } => {
            let summary = export::export(&folder, format, &out, &options)?;
            summary.files.iter().for_each(|path| print(path.display()));
            Ok(close(summary, 0))
        }
        Command::Fetch { model, tokenizer, only } => {
            if only.as_deref() != Some("weights") {
                print(format_args!("tokenizer: {}", tokenize::Tokenizer::load(&tokenizer)?.path.display()));
            }
            if only.as_deref() != Some("tokenizer") {
                print(format_args!("weights: {}", model.home().locate()?.display()));
            }
            Ok(Exit::Done)
        }
        Command::Submit { build, slurm } => submit(&build, &slurm, given),
    }
}

impl Language {
    fn open(&self, captions: &Path) -> Result<Source> {
        Source::open(captions, self.code.as_deref())
    }
}

fn lengths(features: Option<PathBuf>) -> Result<Lengths> {
    features.map_or(Ok(Lengths::default()), |folder| Lengths::read(&folder))
}

fn close(summary: impl Display, failures: usize) -> Exit {
    note(summary);
    if failures == 0 { Exit::Done } else { Exit::SomeInputsFailed }
}

/// Unlike `println!`, it does not panic when the reader, such as `head`, has left.
fn print(result: impl Display) {
    let _ = writeln!(io::stdout(), "{result}");
}

fn submit(Build { videos, out, options, .. }: &Build, slurm: &slurm::Options, given: &ArgMatches) -> Result<Exit> {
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
    if slurm.dry_run {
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
