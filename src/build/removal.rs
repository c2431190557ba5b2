//! Takes videos out of a dataset for good, and lets removed or excluded ones back in.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use reelpack_dataset::id::Naming;
use reelpack_dataset::store::{Content, Removed, Video};
use reelpack_dataset::{Features, IoContext, Key, Xxh3, id, layout, remove_if_present};

use super::{Options, recipe, session};
use crate::account::Account;
use crate::corpus::Corpus;
use crate::extract::{Extraction, Mode};
use crate::id_list::{self, Entry, bracketed};
use crate::progress::{MAX_NAMED, counted, note};
use crate::stages::analysis;
use crate::stages::corpus::curate::save_block_list;
use crate::stages::corpus::split::names_of;
use crate::worker::jobs::Crew;
use crate::{Error, Result};

/// Videos, by id or file name.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub ids: Vec<String>,
    /// Files in any form that `--exclude` takes.
    pub lists: Vec<PathBuf>,
}

#[derive(Debug)]
pub struct Change {
    headline: String,
    /// Entries of the selection that named nothing.
    pub unknown: Vec<String>,
    pub accounts: Vec<Account>,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.headline)?;
        if !self.unknown.is_empty() {
            write!(
                f,
                "\n  {} not found: {:?}",
                self.unknown.len(),
                &self.unknown[..self.unknown.len().min(MAX_NAMED)]
            )?;
        }
        self.accounts.iter().filter(|account| !account.text.is_empty()).try_for_each(|it| write!(f, "\n{}", it.text))
    }
}

/// Afterwards no file of the dataset holds their rows or text, and no build brings them back.
pub fn remove(dataset: &Path, selection: &Selection) -> Result<Change> {
    let change = edit(dataset, selection, "has no video", |corpus, entries, extraction| {
        let names = VideoNames::of(corpus);
        let already = corpus.removed_keys();
        let mut found = HashSet::new();
        let mut unknown = Vec::new();
        for entry in entries {
            match names.find(entry) {
                [] if !entry.ids.iter().any(|id| already.contains(&Key::of(id))) => unknown.push(entry.ids[0].clone()),
                places => found.extend(places),
            }
        }
        let headline = format!("remove: {} removed", counted(found.len(), "video"));
        take_out(corpus, &found, extraction)?;
        Ok(Change { headline, unknown, accounts: Vec::new() })
    })?;
    remove_if_present(&dataset.join(layout::REPORT))?;
    // A killed extraction may have left part of their rows.
    for path in Features::find(dataset)?.for_each_id(|_| ())? {
        remove_if_present(&path)?;
    }
    Ok(change)
}

/// An excluded video is back at once. A removed one is back once a build is given it again.
pub fn restore(dataset: &Path, selection: &Selection) -> Result<Change> {
    edit(dataset, selection, "has neither removed nor excluded", |corpus, entries, _| {
        let names = VideoNames::of(corpus);
        let mut unknown = Vec::new();
        let mut removed = 0;
        let mut excluded = 0;
        for entry in entries {
            let was_removed = let_in(&mut corpus.state.removed, entry);
            let of_videos: Vec<String> =
                names.find(entry).iter().flat_map(|&at| names_of(&corpus.videos()[at])).collect();
            let listed = entry.names().chain(&of_videos).filter(|name| corpus.state.excluded.remove(*name)).count();
            let was_excluded = let_in(&mut corpus.state.excluded_videos, entry) || listed > 0;
            removed += usize::from(was_removed);
            excluded += usize::from(was_excluded);
            if !was_removed && !was_excluded {
                unknown.push(entry.ids[0].clone());
            }
        }
        if corpus.state.excluded.is_empty() && corpus.state.excluded_videos.is_empty() {
            corpus.state.sources.excluded.clear();
        }
        let mut headline = format!("restore: {} no longer excluded", counted(excluded, "video"));
        if removed > 0 {
            headline +=
                &format!("; {removed} no longer removed, and back once a build is given their files and captions");
        }
        Ok(Change { headline, unknown, accounts: Vec::new() })
    })
}

/// Publishes the dataset again, with its own settings and what `apply` has changed.
fn edit(
    dataset: &Path,
    selection: &Selection,
    if_all_unknown: &str,
    apply: impl FnOnce(&mut Corpus, &[Entry], &Extraction) -> Result<Change>,
) -> Result<Change> {
    let dataset = &std::path::absolute(dataset).or_cannot("open", dataset)?;
    if !dataset.join(layout::FEATURES).exists() && !dataset.join(layout::SHARDS).exists() {
        return Err(Error::invalid(dataset, "is no dataset; give the --out of `reelpack build`"));
    }
    let options = Options::recorded(dataset)?;
    let entries = selection.entries(options.extract.ids)?;
    session::change(dataset, &options, recipe::stages_without_inputs(dataset, &options)?, |mut session| {
        if session.corpus.state.settings.is_none() {
            return Err(Error::invalid(dataset, "has not been built yet; finish `reelpack build` first"));
        }
        let mut extraction = session.extract(&[], &options.extract, Mode::Survey)?;
        session.admit(&mut extraction, false)?;
        let change = apply(&mut session.corpus, &entries, &extraction)?;
        if change.unknown.len() == entries.len() {
            let remedy = "see the column id of videos.parquet";
            return Err(Error::invalid(dataset, format!("{if_all_unknown} {:?}; {remedy}", change.unknown[0])));
        }
        if let Some(path) = options.curation.block_list.as_ref().filter(|path| path.exists()) {
            save_block_list(path, &fs::read(path).or_cannot("read", path)?, &session.corpus, &session.ledger)?;
        }
        Ok(Change { accounts: session.publish(&extraction.features)?.accounts, ..change })
    })
}

impl Selection {
    fn entries(&self, naming: Naming) -> Result<Vec<Entry>> {
        let mut entries: Vec<Entry> = self.ids.iter().map(|id| Entry::new(id, naming)).collect();
        entries.retain(|entry| !entry.ids.is_empty());
        for list in &self.lists {
            entries.extend(id_list::read(list, naming)?);
        }
        if entries.is_empty() {
            return Err(Error::Usage("name the videos by their ids, or give a file of them with --list".into()));
        }
        Ok(entries)
    }
}

/// The places of a corpus's videos, by what people call them.
struct VideoNames {
    by_id: HashMap<Key, Vec<usize>>,
    by_bracketed_id: HashMap<Key, Vec<usize>>,
}

impl VideoNames {
    fn of(corpus: &Corpus) -> Self {
        let mut names = Self { by_id: HashMap::new(), by_bracketed_id: HashMap::new() };
        for id in corpus.videos().iter().flat_map(|video| video.ids()) {
            let at = corpus.find(id).expect("it is there");
            names.by_id.insert(Key::of(id), vec![at]);
            bracketed(id)
                .into_iter()
                .for_each(|inner| names.by_bracketed_id.entry(Key::of(inner)).or_default().push(at));
        }
        names
    }

    fn find(&self, entry: &Entry) -> &[usize] {
        let find_in = |names| entry.ids.iter().find_map(|id| HashMap::get(names, &Key::of(id)));
        find_in(&self.by_id).or_else(|| find_in(&self.by_bracketed_id)).map_or(&[], Vec::as_slice)
    }
}

fn take_out(corpus: &mut Corpus, places: &HashSet<usize>, extraction: &Extraction) -> Result<()> {
    // Their prints stay, to keep their copies out.
    let record_of = |video: &Video| extraction.records.made(Key::of(&video.id));
    let unanalyzed = places.iter().map(|&at| &corpus.videos()[at]).filter(|video| video.analysis.is_none());
    let records: Vec<_> = unanalyzed.filter_map(record_of).collect();
    analysis::complete(&extraction.features, &records, Crew::of(None))?;

    let others = corpus.videos().iter().enumerate().filter(|(at, video)| !places.contains(at) && video.rows > 0);
    let staying: HashMap<Content, &str> = others.filter_map(|(_, video)| Some((video.content?, &*video.id))).collect();
    let mut removed = Vec::new();
    for (_, video) in corpus.videos().iter().enumerate().filter(|(at, _)| places.contains(at)) {
        let hash_now = || Xxh3::of_file(record_of(video)?.video_at_hand()?).ok();
        let mut content =
            video.content.and_then(|content| Some(Content { xxh3: Some(content.xxh3.or_else(hash_now)?), ..content }));
        let mut analysis = video.analysis.or_else(|| record_of(video).map(analysis::made_from));
        if let Some(copy) = content.and_then(|content| staying.get(&content)) {
            note(format_args!("warning: {copy:?} is a copy of {:?}, and stays; remove it too if it must go", video.id));
            content = None;
            analysis = None;
        }
        // A former id may be another video's by now.
        let own_ids = video.ids().filter(|id| corpus.find(id).is_some_and(|at| places.contains(&at)));
        removed.extend(own_ids.map(|id| Removed { id: id.to_owned(), content, analysis }));
    }
    corpus.state.removed.extend(removed);
    corpus.forget_removed();
    Ok(())
}

/// Returns whether the entry names a removed video. That is let in under all its ids.
fn let_in(removed: &mut Vec<Removed>, entry: &Entry) -> bool {
    let is_named = |video: &Removed| {
        let names = [Some(&*video.id), bracketed(&video.id)];
        names.into_iter().flatten().any(|name| entry.ids.iter().any(|id| *id == id::normalized(name)))
    };
    let named: Vec<Removed> = removed.extract_if(.., |video| is_named(video)).collect();
    removed.retain(|video| video.content.is_none() || named.iter().all(|named| named.content != video.content));
    !named.is_empty()
}
