//! Reads and deduplicates the captions that a build is given, and adds them to those that the corpus has.

mod given;
mod incoming;
mod open_ends;
mod tracks;
mod transcribed;

use reelpack_dataset::store::Video;
use reelpack_dataset::{Fingerprint, Key, Kind, Written};
use serde_json::{Value, json};

pub use given::Captions;
use incoming::{Read, accept, merge, takes_text};
pub use tracks::EmbeddedText;
pub use transcribed::TranscribedText;

use super::CorpusStage;
use crate::Result;
use crate::account::Account;
use crate::captions::{Lengths, dedup};
use crate::corpus::{Corpus, Standing};
use crate::ledger::{Ledger, fingerprint};
use crate::progress::{counted, note};

pub const NAME: &str = "dedup";

pub struct TextStage {
    captions: Option<Captions>,
    embedded: Option<EmbeddedText>,
    options: dedup::Options,
    /// Stands for those three.
    inputs: Fingerprint,
    /// Whether only the videos' lengths tell the unit of some times, so that those are read after extraction.
    needs_lengths: bool,
    read: Option<Read>,
    transcribed: Option<TranscribedText>,
}

impl TextStage {
    pub fn new(captions: Option<Captions>, embedded: Option<EmbeddedText>, options: &dedup::Options) -> Self {
        let version = captions.as_ref().map(|given| (given.source.version(), given.source.passed_over, &given.name));
        let tracks = embedded.as_ref().map(|embedded| (&embedded.reading, embedded.is_on));
        let inputs = fingerprint(("captions", version, tracks, options));
        Self {
            captions,
            embedded,
            options: options.clone(),
            inputs,
            needs_lengths: false,
            read: None,
            transcribed: None,
        }
    }

    pub fn with_transcripts(self, transcribed: TranscribedText) -> Self {
        Self { transcribed: Some(transcribed), ..self }
    }

    /// Returns the summary of the files that were read.
    fn add_given(&mut self, corpus: &mut Corpus) -> Result<dedup::Summary> {
        let Some(captions) = &mut self.captions else { return Ok(dedup::Summary::default()) };
        if self.needs_lengths {
            captions.source.set_lengths(lengths(corpus).collect());
        }
        let mut read = self.read.take().map_or_else(|| read(captions, &self.options, corpus), Ok)?;
        read.texts.iter_mut().for_each(|incoming| corpus.aliases.resolve(&mut incoming.id));
        let accepted = accept(corpus, read.texts, captions.are_beside());
        let standings: Vec<Standing> = (0..corpus.videos().len()).map(|at| corpus.standing(at)).collect();
        let origin = captions.origin();
        let is_withdrawn = |at: usize, video: &Video| {
            let is_ours = standings[at] == Standing::Given || (video.rows == 0 && video.source.is_none());
            is_ours && video.text.as_ref().is_some_and(|text| text.origin == origin)
        };
        let kept = merge(corpus, accepted, read.file, is_withdrawn)?;
        let recorded = corpus.state.settings.as_ref().and_then(|settings| settings.others.get(NAME));
        if kept > 0 && recorded.is_some_and(|recorded| *recorded != json!(self.options)) {
            let count = counted(kept, "video");
            note(format_args!(
                "note: the captions of {count} stay as they were deduplicated; give them again to redo that"
            ));
        }
        Ok(read.summary)
    }
}

fn read(captions: &Captions, options: &dedup::Options, corpus: &Corpus) -> Result<Read> {
    let mut read = Read::of(&captions.source, options, captions.origin(), corpus)?;
    read.summary.files_passed_over = captions.source.passed_over;
    read.summary.must_have_read_any(captions.source.path())?;
    Ok(read)
}

/// Under each name that the captions may have for a video.
fn lengths(corpus: &Corpus) -> impl Iterator<Item = (Key, f64)> {
    let known = corpus.videos().iter().filter_map(|video| Some((video, corpus.duration(video)?)));
    known.flat_map(|(video, seconds)| corpus.aliases.names_of(video).map(move |id| (Key::of(id), seconds)))
}

impl CorpusStage for TextStage {
    fn name(&self) -> &'static str {
        NAME
    }

    fn rehearse(&mut self, corpus: &Corpus, ledger: &Ledger) -> Result<()> {
        let Some(captions) = &mut self.captions else { return Ok(()) };
        if let Some(needs_lengths) = ledger.find(self.inputs) {
            self.needs_lengths = needs_lengths;
            return Ok(());
        }
        captions.source.set_lengths(Lengths::pending());
        let read = read(captions, &self.options, corpus)?;
        self.needs_lengths = captions.source.lengths().were_needed();
        self.read = (!self.needs_lengths).then_some(read);
        ledger.remember(self.inputs, &self.needs_lengths, Written::new())
    }

    fn settings(&self) -> Option<Value> {
        Some(json!(self.options))
    }

    fn record(&self, corpus: &mut Corpus, ledger: &Ledger) -> Result<()> {
        Captions::note_place(self.captions.as_ref(), ledger);
        match &self.transcribed {
            Some(transcribed) => transcribed.note_model(ledger),
            None => ledger.set_note(TranscribedText::MODEL_FOLDER, None),
        }
        self.captions.iter().for_each(|captions| corpus.state.sources.add_captions(&captions.name));
        Ok(())
    }

    fn fingerprint(&self, corpus: &Corpus) -> Result<Fingerprint> {
        let is_beside = self.captions.as_ref().is_some_and(Captions::are_beside);
        let videos = corpus.videos().iter().enumerate();
        // A new video changes nothing, since its text has waited for it.
        let that_count = videos.filter(|(at, video)| {
            video.text.is_some() || !video.former_ids.is_empty() || !takes_text(corpus, *at, is_beside)
        });
        let each = that_count.map(|(at, video)| {
            let text = video.text.as_ref().map(|text| (text.span.xxh3, text.origin, text.subset));
            (&video.id, text, takes_text(corpus, at, is_beside), open_ends::can_be_closed(video))
        });
        let lengths = self.needs_lengths.then(|| corpus.fingerprint_of(|video| video.rows));
        let tracks = self.embedded.as_ref().map(|_| EmbeddedText::fingerprint(corpus));
        let transcripts = self.transcribed.as_ref().map(|transcribed| transcribed.fingerprint(corpus)).transpose()?;
        let inputs = corpus.aliases.applied_to(self.inputs);
        Ok(Fingerprint::of((inputs, Fingerprint::of_each(each), lengths, tracks, transcripts, &corpus.state.removed)))
    }

    fn run(&mut self, corpus: &mut Corpus) -> Result<Account> {
        let dedup::Summary { files_passed_over, mut losses, .. } = self.add_given(corpus)?;
        if let Some(embedded) = &self.embedded {
            losses = losses + embedded.update(corpus, &self.options)?;
        }
        self.transcribed.iter().try_for_each(|transcribed| transcribed.update(corpus))?;
        open_ends::close(corpus)?;
        if !corpus.has_captions() && losses.total() == 0 {
            return Ok(Account::default());
        }
        let mut summary = dedup::Summary { files_passed_over, losses, ..dedup::Summary::default() };
        for text in corpus.deduplicated().videos.iter().filter_map(|video| video.text.as_ref()) {
            summary.videos += 1;
            summary.written += usize::from(text.kind == Kind::Written);
            summary.before += text.before_dedup;
            summary.after += text.stats;
        }
        Ok(Account::new(&summary, losses.total()))
    }
}
