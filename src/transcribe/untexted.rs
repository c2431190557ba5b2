//! Transcribes those of a build's videos that get no text in any other way.
//!
//! Each part of a split must tell that by itself, before the text stage has run.

use std::collections::HashMap;
use std::fs;

use rayon::prelude::*;
use reelpack_dataset::store::{Facts, HeardFile, Outcome, Record, Transcripts, Video};
use reelpack_dataset::{IoContext, Key};

use super::{Options, Run, Summary, Wanted};
use crate::Result;
use crate::captions::{self, embedded};
use crate::corpus::Aliases;
use crate::extract::Extraction;
use crate::sources::Part;
use crate::stages::corpus::text::{Captions, TranscribedText};
use crate::stages::video::{self, Probe};
use crate::worker::subtitles;

/// Where else a video may have text from.
pub struct OtherText<'a> {
    /// What the dataset has from earlier builds.
    pub held: &'a [Video],
    pub captions: Option<Captions>,
    /// `None` if text tracks are not read.
    pub tracks: Option<captions::Options>,
    pub facts: &'a Facts,
}

/// A video that has rows, and what the dataset holds of that very file.
struct Candidate<'a> {
    record: &'a Record,
    held: Option<&'a Video>,
}

pub fn transcribe(extraction: &Extraction, other: &OtherText, options: &Options) -> Result<Summary> {
    let mut candidates = candidates(extraction, other.held, options.split.unwrap_or(Part::WHOLE));
    candidates.retain(|candidate| !other.keeps_text(candidate));
    if let Some(captions) = &other.captions {
        let aliases = Aliases::new(&extraction.plan.aliases);
        let names = candidates.iter().flat_map(|candidate| candidate.names(&aliases)).collect();
        let captioned = captions.those_with_cues(&names)?;
        candidates.retain(|candidate| !candidate.names(&aliases).iter().any(|name| captioned.contains(name)));
    }

    let mut run = Run::new(Transcripts::open(&Transcripts::folder_among(extraction.features.folder()))?, options);
    let origin = TranscribedText::origin(&options.settings);
    let mut reader = subtitles::Reader::default();
    let mut wanted = Vec::new();
    for Candidate { record, held } in candidates {
        let file = HeardFile { content: record.content(), modified_ns: record.modified_ns };
        run.follow_rename(record, file)?;
        let Some(path) = record.video_at_hand() else { continue };
        if let Some(place) = other.text_track(record)
            && reader.read(path, place)?.is_ok_and(|subtitles| !subtitles.cues.is_empty())
        {
            continue;
        }
        // A dataset may have been copied without its transcripts.
        match held.and_then(|video| video.text.as_ref()).is_some_and(|text| text.origin == origin) {
            true => run.summary.done_before += 1,
            false => wanted.push(Wanted { id: record.id.to_string(), path: path.to_owned(), file }),
        }
    }
    run.work_through(wanted)
}

/// The planned videos of this `part` whose latest file has rows.
fn candidates<'a>(extraction: &'a Extraction, held: &'a [Video], part: Part) -> Vec<Candidate<'a>> {
    let held: HashMap<Key, &Video> = held.iter().map(|video| (Key::of(&video.id), video)).collect();
    let ours = extraction.plan.videos.par_iter().filter(|file| part.holds(file.id()));
    let histories = ours.filter_map(|file| extraction.records.get(file.key())).filter(|it| it.failed.is_none());
    let made = histories.filter_map(|history| history.made.as_deref());
    let candidate = |record: &'a Record| {
        let namesakes = [&record.id].into_iter().chain(&record.renamed_from).filter_map(|id| held.get(&Key::of(id)));
        let is_same = |video: &&Video| video.content.is_none_or(|content| content.may_be(record.content()));
        Candidate { record, held: namesakes.copied().find(is_same) }
    };
    made.filter(|record| extraction.features.file(&record.id).exists()).map(candidate).collect()
}

impl Candidate<'_> {
    /// All that the captions may call it.
    fn names(&self, aliases: &Aliases) -> Vec<Key> {
        let former_ids = self.held.iter().flat_map(|video| video.ids()).map(str::to_owned).collect();
        aliases.names_of(&Video { former_ids, ..Video::new(&self.record.id) }).map(Key::of).collect()
    }
}

impl OtherText<'_> {
    /// Whether it has text from an earlier build, which this one will not take away.
    fn keeps_text(&self, candidate: &Candidate) -> bool {
        let Some(text) = candidate.held.and_then(|video| video.text.as_ref()) else { return false };
        let is_given_anew = self.captions.as_ref().is_some_and(|captions| captions.origin() == text.origin);
        let tracks_are_off = self.tracks.is_none() && self.captions.as_ref().is_none_or(Captions::are_beside);
        text.stats.cues > 0 && !text.is_transcribed && !is_given_anew && !(text.is_embedded && tracks_are_off)
    }

    /// The place of the track that the text stage will read.
    fn text_track(&self, record: &Record) -> Option<usize> {
        let reading = self.tracks.as_ref()?;
        let mut known = Video::default();
        video::update(&mut known.facts, self.facts, record);
        embedded::choose(&Probe::text_tracks(&known), reading).ok()?
    }
}

impl Run<'_> {
    /// Moves a transcript to its video's new id.
    fn follow_rename(&mut self, record: &Record, file: HeardFile) -> Result<()> {
        let Some(former_id) = &record.renamed_from else { return Ok(()) };
        let former = self.transcripts.latest(former_id).filter(|former| former.file.is(file)).cloned();
        let path = self.transcripts.file(former_id);
        if let Some(former) = former.filter(|former| !matches!(former.outcome, Outcome::Failed(_)) && path.exists()) {
            fs::rename(&path, self.transcripts.file(&record.id)).or_cannot("move", &path)?;
            self.transcripts.record(&record.id, former.settings, file, former.outcome)?;
        }
        Ok(())
    }
}
