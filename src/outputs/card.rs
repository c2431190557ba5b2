//! The dataset card: where the data came from, how it was made, and what each stage kept.

use std::fmt::Write;

use serde_json::Value;

use crate::progress::counted;

/// Words the manifest for people.
pub fn render(manifest: &Value) -> String {
    let captions = if manifest["settings"]["tokenize"].is_null() { "" } else { " and tokenized captions" };
    let mut card = format!("# Dataset card\n\nVideo features{captions} in MMPT's shard format, built by Reelpack.\n");
    if manifest["settings"]["extract"]["weights"]["stand_in"] == true {
        card += "\n**The features were made with untrained stand-in weights, and mean nothing.**\n";
    }
    for (model, videos) in manifest["origins"]["speech_models"].as_object().into_iter().flatten() {
        let videos = counted(videos.as_u64().unwrap_or_default() as usize, "video");
        let _ = writeln!(card, "\n**The captions of {videos} were written by the speech model {}.**", escape(model));
        card += "In `cues.parquet`, their `source` is its name.\n";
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
