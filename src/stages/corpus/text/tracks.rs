//! Gives the videos that have no other text that of a subtitle track inside their files.

use std::path::{Path, PathBuf};

use reelpack_dataset::store::{Record, Records, Video};
use reelpack_dataset::{Features, Fingerprint, Key, Xxh3};

use super::incoming::{Read, accept, merge};
use crate::Result;
use crate::captions::embedded::{self, Shown};
use crate::captions::{self, Losses, Pass, Track, Tracks, dedup};
use crate::corpus::{Corpus, Standing};
use crate::media::Subtitles;
use crate::progress::{Progress, counted, note};
use crate::stages::video::Probe;
use crate::worker::subtitles;

/// Among the dataset's sources of captions.
const NAME: &str = "the videos' text tracks";

pub struct EmbeddedText {
    pub features: PathBuf,
    pub reading: captions::Options,
    /// If not, the videos of this build lose such text.
    pub is_on: bool,
}

/// A track that is to be read.
struct Chosen {
    id: String,
    source: Box<str>,
    place: usize,
}

impl EmbeddedText {
    /// Stands for the videos that could have such text.
    pub(super) fn fingerprint(corpus: &Corpus) -> Fingerprint {
        let videos = candidates(corpus).map(|(_, video)| (&video.id, video.content, Probe::text_tracks(video)));
        Fingerprint::of_each(videos.filter(|(.., labels)| !labels.is_empty()))
    }

    pub(super) fn update(&self, corpus: &mut Corpus, options: &dedup::Options) -> Result<Losses> {
        let origin = Xxh3::of(serde_json::json!((&self.reading, options)).to_string().as_bytes());
        let mut losses = Losses::default();
        let mut chosen = Vec::new();
        let mut is_withdrawn = vec![false; corpus.videos().len()];
        for (at, video) in candidates(corpus) {
            // Reading a track can take a pass through the whole file.
            if self.is_on && video.text.as_ref().is_some_and(|text| text.origin == origin) {
                continue;
            }
            is_withdrawn[at] = video.text.as_ref().is_some_and(|text| text.is_embedded);
            let labels = if self.is_on { Probe::text_tracks(video) } else { Vec::new() };
            let source = || video.source.clone().unwrap_or_default();
            match embedded::choose(&labels, &self.reading) {
                Ok(place) => chosen.extend(place.map(|place| Chosen { id: video.id.clone(), source: source(), place })),
                Err(problem) => losses.add_record(&format!("{}: {problem}", source())),
            }
        }
        if chosen.is_empty() && !is_withdrawn.contains(&true) {
            return Ok(losses);
        }

        let records = Records::read(&Features::open(&self.features)?)?;
        let tracks = ChosenTracks { chosen, records, reading: &self.reading };
        let mut read = Read::of(&tracks, options, origin, corpus)?;
        read.texts.retain(|incoming| incoming.text.stats.cues > 0);
        read.texts.iter_mut().for_each(|incoming| incoming.text.is_embedded = true);
        if !read.texts.is_empty() {
            let count = counted(read.texts.len(), "video");
            note(format_args!("note: the captions of {count} come from text tracks; --text-tracks=0 leaves those out"));
        }
        let accepted = accept(corpus, read.texts, true);
        merge(corpus, accepted, read.file, |at, _| is_withdrawn[at])?;
        match corpus.videos().iter().any(|video| video.text.as_ref().is_some_and(|text| text.is_embedded)) {
            true => corpus.state.sources.add_captions(NAME),
            false => corpus.state.sources.remove_captions(NAME),
        }
        Ok(losses + read.summary.losses)
    }
}

/// This build's videos that have no text from a caption file, each with its place.
fn candidates(corpus: &Corpus) -> impl Iterator<Item = (usize, &Video)> {
    corpus.videos().iter().enumerate().filter(|(at, video)| {
        let has_no_file =
            video.text.as_ref().is_none_or(|text| text.is_embedded || text.is_transcribed || text.stats.cues == 0);
        has_no_file && video.rows > 0 && corpus.standing(*at) == Standing::Given
    })
}

struct ChosenTracks<'a> {
    chosen: Vec<Chosen>,
    records: Records,
    reading: &'a captions::Options,
}

impl ChosenTracks<'_> {
    fn path(&self, id: &str) -> Option<&Path> {
        self.records.made(Key::of(id)).and_then(Record::video_at_hand)
    }
}

impl Tracks for ChosenTracks<'_> {
    fn for_each<T: Send>(
        &self,
        stage: &str,
        wanted: impl Fn(&str) -> bool + Sync,
        work: impl Fn(Track) -> T + Sync,
        take: impl FnMut(T) -> Result<()>,
    ) -> Result<Losses> {
        self.for_each_in(Pass::new(stage), wanted, work, take)
    }

    /// One at a time, since the disk sets the pace.
    fn for_each_in<T: Send>(
        &self,
        pass: Pass,
        wanted: impl Fn(&str) -> bool + Sync,
        work: impl Fn(Track) -> T + Sync,
        mut take: impl FnMut(T) -> Result<()>,
    ) -> Result<Losses> {
        let progress = Progress::described("text tracks", self.chosen.len() as u64);
        let mut reader = subtitles::Reader::default();
        let mut losses = Losses::default();
        for Chosen { id, source, place } in self.chosen.iter().filter(|chosen| wanted(&chosen.id)) {
            progress.advance(1);
            let answer = match self.path(id) {
                Some(path) => reader.read(path, *place)?,
                None => Err("the file is not at hand".into()),
            };
            let placed = |problem: &str| format!("{source}: text track: {problem}; save its subtitles as a file");
            match answer {
                Ok(Subtitles { cues, is_ass, problems }) => {
                    problems.iter().for_each(|problem| losses.add_cue(&placed(problem)));
                    let shown = Shown { id: id.clone(), source: (**source).into(), cues, is_ass };
                    take(work(shown.interpret(self.reading, pass.reading)))?;
                }
                Err(problem) => losses.add_record(&placed(&problem)),
            }
        }
        Ok(losses)
    }
}
