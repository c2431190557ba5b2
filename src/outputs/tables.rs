//! `videos.parquet` and `cues.parquet`.

use std::path::Path;

use reelpack_dataset::generation::Draft;
use reelpack_dataset::store::Video;
use reelpack_dataset::tables::{CueRows, CuesWriter, VideoTable};
use reelpack_dataset::{Checksum, Fingerprint, layout};
use serde_json::{Map, Value};

use super::Output;
use crate::Result;
use crate::account::Account;
use crate::captions::mask::mask;
use crate::corpus::{Corpus, StoredTracks};
use crate::ledger::{Ledger, fingerprint};
use crate::stages::video;

pub struct Tables {
    /// Whether curation masks contact details, which a title may have too.
    pub masks_contacts: bool,
}

impl Output for Tables {
    fn name(&self) -> &'static str {
        "tables"
    }

    fn write(&self, corpus: &Corpus, draft: &Draft, ledger: &Ledger) -> Result<Account> {
        let videos = corpus.in_order_of_tables();
        let facts = video::columns();
        let table = VideoTable { videos: &videos, facts: &facts, users_columns: &|video| self.users_columns(video) };
        let names: Vec<&str> = facts.iter().map(|column| &*column.name).collect();
        let made_from = fingerprint((layout::VIDEOS_TABLE, Fingerprint::of_each(&videos), names, self.masks_contacts));
        ledger.or_write(made_from, &draft.folder().join(layout::VIDEOS_TABLE), |path| Ok(table.write(path)?))?;

        let mut tracks = corpus.published();
        tracks.videos = videos.iter().copied().filter(|video| video.has_published_text()).collect();
        let sources = Fingerprint::of_each(tracks.videos.iter().map(|video| source_of(video)));
        let made_from = fingerprint((layout::CUES_TABLE, tracks.fingerprint(), sources));
        ledger.or_write(made_from, &draft.folder().join(layout::CUES_TABLE), |path| write_cues(&tracks, path))?;
        Ok(Account::default())
    }
}

impl Tables {
    fn users_columns(&self, video: &Video) -> Map<String, Value> {
        let mut columns = video.users_columns();
        if self.masks_contacts {
            columns.values_mut().for_each(mask_value);
        }
        columns
    }
}

/// A lone date or number is a value, and no phone number.
fn mask_value(value: &mut Value) {
    match value {
        Value::String(text) if text.contains([' ', '@']) && text.contains(char::is_alphabetic) => drop(mask(text)),
        Value::Array(items) => items.iter_mut().for_each(mask_value),
        Value::Object(fields) => fields.values_mut().for_each(mask_value),
        _ => {}
    }
}

fn source_of(video: &Video) -> &str {
    video.text.as_ref().map_or("", |text| &text.source)
}

fn write_cues(tracks: &StoredTracks, path: &Path) -> Result<Checksum> {
    let mut writer = CuesWriter::create(path)?;
    tracks.for_each_video(
        "tables",
        |_| true,
        |video, cues| CueRows { id: &video.id, source: source_of(video), kind: video.kind(), cues },
        |rows| Ok(writer.append(rows)?),
    )?;
    Ok(writer.commit()?)
}
