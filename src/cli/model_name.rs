//! The value of `--model`: a name from the table, a folder, or a name on the Hugging Face Hub.

use std::ffi::OsStr;

use clap::builder::{PossibleValue, TypedValueParser};
use reelpack::Result;
use reelpack::models::Model;

/// A name that has not been looked up yet, which may take the network.
#[derive(Clone)]
pub struct ModelName(String);

impl ModelName {
    pub fn open(&self) -> Result<Model> {
        Model::open(&self.0)
    }
}

/// Offers the table's names in help and completions, and takes any.
#[derive(Clone)]
pub struct Parser;

impl TypedValueParser for Parser {
    type Value = ModelName;

    fn parse_ref(&self, _: &clap::Command, _: Option<&clap::Arg>, value: &OsStr) -> Result<ModelName, clap::Error> {
        Ok(ModelName(value.to_string_lossy().into()))
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(Model::all().map(|model| PossibleValue::new(model.name()).help(model.card().title))))
    }
}
