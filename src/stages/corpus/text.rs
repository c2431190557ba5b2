//! Reads and deduplicates the captions that a build is given, and adds them to those that the corpus has.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use reelpack_dataset::id::Naming;
use reelpack_dataset::store::{CueFile, Sources, Text};
use reelpack_dataset::{Fingerprint, Key, Stats, Written, Xxh3, layout};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::CorpusStage;
use crate::account::Account;
use crate::captions::dedup::{self, Deduplicated};
use crate::captions::write::must_differ;
use crate::captions::{Source, record};
use crate::corpus::{Corpus, Spool, Standing, Version};
use crate::ledger::{Ledger, fingerprint};
use crate::progress::{counted, note};
use crate::{Result, stop};

pub const NAME: &str = "dedup";
/// What the ledger calls the [`Place`].
const PLACE: &str = "raw captions";
const BESIDE: &str = "the files beside the videos";

/// The captions that a build is given.
pub struct Captions {
    source: Source,
    /// [`BESIDE`], or the last part of the path that was named.
    name: String,
    place: Place,
}

/// Where the raw captions are, for the report to show them.
#[derive(Serialize, Deserialize)]
struct Place {
    paths: Vec<OsString>,
    language: Option<String>,
    #[serde(default)]
    ids: Naming,
}

impl Captions {
    /// Those that are `named`, or else any that lie among the `videos`.
    pub fn find(named: Option<&Path>, videos: &[PathBuf], language: Option<&str>, ids: Naming) -> Result<Option<Self>> {
        let source = match named {
            Some(path) => Some(Source::open(path, language, ids)?),
            None => Source::find(videos, language, ids)?,
        };
        let paths = named.map_or(videos.to_vec(), |path| vec![path.to_owned()]);
        let paths = paths.iter().map(|path| std::path::absolute(path).unwrap_or_default().into()).collect();
        let place = Place { paths, language: language.map(Into::into), ids };
        Ok(source.map(|source| Self { source, name: named.map_or(BESIDE.into(), Sources::name_of), place }))
    }

    pub fn must_not_be_outputs_of(&self, dataset: &Path) -> Result<()> {
        let outputs = [layout::CAPTIONS, layout::UNCURATED, layout::CUES_TABLE];
        outputs.iter().try_for_each(|name| must_differ(self.source.path(), &dataset.join(name)))
    }

    /// Those that the dataset was last given, if it says where they were.
    pub fn last_given(dataset: &Path) -> Option<Result<Source>> {
        let Place { paths, language, ids } = Ledger::note(dataset, PLACE)?;
        Some(match &paths.iter().map(PathBuf::from).collect::<Vec<_>>()[..] {
            [path] => Source::open(path, language.as_deref(), ids),
            folders => Source::in_folders(folders, language.as_deref(), ids),
        })
    }

    fn origin(&self) -> Xxh3 {
        Xxh3::of(self.name.as_bytes())
    }
}

pub struct TextStage {
    captions: Option<Captions>,
    options: dedup::Options,
    /// Stands for both.
    inputs: Fingerprint,
    read: Option<Read>,
}

/// The given captions, deduplicated.
struct Read {
    file: CueFile,
    texts: Vec<Incoming>,
    summary: dedup::Summary,
}

struct Incoming {
    id: String,
    text: Text,
}

/// A text that the video at this place in the corpus is to get.
struct Accepted {
    at: usize,
    text: Text,
}

impl TextStage {
    pub fn new(captions: Option<Captions>, options: &dedup::Options) -> Self {
        let version = captions.as_ref().map(|given| (given.source.version(), given.source.passed_over, &given.name));
        let inputs = fingerprint(("captions", version, options));
        Self { captions, options: options.clone(), inputs, read: None }
    }

    fn read(&self, captions: &Captions, corpus: &Corpus) -> Result<Read> {
        struct Encoded {
            id: String,
            source: Box<str>,
            record: Vec<u8>,
            before_dedup: Stats,
            stats: Stats,
        }
        let encode = |Deduplicated { track, before, after }| Encoded {
            record: record::encode(&track.cues),
            id: track.id,
            source: Box::from(&*track.source),
            before_dedup: before,
            stats: after,
        };
        let origin = captions.origin();
        let mut spool = Spool::new(corpus.next_store().0)?;
        let mut texts = Vec::new();
        let mut summary = dedup::for_each(&captions.source, &self.options, encode, |encoded| {
            let Encoded { id, source, record, before_dedup, stats } = encoded;
            let span = spool.append(&record)?;
            texts.push(Incoming { id, text: Text { source, origin, span, before_dedup, stats } });
            Ok(())
        })?;
        summary.files_passed_over = captions.source.passed_over;
        summary.must_have_read_any(captions.source.path())?;
        Ok(Read { file: spool.finish()?, texts, summary })
    }
}

impl CorpusStage for TextStage {
    fn name(&self) -> &'static str {
        NAME
    }

    fn rehearse(&mut self, corpus: &Corpus, ledger: &Ledger) -> Result<()> {
        if let Some(captions) = self.captions.as_ref().filter(|_| ledger.find::<()>(self.inputs).is_none()) {
            self.read = Some(self.read(captions, corpus)?);
            ledger.remember(self.inputs, &(), Written::new())?;
        }
        Ok(())
    }

    fn settings(&self) -> Option<Value> {
        Some(json!(self.options))
    }

    fn record(&self, corpus: &mut Corpus, ledger: &Ledger) -> Result<()> {
        ledger.set_note(PLACE, self.captions.as_ref().map(|captions| json!(captions.place)));
        self.captions.iter().for_each(|captions| corpus.state.sources.add_captions(&captions.name));
        Ok(())
    }

    fn fingerprint(&self, corpus: &Corpus) -> Result<Fingerprint> {
        let is_beside = self.captions.as_ref().is_some_and(|captions| captions.name == BESIDE);
        let videos = corpus.videos().iter().enumerate();
        // A new video changes nothing, since its text has waited for it.
        let that_count = videos.filter(|(at, video)| {
            video.text.is_some() || !video.former_ids.is_empty() || !takes_text(corpus, *at, is_beside)
        });
        let each = that_count.map(|(at, video)| {
            let text = video.text.as_ref().map(|text| (text.span.xxh3, text.origin));
            (&video.id, text, takes_text(corpus, at, is_beside))
        });
        Ok(Fingerprint::of((self.inputs, Fingerprint::of_each(each), &corpus.state.removed)))
    }

    fn run(&mut self, corpus: &mut Corpus) -> Result<Account> {
        let mut summary = dedup::Summary::default();
        if let Some(captions) = &self.captions {
            let read = self.read.take().map_or_else(|| self.read(captions, corpus), Ok)?;
            let accepted = accept(corpus, read.texts, captions.name == BESIDE);
            let kept = merge(corpus, accepted, read.file, captions.origin())?;
            let recorded = corpus.state.settings.as_ref().and_then(|settings| settings.others.get(NAME));
            if kept > 0 && recorded.is_some_and(|recorded| *recorded != json!(self.options)) {
                let count = counted(kept, "video");
                note(format_args!(
                    "note: the captions of {count} stay as they were deduplicated; give them again to redo that"
                ));
            }
            summary = dedup::Summary {
                files_passed_over: read.summary.files_passed_over,
                losses: read.summary.losses,
                ..summary
            };
        }
        if !corpus.has_captions() {
            return Ok(Account::default());
        }
        for text in corpus.deduplicated().videos.iter().filter_map(|video| video.text.as_ref()) {
            summary.videos += 1;
            summary.before += text.before_dedup;
            summary.after += text.stats;
        }
        Ok(Account::new(&summary, summary.losses.total()))
    }
}

/// A file among this build's videos is about one of them, and not about a namesake from elsewhere.
fn takes_text(corpus: &Corpus, at: usize, is_beside: bool) -> bool {
    match corpus.standing(at) {
        Standing::Given => true,
        Standing::Absent => !is_beside || corpus.videos()[at].rows == 0,
        Standing::Contested => false,
    }
}

/// Finds each text's video, in the order of the texts. One that has none yet waits for it in the corpus.
fn accept(corpus: &mut Corpus, texts: Vec<Incoming>, is_beside: bool) -> Vec<Accepted> {
    let removed = corpus.removed_keys();
    let ids: HashSet<Key> = texts.iter().map(|incoming| Key::of(&incoming.id)).collect();
    let mut accepted = Vec::with_capacity(texts.len());
    let mut refused = Vec::new();
    for Incoming { id, text } in texts.into_iter().filter(|incoming| !removed.contains(&Key::of(&incoming.id))) {
        let at = corpus.find(&id).unwrap_or_else(|| corpus.add(&id));
        let video = &corpus.videos()[at];
        let latest_id = video.ids().map(Key::of).find(|key| ids.contains(key));
        if latest_id != Some(Key::of(&id)) {
            continue;
        }
        if takes_text(corpus, at, is_beside) {
            accepted.push(Accepted { at, text });
        } else if video.text.as_ref().is_none_or(|held| held.span.xxh3 != text.span.xxh3) {
            refused.push(id);
        }
    }
    if let Some(example) = refused.first() {
        let count = counted(refused.len(), "video");
        note(format_args!(
            "note: new captions for {count}, such as {example:?}, may be those of a namesake, and are not used"
        ));
    }
    accepted
}

/// Gives the videos their new texts, which stand where the first of those stood that they replace. So giving
/// the same captions again changes nothing. Returns how many earlier texts are kept.
fn merge(corpus: &mut Corpus, accepted: Vec<Accepted>, incoming: CueFile, origin: Xxh3) -> Result<usize> {
    let mut is_replaced = vec![false; corpus.videos().len()];
    accepted.iter().for_each(|accepted| is_replaced[accepted.at] = true);
    let mut first_replaced = u64::MAX;
    let mut kept = Vec::new();
    for (at, is_replaced) in is_replaced.into_iter().enumerate() {
        let standing = corpus.standing(at);
        let video = &mut corpus.videos_mut()[at];
        let Some(text) = &video.text else { continue };
        let is_withdrawn =
            text.origin == origin && (standing == Standing::Given || (video.rows == 0 && video.source.is_none()));
        if is_replaced || is_withdrawn {
            first_replaced = first_replaced.min(text.span.offset);
            video.text = None;
        } else {
            kept.push(Accepted { at, text: text.clone() });
        }
    }
    kept.sort_by_key(|kept| kept.text.span.offset);
    let count = kept.len();

    let mut texts = accepted;
    let mut file = incoming;
    if !kept.is_empty() {
        let after = kept.split_off(kept.partition_point(|kept| kept.text.span.offset < first_replaced));
        let new = kept.len()..kept.len() + texts.len();
        texts = kept.into_iter().chain(texts).chain(after).collect();
        let mut spool = Spool::new(corpus.next_store().0)?;
        for (number, Accepted { at, text }) in texts.iter_mut().enumerate() {
            stop::check()?;
            let record = match new.contains(&number) {
                true => file.read(text.span)?,
                false => corpus.cues.record(&corpus.videos()[*at], Version::Deduplicated)?,
            };
            text.span = spool.append(&record)?;
        }
        file = spool.finish()?;
    }
    for Accepted { at, text } in texts {
        corpus.videos_mut()[at].text = Some(text);
    }
    corpus.cues.deduplicated = Some(file);
    corpus.forget_removed();
    Ok(count)
}
