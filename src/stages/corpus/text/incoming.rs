//! Deduplicates new texts, finds their videos, and joins them with those that the corpus has.

use std::collections::HashSet;

use reelpack_dataset::store::{CueFile, Text, Video};
use reelpack_dataset::{Cue, Key, Xxh3};

use crate::captions::dedup::{self, Deduplicated};
use crate::captions::{Track, Tracks, record};
use crate::corpus::{Corpus, Spool, Standing, Version};
use crate::progress::{counted, note};
use crate::{Result, stop};

/// New texts, deduplicated.
pub struct Read {
    pub file: CueFile,
    pub texts: Vec<Incoming>,
    pub summary: dedup::Summary,
}

pub struct Incoming {
    pub id: String,
    pub text: Text,
}

/// A text that the video at this place in the corpus is to get.
pub struct Accepted {
    at: usize,
    text: Text,
}

impl Read {
    pub fn of(tracks: &impl Tracks, options: &dedup::Options, origin: Xxh3, corpus: &Corpus) -> Result<Self> {
        struct Encoded {
            /// Less its cues.
            rest: Deduplicated,
            record: Vec<u8>,
            has_open_ends: bool,
        }
        let encode = |mut rest: Deduplicated| {
            let cues = std::mem::take(&mut rest.track.cues);
            let has_open_ends = !cues.iter().all(Cue::is_timed);
            Encoded { record: record::encode(&cues, rest.track.kind), has_open_ends, rest }
        };
        let mut spool = Spool::new(corpus.next_store().0)?;
        let mut texts = Vec::new();
        let summary = dedup::for_each(tracks, options, encode, |Encoded { rest, record, has_open_ends }| {
            let Track { id, source, kind, subset, .. } = rest.track;
            let text = Text::new((*source).into(), origin, spool.append(&record)?, rest.after);
            texts.push(Incoming { id, text: Text { before_dedup: rest.before, kind, subset, has_open_ends, ..text } });
            Ok(())
        })?;
        Ok(Self { file: spool.finish()?, texts, summary })
    }
}

/// A file among this build's videos is about one of them, and not about a namesake from elsewhere.
pub fn takes_text(corpus: &Corpus, at: usize, is_beside: bool) -> bool {
    match corpus.standing(at) {
        Standing::Given => true,
        Standing::Absent => !is_beside || corpus.videos()[at].rows == 0,
        Standing::Contested => false,
    }
}

/// Finds each text's video, in the order of the texts. One that has none yet waits for it in the corpus.
pub fn accept(corpus: &mut Corpus, texts: Vec<Incoming>, is_beside: bool) -> Vec<Accepted> {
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
/// the same captions again changes nothing. Other texts stay unless they are withdrawn; it returns how many.
pub fn merge(
    corpus: &mut Corpus,
    accepted: Vec<Accepted>,
    incoming: CueFile,
    is_withdrawn: impl Fn(usize, &Video) -> bool,
) -> Result<usize> {
    let mut is_replaced = vec![false; corpus.videos().len()];
    accepted.iter().for_each(|accepted| is_replaced[accepted.at] = true);
    let mut first_replaced = u64::MAX;
    let mut kept = Vec::new();
    for (at, is_replaced) in is_replaced.into_iter().enumerate() {
        let video = &mut corpus.videos_mut()[at];
        let Some(text) = &video.text else { continue };
        if is_replaced || is_withdrawn(at, video) {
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
