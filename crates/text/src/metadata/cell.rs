//! Gives types to the cells of a CSV file, one for each whole column.

use serde_json::{Number, Value};

/// The narrowest type that all cells of a column have so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellType {
    Boolean,
    Integer,
    Float,
    /// As `1,5`, in a table that is separated by semicolons.
    CommaFloat,
    Text,
}

impl CellType {
    pub fn of(cell: &str, delimiter: u8) -> Self {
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
            Some(_) if !cell.contains(',') => Self::Float,
            Some(_) if delimiter == b';' => Self::CommaFloat,
            _ => Self::Text,
        }
    }

    /// The type of a column that has cells of both.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Integer, float @ (Self::Float | Self::CommaFloat))
            | (float @ (Self::Float | Self::CommaFloat), Self::Integer) => float,
            _ => Self::Text,
        }
    }

    pub fn value(self, cell: String) -> Value {
        let typed = match self {
            Self::Boolean => boolean(&cell).map(Value::from),
            Self::Integer => cell.parse::<i64>().ok().map(Value::from),
            Self::Float | Self::CommaFloat => float(&cell).map(Value::from),
            Self::Text => None,
        };
        typed.unwrap_or(Value::String(cell))
    }
}

fn boolean(cell: &str) -> Option<bool> {
    let is_true = cell.eq_ignore_ascii_case("true");
    (is_true || cell.eq_ignore_ascii_case("false")).then_some(is_true)
}

fn float(cell: &str) -> Option<Number> {
    Number::from_f64(cell.replace(',', ".").parse().ok()?)
}
