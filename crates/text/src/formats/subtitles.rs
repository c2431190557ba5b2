//! WebVTT and SRT, read alike.
//!
//! A cue's text runs to the next timing line, not to the next blank one: YouTube's cues have blank
//! lines inside, which editors and converters make empty.

use std::ops::Range;

use reelpack_dataset::table::seconds;

use super::parsed::Parsed;
use crate::track::Cue;

const NO_TIMING: &str =
    "has no line such as `00:00:01,000 --> 00:00:02,000`, so it is neither WebVTT nor SRT; download it again";

pub fn parse(text: &str) -> Result<Parsed, String> {
    let lines = lines(text);
    let is_vtt = text.trim_start().get(..6).is_some_and(|start| start.eq_ignore_ascii_case("WEBVTT"));
    let timings: Vec<usize> = (0..lines.len()).filter(|&at| is_timing(lines[at])).collect();
    if timings.is_empty() && !is_vtt && !text.trim().is_empty() {
        return Err(NO_TIMING.into());
    }
    let mut parsed = Parsed::default();
    for (number, &at) in timings.iter().enumerate() {
        let timing = lines[at];
        let Some(Range { start, end }) = times(timing) else {
            let problem = format!("line {}: {timing:?} is not two times with `-->` between them; mend it", at + 1);
            parsed.problems.push(problem);
            continue;
        };
        let body = match timings.get(number + 1) {
            Some(&next) => without_label(&lines[at + 1..next]),
            None => &lines[at + 1..],
        };
        let spoken = if is_vtt { without_blocks(body) } else { body };
        parsed.cues.push(Cue { start, end, text: spoken.join("\n").trim_end().to_owned() });
    }
    Ok(parsed)
}

/// With any line ending, and without the byte-order marks that joining files leaves inside.
fn lines(text: &str) -> Vec<&str> {
    let lines = text.split('\n').flat_map(|line| line.trim_end_matches('\r').split('\r'));
    lines.map(|line| line.trim_start_matches('\u{feff}')).collect()
}

/// Whether a line is meant as a cue's timing, well-formed or not.
fn is_timing(line: &str) -> bool {
    let Some((before, _)) = line.split_once("->") else { return false };
    let start = before.trim().trim_end_matches('-').trim_end();
    start.contains(':') && !start.contains([' ', '<'])
}

fn times(line: &str) -> Option<Range<f64>> {
    let (start, rest) = line.split_once("-->")?;
    let end = rest.split_whitespace().next().filter(|end| end.contains(':'))?;
    Some(seconds(start)?..seconds(end)?)
}

/// Drops the number or name that the next cue has on the line before its timing.
fn without_label<'a>(body: &'a [&'a str]) -> &'a [&'a str] {
    let is_number = |line: &str| !line.trim().is_empty() && line.trim().bytes().all(|byte| byte.is_ascii_digit());
    match body {
        [_, .., blank, _] if blank.trim().is_empty() => &body[..body.len() - 1],
        [rest @ .., last] if is_number(last) && !rest.is_empty() => rest,
        _ => body,
    }
}

/// Drops the comments, styles and the like that follow a cue in WebVTT.
fn without_blocks<'a>(body: &'a [&'a str]) -> &'a [&'a str] {
    let opens_block =
        |line: &str| matches!(line.split_whitespace().next(), Some("NOTE" | "STYLE" | "REGION" | "WEBVTT"));
    let first_block = body.array_windows().position(|[before, line]| before.is_empty() && opens_block(line));
    &body[..first_block.unwrap_or(body.len())]
}
