//! Lists of video ids, one a line.

use std::collections::HashSet;
use std::path::Path;

use crate::id::problem as id_problem;
use crate::{Checksum, Error, Result, read_text, write_file};

/// Reads the ids in order. Blank lines, and white space around an id, do not count.
pub fn read(path: &Path) -> Result<Vec<String>> {
    let text = read_text(path)?;
    let lines = text.lines().flat_map(|line| line.split('\r')).map(str::trim);
    let mut seen = HashSet::new();
    let checked = (1..).zip(lines).filter(|(_, id)| !id.is_empty()).map(|(line, id)| {
        match id_problem(id).or((!seen.insert(id)).then_some("is listed twice")) {
            None => Ok(id.to_owned()),
            Some(problem) => Err(Error::invalid(
                path,
                format!("line {line}: the id {id:?} {problem}; give each video's id once, one a line"),
            )),
        }
    });
    checked.collect()
}

pub fn write(path: &Path, ids: &[&str]) -> Result<Checksum> {
    let text: String = ids.iter().flat_map(|&id| [id, "\n"]).collect();
    write_file(path, text.as_bytes())
}
