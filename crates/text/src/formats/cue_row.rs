//! A row of a table of cues, whatever holds the table.

use reelpack_runtime::Result;

use crate::track::Cue;

/// Takes a row: its video's id, which is empty if it has none, and its cue or what is wrong with it.
pub type RowSink<'a> = dyn FnMut(&str, Result<Cue, String>) -> Result<()> + 'a;

/// A row whose values have types, unlike those of a CSV file.
pub struct TypedRow<'a> {
    pub id: &'a str,
    pub start: Option<f64>,
    pub end: Option<f64>,
    pub text: String,
}

impl TypedRow<'_> {
    pub fn into_cue(self) -> Result<Cue, &'static str> {
        if self.id.is_empty() {
            return Err("there is no video_id; give one");
        }
        let (start, end) = self.start.zip(self.end).ok_or("start or end is not a time; give seconds")?;
        Ok(Cue { start, end, text: self.text })
    }
}
