//! The dataset card: where the data came from, how it was made, and what each stage kept.

use std::collections::BTreeMap;
use std::fmt::Write;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::captions::metadata::InfoFiles;

pub const FILE_NAME: &str = "DATASET_CARD.md";

/// The listed videos by site and by licence, as their `.info.json` files have them.
#[derive(Default, Serialize, Deserialize)]
pub struct Origins {
    sites: BTreeMap<String, usize>,
    licences: BTreeMap<String, usize>,
}

impl Origins {
    pub fn count(ids: &[Vec<String>; 2], info: &InfoFiles) -> Self {
        let mut origins = Self::default();
        for known in ids
            .iter()
            .flat_map(|ids| ids.chunks(4096))
            .flat_map(|ids| ids.par_iter().map(|id| info.read(id).unwrap_or_default()).collect::<Vec<_>>())
        {
            for (counts, name) in [(&mut origins.sites, known.site()), (&mut origins.licences, known.licence())] {
                *counts.entry(name.unwrap_or("unknown").into()).or_default() += 1;
            }
        }
        origins
    }
}

/// Words the manifest for people.
pub fn render(manifest: &Value) -> String {
    let mut card = String::from(
        "# Dataset card\n\nVideo features and tokenized captions in MMPT's shard format, built by Reelpack.\n",
    );
    if manifest["settings"]["extract"]["weights"]["stand_in"] == true {
        card += "\n**The features were made with untrained stand-in weights, and mean nothing.**\n";
    }
    let sections = [
        ("Sources", "Input | Name", &manifest["sources"]),
        ("Sites", "Site | Videos", &manifest["origins"]["sites"]),
        ("Licences", "Licence | Videos", &manifest["origins"]["licences"]),
        ("Counts at each stage", "Count | Value", &manifest["counts"]),
        ("Settings", "Setting | Value", &manifest["settings"]),
        ("Libraries", "Library | Version", &manifest["libraries"]),
    ];
    for (title, columns, value) in sections {
        let _ = write!(card, "\n## {title}\n\n| {columns} |\n|---|---|\n");
        add_rows(&mut card, "", value);
    }
    card
}

fn add_rows(card: &mut String, name: &str, value: &Value) {
    let text = match value {
        Value::Object(fields) => {
            let qualified = |field: &str| if name.is_empty() { field.to_owned() } else { format!("{name}: {field}") };
            return fields.iter().for_each(|(field, value)| add_rows(card, &qualified(field), value));
        }
        Value::Array(items) => return items.iter().for_each(|item| add_rows(card, name, item)),
        Value::Null => return,
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => {
            number.as_f64().map_or(0.0, |x| (x * 1e4).round() / 1e4).to_string()
        }
        other => other.to_string(),
    };
    let _ = writeln!(card, "| {} | {} |", escape(name), escape(&text));
}

/// Keeps a file name or a licence from being read as Markdown or HTML.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for (at, c) in text.char_indices() {
        let is_inside_word =
            text[..at].ends_with(char::is_alphanumeric) && text[at + c.len_utf8()..].starts_with(char::is_alphanumeric);
        match c {
            '<' => escaped += "&lt;",
            '&' => escaped += "&amp;",
            '_' if is_inside_word => escaped.push(c),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => escaped.extend(['\\', c]),
            _ => escaped.push(if c.is_control() { ' ' } else { c }),
        }
    }
    escaped
}
