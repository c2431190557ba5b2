//! Reads the values of `--videos`: lists with commas, and patterns with braces as WebDataset and shells have them.

use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::{Error, Result, storage};

const MOST_PLACES: usize = 1_000_000;
const MOST_BRACES: usize = 64;

/// The places that `--videos` names. A value that exists under that very name is neither a list nor a pattern.
pub fn places(values: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut places = Vec::new();
    for value in values {
        match value.to_str() {
            Some(list) if list.contains([',', '{']) && !exists(list) => {
                for pattern in alternatives(list).into_iter().map(str::trim).filter(|pattern| !pattern.is_empty()) {
                    add_expanded(pattern, &mut places)?;
                }
            }
            Some(text) if text.trim() != text && !exists(text) => places.push(text.trim().into()),
            Some("") => {}
            _ => places.push(value.clone()),
        }
    }
    Ok(places)
}

fn exists(path: &str) -> bool {
    storage::kind_of(Path::new(path)).is_ok()
}

fn add_expanded(pattern: &str, places: &mut Vec<PathBuf>) -> Result<()> {
    let too_many = || Error::Usage(format!("{pattern} names over {MOST_PLACES} places; name their folder instead"));
    if pattern.matches('{').count() > MOST_BRACES {
        return Err(too_many());
    }
    let mut waiting = vec![pattern.to_owned()];
    while let Some(text) = waiting.pop() {
        let Some(Group { braces, choices }) = first_group(&text) else {
            places.push(text.into());
            continue;
        };
        if places.len() + waiting.len() + choices.len() > MOST_PLACES {
            return Err(too_many());
        }
        let chosen = |choice: &String| [&text[..braces.start], choice, &text[braces.end..]].concat();
        waiting.extend(choices.iter().rev().map(chosen));
    }
    Ok(())
}

struct Group {
    braces: Range<usize>,
    choices: Vec<String>,
}

/// Braces that hold neither a range nor a comma stand for themselves.
fn first_group(text: &str) -> Option<Group> {
    text.match_indices('{').find_map(|(start, _)| {
        let len = outside_braces(&text[start + 1..], '}').next()?;
        let inner = &text[start + 1..][..len];
        let listed = || Some(alternatives(inner)).filter(|listed| listed.len() > 1);
        let choices = numbers(inner).or_else(|| Some(listed()?.into_iter().map(String::from).collect()))?;
        Some(Group { braces: start..start + len + 2, choices })
    })
}

/// Of `008..010`, which keeps its zeros. Past the limit, only enough to show that.
fn numbers(range: &str) -> Option<Vec<String>> {
    let (first, last) = range.split_once("..")?;
    let is_padded = [first, last].iter().any(|number| number.len() > 1 && number.starts_with('0'));
    let width = if is_padded { first.len().max(last.len()) } else { 0 };
    let ends: [u64; 2] = [first.parse().ok()?, last.parse().ok()?];
    let numbers = ends[0].min(ends[1])..=ends[0].max(ends[1]);
    Some(numbers.take(MOST_PLACES + 1).map(|number| format!("{number:0width$}")).collect())
}

fn alternatives(list: &str) -> Vec<&str> {
    let mut start = 0;
    let part = |end: usize| &list[std::mem::replace(&mut start, end + 1)..end];
    outside_braces(list, ',').chain([list.len()]).map(part).collect()
}

/// The offsets of this character, but for those between braces.
fn outside_braces(text: &str, wanted: char) -> impl Iterator<Item = usize> {
    let mut depth = 0_usize;
    text.char_indices().filter_map(move |(at, c)| {
        let is_found = c == wanted && depth == 0;
        match c {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_found.then_some(at)
    })
}
