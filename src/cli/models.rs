//! The commands about models themselves: listing them, and fetching their files.

use std::path::Path;

use reelpack::Result;
use reelpack::models::transformer::Family;
use reelpack::models::{Card, Model, sha1_verdict};
use reelpack::outputs::tokens::Tokenizer;
use reelpack::progress::note;
use reelpack::transcribe::SpeechModel;
use serde_json::{Value, json};

use super::{print, print_json};

pub fn list(as_json: bool) {
    if as_json {
        let entries: Vec<Value> = Model::all().map(|model| json_entry(model.card())).collect();
        return print_json(&entries);
    }
    print_line(["model", "network", "frames", "row", "text", "weights"]);
    for card in Model::all().map(Model::card) {
        let text = if card.text.is_some() { "yes" } else { "no" };
        let weights = match card.home.find() {
            Some(path) => format!("present: {}", path.display()),
            None => format!("missing: {}", card.home.name()),
        };
        print_line([card.name, card.title, &card.recipe.to_string(), card.row.label, text, &weights]);
    }
    let families = Family::ALL.map(|family| family.title).join("; ");
    note(format_args!(
        "--model also takes a folder, or OWNER/NAME on the Hugging Face Hub, of these families:\n{families}"
    ));
}

fn json_entry(card: &Card) -> Value {
    json!({
        "model": card.name,
        "network": card.title,
        "recipe": card.recipe,
        "row": card.row.label,
        "text_tower": card.text.is_some(),
        "weights": card.home.find().map(|path| path.display().to_string()),
    })
}

fn print_line([model, network, frames, row, text, weights]: [&str; 6]) {
    print(format_args!("{model:7}{network:23}{frames:45}{row:10}{text:6}{weights}"));
}

pub fn fetch(model: Model, tokenizer: &str, only: Option<&str>) -> Result<()> {
    if only.is_none_or(|only| only == "tokenizer") {
        print(format_args!("tokenizer: {}", Tokenizer::load(tokenizer)?.path().display()));
    }
    if only == Some("tokenizer") {
        return Ok(());
    }
    let weights = model.locate_weights(None)?;
    if only != Some("dictionary") {
        print(format_args!("weights: {}", weights.display()));
    }
    if only.map_or(model.card().text.is_some(), |only| only == "dictionary") {
        match model.locate_vocabulary(&weights, None) {
            Ok(path) => print(format_args!("dictionary: {}", path.display())),
            Err(error) if only.is_none() => note(format_args!("warning: `search` and `eval` will not work: {error}")),
            Err(error) => return Err(error),
        }
    }
    for (file, matches) in model.sha1_matches(&weights, None)? {
        note(sha1_verdict(&file, matches));
    }
    Ok(())
}

pub fn fetch_speech(given: Option<&Path>) -> Result<()> {
    let model = given.map(SpeechModel::open).transpose()?.unwrap_or_default();
    print(format_args!("speech: {}", model.locate()?.display()));
    Ok(())
}
