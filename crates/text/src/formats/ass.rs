//! ASS and SSA: the `Dialogue` lines of the section `[Events]`.

use reelpack_dataset::table::{Names, seconds};

use super::parsed::Parsed;
use crate::rows::input::lines;
use crate::track::{Cue, Kind};

const USUAL_FORMAT: &str = "Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text";
const NO_EVENTS: &str = "has no section [Events], so it is neither ASS nor SSA; download it again";

/// Where a line has the parts of a cue. The text is last, and may have commas.
struct Fields {
    start: usize,
    end: usize,
    count: usize,
}

impl Fields {
    fn of(format: &str) -> Option<Self> {
        let names = Names::new(format.split(','));
        let count = names.place_of(&["text"])? + 1;
        Some(Self { start: names.place_of(&["start"])?, end: names.place_of(&["end"])?, count })
    }

    fn cue(&self, dialogue: &str) -> Option<Cue> {
        let values: Vec<&str> = dialogue.splitn(self.count, ',').collect();
        let time = |place| values.get(place).copied().filter(|time: &&str| time.contains(':')).and_then(seconds);
        Some(Cue { start: time(self.start)?, end: time(self.end)?, text: plain_text(values.get(self.count - 1)?) })
    }
}

pub fn parse(text: &str) -> Result<Parsed, String> {
    let is_heading = |line: &str| line.trim().eq_ignore_ascii_case("[events]");
    let mut events = (1..).zip(lines(text)).skip_while(|(_, line)| !is_heading(line)).peekable();
    if events.peek().is_none() && !text.trim().is_empty() {
        return Err(NO_EVENTS.into());
    }
    let mut fields = Fields::of(USUAL_FORMAT).expect("it has all three");
    let mut parsed = Parsed::of_kind(Kind::Speech);
    for (number, line) in events {
        let Some((label, values)) = line.split_once(':') else { continue };
        if label.trim().eq_ignore_ascii_case("format") {
            fields = Fields::of(values).unwrap_or(fields);
        } else if label.trim().eq_ignore_ascii_case("dialogue") {
            let cue = fields.cue(values);
            parsed.add(cue.ok_or_else(|| format!("line {number}: it lacks a start, an end or a text; mend it")));
        }
    }
    put_in_order(&mut parsed.cues);
    Ok(parsed)
}

/// Events may come in any order, and a line is drawn once for each layer of its outline.
pub fn put_in_order(cues: &mut Vec<Cue>) {
    cues.sort_by(|a, b| a.start.total_cmp(&b.start));
    cues.dedup();
}

/// Without comments and drawings, and with real line breaks. Style tags stay, as in other formats' cues.
pub fn plain_text(event: &str) -> String {
    let mut text = String::new();
    let mut is_drawing = false;
    let mut rest = event;
    while let Some((shown, after)) = rest.split_once('{')
        && let Some((tags, after)) = after.split_once('}')
    {
        if !is_drawing {
            text += shown;
        }
        let scale = tags.split('\\').skip(1).filter_map(|tag| tag.strip_prefix('p')?.trim().parse::<u8>().ok()).last();
        is_drawing = scale.map_or(is_drawing, |scale| scale > 0);
        if tags.starts_with('\\') {
            text.extend(["{", &tags.replace('{', ""), "}"]);
        }
        rest = after;
    }
    if !is_drawing {
        text += rest;
    }
    text.replace("\\N", "\n").replace("\\n", " ").replace("\\h", " ")
}
