//! Gives types to the cells of a CSV file, one for each whole column.

use serde_json::{Number, Value};

use crate::rows::delimited::may_mark_thousands;

/// How R, NumPy and spreadsheets write a number that is not there.
const MISSING: [&str; 5] = ["nan", "na", "n/a", "#n/a", "null"];

/// The narrowest type that all cells of a column have so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellType {
    /// Among texts, it is one.
    Missing,
    Boolean,
    Integer,
    Float,
    /// As `1,5`, in a table that is separated by semicolons.
    CommaFloat,
    /// As `1.200` in such a table, where the point may mark thousands. It stays as typed unless other cells tell.
    Doubtful,
    Text,
}

impl CellType {
    pub fn of(cell: &str, delimiter: u8) -> Self {
        if is_missing(cell) {
            return Self::Missing;
        }
        if boolean(cell).is_some() {
            return Self::Boolean;
        }
        // A code such as `007` or `+49` would lose characters as a number.
        let digits = cell.strip_prefix('-').unwrap_or(cell).as_bytes();
        if matches!(digits, [b'0', b'0'..=b'9', ..] | [b'+', ..]) {
            return Self::Text;
        }
        if digits.iter().all(u8::is_ascii_digit) {
            return if cell.parse::<i64>().is_ok() { Self::Integer } else { Self::Text };
        }
        match float(cell) {
            Some(_) if delimiter == b';' && may_mark_thousands(cell) => Self::Doubtful,
            Some(_) if !cell.contains(',') => Self::Float,
            Some(_) if delimiter == b';' => Self::CommaFloat,
            _ => Self::Text,
        }
    }

    /// The type of a column that has cells of both.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Missing, known) | (known, Self::Missing) => known,
            (Self::Integer, float @ (Self::Float | Self::CommaFloat))
            | (float @ (Self::Float | Self::CommaFloat), Self::Integer) => float,
            (Self::Doubtful, known @ Self::Float) | (known @ Self::Float, Self::Doubtful) => known,
            (Self::Doubtful, Self::Integer) | (Self::Integer, Self::Doubtful) => Self::Doubtful,
            _ => Self::Text,
        }
    }

    /// `None` for a number that is marked as missing.
    pub fn value(self, cell: String) -> Option<Value> {
        match self {
            Self::Boolean => boolean(&cell).map(Value::from),
            Self::Integer => cell.parse::<i64>().ok().map(Value::from),
            Self::Float | Self::CommaFloat => float(&cell).map(Value::from),
            Self::Missing | Self::Doubtful | Self::Text => Some(Value::String(cell)),
        }
    }
}

fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|mark| cell.eq_ignore_ascii_case(mark))
}

fn boolean(cell: &str) -> Option<bool> {
    let is_true = cell.eq_ignore_ascii_case("true");
    (is_true || cell.eq_ignore_ascii_case("false")).then_some(is_true)
}

fn float(cell: &str) -> Option<Number> {
    Number::from_f64(cell.replace(',', ".").parse().ok()?)
}
