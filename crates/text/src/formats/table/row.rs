//! Makes cues of a table's row.

use std::fmt::Display;
use std::ops::Range;

use jiter::JsonValue;
use reelpack_dataset::table::{seconds, storable};
use reelpack_runtime::Result;

use super::layout::{Layout, TimeColumn, Timing};
use crate::formats::json::{as_list, as_text};
use crate::formats::parsed::{Clues, Parsed, Sink, Times, later_by};
use crate::formats::written_list;
use crate::track::{Cue, Kind, Subset};

const NO_VIDEO: &str = "the video id is empty, or a spreadsheet took it for a formula; fill it in as text";
const NO_WINDOWS: &str = "its times are not as in [start, end] or [[start, end], ...]; write them so, \
                          or give --start-column none if each text is about a whole video";

/// A row's values, whatever holds them.
pub trait Row {
    fn value(&self, place: usize) -> Result<JsonValue<'_>, String>;

    /// A text, or a list of them.
    fn text(&self, place: usize) -> Result<JsonValue<'_>, String> {
        self.value(place)
    }

    /// Empty if it has none.
    fn video(&self, place: usize) -> String {
        self.value(place).map(|name| as_text(&name)).unwrap_or_default()
    }

    /// The number in a time that is given as text.
    fn time(&self, text: &str) -> Result<f64, String> {
        seconds(text).ok_or_else(|| format!("{text:?} is not a time; give seconds, or H:MM:SS"))
    }

    /// Looks for damage that no single value shows.
    fn check(&self) -> Result<(), String> {
        Ok(())
    }
}

impl Layout {
    /// A bad row costs only itself. `place` is such as "line 3".
    pub(super) fn read(&self, row: &impl Row, place: &dyn Display, sink: &mut dyn Sink) -> Result<()> {
        let video = self.video.map(|place| row.video(place)).unwrap_or_default();
        let parsed = sink.video(video.trim())?;
        let has_video = self.video.is_none() || !video.trim().is_empty();
        let added = if has_video { self.add(row, parsed) } else { Err(NO_VIDEO.into()) };
        parsed.problems.extend(added.err().map(|problem| format!("{place}: {problem}")));
        Ok(())
    }

    fn add(&self, row: &impl Row, parsed: &mut Parsed) -> Result<(), String> {
        row.check()?;
        let mut clock = Clock { row, layout: self, times: Times::Known };
        let windows = clock.windows()?;
        let mut texts = Vec::with_capacity(1);
        for &place in &self.texts {
            let value = row.text(place)?;
            for text in as_list(&value).unwrap_or(std::slice::from_ref(&value)) {
                if matches!(text, JsonValue::Array(_) | JsonValue::Object(_)) {
                    return Err(
                        "its text is neither a text nor a list of texts; name another with --text-column".into()
                    );
                }
                texts.push(as_text(text));
            }
        }
        match (&windows[..], texts.len()) {
            ([], _) => parsed.cues.extend(texts.into_iter().map(Cue::untimed)),
            ([window], _) => parsed.cues.extend(texts.into_iter().map(|text| cue(window, text))),
            (_, 1) => parsed.cues.extend(windows.iter().map(|window| cue(window, texts[0].clone()))),
            (_, count) if count == windows.len() => {
                parsed.cues.extend(windows.iter().zip(texts).map(|(window, text)| cue(window, text)));
            }
            (_, count) => {
                return Err(format!("it has {} times and {count} texts; give a time for each", windows.len()));
            }
        }

        let word = |place: Option<usize>| row.value(place?).ok().map(|value| as_text(&value));
        let own_kind = word(self.kind).and_then(|name| Kind::named(&name));
        let own_subset = word(self.subset).and_then(|name| Subset::named(&name));
        parsed.subset = parsed.subset.max(own_subset.or(self.file_subset));
        // Durations are how YouTube tells the time on screen.
        let lingers = matches!(self.timing, Timing::Length { .. });
        parsed.clues.add(Clues { wording: own_kind.map_or(self.wording, Into::into), times: clock.times, lingers });
        Ok(())
    }
}

fn cue(window: &Range<f64>, text: String) -> Cue {
    Cue { start: window.start, end: window.end, text }
}

/// Reads a row's times, and notes how they are written.
struct Clock<'a, R> {
    row: &'a R,
    layout: &'a Layout,
    times: Times,
}

impl<R: Row> Clock<'_, R> {
    /// None for a text that is about the whole video.
    fn windows(&mut self) -> Result<Vec<Range<f64>>, String> {
        let Self { row, layout, .. } = *self;
        match layout.timing {
            Timing::None => Ok(Vec::new()),
            Timing::Span { start, end } | Timing::Length { start, duration: end } => {
                let first = row.value(start.place)?;
                let second = row.value(end.place)?;
                if layout.allows_untimed && is_empty(&first) && is_empty(&second) {
                    return Ok(Vec::new());
                }
                let from = self.time(&first, TimeColumn { unit: start.unit.or(end.unit), ..start })?;
                let until = self.time(&second, TimeColumn { unit: end.unit.or(start.unit), ..end })?;
                let is_length = matches!(layout.timing, Timing::Length { .. });
                Ok(Vec::from([from..if is_length { later_by(from, until) } else { until }]))
            }
            Timing::Windows(column) => self.pairs(&row.value(column.place)?, column),
            Timing::Chunks { place, seconds } => {
                let mut chosen = self.pairs(&row.value(place)?, TimeColumn { place, unit: None })?;
                self.times = Times::Known;
                chosen.sort_by(|a, b| a.start.total_cmp(&b.start).then(a.end.total_cmp(&b.end)));
                chosen.dedup();
                Ok(chosen.into_iter().map(|chunks| chunks.start * seconds..(chunks.end + 1.0) * seconds).collect())
            }
        }
    }

    fn pairs(&mut self, value: &JsonValue, column: TimeColumn) -> Result<Vec<Range<f64>>, String> {
        // In a CSV file, the list is written out.
        if let JsonValue::Str(list) = value
            && list.trim_start().starts_with('[')
        {
            return self.pairs(&written_list::parse(list).ok_or(NO_WINDOWS)?, column);
        }
        let items = as_list(value).ok_or(NO_WINDOWS)?;
        let is_one_pair = items.first().is_some_and(|first| as_list(first).is_none());
        let pairs = if is_one_pair { std::slice::from_ref(value) } else { items };
        let window = |pair: &JsonValue| match as_list(pair) {
            Some([start, end]) => Ok(self.time(start, column)?..self.time(end, column)?),
            _ => Err(NO_WINDOWS.to_owned()),
        };
        pairs.iter().map(window).collect()
    }

    fn time(&mut self, value: &JsonValue, column: TimeColumn) -> Result<f64, String> {
        let number = match value {
            JsonValue::Str(clock) if clock.contains(':') => {
                self.times = Times::Clocks;
                return self.row.time(clock);
            }
            JsonValue::Str(text) => Some(self.row.time(text)?),
            JsonValue::Int(number) => Some(*number as f64),
            JsonValue::Float(number) => storable(*number),
            _ => None,
        };
        let number = number.ok_or("start or end is not a time; give seconds")?;
        if column.unit.is_none() {
            self.times = self.times.max(self.layout.bare_times);
        }
        Ok(column.unit.map_or(number, |unit| unit.to_seconds(number)))
    }
}

fn is_empty(value: &JsonValue) -> bool {
    match value {
        JsonValue::Str(text) => text.trim().is_empty(),
        JsonValue::Float(number) => number.is_nan(),
        other => *other == JsonValue::Null,
    }
}
