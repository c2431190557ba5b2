//! TTML, which DFXP is too, and YouTube's srv1, srv2 and srv3. Entities stay, as in other formats' cues.

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use reelpack_dataset::table::{seconds, storable};

use super::parsed::{Parsed, later_by};
use crate::track::{Cue, Kind};

const NO_ROOT: &str = "is neither TTML nor YouTube's timed text; download it again";

#[derive(Clone, Copy)]
enum Dialect {
    Ttml {
        frames_a_second: f64,
        ticks_a_second: f64,
    },
    /// srv2 and srv3, which count milliseconds.
    TimedText,
    /// srv1, which counts seconds.
    Transcript,
}

/// When an element shows, in seconds of the video.
#[derive(Clone, Copy, Default)]
struct Interval {
    /// `None` if neither it nor an element around it has a start.
    start: Option<f64>,
    end: Option<f64>,
    /// Whether the element itself has a start or an end.
    is_own: bool,
    is_broken: bool,
}

/// An element that has not ended yet.
#[derive(Clone, Copy, Default)]
struct Open {
    interval: Interval,
    is_cue: bool,
    /// Its text is not shown.
    is_hidden: bool,
}

/// Whether the start of a file is that of captions.
pub fn has_cues(start: &str) -> bool {
    root(&mut Reader::from_str(start)).is_some()
}

pub fn parse(text: &str) -> Result<Parsed, String> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    let dialect = root(&mut reader).ok_or(NO_ROOT)?;
    let mut document =
        Document { dialect, open: vec![Open::default()], cue: None, parsed: Parsed::of_kind(Kind::Speech) };
    document.parsed.clues.lingers = !matches!(dialect, Dialect::Ttml { .. });
    while !document.open.is_empty() {
        match reader.read_event() {
            Ok(Event::Start(element)) => document.start(&element),
            Ok(Event::End(_)) => document.end(),
            Ok(Event::Text(words)) => document.add_text(&words),
            Ok(Event::CData(words)) => document.add_text(&html_escape::encode_text(&*words)),
            // srv1 escapes its text twice.
            Ok(Event::GeneralRef(name)) if matches!(dialect, Dialect::Transcript) && &*name == "amp" => {
                document.add_text("&");
            }
            Ok(Event::GeneralRef(name)) => document.add_text(&format!("&{};", &*name)),
            Ok(Event::Eof) => return Err("the file ends too early; download it again".into()),
            Ok(_) => {}
            Err(error) => {
                let before = &text.as_bytes()[..text.len().min(reader.error_position() as usize)];
                let line = memchr::memchr_iter(b'\n', before).count() + 1;
                return Err(format!("line {line}: {error}; download it again"));
            }
        }
    }
    Ok(document.parsed)
}

fn root(reader: &mut Reader<&[u8]>) -> Option<Dialect> {
    loop {
        match reader.read_event().ok()? {
            Event::Start(element) => return Dialect::of(&element),
            Event::Eof => return None,
            _ => {}
        }
    }
}

struct Document {
    dialect: Dialect,
    open: Vec<Open>,
    cue: Option<OpenCue>,
    parsed: Parsed,
}

#[derive(Default)]
struct OpenCue {
    text: String,
    /// From the first to the last of its timed parts, for a paragraph that has no times of its own.
    parts: Interval,
}

impl Document {
    fn start(&mut self, element: &BytesStart) {
        let outer = self.open.last().copied().unwrap_or_default();
        let name = element.local_name().into_inner();
        let interval = self.dialect.interval(element, outer.interval);
        let is_hidden = outer.is_hidden || matches!(name, "head" | "metadata");
        let is_cue = self.cue.is_none() && !is_hidden && matches!(name, "p" | "text");
        if is_cue {
            self.cue = Some(OpenCue::default());
        } else if let Some(cue) = &mut self.cue {
            if interval.is_own {
                cue.parts.start = cue.parts.start.or(interval.start);
                cue.parts.end = interval.end.or(cue.parts.end);
            }
            if name == "br" {
                cue.text.push('\n');
            }
        }
        self.open.push(Open { interval, is_cue, is_hidden });
    }

    fn add_text(&mut self, words: &str) {
        let is_hidden = self.open.last().is_some_and(|open| open.is_hidden);
        let Some(cue) = self.cue.as_mut().filter(|_| !is_hidden) else { return };
        match self.dialect {
            // There, only `<br/>` breaks a line.
            Dialect::Ttml { .. } => cue.text += &words.replace(['\r', '\n'], " "),
            _ => cue.text += words,
        }
    }

    fn end(&mut self) {
        let Some(Open { interval, is_cue: true, .. }) = self.open.pop() else { return };
        let Some(OpenCue { text, parts }) = self.cue.take().filter(|cue| !cue.text.trim().is_empty()) else { return };
        let [nearer, other] = if interval.is_own { [interval, parts] } else { [parts, interval] };
        let end = nearer.end.or(other.end);
        let start = nearer.start.or(other.start).or(end.map(|_| 0.0));
        let number = self.parsed.cues.len() + self.parsed.problems.len() + 1;
        let cue = start.zip(end).filter(|_| !interval.is_broken).map(|(start, end)| Cue { start, end, text });
        self.parsed.add(cue.ok_or_else(|| format!("paragraph {number} has no usable start and end; mend its times")));
    }
}

impl Dialect {
    fn of(root: &BytesStart) -> Option<Self> {
        match root.local_name().into_inner() {
            "tt" => Some(Self::ttml(root)),
            "timedtext" => Some(Self::TimedText),
            "transcript" => Some(Self::Transcript),
            _ => None,
        }
    }

    fn ttml(root: &BytesStart) -> Self {
        let rate = |text: &str| text.trim().parse().ok().filter(|rate: &f64| *rate > 0.0);
        let named_rate = |name| rate(&attribute(root, name)?);
        let multiplier = attribute(root, "frameRateMultiplier").and_then(|fraction| {
            let (numerator, denominator) = fraction.trim().split_once(' ')?;
            Some(rate(numerator)? / rate(denominator)?)
        });
        let frame_rate = named_rate("frameRate").map(|rate| rate * multiplier.unwrap_or(1.0));
        let ticks_a_second = named_rate("tickRate").or(frame_rate).unwrap_or(1.0);
        Self::Ttml { frames_a_second: frame_rate.unwrap_or(30.0), ticks_a_second }
    }

    /// An element's times count from the start of the one around it.
    fn interval(self, element: &BytesStart, outer: Interval) -> Interval {
        let mut is_broken = outer.is_broken;
        let mut time = |name| {
            let time = self.seconds(&attribute(element, name)?);
            is_broken |= time.is_none();
            time
        };
        let [begin, end, duration] = match self {
            Self::Ttml { .. } => [time("begin"), time("end"), time("dur")],
            // YouTube leaves out a duration of zero.
            Self::TimedText => [time("t"), None, time("d").or(Some(0.0))],
            Self::Transcript => [time("start"), None, time("dur").or(Some(0.0))],
        };
        let is_own = begin.or(end).is_some();
        let zero = outer.start.unwrap_or(0.0);
        let start = begin.map(|begin| later_by(zero, begin)).or(outer.start);
        let lasts_until = start.zip(duration).map(|(start, duration)| later_by(start, duration));
        Interval { start, end: end.map(|end| later_by(zero, end)).or(lasts_until).or(outer.end), is_own, is_broken }
    }

    fn seconds(self, time: &str) -> Option<f64> {
        let (frames_a_second, ticks_a_second) = match self {
            Self::TimedText => return Some(seconds(time)? / 1e3),
            Self::Transcript => return seconds(time),
            Self::Ttml { frames_a_second, ticks_a_second } => (frames_a_second, ticks_a_second),
        };
        let time = time.trim();
        if time.matches(':').count() == 3 {
            let (clock, frames) = time.rsplit_once(':')?;
            return storable(seconds(clock)? + seconds(frames)? / frames_a_second);
        }
        let count = time.trim_end_matches(char::is_alphabetic);
        let in_a_second = match &time[count.len()..] {
            "h" => 1.0 / 3600.0,
            "m" => 1.0 / 60.0,
            "s" | "" => 1.0,
            "ms" => 1e3,
            "f" => frames_a_second,
            "t" => ticks_a_second,
            _ => return None,
        };
        storable(seconds(count)? / in_a_second)
    }
}

/// In any namespace.
fn attribute(element: &BytesStart, name: &str) -> Option<String> {
    let found = element.attributes().flatten().find(|attribute| attribute.key.local_name().into_inner() == name)?;
    Some(found.value.into_owned())
}
