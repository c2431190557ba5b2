//! Takes in a dataset that has no store: one of format 1, or one that was shared without it. Nothing of it
//! changes until the build is published, so a kill does no harm.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use reelpack_dataset::layout::{self, Split};
use reelpack_dataset::shards::{FeatureShard, Shards};
use reelpack_dataset::store::{Curation, Manifest, Reason, Records, SavedPlan, Text};
use reelpack_dataset::{Checksum, Features, IoContext, Key, Stats, Xxh3};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::Corpus;
use super::cues::Spool;
use crate::Result;
use crate::captions::{Source, Track, Tracks, record};
use crate::progress::note;

/// A video's cues as a pickle has them.
struct Pickled {
    id: String,
    record: Vec<u8>,
    stats: Stats,
}

impl Corpus {
    pub(super) fn import(&mut self, dataset: &Path, manifest: Manifest) -> Result<()> {
        self.state.sources = manifest.sources.clone();
        self.import_rows(dataset)?;
        self.import_text(dataset, &manifest)?;
        self.import_removals(dataset)?;
        self.import_exclusions(dataset)?;
        self.state.settings = Some(manifest.settings);
        self.retain(|_| true);
        Ok(())
    }

    fn import_rows(&mut self, dataset: &Path) -> Result<()> {
        let shards = dataset.join(layout::SHARDS);
        // Damaged shards are about to be made again.
        for FeatureShard { ids, tensor, .. } in Shards(&shards).open_features(&Split::BOTH).unwrap_or_default() {
            for (id, rows) in ids.iter().zip(tensor.lengths()) {
                let at = self.find_or_add(id);
                self.videos[at].rows = rows;
            }
        }
        let features = Features::open(&dataset.join(layout::FEATURES))?;
        let mut records = Records::read(&features)?;
        let saved_plan = SavedPlan(&features);
        records.locate(saved_plan.video_paths().unwrap_or_default());
        let planned = saved_plan.keys().unwrap_or_default();
        for (key, history) in records.iter() {
            let is_planned = planned.binary_search(&key).is_ok();
            let Some(record) = history.made.as_deref().or(history.latest().filter(|_| is_planned)) else { continue };
            let at = self.find_or_add(&record.id);
            let video = &mut self.videos[at];
            // The text may be that of the video which this one has replaced since the last build.
            video.content = (!record.replaced).then(|| record.content());
            video.rows = video.rows.max(record.rows as usize);
            video.failure = history.failure().map(|failure| failure.cause);
            let name = record.path().and_then(Path::file_name);
            video.source = name.map(|name| name.to_string_lossy().into());
        }
        Ok(())
    }

    fn import_text(&mut self, dataset: &Path, manifest: &Manifest) -> Result<()> {
        let published = dataset.join(layout::CAPTIONS);
        let Some(expected) = manifest.files.get(Path::new(layout::CAPTIONS)) else { return Ok(()) };
        // A refused build of format 1 overwrote it with other captions.
        if Checksum::of_file(&published, |_, _| ()).ok() != Some(*expected) {
            let problem = "is not the file that the last build published, so only the captions given now count";
            note(format_args!("warning: {} {problem}", published.display()));
            return Ok(());
        }
        let source = manifest.sources.captions.as_str();
        let origin = Xxh3::of(source.as_bytes());
        let mut deduplicated = Spool::new(&self.next_store)?;
        let mut curated = Spool::new(&self.next_store)?;
        let is_curated = manifest.settings.others.get("curate").is_some_and(|settings| !settings.is_null());
        let uncurated = Some(dataset.join(layout::UNCURATED)).filter(|path| is_curated && path.exists());
        for pickle in uncurated.iter().chain([&published]) {
            for_each_pickled(pickle, |Pickled { id, record, stats }| {
                let at = self.find_or_add(&id);
                let video = &mut self.videos[at];
                match &video.text {
                    None => {
                        let span = deduplicated.append(&record)?;
                        video.text = Some(Text::new(source.into(), origin, span, stats));
                    }
                    Some(text) if text.span.xxh3 == Xxh3::of(&record) => {}
                    Some(_) => {
                        let span = Some(curated.append(&record)?);
                        video.curation = Some(Box::new(Curation { span, cues: stats.cues, ..Curation::default() }));
                    }
                }
                // Until the published pickle has shown otherwise, curation has removed it.
                video.left_out = (*pickle != published).then_some(Reason::Curated);
                Ok(())
            })?;
        }
        for video in self.videos.iter_mut().filter(|video| video.left_out.is_some()) {
            video.curation.get_or_insert_default().is_removed = true;
        }
        self.cues.deduplicated = Some(deduplicated.finish()?);
        self.cues.curated = Some(curated.finish()?);
        Ok(())
    }

    fn import_removals(&mut self, dataset: &Path) -> Result<()> {
        #[derive(Deserialize)]
        struct Removal {
            id: String,
            cue: Option<IgnoredAny>,
        }
        let mut order = 0;
        for_each_line(&dataset.join(layout::REMOVALS), |Removal { id, cue }, line| {
            let Some(at) = self.find(&id) else { return };
            let video = &mut self.videos[at];
            let cues = video.text.as_ref().map_or(0, |text| text.stats.cues);
            let curation = video.curation.get_or_insert_with(|| Box::new(Curation { cues, ..Curation::default() }));
            curation.is_removed |= cue.is_none();
            curation.removals += &format!("{line}\n");
            curation.order = order;
            order += 1;
        })
    }

    fn import_exclusions(&mut self, dataset: &Path) -> Result<()> {
        #[derive(Deserialize)]
        struct LeftOut {
            id: String,
            reason: Reason,
        }
        for_each_line(&dataset.join(layout::LEFT_OUT), |LeftOut { id, reason }, _| {
            // Without its text, a near-duplicate could not be found again.
            let has_text = self.places.get(&Key::of(&id)).is_some_and(|&at| self.videos[at].text.is_some());
            if reason == Reason::Excluded || (reason == Reason::DuplicateOfExcluded && !has_text) {
                self.state.excluded.insert(id);
            }
        })
    }
}

fn for_each_pickled(path: &Path, take: impl FnMut(Pickled) -> Result<()>) -> Result<()> {
    let encode =
        |Track { id, cues, kind, .. }| Pickled { id, record: record::encode(&cues, kind), stats: Stats::of(&cues) };
    Source::open(path, &Default::default())?.for_each("migrate", |_| true, encode, take).map(drop)
}

/// A file that is not there has no lines.
fn for_each_line<T: DeserializeOwned>(path: &Path, mut take: impl FnMut(T, &str)) -> Result<()> {
    let file = match File::open(path).or_cannot("open", path) {
        Err(error) if error.is_not_found() => return Ok(()),
        opened => opened?,
    };
    for line in BufReader::new(file).lines() {
        let line = line.or_cannot("read", path)?;
        if let Ok(value) = serde_json::from_str(&line) {
            take(value, &line);
        }
    }
    Ok(())
}
