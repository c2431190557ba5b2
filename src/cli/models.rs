//! The commands about models themselves: listing them, and fetching their files.

use reelpack::Result;
use reelpack::models::{Card, Model};
use reelpack::pack::tokenize::Tokenizer;
use reelpack::progress::note;
use serde_json::json;

use super::{print, print_json};

pub fn list(as_json: bool) {
    let models = Model::all().map(|model| (model, model.card(), model.card().text.is_some()));
    if as_json {
        let describe = |(model, Card { title, recipe, row, home, .. }, text_tower): (Model, &Card, bool)| {
            let weights = home.find().map(|path| path.display().to_string());
            json!({"model": model, "network": title, "recipe": recipe, "row": row.label, "text_tower": text_tower, "weights": weights})
        };
        return print_json(&models.map(describe).collect::<Vec<_>>());
    }
    let line = |cells: [&str; 6]| {
        let [model, network, frames, row, text, weights] = cells;
        print(format_args!("{model:7}{network:23}{frames:45}{row:10}{text:6}{weights}"));
    };
    line(["model", "network", "frames", "row", "text", "weights"]);
    for (model, Card { title, recipe, row, home, .. }, has_text) in models {
        let weights =
            home.find().map_or(format!("missing: {}", home.name()), |path| format!("present: {}", path.display()));
        line([
            &model.to_string(),
            title,
            &recipe.to_string(),
            row.label,
            if has_text { "yes" } else { "no" },
            &weights,
        ]);
    }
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
    Ok(())
}
