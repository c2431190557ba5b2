//! WebVTT, SRT and SBV, read alike.
//!
//! A cue's text runs to the next timing line, not to the next blank one: YouTube's cues have blank
//! lines inside, which editors and converters make empty.

use std::ops::Range;
use std::sync::LazyLock;

use reelpack_dataset::table::seconds;
use regex::Regex;

use super::hls::Segments;
use super::parsed::Parsed;
use crate::rows::input::lines;
use crate::track::{Cue, Kind};

const NO_TIMING: &str =
    "has no line such as `00:00:01,000 --> 00:00:02,000`, so it is neither WebVTT nor SRT; download it again";

static SBV_TIMING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\s*(\d+:\d+:\d+\.\d+)\s*,\s*(\d+:\d+:\d+\.\d+)\s*$").expect("a valid pattern"));
/// What is left of a timing line: an arrow beside a clock, a clock alone, or one with another after it.
static BROKEN_TIMING: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^\s*-->|-->\s*\d+:\d|^\s*\d+:\d+[:.,]\d[\d:.,]*(?:\PL*$|.{0,8}\d:\d+[.,]\d)";
    Regex::new(pattern).expect("a valid pattern")
});

/// Whether the start of a file has a cue.
pub fn has_cue(start: &str) -> bool {
    lines(start).any(|line| times(line).is_some())
}

pub fn parse(text: &str) -> Result<Parsed, String> {
    let lines: Vec<&str> = lines(text).collect();
    let is_vtt = is_header(text.trim_start());
    let openings = openings(&lines);
    if openings.is_empty() && !is_vtt && !text.trim().is_empty() {
        return Err(NO_TIMING.into());
    }
    let segments = Segments::find(&lines);
    let mut parsed = Parsed::of_kind(Kind::Speech);
    for (number, &at) in openings.iter().enumerate() {
        let timing = lines[at];
        let Some(Range { start, end }) = times(timing) else {
            let problem = format!("line {}: {timing:?} should be a cue's start and end; mend it", at + 1);
            parsed.problems.push(problem);
            continue;
        };
        let mut body = match openings.get(number + 1) {
            Some(&next) => without_label(&lines[at + 1..next]),
            None => &lines[at + 1..],
        };
        if is_vtt {
            body = without_blocks(body);
            if let Some(stray) = second_paragraph(body) {
                let line = at + stray + 2;
                parsed.problems.push(format!("line {line}: {:?} has no timing line before it; add one", body[stray]));
                body = &body[..stray];
            }
        }
        let shift = segments.shift_at(at);
        let cue = Cue { start: start + shift, end: end + shift, text: body.join("\n").trim_end().to_owned() };
        // A cue that spans two segments is in both.
        if !(segments.are_joined() && parsed.cues.iter().rev().take(8).any(|earlier| *earlier == cue)) {
            parsed.cues.push(cue);
        }
    }
    Ok(parsed)
}

fn is_header(line: &str) -> bool {
    line.get(..6).is_some_and(|start| start.eq_ignore_ascii_case("WEBVTT"))
}

/// The lines at which a cue's timing stands, or should.
fn openings(lines: &[&str]) -> Vec<usize> {
    let mut openings: Vec<usize> = Vec::new();
    let mut last_number = None;
    for (at, line) in lines.iter().enumerate() {
        let before = at.checked_sub(1).map_or("", |before| lines[before].trim());
        let starts_block = |at: usize| at == 0 || lines[at - 1].trim().is_empty();
        // Right below a timing line is text, whatever it looks like.
        let follows_timing =
            openings.last().is_some_and(|&last| lines[last + 1..at].iter().all(|line| line.is_empty()));
        let number = number(before);
        let is_broken = || {
            let looks_like_timing = (before.is_empty() || number.is_some()) && BROKEN_TIMING.is_match(line);
            let has_next_number = number.is_some() && number == last_number.map(|last: u64| last.wrapping_add(1));
            let has_lost_timing = has_next_number && starts_block(at - 1) && !is_before_timing(lines, at);
            !follows_timing && !line.trim().is_empty() && (looks_like_timing || has_lost_timing)
        };
        if is_timing(line) || is_broken() {
            openings.push(at);
            last_number = number;
        }
    }
    openings
}

fn is_before_timing(lines: &[&str], at: usize) -> bool {
    lines.get(at + 1).is_some_and(|line| is_timing(line))
}

/// Whether a line is meant as a cue's timing, well-formed or not.
fn is_timing(line: &str) -> bool {
    let Some((before, _)) = line.split_once("->") else {
        return line.trim_start().starts_with(|c: char| c.is_ascii_digit()) && SBV_TIMING.is_match(line);
    };
    let start = before.trim().trim_end_matches('-').trim_end();
    start.contains(':') && !start.contains([' ', '<'])
}

fn times(line: &str) -> Option<Range<f64>> {
    let Some((start, rest)) = line.split_once("-->") else {
        let (_, [start, end]) = SBV_TIMING.captures(line)?.extract();
        return Some(seconds(start)?..seconds(end)?);
    };
    let clock = |time: &str| seconds(time).filter(|_| time.contains(':'));
    Some(clock(start)?..clock(rest.split_whitespace().next()?)?)
}

fn number(line: &str) -> Option<u64> {
    line.trim().parse().ok()
}

/// Drops the number or name that the next cue has on the line before its timing.
fn without_label<'a>(body: &'a [&'a str]) -> &'a [&'a str] {
    match body {
        [_, .., blank, _] if blank.trim().is_empty() => &body[..body.len() - 1],
        [rest @ .., last] if number(last).is_some() && !rest.is_empty() => rest,
        _ => body,
    }
}

/// Drops the comments, styles and the like that follow a cue in WebVTT.
fn without_blocks<'a>(body: &'a [&'a str]) -> &'a [&'a str] {
    let opens_block = |line: &str| matches!(line.split_whitespace().next(), Some("NOTE" | "STYLE" | "REGION"));
    let ends_cue = |[before, line]: &[&str; 2]| line.starts_with("WEBVTT") || (before.is_empty() && opens_block(line));
    &body[..body.array_windows().position(ends_cue).map_or(body.len(), |before| before + 1)]
}

/// Where text goes on after the empty line that ends a cue in WebVTT.
fn second_paragraph(body: &[&str]) -> Option<usize> {
    let has_text = |line: &&str| !line.trim().is_empty();
    let first = body.iter().position(has_text)?;
    let empty = first + body[first..].iter().position(|line| line.is_empty())?;
    Some(empty + body[empty..].iter().position(has_text)?)
}
