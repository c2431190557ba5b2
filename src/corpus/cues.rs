//! The two files that hold a corpus's text, and passes through them.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use reelpack_dataset::store::{CueFile, CueWriter, Span, Store, Video};
use reelpack_dataset::{Checksum, Cue, Fingerprint, IoContext, NewFile, SharedFile};

use super::Corpus;
use crate::captions::{Losses, Track, Tracks, record};
use crate::ledger::{Ledger, fingerprint};
use crate::progress::Progress;
use crate::{Error, Result, stop};

/// Of text that a pass has in memory for each core.
const BATCH_BYTES: u64 = 1 << 20;

/// Which of a video's cues are meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Version {
    Deduplicated,
    /// As curation has left them.
    Curated,
}

/// The files that the videos' spans point into, wherever those are.
#[derive(Default)]
pub struct Cues {
    pub deduplicated: Option<CueFile>,
    pub curated: Option<CueFile>,
}

impl Cues {
    pub(super) fn open(store: Store) -> Result<Self> {
        let open = |path: &Path| SharedFile::open_if_present(path).map(|file| file.map(CueFile));
        Ok(Self { deduplicated: open(&store.cues_file())?, curated: open(&store.curated_file())? })
    }

    /// A video's cues in the JSON of MMPT's pickle.
    ///
    /// # Panics
    /// If it has no text.
    pub fn record(&self, video: &Video, version: Version) -> Result<Vec<u8>> {
        let curated = video.curation.as_ref().and_then(|curation| curation.span);
        match curated.filter(|_| version == Version::Curated) {
            Some(span) => read(self.curated.as_ref(), span),
            None => read(self.deduplicated.as_ref(), video.text.as_ref().expect("it has text").span),
        }
    }

    pub fn of(&self, video: &Video, version: Version) -> Result<Vec<Cue>> {
        let damaged = |problem| Error::invalid(&video.id, format!("its cues in the store are damaged ({problem})"));
        record::decode(&self.record(video, version)?).map_err(damaged)
    }

    /// Puts both files into the next store, with no text in them but these videos'.
    pub(super) fn save(&mut self, videos: &mut [Video], store: Store, ledger: &Ledger) -> Result<()> {
        let spans = videos.iter_mut().filter_map(|video| Some(&mut video.text.as_mut()?.span));
        save(&mut self.deduplicated, spans.collect(), &store.cues_file(), ledger)?;
        let spans = videos.iter_mut().filter_map(|video| video.curation.as_mut()?.span.as_mut());
        save(&mut self.curated, spans.collect(), &store.curated_file(), ledger)
    }
}

fn read(file: Option<&CueFile>, span: Span) -> Result<Vec<u8>> {
    Ok(file.ok_or_else(Store::lost_its_cues)?.read(span)?)
}

fn save(file: &mut Option<CueFile>, mut spans: Vec<&mut Span>, path: &Path, ledger: &Ledger) -> Result<()> {
    if spans.is_empty() {
        return Ok(());
    }
    spans.sort_by_key(|span| span.offset);
    let lines = Fingerprint::of_each(spans.iter().map(|span| span.xxh3));
    let write = |path: &Path| -> Result<Checksum> {
        let mut writer = CueWriter::new(NewFile::create(path)?, path);
        for span in &spans {
            stop::check()?;
            writer.append(&read(file.as_ref(), **span)?)?;
        }
        Ok(writer.into_inner().commit()?)
    };
    ledger.or_write(fingerprint(("cues", path.file_name(), lines)), path, write)?;
    let mut offset = 0;
    for span in spans {
        span.offset = offset;
        offset = span.end();
    }
    *file = Some(CueFile(SharedFile::open(path)?));
    Ok(())
}

/// A file of cues that has no name, and is gone with the build.
pub struct Spool {
    writer: CueWriter<BufWriter<File>>,
    folder: PathBuf,
}

impl Spool {
    pub fn new(folder: &Path) -> Result<Self> {
        let file =
            fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder)).or_cannot("write in", folder)?;
        Ok(Self { writer: CueWriter::new(BufWriter::with_capacity(1 << 20, file), folder), folder: folder.to_owned() })
    }

    pub fn append(&mut self, record: &[u8]) -> Result<Span> {
        Ok(self.writer.append(record)?)
    }

    pub fn finish(self) -> Result<CueFile> {
        let file = self.writer.into_inner().into_inner().or_cannot("write in", &self.folder)?;
        Ok(CueFile(SharedFile::new(file, &self.folder)?))
    }
}

/// The text of some videos of a corpus.
pub struct StoredTracks<'a> {
    cues: &'a Cues,
    pub videos: Vec<&'a Video>,
    version: Version,
}

impl Corpus {
    /// All text, in the order in which the captions had it.
    pub fn deduplicated(&self) -> StoredTracks<'_> {
        let mut videos: Vec<&Video> = self.videos.iter().filter(|video| video.text.is_some()).collect();
        videos.par_sort_by_key(|video| video.text.as_ref().map(|text| text.span.offset));
        StoredTracks { cues: &self.cues, videos, version: Version::Deduplicated }
    }

    /// The text that may leave the store, in the same order.
    pub fn published(&self) -> StoredTracks<'_> {
        let mut tracks = StoredTracks { version: Version::Curated, ..self.deduplicated() };
        tracks.videos.retain(|video| video.has_published_text());
        tracks
    }
}

impl<'a> StoredTracks<'a> {
    /// Stands for the ids, the texts and their order.
    pub fn fingerprint(&self) -> Fingerprint {
        let hash = |video: &Video| match self.version {
            Version::Deduplicated => video.text.as_ref().map(|text| text.span.xxh3),
            Version::Curated => video.curated_hash(),
        };
        Fingerprint::of_each(self.videos.iter().map(|video| (&video.id, hash(video))))
    }

    pub fn record(&self, video: &Video) -> Result<Vec<u8>> {
        self.cues.record(video, self.version)
    }

    /// Runs `work` on the `wanted` videos in parallel, and gives the results to `take` in order.
    /// One batch is worked on while the last is taken.
    pub fn for_each_video<T: Send>(
        &self,
        stage: &str,
        wanted: impl Fn(&str) -> bool,
        work: impl Fn(&'a Video, Vec<Cue>) -> T + Sync,
        mut take: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let bytes = |video: &&Video| video.text.as_ref().map_or(0, |text| u64::from(text.span.bytes));
        let videos: Vec<&Video> = self.videos.iter().copied().filter(|video| wanted(&video.id)).collect();
        let progress = Progress::bytes(stage, videos.iter().map(bytes).sum());
        let mut filled = 0;
        let batches = videos.split_inclusive(|video| {
            filled += bytes(video);
            let is_full = filled > BATCH_BYTES * rayon::current_num_threads() as u64;
            filled = if is_full { 0 } else { filled };
            is_full
        });
        let batches: Vec<&[&Video]> = batches.collect();
        let work_on = |batch: &&[&'a Video]| -> Result<Vec<T>> {
            progress.advance(batch.iter().map(bytes).sum());
            batch.par_iter().map(|video| Ok(work(video, self.cues.of(video, self.version)?))).collect()
        };
        let (sender, results) = crossbeam_channel::bounded(1);
        std::thread::scope(|scope| {
            let (batches, work_on) = (&batches, &work_on);
            scope.spawn(move || batches.iter().try_for_each(|batch| sender.send(work_on(batch)).map_err(drop)));
            // The loop owns the receiver, so that an error here ends the other thread too.
            for batch in results {
                stop::check()?;
                batch?.into_iter().try_for_each(&mut take)?;
            }
            Ok(())
        })
    }
}

impl Tracks for StoredTracks<'_> {
    fn for_each<T: Send>(
        &self,
        stage: &str,
        wanted: impl Fn(&str) -> bool + Sync,
        work: impl Fn(Track) -> T + Sync,
        take: impl FnMut(T) -> Result<()>,
    ) -> Result<Losses> {
        let as_track = |video: &Video, cues| {
            let source = video.text.as_ref().map_or("", |text| &text.source).into();
            work(Track { id: video.id.clone(), source, cues, kind: video.kind(), ..Track::default() })
        };
        self.for_each_video(stage, wanted, as_track, take)?;
        Ok(Losses::default())
    }
}
