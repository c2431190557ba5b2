//! Parquet.

use std::path::Path;

use jiter::JsonValue;
use parquet::record::Field;
use reelpack_runtime::{Error, Result};

use super::layout::{Layout, Scope, Unfit};
use super::row::Row;
use crate::formats::parsed::Sink;
use crate::options::Options;
use crate::rows::parquet::{Table, as_text};

pub fn layout(path: &Path, options: &Options) -> Result<Result<Layout, Unfit>> {
    Ok(layout_of(&Table::open(path)?, options))
}

fn layout_of(table: &Table, options: &Options) -> Result<Layout, Unfit> {
    let columns = table.columns();
    let layout = Layout::find(columns.iter().map(|column| column.name()), options)?;
    match layout.time_places().into_iter().find(|&place| !columns[place].is_primitive()) {
        Some(list) => Err(Unfit::OddTimes(columns[list].name().to_owned())),
        None => Ok(layout),
    }
}

pub fn read(path: &Path, scope: Scope, options: &Options, sink: &mut dyn Sink) -> Result<()> {
    let table = Table::open(path)?;
    let layout = layout_of(&table, options).and_then(|layout| layout.of_file(path, scope));
    let layout = layout.map_err(|unfit| Error::invalid(path, unfit.to_string()))?;
    let places = layout.places();
    let columns = places.iter().map(|&place| table.columns()[place].clone()).collect();
    table.for_each(columns, |number, fields| {
        layout.read(&Fields { places: &places, fields }, &format_args!("row {number}"), sink)
    })
}

/// A row's values in the columns that were read.
struct Fields<'a> {
    places: &'a [usize],
    fields: Vec<Field>,
}

impl Row for Fields<'_> {
    fn value(&self, place: usize) -> Result<JsonValue<'_>, String> {
        let field = self.places.binary_search(&place).ok().and_then(|at| self.fields.get(at));
        Ok(field.map_or(JsonValue::Null, to_value))
    }
}

fn to_value(field: &Field) -> JsonValue<'_> {
    match field {
        Field::Null => JsonValue::Null,
        Field::Str(text) => JsonValue::Str(text.as_str().into()),
        Field::Double(number) => JsonValue::Float(*number),
        Field::Float(number) if number.is_nan() => JsonValue::Null,
        Field::ListInternal(list) => JsonValue::Array(list.elements().iter().map(to_value).collect::<Vec<_>>().into()),
        // `datasets` saves a video as its bytes and its path.
        Field::Group(parts) => {
            let path = parts.get_column_iter().find(|(name, _)| *name == "path");
            path.map_or(JsonValue::Object(Default::default()), |(_, path)| to_value(path))
        }
        // Numbers go through their digits, so that the `f32` 7.09 stays 7.09.
        other => JsonValue::Str(as_text(other.clone()).into()),
    }
}
