//! The flags of `analyze`, and of cutting clips.

use std::num::NonZeroUsize;

use clap::Args;
use reelpack::Result;
use reelpack::dataset::id::Naming;
use reelpack::outputs::clips::{self, Unit};
use reelpack::stages::analysis::alone;

use super::{Flags, choice, namings, one_of, set};
use crate::cli::args::seconds;

#[derive(Args)]
pub struct Analyzing {
    /// Which part of a video's path is its id [default: name]
    #[arg(long, ignore_case = true, value_parser = namings())]
    ids: Option<Naming>,
    /// Cores to use [default: all]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Try again the videos that failed before
    #[arg(long)]
    retry_failed: bool,
}

impl Flags for Analyzing {
    type Options = alone::Options;

    fn apply(self, options: &mut Self::Options) -> Result<()> {
        set(&mut options.ids, self.ids);
        set(&mut options.threads, self.threads);
        options.retry_failed |= self.retry_failed;
        Ok(())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Clips")]
pub struct Cutting {
    /// What a clip shows [default: shot]
    #[arg(long, ignore_case = true, value_parser = one_of([
        choice("shot", Unit::Shot, "A shot, or an equal part of one that is too long"),
        choice("cue", Unit::Cue, "The time of a cue"),
    ]))]
    per: Option<Unit>,
    /// Pass over shorter shots and cues [default: 1]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    min_seconds: Option<f64>,
    /// Divide longer shots, and pass over longer cues [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = longest)]
    max_seconds: Option<f64>,
    /// Cores to use [default: all]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl Flags for Cutting {
    type Options = clips::Options;

    fn apply(self, options: &mut Self::Options) -> Result<()> {
        set(&mut options.per, self.per);
        set(&mut options.max_seconds, self.max_seconds);
        // The default least length gives way to a greatest one below it.
        options.min_seconds = self.min_seconds.unwrap_or(options.min_seconds.min(options.max_seconds / 2.0));
        set(&mut options.threads, self.threads);
        Ok(())
    }
}

fn longest(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|seconds| (0.1..=3600.0).contains(seconds)).ok_or("expected 0.1 to 3600 seconds")
}
