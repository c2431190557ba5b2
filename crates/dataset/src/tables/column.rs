//! A column of values that may be missing, from JSON to Parquet and back.

use std::sync::Arc;

use parquet::basic::{LogicalType, Repetition, Type as Physical};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::reader::RowGroupReader;
use parquet::schema::types::{ColumnDescriptor, Type, TypePtr};
use serde_json::Value;

use super::RowGroup;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Int,
    Float,
    /// Any value that is not a string is written as JSON.
    Text,
    Texts,
}

impl Kind {
    /// `None` for null, which any column can hold.
    pub fn of(value: &Value) -> Option<Self> {
        Some(match value {
            Value::Null => return None,
            Value::Bool(_) => Self::Bool,
            Value::Number(number) if number.is_i64() => Self::Int,
            Value::Number(number) if number.is_f64() => Self::Float,
            Value::Array(items) if items.iter().all(Value::is_string) => Self::Texts,
            _ => Self::Text,
        })
    }

    /// The kind that holds values of both.
    pub fn joined(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Int, Self::Float) | (Self::Float, Self::Int) => Self::Float,
            _ => Self::Text,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
}

impl Column {
    pub fn new(name: &str, kind: Kind) -> Self {
        Self { name: name.to_owned(), kind }
    }

    pub fn field(&self) -> TypePtr {
        let plain = |name, physical, repetition| {
            let logical = (physical == Physical::BYTE_ARRAY).then_some(LogicalType::String);
            Type::primitive_type_builder(name, physical).with_repetition(repetition).with_logical_type(logical).build()
        };
        let group = |name, repetition, logical, field: Type| {
            let builder = Type::group_type_builder(name).with_repetition(repetition).with_logical_type(logical);
            builder.with_fields(vec![Arc::new(field)]).build()
        };
        let field = match self.kind {
            Kind::Bool => plain(&self.name, Physical::BOOLEAN, Repetition::OPTIONAL),
            Kind::Int => plain(&self.name, Physical::INT64, Repetition::OPTIONAL),
            Kind::Float => plain(&self.name, Physical::DOUBLE, Repetition::OPTIONAL),
            Kind::Text => plain(&self.name, Physical::BYTE_ARRAY, Repetition::OPTIONAL),
            Kind::Texts => plain("element", Physical::BYTE_ARRAY, Repetition::REQUIRED)
                .and_then(|element| group("list", Repetition::REPEATED, None, element))
                .and_then(|list| group(&self.name, Repetition::OPTIONAL, Some(LogicalType::List), list)),
        };
        Arc::new(field.expect("a valid field"))
    }

    /// `None` unless [`Self::field`] could have made it.
    pub(super) fn of_field(field: &ColumnDescriptor) -> Option<Self> {
        let kind = match (field.physical_type(), field.max_def_level(), field.max_rep_level()) {
            (Physical::BOOLEAN, 1, 0) => Kind::Bool,
            (Physical::INT64, 1, 0) => Kind::Int,
            (Physical::DOUBLE, 1, 0) => Kind::Float,
            (Physical::BYTE_ARRAY, 1, 0) => Kind::Text,
            (Physical::BYTE_ARRAY, 2, 1) => Kind::Texts,
            _ => return None,
        };
        Some(Self::new(field.path().parts().first()?, kind))
    }

    /// Writes a value for each row of the group.
    pub fn write<'a>(&self, group: &mut RowGroup, values: impl Iterator<Item = &'a Value>) -> Result<(), ParquetError> {
        match self.kind {
            Kind::Bool => write_optional::<BoolType>(group, values.map(Value::as_bool)),
            Kind::Int => write_optional::<Int64Type>(group, values.map(Value::as_i64)),
            Kind::Float => write_optional::<DoubleType>(group, values.map(Value::as_f64)),
            Kind::Text => write_optional::<ByteArrayType>(group, values.map(to_text)),
            Kind::Texts => write_lists(group, values),
        }
    }
}

fn to_text(value: &Value) -> Option<ByteArray> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.as_str().into()),
        other => Some(other.to_string().into_bytes().into()),
    }
}

fn write_optional<T: DataType>(
    group: &mut RowGroup,
    values: impl Iterator<Item = Option<T::T>>,
) -> Result<(), ParquetError> {
    let mut present = Vec::new();
    let mut definitions = Vec::new();
    for value in values {
        definitions.push(i16::from(value.is_some()));
        present.extend(value);
    }
    group.write::<T>(&present, Some(&definitions), None)
}

/// The definition levels of a column of lists.
const NO_LIST: i16 = 0;
const EMPTY_LIST: i16 = 1;
const ITEM: i16 = 2;

fn write_lists<'a>(group: &mut RowGroup, values: impl Iterator<Item = &'a Value>) -> Result<(), ParquetError> {
    let mut texts = Vec::new();
    let mut definitions = Vec::new();
    let mut repetitions = Vec::new();
    for value in values {
        match value.as_array().map(Vec::as_slice) {
            None => definitions.push(NO_LIST),
            Some([]) => definitions.push(EMPTY_LIST),
            Some(items) => {
                texts.extend(items.iter().map(|item| to_text(item).unwrap_or_else(|| "".into())));
                definitions.extend(items.iter().map(|_| ITEM));
            }
        }
        repetitions.push(0);
        repetitions.resize(definitions.len(), 1);
    }
    group.write::<ByteArrayType>(&texts, Some(&definitions), Some(&repetitions))
}

/// One column of a row group, as Parquet has it.
pub(super) struct Decoded<T: DataType> {
    pub values: Vec<T::T>,
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
}

impl<T: DataType> Decoded<T> {
    pub fn read(group: &dyn RowGroupReader, place: usize) -> Result<Self, ParquetError> {
        let other_type = || ParquetError::General("a column has another type than we wrote".into());
        Self::drain(T::get_column_reader(group.get_column_reader(place)?).ok_or_else(other_type)?)
    }

    fn drain(mut reader: ColumnReaderImpl<T>) -> Result<Self, ParquetError> {
        let mut decoded = Self { values: Vec::new(), definitions: Vec::new(), repetitions: Vec::new() };
        let Self { values, definitions, repetitions } = &mut decoded;
        while let (1.., ..) = reader.read_records(8192, Some(definitions), Some(repetitions), values)? {}
        Ok(decoded)
    }

    /// Those of a column without lists, with `null` for each that is missing.
    pub fn filled_with(self, null: T::T) -> Vec<T::T> {
        if self.definitions.len() <= self.values.len() {
            return self.values;
        }
        let mut present = self.values.into_iter();
        self.definitions
            .iter()
            .map(|&level| (level > 0).then(|| present.next()).flatten().unwrap_or(null.clone()))
            .collect()
    }

    fn into_values(self, convert: impl Fn(T::T) -> Value) -> Vec<Value> {
        let mut present = self.values.into_iter().map(convert);
        let mut next = || present.next().unwrap_or_default();
        if self.repetitions.is_empty() {
            return self.definitions.iter().map(|&level| if level > 0 { next() } else { Value::Null }).collect();
        }
        let mut lists = Vec::new();
        for (definition, repetition) in self.definitions.into_iter().zip(self.repetitions) {
            if repetition == 0 {
                lists.push(if definition == NO_LIST { Value::Null } else { Value::Array(Vec::new()) });
            }
            if let (ITEM, Some(Value::Array(list))) = (definition, lists.last_mut()) {
                list.push(next());
            }
        }
        lists
    }
}

/// The values of a column that [`Column::of_field`] knows.
pub(super) fn read_values(group: &dyn RowGroupReader, place: usize) -> Result<Vec<Value>, ParquetError> {
    Ok(match group.get_column_reader(place)? {
        ColumnReader::BoolColumnReader(reader) => Decoded::drain(reader)?.into_values(Value::from),
        ColumnReader::Int64ColumnReader(reader) => Decoded::drain(reader)?.into_values(Value::from),
        ColumnReader::DoubleColumnReader(reader) => Decoded::drain(reader)?.into_values(Value::from),
        _ => Decoded::<ByteArrayType>::read(group, place)?.into_values(|text| to_string(&text).into()),
    })
}

pub(super) fn to_string(text: &ByteArray) -> String {
    str::from_utf8(text.data()).map_or_else(|_| String::from_utf8_lossy(text.data()).into_owned(), str::to_owned)
}
