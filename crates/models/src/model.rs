//! A handle on one entry of the table of models.

use std::fmt;

use reelpack_runtime::{Error, Result};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::card::{Card, RawKind, Text, Width};
use crate::checkpoint::Checkpoint;
use crate::table::TABLE;

/// It is shown, stored and sent by its name. Ask its [`Card`] for a property, rather than which model it is.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Model {
    entry: usize,
}

impl Model {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..TABLE.len()).map(|entry| Self { entry })
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|model| model.name() == name)
    }

    /// The first model that can store this in a row's place.
    pub fn with_raw(kind: RawKind) -> Self {
        Self::all().find(|model| model.card().has_raw(kind)).expect("the table has each kind")
    }

    pub fn card(self) -> &'static Card {
        &TABLE[self.entry]
    }

    pub fn name(self) -> &'static str {
        self.card().name
    }

    /// Whether it is the model that features are taken to be of when nothing says.
    pub fn is_default(self) -> bool {
        self == Self::default()
    }

    /// Values in a row with these weights. `raw` asks for those before the last step, if the model has any.
    pub fn width(self, checkpoint: &Checkpoint, raw: bool) -> Result<usize> {
        let card = self.card();
        if raw && let Some(raw) = card.raw {
            return Ok(raw.width);
        }
        match card.row.width {
            Width::Fixed(width) => Ok(width),
            Width::OutputsOf(tensor) => checkpoint.len_of(tensor, 0),
            Width::ByPresence { tensor, with, without } => Ok(if checkpoint.has(tensor) { with } else { without }),
        }
    }

    /// Its kind of text tower, or an error that names the models that have one.
    pub fn text(self) -> Result<Text> {
        self.card().text.ok_or_else(|| {
            let others = Self::names_where(|card| card.text.is_some());
            Error::Unavailable(format!(
                "the model {self} has no text tower, so its features cannot be set against text; use {others}"
            ))
        })
    }

    /// For a message: "a, b or c".
    pub fn names_where(is_wanted: impl Fn(&Card) -> bool) -> String {
        let names: Vec<&str> = TABLE.iter().filter(|card| is_wanted(card)).map(|card| card.name).collect();
        match &names[..] {
            [others @ .., last] if !others.is_empty() => format!("{} or {last}", others.join(", ")),
            _ => names.concat(),
        }
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Serialize for Model {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Model {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::named(&name).ok_or_else(|| {
            de::Error::custom(format_args!("unknown model `{name}`, expected {}", Self::names_where(|_| true)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_model_is_found_again_by_its_stored_name() {
        for model in Model::all() {
            let stored = serde_json::to_string(&model).unwrap();
            assert_eq!(stored, format!("\"{model}\""));
            assert_eq!(serde_json::from_str::<Model>(&stored).unwrap(), model);
        }
    }

    #[test]
    fn every_recipe_suits_its_own_model() {
        for card in TABLE {
            assert_eq!(card.window_rule.problem(card.recipe.window), None, "{}", card.name);
            assert!(card.recipe.crop || card.recipe.window == 1, "{}", card.name);
        }
    }
}
