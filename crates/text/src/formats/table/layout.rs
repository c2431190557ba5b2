//! Tells from the names of a table's columns what each holds.

use std::fmt;
use std::path::Path;

use reelpack_dataset::table::{Names, VIDEO_NAMES};

use crate::formats::benchmarks::subset_in_name;
use crate::formats::parsed::{Times, Wording};
use crate::language::Language;
use crate::options::{ColumnNames, Options, TimeUnit};
use crate::track::Subset;

// Best first, and written as `Names::plain` gives them.
/// A clip's own file. A table of clips may also name the video that each was cut from.
const CLIP_NAMES: &[&str] =
    &["filename", "videopath", "filepath", "clippath", "videofile", "path", "file", "clipid", "clipname", "videoname"];
const START_NAMES: &[&str] =
    &["start", "starttime", "begin", "begintime", "starttimestamp", "timestart", "tstart", "onset", "t0"];
const END_NAMES: &[&str] =
    &["end", "endtime", "stop", "stoptime", "endtimestamp", "stoptimestamp", "timeend", "tend", "t1"];
const DURATION_NAMES: &[&str] = &["duration", "dur"];
/// They may hold times, or something else.
const ODD_NAMES: [&str; 5] = ["from", "in", "offset", "time", "timecode"];
const UNIT_ENDINGS: [(&[&str], TimeUnit); 2] = [
    (&["s", "sec", "secs", "second", "seconds", "inseconds"], TimeUnit::Seconds),
    (&["ms", "msec", "millis", "milliseconds", "inms"], TimeUnit::Milliseconds),
];
const WINDOW_NAMES: &[&str] = &["relevantwindows", "windows", "timestamps", "timestamp", "times"];
const TEXT_NAMES: &[(&str, Wording)] = &[
    ("text", Wording::Text),
    ("caption", Wording::Caption),
    ("captions", Wording::Caption),
    ("sentence", Wording::Caption),
    ("sentences", Wording::Caption),
    ("subtitle", Wording::Speech),
    ("transcript", Wording::Speech),
    ("transcription", Wording::Speech),
    ("utterance", Wording::Speech),
    ("query", Wording::Description),
    ("prompt", Wording::Description),
    ("narration", Wording::Description),
    ("description", Wording::Description),
    // WebVid's.
    ("name", Wording::Description),
];
/// Tables of metadata have these too.
const LOOSE_TEXT_NAMES: [&str; 2] = ["description", "name"];
/// Where any of these is, `id` numbers the segments of a transcript.
const RECOGNISER_NAMES: &[&str] = &["seek", "avglogprob", "nospeechprob"];
/// DiDeMo counts in chunks of this many seconds.
const CHUNK_SECONDS: f64 = 5.0;

/// Whose rows a table has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    OneVideo,
    ManyVideos,
}

/// Where a table has the parts of its cues.
#[derive(Clone, Debug)]
pub struct Layout {
    pub(super) video: Option<usize>,
    pub(super) timing: Timing,
    pub(super) texts: Vec<usize>,
    pub(super) kind: Option<usize>,
    pub(super) subset: Option<usize>,
    /// For rows that name none.
    pub(super) file_subset: Option<Subset>,
    pub(super) wording: Wording,
    /// What a number without a unit counts as.
    pub(super) bare_times: Times,
    /// Whether a row may lack the times that others have.
    pub(super) allows_untimed: bool,
    is_benchmark: bool,
    /// The column of videos is called just `id`, which may as well number the rows.
    pub has_bare_id: bool,
    /// Its columns have names that tables of metadata have too.
    pub may_be_metadata: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Timing {
    None,
    Span {
        start: TimeColumn,
        end: TimeColumn,
    },
    Length {
        start: TimeColumn,
        duration: TimeColumn,
    },
    /// `[start, end]`, or a list of those.
    Windows(TimeColumn),
    /// A list of `[first, last]`, each annotator's choice of chunks that last this many seconds.
    Chunks {
        place: usize,
        seconds: f64,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct TimeColumn {
    pub place: usize,
    pub unit: Option<TimeUnit>,
}

/// Why some names are not those of a table of captions. The later the reason, the more of them fitted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unfit {
    NoText,
    NoSuchText(String),
    /// The column that looks as if it had to do with times.
    OddTimes(String),
    NotFound {
        flag: &'static str,
        name: String,
    },
    NoVideoOrTimes,
}

impl Unfit {
    /// Of the rows that might have named the columns.
    pub(super) fn nearest(reasons: impl IntoIterator<Item = Self>) -> Self {
        reasons.into_iter().max().unwrap_or(Self::NoText)
    }
}

impl fmt::Display for Unfit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoText => write!(
                f,
                "has no row that names the columns: text, with start and end or video_id or all three; \
                 add one at the top, or name yours with --text-column and --id-column"
            ),
            Self::NoVideoOrTimes => write!(
                f,
                "has a column of text, but none such as video_id, file_name or path, and no start and end; \
                 name yours with --id-column, or with --start-column and --end-column"
            ),
            Self::OddTimes(name) => write!(
                f,
                "has the column {name:?}, but no start and end in seconds or milliseconds; name them with \
                 --start-column and --end-column, or give --start-column none if each text is about a whole video"
            ),
            Self::NoSuchText(name) => write!(f, "has no column {name:?}; check --text-column"),
            Self::NotFound { flag, name } => write!(f, "has no column {name:?}; check {flag}"),
        }
    }
}

impl Layout {
    pub fn find<'a>(names: impl IntoIterator<Item = &'a str>, options: &Options) -> Result<Self, Unfit> {
        let names = Names::new(names);
        let name_at = |place: usize| names.as_slice()[place].as_str();
        let has = |name| names.place_of(&[name]).is_some();
        let given = &options.hints.columns;

        let (texts, wording) = texts(&names, options)?;
        let timing = timing(&names, given)?;
        let is_timed = !matches!(timing, Timing::None);
        let video = match &given.id {
            Some(name) => Some(place_of_given(&names, name, "--id-column")?),
            None => video(&names, is_timed),
        };
        if video.is_none() && !is_timed {
            return Err(Unfit::NoVideoOrTimes);
        }
        let is_benchmark = (has("qid") && has("query")) || has("encap") || matches!(timing, Timing::Chunks { .. });
        let allows_untimed = !matches!(wording, Wording::Text | Wording::Speech) || options.hints.kind.is_some();
        let wording = if is_benchmark || !is_timed { Wording::Written } else { wording };
        let has_bare_id = given.id.is_none() && video.is_some_and(|place| name_at(place) == "id");
        let is_loose = LOOSE_TEXT_NAMES.contains(&name_at(texts[0])) && !has("pagedir");
        // Comments and chat logs have an id and a text.
        let may_be_chat = has_bare_id && name_at(texts[0]) == "text" && !is_timed;
        Ok(Self {
            video,
            timing,
            kind: names.place_of(&["kind"]),
            subset: names.place_of(&["split", "subset"]),
            file_subset: None,
            wording,
            bare_times: Times::Bare,
            allows_untimed,
            is_benchmark,
            has_bare_id,
            may_be_metadata: given.texts.is_empty() && !is_benchmark && (is_loose || may_be_chat),
            texts,
        })
    }

    /// For reading this file.
    pub(super) fn of_file(mut self, path: &Path, scope: Scope) -> Result<Self, Unfit> {
        if scope == Scope::OneVideo {
            self.video = None;
        }
        if self.video.is_none() && (scope == Scope::ManyVideos || !self.is_timed()) {
            return Err(Unfit::NoVideoOrTimes);
        }
        if self.is_benchmark {
            self.file_subset = subset_in_name(path);
        }
        Ok(self)
    }

    pub fn scope(&self) -> Scope {
        if self.video.is_some() { Scope::ManyVideos } else { Scope::OneVideo }
    }

    pub fn is_timed(&self) -> bool {
        !matches!(self.timing, Timing::None)
    }

    /// Whether it is so whatever its rows hold.
    pub fn is_written(&self) -> bool {
        self.wording == Wording::Written
    }

    /// The columns that hold a single time each.
    pub(super) fn time_places(&self) -> Vec<usize> {
        match self.timing {
            Timing::Span { start, end } | Timing::Length { start, duration: end } => vec![start.place, end.place],
            _ => Vec::new(),
        }
    }

    /// All that are read, in the table's order.
    pub(super) fn places(&self) -> Vec<usize> {
        let windows = match self.timing {
            Timing::Windows(TimeColumn { place, .. }) | Timing::Chunks { place, .. } => Some(place),
            _ => None,
        };
        let mut places = [self.time_places(), self.texts.clone()].concat();
        places.extend([self.video, self.kind, self.subset, windows].into_iter().flatten());
        places.sort_unstable();
        places.dedup();
        places
    }
}

fn place_of_given(names: &Names, name: &str, flag: &'static str) -> Result<usize, Unfit> {
    names.place_of(&[&Names::plain(name)]).ok_or_else(|| Unfit::NotFound { flag, name: name.to_owned() })
}

fn texts(names: &Names, options: &Options) -> Result<(Vec<usize>, Wording), Unfit> {
    let given = &options.hints.columns.texts;
    if let Some(first) = given.first().map(|name| Names::plain(name)) {
        let place_of = |name: &String| names.place_of(&[&Names::plain(name)]).ok_or(Unfit::NoSuchText(name.clone()));
        let places = given.iter().map(place_of).collect::<Result<_, _>>()?;
        let usual = TEXT_NAMES.iter().find(|(name, _)| *name == first);
        return Ok((places, usual.map_or(Wording::Text, |(_, wording)| *wording)));
    }
    let wants_chinese = options.language.as_deref().is_some_and(|tag| Language::asked(tag).code == "zh");
    let vatex = [(if wants_chinese { "chcap" } else { "encap" }, Wording::Written)];
    let found = vatex.iter().chain(TEXT_NAMES).find_map(|(name, wording)| {
        // Several may be numbered, as `caption_1` and `caption_2`.
        let is_it = |column: &String| column.trim_end_matches(|c: char| c.is_ascii_digit()) == *name;
        let places: Vec<usize> = match names.place_of(&[name]) {
            Some(place) => vec![place],
            None => (0..).zip(names.as_slice()).filter(|(_, column)| is_it(column)).map(|(place, _)| place).collect(),
        };
        (!places.is_empty()).then_some((places, *wording))
    });
    found.ok_or(Unfit::NoText)
}

fn video(names: &Names, is_timed: bool) -> Option<usize> {
    let (bare_id, video_names) = VIDEO_NAMES.split_last().expect("there are some");
    let [first, second] = if is_timed { [video_names, CLIP_NAMES] } else { [CLIP_NAMES, video_names] };
    let by_bare_id = || names.place_of(&[bare_id]).filter(|_| names.place_of(RECOGNISER_NAMES).is_none());
    names.place_of(first).or_else(|| names.place_of(second)).or_else(by_bare_id)
}

fn timing(names: &Names, given: &ColumnNames) -> Result<Timing, Unfit> {
    if given.start.as_deref().is_some_and(|name| name.eq_ignore_ascii_case(ColumnNames::NO_TIMES)) {
        return Ok(Timing::None);
    }
    let column = |given: &Option<String>, flag, usual| match given {
        Some(name) => {
            place_of_given(names, name, flag).map(|place| Some(TimeColumn { place, unit: unit_of_given(name) }))
        }
        None => Ok(time_column(names, usual)),
    };
    let start = column(&given.start, "--start-column", START_NAMES)?;
    let end = column(&given.end, "--end-column", END_NAMES)?;
    if let Some((start, end)) = start.zip(end) {
        return Ok(Timing::Span { start, end });
    }
    if let Some((start, duration)) = start.zip(time_column(names, DURATION_NAMES)) {
        return Ok(Timing::Length { start, duration });
    }
    if let Some(place) = names.place_of(WINDOW_NAMES) {
        return Ok(match names.as_slice()[place].as_str() {
            "times" if names.place_of(&["description"]).is_some() => Timing::Chunks { place, seconds: CHUNK_SECONDS },
            "relevantwindows" => Timing::Windows(TimeColumn { place, unit: Some(TimeUnit::Seconds) }),
            _ => Timing::Windows(TimeColumn { place, unit: None }),
        });
    }
    // Passing over times that we do not understand would stretch each text over its whole video.
    let is_odd = |name: &&String| {
        let is_of_start = name.starts_with("start") || name.ends_with("start") || ODD_NAMES.contains(&name.as_str());
        is_of_start && !name.contains("date")
    };
    let odd = start.or(end).map(|column| &names.as_slice()[column.place]).or(names.as_slice().iter().find(is_odd));
    odd.map_or(Ok(Timing::None), |name| Err(Unfit::OddTimes(name.clone())))
}

/// By one of the `usual` names, with or without a unit after it.
fn time_column(names: &Names, usual: &[&str]) -> Option<TimeColumn> {
    usual.iter().find_map(|usual| {
        (0..).zip(names.as_slice()).find_map(|(place, name)| match name.strip_prefix(usual)? {
            "" => Some(TimeColumn { place, unit: None }),
            ending => Some(TimeColumn { place, unit: Some(unit_called(ending)?) }),
        })
    })
}

fn unit_called(word: &str) -> Option<TimeUnit> {
    UNIT_ENDINGS.iter().find(|(words, _)| words.contains(&word)).map(|(_, unit)| *unit)
}

/// That of `onset_ms` or `In (s)`.
fn unit_of_given(name: &str) -> Option<TimeUnit> {
    unit_called(&name.rsplit(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty())?.to_lowercase())
}
