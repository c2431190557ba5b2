//! `train.lst`, `val.lst`, and the list of what is in neither.

use reelpack_dataset::generation::Draft;

use super::Output;
use crate::Result;
use crate::account::Account;
use crate::corpus::{Corpus, write_lists};
use crate::ledger::Ledger;

pub struct Lists;

impl Output for Lists {
    fn name(&self) -> &'static str {
        "lists"
    }

    fn write(&self, corpus: &Corpus, draft: &Draft, ledger: &Ledger) -> Result<Account> {
        ledger.add(write_lists(corpus.videos(), corpus.drawn_with.unwrap_or_default(), draft.folder())?);
        Ok(Account::default())
    }
}
