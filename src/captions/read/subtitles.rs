//! WebVTT and SRT, read alike.
//!
//! A cue's text runs to the next timing line, not to the next blank one: YouTube's cues have blank
//! lines inside, which editors and converters make empty.
use reelpack_dataset::table::seconds;

use super::Parsed;
use crate::captions::Cue;

pub fn parse(text: &str) -> Result<Parsed, String> {
    let lines: Vec<&str> = text
        .split('\n')
        .flat_map(|line| line.trim_end_matches('\r').split('\r'))
        .map(|line| line.trim_start_matches('\u{feff}'))
        .collect();
    let is_vtt = text.trim_start().get(..6).is_some_and(|start| start.eq_ignore_ascii_case("WEBVTT"));
    let timings: Vec<usize> = (0..lines.len()).filter(|&at| is_timing(lines[at])).collect();
    if timings.is_empty() && !is_vtt && !text.trim().is_empty() {
        return Err(
            "has no line such as `00:00:01,000 --> 00:00:02,000`, so it is neither WebVTT nor SRT; download it again"
                .into(),
        );
    }
    let mut parsed = Parsed::default();
    for (number, &at) in timings.iter().enumerate() {
        let body = match timings.get(number + 1) {
            Some(&next) => without_label(&lines[at + 1..next]),
            None => &lines[at + 1..],
        };
        match times(lines[at]) {
            Some((start, end)) => parsed.cues.push(Cue { start, end, text: spoken(body, is_vtt) }),
            None => parsed.problems.push(format!(
                "line {}: {:?} is not two times with `-->` between them; mend it",
                at + 1,
                lines[at]
            )),
        }
    }
    Ok(parsed)
}

/// Whether a line is meant as a cue's timing, well-formed or not.
fn is_timing(line: &str) -> bool {
    let Some((before, _)) = line.split_once("->") else { return false };
    before.contains(':') && !before.trim().trim_end_matches('-').trim_end().contains([' ', '<'])
}

fn times(line: &str) -> Option<(f64, f64)> {
    let (start, rest) = line.split_once("-->")?;
    let end = rest.split_whitespace().next().filter(|end| end.contains(':'))?;
    seconds(start).zip(seconds(end))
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

/// A cue's lines, up to any WebVTT block that follows it.
fn spoken(body: &[&str], is_vtt: bool) -> String {
    let opens_block = |pair: &[&str]| {
        pair[0].is_empty() && matches!(pair[1].split_whitespace().next(), Some("NOTE" | "STYLE" | "REGION" | "WEBVTT"))
    };
    let end = body.windows(2).position(opens_block).filter(|_| is_vtt).unwrap_or(body.len());
    body[..end].join("\n").trim_end().to_owned()
}
