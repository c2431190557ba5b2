//! `metadata.csv`: a row for each clip.

use std::borrow::Cow;
use std::io;
use std::path::Path;

use reelpack_dataset::{IoContext, NewFile};

use super::plan::{Clip, PlannedVideo};
use crate::Result;

const COLUMNS: [&str; 7] = ["file_name", "id", "split", "start", "end", "motion", "text"];

/// Lists the clips that are there, and returns how many.
pub fn write(videos: &[PlannedVideo], is_there: impl Fn(&PlannedVideo, &Clip) -> bool, path: &Path) -> Result<usize> {
    let mut file = NewFile::create(path)?;
    let mut rows = 0;
    // Quotes keep a semicolon, which parts cells in some countries, from beginning a formula.
    let mut table = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(&mut file);
    let mut write_all = || -> io::Result<()> {
        table.write_record(COLUMNS)?;
        for video in videos {
            for clip in video.clips.iter().filter(|clip| is_there(video, clip)) {
                let [start, end] = clip.span.map(|seconds| format!("{seconds:.6}"));
                let motion = clip.motion.map(|motion| format!("{motion:.5}")).unwrap_or_default();
                let split = video.split.as_deref().unwrap_or_default();
                let name = video.file_name(clip.span);
                table.write_record([
                    &*name,
                    &as_text(&video.id),
                    split,
                    &start,
                    &end,
                    &motion,
                    &as_text(&clip.text),
                ])?;
                rows += 1;
            }
        }
        table.flush()
    };
    write_all().or_cannot("write", path)?;
    drop(table);
    file.commit()?;
    Ok(rows)
}

/// A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first.
fn as_text(cell: &str) -> Cow<'_, str> {
    let is_like_formula = cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@']);
    if is_like_formula { format!("'{cell}").into() } else { cell.into() }
}
