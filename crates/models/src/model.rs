//! A handle on one model.

use std::fmt;
use std::path::Path;

use reelpack_dataset::cache::HubModel;
use reelpack_dataset::store::Recipe;
use reelpack_runtime::{Error, Result};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::card::{Card, RawKind, Text, Width};
use crate::checkpoint::Checkpoint;
use crate::home::Home;
use crate::published;
use crate::table::TABLE;
use crate::transformer::Family;

/// Ask its [`Card`] for a property, rather than which model it is. A card that is not in the table lives as long as
/// the process.
#[derive(Clone, Copy)]
pub struct Model(&'static Card);

impl Model {
    /// Those of the table.
    pub fn all() -> impl Iterator<Item = Self> {
        TABLE.iter().map(Self)
    }

    /// By its name in the table, its folder, or its name on the Hugging Face Hub, which is then asked for its settings.
    pub fn open(name: &str) -> Result<Self> {
        if let Some(model) = Self::all().find(|model| model.name().eq_ignore_ascii_case(name)) {
            return Ok(model);
        }
        let card = match HubModel::parse(name).filter(|model| model.name.contains('/')) {
            _ if Path::new(name).is_dir() => published::in_folder(name.as_ref())?,
            Some(model) => published::on_hub(model)?,
            None => {
                let names = Self::all().map(Self::name).collect::<Vec<_>>().join(", ");
                let choices = format!("{names}, a folder, or OWNER/NAME on the Hugging Face Hub");
                return Err(Error::Usage(format!("there is no model {name:?}; give one of {choices}")));
            }
        };
        Ok(Self(Box::leak(Box::new(card))))
    }

    /// The model of features that were made with this `recipe`, from what their manifest says alone.
    pub fn recorded(name: &str, family: Option<&str>, recipe: Recipe) -> Option<Self> {
        let Some(family) = family else { return Self::all().find(|model| model.name() == name) };
        let name = String::leak(name.to_owned());
        let is_on_hub = name.contains('/') && HubModel::parse(name).is_some();
        let home = if is_on_hub { Home::Hub(name) } else { Home::Folder(Path::new(name)) };
        Some(Self(Box::leak(Box::new(Card::of_encoder(name, Family::named(family)?, home, recipe)))))
    }

    /// What [`Self::recorded`] needs besides its name; `None` for a model of the table.
    pub fn recorded_family(self) -> Option<&'static str> {
        self.0.recipe.processor.and(self.0.family()).map(|family| family.name)
    }

    /// The first model that can store this in a row's place.
    pub fn with_raw(kind: RawKind) -> Self {
        Self::all().find(|model| model.card().has_raw(kind)).expect("the table has each kind")
    }

    pub fn card(self) -> &'static Card {
        self.0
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
            Width::Of(family) => family.width(checkpoint),
            Width::ByPresence { tensor, with, without } => Ok(if checkpoint.has(tensor) { with } else { without }),
        }
    }

    /// Its kind of text tower, or an error that names the models that have one.
    pub fn text(self) -> Result<Text> {
        self.card().text.ok_or_else(|| {
            let others = Self::names_where(|card| card.text.is_some());
            Error::Unavailable(format!(
                "the model {self} has no text tower, so its features cannot be set against text; \
                 search them by --video, or use {others}, or any CLIP or SigLIP"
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

impl Default for Model {
    fn default() -> Self {
        Self(&TABLE[0])
    }
}

impl PartialEq for Model {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name() && self.recorded_family() == other.recorded_family()
    }
}

/// A model on its way to a worker.
#[derive(Serialize, Deserialize)]
struct Sent {
    name: String,
    family: Option<String>,
    recipe: Recipe,
}

impl Serialize for Model {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let family = self.recorded_family().map(Into::into);
        Sent { name: self.name().into(), family, recipe: self.0.recipe }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Model {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Sent { name, family, recipe } = Sent::deserialize(deserializer)?;
        Self::recorded(&name, family.as_deref(), recipe)
            .ok_or_else(|| de::Error::custom(format_args!("unknown model `{name}`")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_model_is_found_again_from_what_is_sent() {
        for model in Model::all() {
            let stored = serde_json::to_string(&model).unwrap();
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
