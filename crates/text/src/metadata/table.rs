//! The user's own table, with a row for each video.

use std::path::Path;

use foldhash::HashMap;
use reelpack_dataset::Key;
use reelpack_dataset::id::Naming;
use reelpack_runtime::{Error, Result, stop};
use serde_json::{Map, Value};

use super::cell::CellType;
use super::readers::{self, Row};

/// Columns that mean something to Reelpack, in whichever letter case they come.
const KNOWN_COLUMNS: [&str; 5] = ["id", "split", "title", "label", "licence"];

/// Rows are kept packed, so that a million take little more than their file.
#[derive(Default)]
pub struct Table {
    columns: Vec<Column>,
    /// All ids, one after another.
    ids: String,
    /// The [`Cells`] of all rows, as MessagePack.
    packed: Vec<u8>,
    rows: Vec<RowStart>,
    places: HashMap<Key, usize>,
}

struct Column {
    name: String,
    /// `None` where the file has types of its own.
    cell_type: Option<CellType>,
}

struct RowStart {
    id: usize,
    packed: usize,
}

/// A row's values, each with the number of its column.
type Cells = Vec<(usize, Value)>;

impl Table {
    /// Reads CSV, TSV, JSON Lines or Parquet. A video may be named by its id, its file's name or its path.
    pub fn read(path: &Path, naming: Naming) -> Result<Self> {
        let mut table = Self::default();
        let mut column_numbers = HashMap::default();
        readers::for_each(path, |row| {
            stop::check()?;
            let place = row.place;
            let added = table.add(row, naming, &mut column_numbers);
            added.map_err(|problem| Error::invalid(path, format!("{}: {problem}", place())))
        })?;
        Ok(table)
    }

    /// A video's columns but the one that names it, in the file's order. Empty ones are left out.
    pub fn get(&self, id: &str) -> Option<Map<String, Value>> {
        let cells = self.cells(*self.places.get(&Key::of(id))?);
        let named = cells.into_iter().filter_map(|(number, value)| {
            let Column { name, cell_type } = &self.columns[number];
            match (cell_type, value) {
                (Some(cell_type), Value::String(cell)) => Some((name.clone(), cell_type.value(cell)?)),
                (_, value) => Some((name.clone(), value)),
            }
        });
        Some(named.collect())
    }

    /// In the file's order, each once.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        let ends = self.rows.iter().skip(1).map(|row| row.id).chain([self.ids.len()]);
        self.rows.iter().zip(ends).map(|(row, end)| &self.ids[row.id..end])
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    fn cells(&self, place: usize) -> Cells {
        rmp_serde::from_slice(&self.packed[self.rows[place].packed..]).expect("we packed it")
    }

    fn add(&mut self, row: Row, naming: Naming, column_numbers: &mut HashMap<String, usize>) -> Result<(), String> {
        let id = naming.id_of_listed(row.video.trim()).into_owned();
        let cells = self.number_cells(row, column_numbers)?;
        if id.is_empty() {
            return if cells.is_empty() { Ok(()) } else { Err("it names no video; fill in its id as text".into()) };
        }
        let place = *self.places.entry(Key::of(&id)).or_insert(self.rows.len());
        if place < self.rows.len() {
            return self.must_agree(&id, &self.cells(place), &cells);
        }
        self.rows.push(RowStart { id: self.ids.len(), packed: self.packed.len() });
        self.ids.push_str(&id);
        rmp_serde::encode::write(&mut self.packed, &cells).expect("plain data");
        Ok(())
    }

    /// Notes the row's columns and their types.
    fn number_cells(&mut self, row: Row, column_numbers: &mut HashMap<String, usize>) -> Result<Cells, String> {
        let mut cells = Cells::with_capacity(row.values.len());
        for (name, value) in row.values {
            let name = usual_name(name);
            // pandas saves its row numbers without a name, or under one of its own.
            if name.is_empty() || name.starts_with("__index_level_") {
                continue;
            }
            let number = column_numbers.get(name).copied().unwrap_or_else(|| {
                column_numbers.insert(name.to_owned(), self.columns.len());
                self.columns.push(Column { name: name.to_owned(), cell_type: None });
                self.columns.len() - 1
            });
            if value.is_null() || value == "" {
                continue;
            }
            if cells.iter().any(|(other, _)| *other == number) {
                return Err(format!("two columns are called {name:?}; rename one"));
            }
            if let (Some(delimiter), Value::String(cell)) = (row.delimiter, &value) {
                let cell_type = CellType::of(cell, delimiter);
                let so_far = &mut self.columns[number].cell_type;
                *so_far = Some(so_far.map_or(cell_type, |so_far| so_far.and(cell_type)));
            }
            cells.push((number, value));
        }
        Ok(cells)
    }

    fn must_agree(&self, id: &str, earlier: &Cells, later: &Cells) -> Result<(), String> {
        let differing = earlier.iter().chain(later).find(|cell| !(earlier.contains(cell) && later.contains(cell)));
        let Some((number, _)) = differing else { return Ok(()) };
        Err(format!(
            "an earlier row for the video {id:?} has another {:?}; keep one row for each video, \
             or give --ids path if they are namesakes in different folders",
            self.columns[*number].name
        ))
    }
}

fn usual_name(name: &str) -> &str {
    let name = name.trim();
    let spelled = if name.eq_ignore_ascii_case("license") { "licence" } else { name };
    KNOWN_COLUMNS.into_iter().find(|known| known.eq_ignore_ascii_case(spelled)).unwrap_or(name)
}
