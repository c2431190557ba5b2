//! A Parquet table with a cue in each row.

use std::path::Path;

use parquet::record::Field;
use parquet::schema::types::TypePtr;
use reelpack_dataset::table::{Columns, seconds, storable};
use reelpack_runtime::{Error, Result};

use super::cue_row::{RowSink, TypedRow};
use crate::rows::parquet::{Table, as_text};

const NO_COLUMNS: &str = "lacks one of the columns video_id, start, end and text; give a row for each cue";

pub fn has_cues(table: &Table) -> bool {
    cue_columns(table).is_some()
}

pub fn rows(path: &Path, take: &mut RowSink) -> Result<()> {
    let table = Table::open(path)?;
    let columns = cue_columns(&table).ok_or_else(|| Error::invalid(path, NO_COLUMNS))?;
    table.for_each(columns, |number, values| {
        let [id, start, end, text] = values.try_into().expect("four columns were asked for");
        let id = as_text(id);
        let id = id.trim();
        let row = TypedRow { id, start: as_seconds(start), end: as_seconds(end), text: as_text(text) };
        take(id, row.into_cue().map_err(|problem| format!("row {number}: {problem}")))
    })
}

/// The id, start, end and text, if all are there and none is a list.
fn cue_columns(table: &Table) -> Option<Vec<TypePtr>> {
    let all = table.columns();
    let Columns { id, start, end, text } = Columns::among(all.iter().map(|column| column.name()));
    let plain_column = |place: Option<usize>| all.get(place?).filter(|column| column.is_primitive()).cloned();
    [id, start, end, text].into_iter().map(plain_column).collect()
}

fn as_seconds(value: Field) -> Option<f64> {
    match value {
        Field::Double(seconds) => storable(seconds),
        // Through its digits, so that the `f32` 7.09 stays 7.09.
        other => seconds(&as_text(other)),
    }
}
