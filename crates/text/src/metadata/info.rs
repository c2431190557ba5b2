//! What yt-dlp's `ID.info.json` files say about videos, and the `KEY.json` files in WebDataset's shards.

use std::collections::HashMap;
use std::hash::Hash;
use std::path::PathBuf;

use jiter::{Jiter, JiterError, JsonValue};
use reelpack_dataset::id::Naming;
use reelpack_dataset::table::seconds;
use reelpack_dataset::{Key, Stamp, read_text};
use reelpack_runtime::Result;
use reelpack_runtime::scan::{Found, scan};
use serde_json::{Map, Value};

use crate::formats::sample;

const SUFFIX: &str = ".info";
const LICENCE: &str = "licence";
const SITE: &str = "site";
/// Where video2dataset keeps what yt-dlp has told it.
const DOWNLOADERS_INFO: [&str; 2] = ["yt_meta_dict", "info"];

/// A column that is taken from the files.
struct Column {
    name: &'static str,
    /// What yt-dlp calls it.
    key: &'static str,
    read: fn(&JsonValue) -> Option<Value>,
}

const COLUMNS: [Column; 8] = [
    Column { name: "title", key: "title", read: text },
    Column { name: LICENCE, key: "license", read: text },
    Column { name: "uploader", key: "uploader", read: text },
    Column { name: "upload_date", key: "upload_date", read: text },
    Column { name: "url", key: "webpage_url", read: text },
    Column { name: SITE, key: "webpage_url_domain", read: text },
    Column { name: "categories", key: "categories", read: texts },
    Column { name: "tags", key: "tags", read: texts },
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Info {
    /// Those that the file has of `title`, `licence`, `uploader`, `upload_date`, `url` and `site`, which are texts,
    /// and of `categories` and `tags`, which are lists of texts. They come in this order.
    /// A sample's own fields follow.
    pub columns: Map<String, Value>,
    /// In seconds.
    pub duration: Option<f64>,
}

impl Info {
    pub fn licence(&self) -> Option<&str> {
        self.columns.get(LICENCE)?.as_str()
    }

    pub fn site(&self) -> Option<&str> {
        self.columns.get(SITE)?.as_str()
    }

    /// Most of a file is a list of formats, which is skipped rather than built.
    fn parse(json: &str) -> Result<Self, JiterError> {
        let mut jiter = Jiter::new(json.as_bytes()).with_allow_inf_nan();
        let mut values = [const { None }; COLUMNS.len()];
        let mut duration = None;
        let mut next_key = jiter.next_object()?;
        while let Some(key) = next_key {
            if let Some(place) = COLUMNS.iter().position(|column| column.key == key) {
                values[place] = (COLUMNS[place].read)(&jiter.next_value()?);
            } else if key == "duration" {
                duration = length(&jiter.next_value()?);
            } else {
                jiter.next_skip()?;
            }
            next_key = jiter.next_key()?;
        }
        let present = COLUMNS.iter().zip(values).filter_map(|(column, value)| Some((column.name.to_owned(), value?)));
        Ok(Self { columns: present.collect(), duration })
    }

    /// Captions are left out, since they are published only once curation has seen them.
    fn of_sample(json: &str) -> Option<Self> {
        let sample = JsonValue::parse(json.as_bytes(), true).ok()?;
        let mut columns = Map::new();
        if let Some(info) = DOWNLOADERS_INFO.into_iter().try_fold(&sample, field) {
            let known = |column: &Column| Some((column.name.to_owned(), (column.read)(field(info, column.key)?)?));
            columns.extend(COLUMNS.iter().filter_map(known));
        }
        let JsonValue::Object(fields) = &sample else { return None };
        for (name, value) in fields.iter().filter(|(name, _)| !sample::FIELDS.contains(&&**name)) {
            let name = if name == "license" { LICENCE } else { name };
            columns.extend(cell(value).map(|value| (name.to_owned(), value)));
        }
        Some(Self { columns, duration: None })
    }
}

fn field<'a, 'j>(object: &'a JsonValue<'j>, name: &str) -> Option<&'a JsonValue<'j>> {
    let JsonValue::Object(fields) = object else { return None };
    fields.iter().find(|(key, _)| key == name).map(|(_, value)| value)
}

/// `None` for a null, and for an object or a list of them.
fn cell(value: &JsonValue) -> Option<Value> {
    match value {
        JsonValue::Bool(value) => Some((*value).into()),
        JsonValue::Int(number) => Some((*number).into()),
        JsonValue::Float(number) => number.is_finite().then(|| (*number).into()),
        JsonValue::Array(items) => items.iter().map(cell).collect(),
        other => text(other),
    }
}

/// Some sites give a title or a date as a number.
fn text(value: &JsonValue) -> Option<Value> {
    match value {
        JsonValue::Str(text) => Some(text.as_ref().into()),
        JsonValue::Int(number) => Some(number.to_string().into()),
        _ => None,
    }
}

fn texts(value: &JsonValue) -> Option<Value> {
    match value {
        JsonValue::Array(items) => Some(items.iter().filter_map(text).collect()),
        single => Some(Value::Array(vec![text(single)?])),
    }
}

fn length(value: &JsonValue) -> Option<f64> {
    match value {
        JsonValue::Int(seconds) => Some(*seconds as f64),
        JsonValue::Float(seconds) if seconds.is_finite() => Some(*seconds),
        JsonValue::Str(time) => seconds(time),
        _ => None,
    }
}

#[derive(Default)]
pub struct InfoFiles(HashMap<Key, Found>);

impl InfoFiles {
    pub fn find(folders: &[PathBuf], naming: Naming) -> Result<Self> {
        let mut files = HashMap::new();
        for found in scan(folders, &["json"])?.files {
            let Ok(stem) = str::from_utf8(found.stem()) else { continue };
            // `KEY.info.json` comes after `KEY.json`, and so takes its place.
            if let Some(video) = stem.strip_suffix(SUFFIX).or(found.is_in_archive().then_some(stem)) {
                files.insert(Key::of(&found.id_beside(video, naming)), found);
            }
        }
        Ok(Self(files))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `None` for a video whose file is missing or unreadable.
    pub fn read(&self, id: &str) -> Option<Info> {
        let found = self.0.get(&Key::of(id))?;
        let json = read_text(&found.path()).ok()?;
        if found.stem().ends_with(SUFFIX.as_bytes()) { Info::parse(&json).ok() } else { Info::of_sample(&json) }
    }

    /// Changes whenever any of the files does.
    pub fn version(&self) -> impl Hash + use<> {
        let mut stamps: Vec<_> = self.0.iter().map(|(key, found)| (*key, Stamp::of(&found.path()).ok())).collect();
        stamps.sort_unstable_by_key(|(key, _)| *key);
        stamps
    }
}
