//! Brings a corpus up to date with its feature folder. What is known of a video belongs to its file:
//! it follows a new name, and goes when another file takes the name.

use std::collections::{HashMap, HashSet};
use std::mem;

use reelpack_dataset::Key;
use reelpack_dataset::store::{Content, History, Record, Video};

use super::{Aliases, Corpus, Lengths, Standing};
use crate::extract::Extraction;
use crate::progress::{counted, note};

impl Corpus {
    pub(crate) fn admit(&mut self, extraction: &Extraction, lengths: &Lengths) {
        self.rows_per_second = extraction.features.rows_per_second();
        self.state.removed.extend(extraction.removed_again.iter().cloned());
        self.aliases = Aliases::new(&extraction.plan.aliases);
        self.follow_renames(extraction, lengths);

        let mut is_known = vec![false; self.videos.len()];
        let mut lost_text = 0;
        let mut update = |corpus: &mut Self, id: &str| {
            let at = corpus.find_or_add(id);
            is_known.resize(corpus.videos.len(), false);
            if !mem::replace(&mut is_known[at], true) {
                let had_text = corpus.videos[at].text.is_some();
                corpus.update(at, id, extraction, lengths);
                lost_text += usize::from(had_text && corpus.videos[at].text.is_none());
            }
        };
        let plan = &extraction.plan;
        lengths.files.iter().for_each(|file| update(self, &file.id));
        plan.videos.iter().for_each(|file| update(self, file.id()));
        plan.rejected.iter().filter(|file| file.source.is_some()).for_each(|file| update(self, &file.id));
        for at in (0..self.videos.len()).filter(|&at| !is_known[at]) {
            settle_without_file(&mut self.videos[at], extraction);
        }
        if lost_text > 0 {
            let count = counted(lost_text, "video");
            note(format_args!(
                "note: {count} changed, and only captions that this build is given can go with the new files"
            ));
        }
        self.forget_removed();
    }

    /// Drops the videos that have been removed, and those of which nothing is left.
    pub(crate) fn forget_removed(&mut self) {
        let removed = self.removed_keys();
        self.retain(|video| {
            let is_anything =
                video.rows > 0 || video.has_bad_features || video.text.is_some() || video.source.is_some();
            is_anything && (removed.is_empty() || !removed.contains(&Key::of(&video.id)))
        });
    }

    pub fn removed_keys(&self) -> HashSet<Key> {
        self.state.removed.iter().map(|video| Key::of(&video.id)).collect()
    }

    fn follow_renames(&mut self, extraction: &Extraction, lengths: &Lengths) {
        let mut has_changed = false;
        for (at, new_id) in renames(self, extraction, lengths) {
            let mut video = mem::take(&mut self.videos[at]);
            video.former_ids.retain(|id| id != new_id);
            video.former_ids.push(mem::replace(&mut video.id, new_id.to_owned()));
            // Captions may have come under the new name before the video did.
            let namesake = self.find(new_id).filter(|&other| other != at && self.videos[other].id == new_id);
            if let Some(waiting) = namesake.map(|other| mem::take(&mut self.videos[other])) {
                video.text = waiting.text.filter(|_| waiting.content.is_none()).or(video.text);
            }
            self.videos[at] = video;
            has_changed = true;
        }
        if has_changed {
            self.retain(|video| !video.id.is_empty());
            self.index();
        }
    }

    /// For a video that has a feature file or is planned.
    fn update(&mut self, at: usize, id: &str, extraction: &Extraction, lengths: &Lengths) {
        let key = Key::of(id);
        let no_history = History::default();
        let history = extraction.records.get(key).unwrap_or(&no_history);
        let file = lengths.file(id);
        let record = if file.is_some() { history.made.as_deref() } else { history.failed.as_deref() };
        let video = &mut self.videos[at];
        if record.is_some_and(|record| is_of_another(record, video)) {
            *video = Video { place: video.place, ..Video::default() };
        }
        if video.id != id {
            video.id = id.to_owned();
        }
        video.content = record.map(Record::content).or(video.content);
        video.rows = file.and_then(|file| file.rows.as_ref().ok().copied()).unwrap_or(0);
        video.has_bad_features = file.is_some_and(|file| file.rows.is_err());
        video.is_damaged = record.is_some_and(Record::is_damaged);
        video.failure = history.failure().map(|failure| failure.cause);

        let is_pending = extraction.pending.contains(&key);
        let given = extraction.source_of(id);
        self.standings[at] = match given {
            _ if (file.is_some() && video.failure.is_some()) || (is_pending && video.content.is_some()) => {
                Standing::Contested
            }
            Some(_) => Standing::Given,
            None => Standing::Absent,
        };
        if self.standings[at] == Standing::Given {
            video.source = given;
        } else if video.source.is_none() {
            let name = record.and_then(|record| record.path()?.file_name());
            video.source = name.map(|name| name.to_string_lossy().into());
        }
    }
}

/// Whether the record is of another file than what is known of the video.
fn is_of_another(record: &Record, video: &Video) -> bool {
    match video.content {
        Some(content) => !content.may_be(record.content()),
        None => record.replaced && video.rows > 0,
    }
}

/// For a video that has no feature file and is not planned. A failed one that has been deleted is forgotten.
fn settle_without_file(video: &mut Video, extraction: &Extraction) {
    video.rows = 0;
    video.has_bad_features = false;
    let failed = extraction.records.get(Key::of(&video.id)).and_then(|history| history.failed.as_ref()?.path());
    if failed.is_some_and(|path| extraction.plan.covers(path)) {
        video.failure = None;
        video.source = None;
    }
}

/// The place of each video whose rows have gone to another id, and that id.
fn renames<'a>(corpus: &Corpus, extraction: &'a Extraction, lengths: &Lengths) -> Vec<(usize, &'a str)> {
    let made = extraction.records.iter().filter_map(|(_, history)| history.made.as_deref());
    let successors: HashMap<Key, &Record> =
        made.filter_map(|record| Some((Key::of(record.renamed_from.as_ref()?), record))).collect();
    let last_successor = |id: &str, content: Option<Content>| {
        let next = |record: &&Record| successors.get(&Key::of(&record.id)).copied();
        let chain = std::iter::successors(successors.get(&Key::of(id)).copied(), next).take(successors.len());
        let mut same = chain.take_while(|record| content.is_none_or(|content| content.may_be(record.content())));
        same.find(|record| lengths.file(&record.id).is_some())
    };
    let mut taken = HashSet::new();
    let mut renames = Vec::new();
    for (at, video) in corpus.videos.iter().enumerate().filter(|_| !successors.is_empty()) {
        if video.rows > 0
            && lengths.file(&video.id).is_none()
            && let Some(record) = last_successor(&video.id, video.content)
            && taken.insert(&record.id)
        {
            renames.push((at, &*record.id));
        }
    }
    renames
}

/// The ids under which the corpus has rows that have gone to another.
pub(super) fn renamed_away(corpus: &Corpus, extraction: &Extraction, lengths: &Lengths) -> HashSet<usize> {
    renames(corpus, extraction, lengths).into_iter().map(|(at, _)| at).collect()
}
