//! The flags of each stage. A flag that is given changes the stage's options, and the others leave them
//! as they are: the defaults, or what a dataset has recorded.

mod analysis;
mod extraction;
mod packing;
mod slurm;
mod speech;
mod using;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use reelpack::Result;
use reelpack::dataset::id::Naming;

pub use analysis::{Analyzing, Cutting};
pub use extraction::Extraction;
pub use packing::{Building, Curation, Deduplication, Sharding, Splitting, Tokens};
pub use slurm::Slurm;
pub use speech::{SpeechModelName, Transcribing};
pub use using::{ExportFormat, Exporting, Reporting, Searching, TextTower, export_formats};

/// Flags that stand for the options `Self::Options`.
pub trait Flags: Sized {
    type Options: Default;

    /// It fails if a model cannot be looked up.
    fn apply(self, options: &mut Self::Options) -> Result<()>;

    /// The default options, as these flags change them.
    fn options(self) -> Result<Self::Options> {
        let mut options = Self::Options::default();
        self.apply(&mut options)?;
        Ok(options)
    }
}

pub fn set<T>(option: &mut T, given: Option<impl Into<T>>) {
    if let Some(value) = given {
        *option = value.into();
    }
}

/// One value of a flag that has few.
#[derive(Clone)]
pub struct Choice<T> {
    name: &'static str,
    value: T,
    help: &'static str,
}

pub fn choice<T>(name: &'static str, value: T, help: &'static str) -> Choice<T> {
    Choice { name, value, help }
}

pub fn one_of<T: Clone + Send + Sync + 'static>(
    choices: impl IntoIterator<Item = Choice<T>>,
) -> impl TypedValueParser<Value = T> {
    let choices: Vec<Choice<T>> = choices.into_iter().collect();
    let shown: Vec<_> = choices.iter().map(|choice| PossibleValue::new(choice.name).help(choice.help)).collect();
    PossibleValuesParser::new(shown).map(move |name| {
        let chosen = choices.iter().find(|choice| choice.name.eq_ignore_ascii_case(&name));
        chosen.expect("clap has checked the name").value.clone()
    })
}

pub fn namings() -> impl TypedValueParser<Value = Naming> {
    one_of([
        choice("name", Naming::Name, "The file's name: cats/001.mp4 is 001"),
        choice("path", Naming::Path, "Its folders too: cats/001.mp4 is cats__001"),
    ])
}
