//! Runs the command that was asked for. Messages go to standard error, results to standard output.

mod args;
mod config;
mod models;
mod options;
mod submit;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::{CommandFactory, FromArgMatches};
use reelpack::captions::metadata::InfoFiles;
use reelpack::captions::{Source, dedup};
use reelpack::dataset::Features;
use reelpack::dataset::id::Naming;
use reelpack::dataset::tokenizer::BERT;
use reelpack::extract::folder::Lengths;
use reelpack::extract::{Device, convert};
use reelpack::pack::{shard, split, tokenize, verify};
use reelpack::picture_match::Pictures;
use reelpack::progress::{counted, note};
use reelpack::retrieval::{eval, search};
use reelpack::{Result, build, caption_files, downstream, export, extract, report};
use serde::Serialize;

use args::{Build, Cli, Command, Language};
use config::MmptDataset;
use options::Flags;

#[derive(Clone, Copy)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    WrongUsage = 2,
    SomeInputsFailed = 3,
}

impl Exit {
    fn after(failures: usize) -> Self {
        if failures == 0 { Self::Done } else { Self::SomeInputsFailed }
    }
}

pub fn run() -> Result<Exit> {
    let arguments = config::expand(&Cli::command(), std::env::args_os().collect())?;
    let matches = Cli::command().get_matches_from(arguments);
    let (_, given) = matches.subcommand().expect("a command is required");
    match Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command {
        Command::Build(Build { videos, out, flags, .. }) => {
            let summary = build::build(&videos.folders, &out, &flags.options())?;
            let exit = close(&summary, summary.failures());
            for (name, path) in summary.packed.iter().flat_map(|packed| &packed.trainer_paths) {
                print(format_args!("{name}: {}", path.display()));
            }
            Ok(exit)
        }
        Command::Extract { videos, out, flags } => {
            extract::extract(&videos.folders, &out, &flags.options()).map(|summary| close(&summary, summary.failures()))
        }
        Command::Dedup { captions, out, show, features, language, flags } => {
            let captions = language.open(&captions)?;
            let options = flags.options();
            if let Some(id) = show {
                let shown = dedup::show(&captions, &id, &options)?;
                for (title, cues) in [("before", shown.before), ("after", shown.after)] {
                    print(format_args!("{title}: {}", counted(cues.len(), "cue")));
                    cues.iter()
                        .for_each(|cue| print(format_args!("{:9.2} {:9.2}  {:?}", cue.start, cue.end, cue.text)));
                }
            }
            let Some(out) = out else { return Ok(Exit::Done) };
            let (summary, _) = caption_files::dedup(&captions, &lengths(features)?, &out, &options)?;
            Ok(close(&summary, summary.losses.total()))
        }
        Command::Curate { captions, out, features, info, language, flags, tower, .. } => {
            let options = flags.options();
            let info = InfoFiles::find(&[info.unwrap_or(captions.clone())], Naming::Name)?;
            let (captions, features) = (language.open(&captions)?, features.as_deref().map(Features::folder_in));
            let pictures = features.as_ref().filter(|_| options.min_picture_match.is_some());
            let pictures = pictures.map(|folder| Pictures::open(folder, &tower.options(), Device::Auto)).transpose()?;
            let (summary, _) =
                caption_files::curate(&captions, &lengths(features)?, &info, pictures.as_ref(), &out, &options)?;
            let listed =
                format!("{summary}\n  removals are listed in {}", caption_files::removals_file(&out).display());
            Ok(close(listed, summary.losses.total()))
        }
        Command::Split { features, captions, out, seed, language, flags } => {
            let mut options = flags.options();
            options.split_seed = seed.unwrap_or(options.split_seed);
            split::split(&features, captions.map(|path| language.open(&path)).transpose()?.as_ref(), &out, &options)
                .map(|summary| close(&summary, summary.failures()))
        }
        Command::Shard { features, train, val, out, flags } => {
            shard::shard(&features, &train, &val, &out, &flags.options()).map(|summary| close(summary, 0))
        }
        Command::Tokenize { mmpt_config, mut captions, mut shards, language, mut flags } => {
            if let Some(config) = mmpt_config.as_deref().map(MmptDataset::read).transpose()? {
                captions.get_or_insert(config.caption_pkl_path);
                shards.get_or_insert(config.target_dir);
                flags.tokenizer.get_or_insert(config.bert_name);
            }
            let (captions, shards) = captions.zip(shards).expect("required unless the config gives them");
            tokenize::tokenize(&language.open(&captions)?, &shards, &flags.options())
                .map(|summary| close(&summary, summary.losses.total()))
        }
        Command::Status { folder, json } => extract::Status::of(&folder).map(|status| result(status, json)),
        Command::Verify { folder } => {
            let report = verify::verify(&folder)?;
            print(&report);
            Ok(if report.faults.is_empty() { Exit::Done } else { Exit::Failed })
        }
        Command::Export { folder, format, out, flags } => {
            let summary = export::export(&folder, format, &out, &flags.options())?;
            summary.files.iter().for_each(|path| print(path.display()));
            Ok(close(summary, 0))
        }
        Command::Report { folder, flags } => report::report(&folder, &flags.options()).map(|page| done(page.display())),
        Command::Search { folder, text, json, flags } => {
            let found = search::search(&folder, &text, &flags.options())?;
            if json {
                print_json(&found.moments)
            } else {
                found.moments.iter().for_each(print)
            }
            Ok(Exit::after(found.bad_files))
        }
        Command::Downstream { benchmark, set, videos, out, flags } => {
            let summary = downstream::extract(&benchmark.annotations, &set, &videos.folders, &out, &flags.options())?;
            // The Python reader tokenizes on the fly, and downloads nothing.
            if let Err(error) = tokenize::Tokenizer::load(BERT) {
                note(format_args!("warning: the Python reader will need a tokenizer; {error}"));
            }
            print(format_args!("vfeat_dir: {}", summary.features.display()));
            Ok(close(&summary, summary.failures()))
        }
        Command::Eval { features, benchmark, test, json, tower } => {
            eval::eval(&features, &benchmark.annotations, test, &tower.options()).map(|scores| result(scores, json))
        }
        Command::Convert { features, out, weights } => {
            convert::convert(&features, &out, weights.as_deref()).map(|summary| close(&summary, summary.failed))
        }
        Command::Models { json } => {
            models::list(json);
            Ok(Exit::Done)
        }
        Command::Fetch { model, tokenizer, only } => {
            models::fetch(model, &tokenizer, only.as_deref()).map(|()| Exit::Done)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "reelpack", &mut script);
            Ok(done(String::from_utf8_lossy(&script)))
        }
        Command::Submit { build, slurm } => submit::submit(build, slurm, given),
    }
}

impl Language {
    fn open(&self, captions: &Path) -> Result<Source> {
        Source::open(captions, self.code.as_deref(), Naming::Name)
    }
}

fn lengths(features: Option<PathBuf>) -> Result<Lengths> {
    features.map_or(Ok(Lengths::default()), |folder| Lengths::read(&folder))
}

fn close(summary: impl Display, failures: usize) -> Exit {
    note(summary);
    Exit::after(failures)
}

fn done(result: impl Display) -> Exit {
    print(result);
    Exit::Done
}

fn result(result: impl Display + Serialize, as_json: bool) -> Exit {
    if as_json {
        print_json(&result)
    } else {
        print(result)
    }
    Exit::Done
}

fn print_json(result: &impl Serialize) {
    print(serde_json::to_string_pretty(result).expect("plain data"));
}

/// Unlike `println!`, it does not panic when the reader, such as `head`, has left.
fn print(result: impl Display) {
    let _ = writeln!(io::stdout(), "{result}");
}
