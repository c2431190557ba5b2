//! Stages that see all videos together. Each reads the corpus and changes it.

pub(crate) mod copies;
pub(crate) mod curate;
pub(crate) mod metadata;
pub mod pictures;
pub mod split;
pub(crate) mod text;

use reelpack_dataset::{Fingerprint, Written};
use serde_json::Value;

use crate::Result;
use crate::account::Account;
use crate::corpus::Corpus;
use crate::ledger::{Ledger, fingerprint};

pub trait CorpusStage {
    /// Its key in the manifest's settings and counts.
    fn name(&self) -> &'static str;

    /// Runs before extraction, which can take days, to find mistakes in the inputs early.
    fn rehearse(&mut self, _corpus: &Corpus, _ledger: &Ledger) -> Result<()> {
        Ok(())
    }

    /// The options that later builds go on with, if it has any.
    fn settings(&self) -> Option<Value> {
        None
    }

    /// Has the store remember its inputs, before it runs or is found up to date.
    fn record(&self, corpus: &mut Corpus, ledger: &Ledger) -> Result<()>;

    /// Stands for its inputs, and for all that it reads and writes of the corpus. It is saved after a run,
    /// so the stage is up to date exactly if the corpus has a fingerprint that was saved.
    fn fingerprint(&self, corpus: &Corpus) -> Result<Fingerprint>;

    fn run(&mut self, corpus: &mut Corpus) -> Result<Account>;
}

/// Runs the stage unless it is up to date.
pub fn update(stage: &mut dyn CorpusStage, corpus: &mut Corpus, ledger: &Ledger) -> Result<Account> {
    stage.record(corpus, ledger)?;
    if let Some(account) = ledger.find(fingerprint((stage.name(), stage.fingerprint(corpus)?))) {
        return Ok(account);
    }
    let account = stage.run(corpus)?;
    ledger.remember(fingerprint((stage.name(), stage.fingerprint(corpus)?)), &account, Written::new())?;
    Ok(account)
}
