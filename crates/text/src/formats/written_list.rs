//! A list that is written out in a table's cell, as JSON or as pandas saves one: `['a', "it's"]`.

use std::str::Chars;

use jiter::JsonValue;

/// `None` for any other text, such as `[Music]` or `[1]`.
pub fn of_texts(cell: &str) -> Option<JsonValue<'static>> {
    let first = cell.strip_prefix('[')?.trim_start();
    first.starts_with(['\'', '"']).then(|| parse(cell))?
}

pub fn parse(cell: &str) -> Option<JsonValue<'static>> {
    let as_json = |json: &str| JsonValue::parse(json.as_bytes(), true).ok().map(JsonValue::into_static);
    as_json(cell).or_else(|| as_json(&with_json_strings(cell)?))
}

fn with_json_strings(python: &str) -> Option<String> {
    let mut json = String::with_capacity(python.len());
    let mut chars = python.chars();
    while let Some(c) = chars.next() {
        match c {
            '\'' | '"' => json += &serde_json::to_string(&string(&mut chars, c)?).ok()?,
            _ => json.push(c),
        }
    }
    Some(json)
}

/// The rest of one that began with this `quote`, with the escapes of Python's `repr`.
fn string(chars: &mut Chars, quote: char) -> Option<String> {
    let mut text = String::new();
    loop {
        match chars.next()? {
            c if c == quote => return Some(text),
            '\\' => text.push(escaped(chars)?),
            c => text.push(c),
        }
    }
}

fn escaped(chars: &mut Chars) -> Option<char> {
    let digits = match chars.next()? {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        'x' => 2,
        'u' => 4,
        'U' => 8,
        c => return Some(c),
    };
    char::from_u32(u32::from_str_radix(&chars.take(digits).collect::<String>(), 16).ok()?)
}
