//! Views of the store. An [`Output`] is written by every build; [`export`], [`clips`], [`report`] and [`verify`] read those.

pub(crate) mod captions;
mod card;
pub mod clips;
pub mod export;
pub(crate) mod lists;
pub(crate) mod manifest;
pub mod report;
pub mod shards;
pub(crate) mod shots;
pub(crate) mod tables;
pub mod tokens;
pub mod verify;

use reelpack_dataset::generation::Draft;
use serde_json::Value;

use crate::Result;
use crate::account::Account;
use crate::corpus::Corpus;
use crate::ledger::Ledger;

pub trait Output {
    /// Its key in the manifest's settings and counts.
    fn name(&self) -> &'static str;

    /// Sees the corpus as the stages have left it, before anything is written.
    fn adapt(&mut self, _corpus: &Corpus) -> Result<()> {
        Ok(())
    }

    /// The options that later builds go on with, if it has any.
    fn settings(&self) -> Option<Value> {
        None
    }

    /// Writes into the draft. Only files that go through the ledger are published, and it reuses those whose
    /// inputs have not changed.
    fn write(&self, corpus: &Corpus, draft: &Draft, ledger: &Ledger) -> Result<Account>;
}
