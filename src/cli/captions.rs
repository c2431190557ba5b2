//! The flags that say how caption files are read.

use std::path::Path;

use clap::Args;
use reelpack::Result;
use reelpack::captions::{self, Hints, Kind, Source, TimeUnit};
use reelpack::dataset::id::Naming;

use super::options::{Flags, choice, namings, one_of, set};

#[derive(Args)]
pub struct CaptionChoice {
    /// Which of a video's caption files to take, such as de for ID.de.vtt [default: en, or the only one]
    #[arg(long, value_name = "CODE")]
    language: Option<String>,
    /// Which part of a caption file's path is its video's id
    #[arg(long, ignore_case = true, default_value = "name", value_parser = namings())]
    pub ids: Naming,
    #[command(flatten)]
    hints: CaptionHints,
}

impl CaptionChoice {
    pub fn open(self, captions: &Path) -> Result<Source> {
        let options = captions::Options { language: self.language, naming: self.ids, hints: self.hints.options()? };
        Source::open(captions, &options)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Reading captions")]
pub struct CaptionHints {
    /// [default: auto]
    #[arg(long, value_name = "KIND", ignore_case = true, value_parser = one_of([
        choice("auto", KindChoice(None), "Decide from each file's format, and say what was decided"),
        choice("speech", KindChoice(Some(Kind::Speech)), "What is said in the video; its repeats are removed"),
        choice("written", KindChoice(Some(Kind::Written)), "Descriptions or queries; each is kept as it is"),
    ]))]
    caption_kind: Option<KindChoice>,
    /// A table's column of video ids, file names or paths [default: found by its name]
    #[arg(long, value_name = "NAME")]
    id_column: Option<String>,
    /// Its column of captions. Repeatable.
    #[arg(long, value_name = "NAME")]
    text_column: Option<Vec<String>>,
    /// Its column of start times, or `none` if each caption is about a whole video
    #[arg(long, value_name = "NAME")]
    start_column: Option<String>,
    /// Its column of end times
    #[arg(long, value_name = "NAME")]
    end_column: Option<String>,
    /// Of times whose file does not give one [default: the one that fits the videos]
    #[arg(long, value_name = "UNIT", ignore_case = true, value_parser = one_of([
        choice("s", TimeUnit::Seconds, "Seconds"),
        choice("ms", TimeUnit::Milliseconds, "Milliseconds"),
    ]))]
    time_unit: Option<TimeUnit>,
}

#[derive(Clone)]
struct KindChoice(Option<Kind>);

impl Flags for CaptionHints {
    type Options = Hints;

    fn apply(self, hints: &mut Hints) -> Result<()> {
        set(&mut hints.kind, self.caption_kind.map(|choice| choice.0));
        set(&mut hints.columns.id, self.id_column);
        set(&mut hints.columns.texts, self.text_column);
        set(&mut hints.columns.start, self.start_column);
        set(&mut hints.columns.end, self.end_column);
        set(&mut hints.time_unit, self.time_unit);
        Ok(())
    }
}
