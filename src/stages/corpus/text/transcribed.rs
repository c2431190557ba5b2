//! Gives the videos that have no other text that of their transcripts.

use std::path::PathBuf;
use std::sync::Arc;

use rayon::prelude::*;
use reelpack_dataset::store::{Outcome, Transcripts, Video};
use reelpack_dataset::{Cue, Fingerprint, Xxh3};
use serde_json::json;

use super::incoming::{Read, accept, merge};
use crate::captions::{Losses, Track, Tracks, dedup};
use crate::corpus::{Corpus, Standing};
use crate::ledger::Ledger;
use crate::transcribe::{Settings, read_transcript};
use crate::{Result, stop};

/// Among the dataset's sources of captions.
const NAME: &str = "a speech model";
/// Transcripts that are read side by side.
const BATCH: usize = 256;

pub struct TranscribedText {
    pub folder: PathBuf,
    /// `None` if transcription is off. The videos of this build then lose such text.
    pub settings: Option<Settings>,
}

/// What is to become of the text of the video at this place in the corpus.
#[derive(Hash)]
struct Change {
    at: usize,
    /// If not, it loses any that a model wrote.
    takes_transcript: bool,
}

impl TranscribedText {
    /// What the ledger calls the folder of a model that is not from the Hub.
    pub const MODEL_FOLDER: &str = "speech model";

    /// See [`reelpack_dataset::store::Text::origin`].
    pub fn origin(settings: &Settings) -> Xxh3 {
        Xxh3::of(settings.fingerprint().to_string().as_bytes())
    }

    pub(super) fn note_model(&self, ledger: &Ledger) {
        let folder = self.settings.as_ref().and_then(|settings| settings.model.folder.as_ref());
        ledger.set_note(Self::MODEL_FOLDER, folder.map(|folder| json!(folder.as_os_str())));
    }

    /// Stands for what is left to do.
    pub(super) fn fingerprint(&self, corpus: &Corpus) -> Result<Fingerprint> {
        Ok(Fingerprint::of(self.changes(corpus, &Transcripts::open(&self.folder)?)))
    }

    fn changes(&self, corpus: &Corpus, transcripts: &Transcripts) -> Vec<Change> {
        let current = self.settings.as_ref().map(|settings| (settings.fingerprint(), Self::origin(settings)));
        let change = |(at, video): (usize, &Video)| {
            let from_model = video.text.as_ref().filter(|text| text.is_transcribed);
            let withdrawal = from_model.map(|_| Change { at, takes_transcript: false });
            let Some((settings, origin)) = current else { return withdrawal };
            let is_up_to_date = from_model.is_some_and(|text| text.origin == origin);
            let latest =
                transcripts.latest(&video.id).filter(|latest| latest.settings == settings && !is_up_to_date)?;
            video.content.filter(|content| content.may_be(latest.file.content))?;
            match latest.outcome {
                Outcome::Speech => {
                    transcripts.file(&video.id).exists().then_some(Change { at, takes_transcript: true })
                }
                Outcome::NoSpeech | Outcome::NoSound => withdrawal,
                Outcome::Failed(_) => None,
            }
        };
        let candidates = corpus.videos().iter().enumerate().filter(|(at, video)| {
            let has_no_other = video.text.as_ref().is_none_or(|text| text.is_transcribed || text.stats.cues == 0);
            has_no_other && video.rows > 0 && corpus.standing(*at) == Standing::Given
        });
        candidates.filter_map(change).collect()
    }

    pub(super) fn update(&self, corpus: &mut Corpus) -> Result<()> {
        let transcripts = Transcripts::open(&self.folder)?;
        let changes = self.changes(corpus, &transcripts);
        if !changes.is_empty() {
            let settings = self.settings.clone().unwrap_or_default();
            let taking = changes.iter().filter(|change| change.takes_transcript);
            let ids = taking.map(|change| &*corpus.videos()[change.at].id).collect();
            let files = Files { transcripts: &transcripts, ids, model: settings.model.name.as_str().into() };
            // Nothing is repeated in a transcript, so MMPT's method could only do harm.
            let mut read = Read::of(&files, &dedup::Options::default(), Self::origin(&settings), corpus)?;
            read.texts.iter_mut().for_each(|incoming| incoming.text.is_transcribed = true);
            let accepted = accept(corpus, read.texts, true);
            merge(corpus, accepted, read.file, |at, _| changes.binary_search_by_key(&at, |change| change.at).is_ok())?;
        }
        match corpus.videos().iter().any(|video| video.text.as_ref().is_some_and(|text| text.is_transcribed)) {
            true => corpus.state.sources.add_captions(NAME),
            false => corpus.state.sources.remove_captions(NAME),
        }
        Ok(())
    }
}

struct Files<'a> {
    transcripts: &'a Transcripts,
    ids: Vec<&'a str>,
    model: Arc<str>,
}

impl Files<'_> {
    fn track(&self, id: &str) -> Result<Track> {
        let segments = read_transcript(&self.transcripts.file(id))?.segments.into_iter();
        let cues =
            segments.map(|segment| Cue { start: segment.start, end: segment.end, text: segment.text.trim().into() });
        Ok(Track {
            id: id.to_owned(),
            source: self.model.clone(),
            cues: cues.collect(),
            never_rolls: true,
            ..Track::default()
        })
    }
}

impl Tracks for Files<'_> {
    fn for_each<T: Send>(
        &self,
        _stage: &str,
        wanted: impl Fn(&str) -> bool + Sync,
        work: impl Fn(Track) -> T + Sync,
        mut take: impl FnMut(T) -> Result<()>,
    ) -> Result<Losses> {
        for ids in self.ids.chunks(BATCH) {
            stop::check()?;
            let made = ids.par_iter().filter(|id| wanted(id)).map(|id| self.track(id).map(&work));
            made.collect::<Result<Vec<T>>>()?.into_iter().try_for_each(&mut take)?;
        }
        Ok(Losses::default())
    }
}
