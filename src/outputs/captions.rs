//! MMPT's pickle of captions, and with curation also what that was given and what it removed.

use std::path::Path;

use reelpack_dataset::generation::Draft;
use reelpack_dataset::store::Curation;
use reelpack_dataset::{Checksum, layout, write_file};

use super::Output;
use crate::account::Account;
use crate::captions::write::{Format, Writer};
use crate::corpus::{Corpus, StoredTracks};
use crate::ledger::{Ledger, fingerprint};
use crate::{Result, stop};

pub struct Captions {
    pub is_curated: bool,
}

impl Output for Captions {
    fn name(&self) -> &'static str {
        "captions"
    }

    fn write(&self, corpus: &Corpus, draft: &Draft, ledger: &Ledger) -> Result<Account> {
        let pickle = |name: &str, tracks: StoredTracks| {
            let made_from = fingerprint((name, tracks.fingerprint()));
            ledger.or_write(made_from, &draft.folder().join(name), |path| write_pickle(&tracks, path))
        };
        if corpus.has_captions() {
            pickle(layout::CAPTIONS, corpus.published())?;
        }
        if corpus.has_captions() && self.is_curated {
            let mut uncurated = corpus.deduplicated();
            uncurated.videos.retain(|video| !video.is_excluded());
            pickle(layout::UNCURATED, uncurated)?;
        }
        if self.is_curated {
            let lines = removal_lines(corpus);
            let write = |path: &Path| Ok(write_file(path, lines.as_bytes())?);
            ledger.or_write(fingerprint((layout::REMOVALS, &lines)), &draft.folder().join(layout::REMOVALS), write)?;
        }
        Ok(Account::default())
    }
}

fn write_pickle(tracks: &StoredTracks, path: &Path) -> Result<Checksum> {
    let mut writer = Writer::create(path, Format::Pickle)?;
    for video in &tracks.videos {
        stop::check()?;
        writer.append(&video.id, &tracks.record(video)?)?;
    }
    writer.commit()
}

/// Those of excluded videos are left out, since they may quote cues.
fn removal_lines(corpus: &Corpus) -> String {
    let videos = corpus.videos().iter().filter(|video| !video.is_excluded());
    let mut curations: Vec<&Curation> = videos.filter_map(|video| video.curation.as_deref()).collect();
    curations.sort_by_key(|curation| curation.order);
    curations.iter().map(|curation| curation.removals.as_str()).collect()
}
