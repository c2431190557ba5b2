//! One video's record in `raw_caption.json` or in a pickle: a list each of starts, ends and texts.

use jiter::{Jiter, JiterError, Peek};
use reelpack_dataset::table::{seconds, storable};

use super::json::as_text;
use super::parsed::Parsed;
use crate::track::{Cue, Kind, Reading};

pub const LAYOUT: &str = r#"{"id": {"start": [...], "end": [...], "text": [...]}}"#;

/// The lists that a record has. A value that is no time is `None`.
#[derive(Default)]
struct Lists {
    starts: Option<Vec<Option<f64>>>,
    ends: Option<Vec<Option<f64>>>,
    texts: Option<Vec<String>>,
    kind: Option<Kind>,
}

/// A text that is missing, as `null` or Python's `NaN`, becomes empty. Markup is left as it is.
pub fn parse(json: &[u8], reading: Reading) -> Result<Parsed, String> {
    let invalid = |error: JiterError| format!("{}; each record should be as in {LAYOUT}", error.error_type);
    let lists = lists(json, reading).map_err(invalid)?;
    let Lists { starts: Some(starts), ends: Some(ends), texts: Some(texts), kind } = lists else {
        return Err(format!("it lacks start, end or text; each record should be as in {LAYOUT}"));
    };
    if starts.len() != texts.len() || ends.len() != texts.len() {
        return Err(format!(
            "it has {} starts, {} ends and {} texts; make the lists equally long",
            starts.len(),
            ends.len(),
            texts.len()
        ));
    }
    let mut parsed = Parsed::of_kind(kind.unwrap_or_default());
    parsed.cues.reserve(texts.len());
    for (index, text) in texts.into_iter().enumerate() {
        if let Some((start, end)) = starts[index].zip(ends[index]) {
            parsed.cues.push(Cue { start, end, text });
        } else if kind.is_some() && ends[index].is_none() && starts[index].is_none_or(|start| start == 0.0) {
            parsed.cues.push(Cue::untimed(text));
        } else if !text.trim().is_empty() {
            parsed.problems.push(format!("cue {} has a start or end that is not a time; give seconds", index + 1));
        }
    }
    Ok(parsed)
}

fn lists(json: &[u8], reading: Reading) -> Result<Lists, JiterError> {
    let mut jiter = Jiter::new(json).with_allow_inf_nan();
    let mut lists = Lists::default();
    let mut key = jiter.next_object()?.map(str::to_ascii_lowercase);
    while let Some(name) = key {
        match name.trim() {
            "start" => lists.starts = Some(list(&mut jiter, time)?),
            "end" => lists.ends = Some(list(&mut jiter, time)?),
            "text" => lists.texts = Some(list(&mut jiter, |jiter, peek| text(jiter, peek, reading))?),
            "kind" => lists.kind = Kind::named(&as_text(&jiter.next_value()?)),
            _ => jiter.next_skip()?,
        }
        key = jiter.next_key()?.map(str::to_ascii_lowercase);
    }
    Ok(lists)
}

fn list<T>(jiter: &mut Jiter, item: impl Fn(&mut Jiter, Peek) -> Result<T, JiterError>) -> Result<Vec<T>, JiterError> {
    let mut items = Vec::new();
    let mut next = jiter.next_array()?;
    while let Some(peek) = next {
        items.push(item(jiter, peek)?);
        next = jiter.array_step()?;
    }
    Ok(items)
}

fn time(jiter: &mut Jiter, peek: Peek) -> Result<Option<f64>, JiterError> {
    match peek {
        Peek::String => Ok(seconds(jiter.known_str()?)),
        _ if peek.is_num() => Ok(storable(jiter.known_float(peek)?)),
        _ => jiter.known_skip(peek).map(|()| None),
    }
}

fn text(jiter: &mut Jiter, peek: Peek, reading: Reading) -> Result<String, JiterError> {
    match peek {
        Peek::String => Ok(jiter.known_str()?.to_owned()),
        Peek::Null | Peek::NaN => jiter.known_skip(peek).map(|()| String::new()),
        _ if reading == Reading::LikeMmpt => jiter.known_skip(peek).map(|()| String::new()),
        // A spreadsheet or pandas has taken the words "350" or "true" for values.
        Peek::True | Peek::False => Ok(jiter.known_bool(peek)?.to_string()),
        _ => Ok(String::from_utf8_lossy(jiter.known_number_bytes(peek)?).into_owned()),
    }
}
