//! Runs the command that was asked for. Messages go to standard error, results to standard output.

mod args;
mod captions;
mod config;
mod model_name;
mod models;
mod options;
mod serve;
mod submit;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::{CommandFactory, FromArgMatches};
use reelpack::build::{Change, Selection};
use reelpack::captions::dedup;
use reelpack::captions::metadata::InfoFiles;
use reelpack::corpus::Lengths;
use reelpack::dataset::Features;
use reelpack::dataset::tokenizer::BERT;
use reelpack::extract::convert;
use reelpack::outputs::{clips, export, report, shards, tokens, verify};
use reelpack::progress::{counted, note};
use reelpack::retrieval::{eval, search};
use reelpack::stages::corpus::pictures::Pictures;
use reelpack::stages::corpus::split;
use reelpack::stages::{analysis, caption_files};
use reelpack::{Result, build, downstream, extract, storage, transcribe};
use serde::Serialize;

use args::{Build, Cli, Command, Selected};
use config::MmptDataset;
use options::{ExportFormat, Flags};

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
    arguments.iter().try_for_each(|argument| storage::must_have_no_secret(argument))?;
    let matches = Cli::command().get_matches_from(arguments);
    let (_, given) = matches.subcommand().expect("a command is required");
    match Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command {
        Command::Build(Build { videos, out, flags, .. }) => {
            let summary = build::build(&videos, &out, &flags.continuing(&out)?)?;
            let exit = close(&summary, summary.failures());
            summary.packed.iter().for_each(|packed| print(&packed.trainer_paths));
            Ok(exit)
        }
        Command::Remove(selected) => selected.change(build::remove),
        Command::Restore(selected) => selected.change(build::restore),
        Command::Extract { videos, out, flags } => extract::extract(&videos.folders, &out, &flags.options()?)
            .map(|summary| close(&summary, summary.failures())),
        Command::Analyze { videos, out, flags } => analysis::alone::analyze(&videos.folders, &out, &flags.options()?)
            .map(|summary| close(&summary, summary.failed)),
        Command::Transcribe { videos, out, flags } => transcribe::transcribe(&videos.folders, &out, &flags.options()?)
            .map(|summary| close(&summary, summary.failures())),
        Command::Dedup { captions, out, show, features, choice, flags } => {
            let lengths = lengths(features)?;
            let mut captions = choice.open(&captions)?;
            captions.set_lengths(lengths.for_captions());
            let options = flags.options()?;
            if let Some(id) = show {
                let shown = dedup::show(&captions, &id, &options)?;
                for (title, cues) in [("before", shown.before), ("after", shown.after)] {
                    print(format_args!("{title}: {}", counted(cues.len(), "cue")));
                    cues.iter()
                        .for_each(|cue| print(format_args!("{:9.2} {:9.2}  {:?}", cue.start, cue.end, cue.text)));
                }
            }
            let Some(out) = out else { return Ok(Exit::Done) };
            let summary = caption_files::dedup(&captions, &lengths, &out, &options)?;
            Ok(close(&summary, summary.losses.total()))
        }
        Command::Curate { captions, out, features, info, choice, flags, tower, .. } => {
            let options = flags.options()?;
            let info = InfoFiles::find(&[info.unwrap_or(captions.clone())], choice.ids)?;
            let captions = choice.open(&captions)?;
            let pictures = features.as_ref().filter(|_| options.min_picture_match.is_some());
            let pictures = pictures.map(|folder| Pictures::open(folder, &tower.options()?)).transpose()?;
            let summary =
                caption_files::curate(&captions, &lengths(features)?, &info, pictures.as_ref(), &out, &options)?;
            let listed =
                format!("{summary}\n  removals are listed in {}", caption_files::removals_file(&out).display());
            Ok(close(listed, summary.losses.total()))
        }
        Command::Split { features, captions, out, seed, choice, flags } => {
            let mut options = flags.options()?;
            options.drawing.split_seed = seed.unwrap_or(options.drawing.split_seed);
            split::split(&features, captions.map(|path| choice.open(&path)).transpose()?.as_ref(), &out, &options)
                .map(|summary| close(&summary, summary.failures()))
        }
        Command::Shard { features, train, val, out, flags } => {
            shards::shard(&features, &train, &val, &out, &flags.options()?).map(|summary| close(summary, 0))
        }
        Command::Tokenize { mmpt_config, mut captions, mut shards, choice, mut flags } => {
            if let Some(config) = mmpt_config.as_deref().map(MmptDataset::read).transpose()? {
                captions.get_or_insert(config.caption_pkl_path);
                shards.get_or_insert(config.target_dir);
                flags.tokenizer.get_or_insert(config.bert_name);
            }
            let (captions, shards) = captions.zip(shards).expect("required unless the config gives them");
            tokens::tokenize(&choice.open(&captions)?, &shards, &flags.options()?)
                .map(|summary| close(&summary, summary.losses.total()))
        }
        Command::Status { folder, json } => extract::Status::of(&folder).map(|status| result(status, json)),
        Command::Verify { folder } => {
            let report = verify::verify(&folder)?;
            print(&report);
            Ok(if report.faults.is_empty() { Exit::Done } else { Exit::Failed })
        }
        Command::Export { folder, format: ExportFormat::Clips, out, cutting, .. } => {
            let summary = clips::export(&folder, &out, &cutting.options()?)?;
            print(summary.metadata.display());
            Ok(close(&summary, summary.failed))
        }
        Command::Export { folder, format: ExportFormat::Shards(format), out, flags, .. } => {
            let summary = export::export(&folder, format, &out, &flags.options()?)?;
            summary.files.iter().for_each(|path| print(path.display()));
            Ok(close(summary, 0))
        }
        Command::Report { folder, flags } => {
            report::report(&folder, &flags.options()?).map(|page| done(page.display()))
        }
        Command::Search { folder, text, video, at, json, flags } => {
            let wanted = match video {
                Some(path) => search::Wanted::Video { path, at },
                None => search::Wanted::Text(text.expect("required without a video")),
            };
            let found = search::search(&folder, &wanted, &flags.options()?)?;
            if json {
                print_json(&found.moments)
            } else {
                found.moments.iter().for_each(print)
            }
            Ok(Exit::after(found.bad_files))
        }
        Command::Downstream { benchmark, set, videos, out, flags } => {
            let summary = downstream::extract(&benchmark.annotations, &set, &videos.folders, &out, &flags.options()?)?;
            // The Python reader tokenizes on the fly, and downloads nothing.
            if let Err(error) = tokens::Tokenizer::load(BERT) {
                note(format_args!("warning: the Python reader will need a tokenizer; {error}"));
            }
            print(format_args!("vfeat_dir: {}", summary.features.display()));
            Ok(close(&summary, summary.failures()))
        }
        Command::Eval { features, benchmark, test, json, tower } => {
            eval::eval(&features, &benchmark.annotations, test, &tower.options()?).map(|scores| result(scores, json))
        }
        Command::Convert { features, out, weights } => {
            convert::convert(&features, &out, weights.as_deref()).map(|summary| close(&summary, summary.failed))
        }
        Command::Models { json } => {
            models::list(json);
            Ok(Exit::Done)
        }
        Command::Fetch { model, tokenizer, speech_model, only } => {
            let is_speech_only = only.as_deref() == Some("speech");
            if is_speech_only || speech_model.is_some() {
                models::fetch_speech(speech_model.as_deref())?;
            }
            if !is_speech_only {
                models::fetch(model.open()?, &tokenizer, only.as_deref())?;
            }
            Ok(Exit::Done)
        }
        Command::ServeEncoder { dictionary, flags } => {
            serve::serve(&flags.options()?, dictionary.as_deref()).map(|()| Exit::Done)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "reelpack", &mut script);
            Ok(done(String::from_utf8_lossy(&script)))
        }
        Command::Submit { build, slurm } => submit::submit(build, slurm, given),
    }
}

impl Selected {
    fn change(self, change: fn(&Path, &Selection) -> Result<Change>) -> Result<Exit> {
        let change = change(&self.dataset, &Selection { ids: self.ids, lists: self.list })?;
        Ok(close(&change, change.unknown.len()))
    }
}

fn lengths(features: Option<PathBuf>) -> Result<Lengths> {
    features.map_or(Ok(Lengths::default()), |folder| Lengths::read(&Features::find(&folder)?))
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
