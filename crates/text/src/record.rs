//! One video's cues as MMPT has them: `{"start":[...],"end":[...],"text":[...]}`.

use serde::Serialize;

use crate::formats::columns;
use crate::track::{Cue, Kind, Reading};

/// Exactly the bytes that go into a caption pickle. Timed speech is as MMPT has it; other text also says its `kind`,
/// and a cue without times has `null` for its end.
pub fn encode(cues: &[Cue], kind: Kind) -> Vec<u8> {
    #[derive(Serialize)]
    struct Columns<'a> {
        start: Vec<f64>,
        end: Vec<f64>,
        text: Vec<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        kind: Option<Kind>,
    }
    let columns = Columns {
        start: cues.iter().map(|cue| cue.start).collect(),
        end: cues.iter().map(|cue| cue.end).collect(),
        text: cues.iter().map(|cue| &*cue.text).collect(),
        kind: (kind != Kind::Speech || !cues.iter().all(Cue::is_timed)).then_some(kind),
    };
    serde_json::to_vec(&columns).expect("plain data")
}

/// The very cues that were encoded, or what is wrong with the bytes.
pub fn decode(record: &[u8]) -> Result<Vec<Cue>, String> {
    let parsed = columns::parse(record, Reading::Verbatim)?;
    match parsed.problems.into_iter().next() {
        None => Ok(parsed.cues),
        Some(problem) => Err(problem),
    }
}
