//! Has the curator judge every video of the corpus, and keeps its decisions there.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use reelpack_dataset::store::{Curation, Video};
use reelpack_dataset::{Features, Fingerprint, IoContext, Stamp, sha256, write_file};
use serde_json::Value;

use super::CorpusStage;
use super::pictures::Pictures;
use crate::account::Account;
use crate::captions::curate::{self, Curator, Decision, Facts, Outcome, PictureJudge, Videos};
use crate::captions::record;
use crate::corpus::{Corpus, Spool};
use crate::ledger::Ledger;
use crate::{Error, Result, text};

pub const NAME: &str = "curate";

pub struct CurateStage {
    /// `None` if curation is off.
    options: Option<curate::Options>,
    pictures: Option<PictureOptions>,
    /// Whether this build's inputs have any licence to judge by.
    may_get_licences: bool,
    block_list: Option<Vec<u8>>,
}

/// What it takes to set cues against their pictures.
pub struct PictureOptions {
    pub features: PathBuf,
    pub tower: text::Options,
}

impl CurateStage {
    pub fn new(
        options: Option<&curate::Options>,
        pictures: Option<PictureOptions>,
        may_get_licences: bool,
    ) -> Result<Self> {
        options.map(Curator::new).transpose()?;
        let block_list = options.and_then(|options| options.block_list.as_deref());
        let block_list = block_list.map(|path| std::fs::read(path).or_cannot("read", path)).transpose()?;
        Ok(Self { options: options.cloned(), pictures, may_get_licences, block_list })
    }
}

/// Keeps the block list in the next store.
pub fn save_block_list(name: &Path, content: &[u8], corpus: &Corpus, ledger: &Ledger) -> Result<()> {
    let path = corpus.next_store().block_list(name);
    let checksum = write_file(&path, content)?;
    ledger.add([(path, checksum)]);
    Ok(())
}

impl CorpusStage for CurateStage {
    fn name(&self) -> &'static str {
        NAME
    }

    fn rehearse(&mut self, corpus: &Corpus, _: &Ledger) -> Result<()> {
        let Some(options) = self.options.as_ref().filter(|options| !options.licence.is_empty()) else { return Ok(()) };
        let has_licence = |video: &Video| licence(video).is_some();
        if self.may_get_licences || has_been_applied(options, corpus) || corpus.videos().iter().any(has_licence) {
            return Ok(());
        }
        let needs = "--licence needs yt-dlp's ID.info.json files beside the videos, or a --metadata table with a licence column";
        Err(Error::Usage(format!("{needs}, and none was found")))
    }

    fn settings(&self) -> Option<Value> {
        Some(self.options.as_ref().map_or(Value::Null, curate::Options::settings))
    }

    fn record(&self, corpus: &mut Corpus, ledger: &Ledger) -> Result<()> {
        let name = self.options.as_ref().and_then(|options| options.block_list.as_deref());
        name.zip(self.block_list.as_ref())
            .map_or(Ok(()), |(name, content)| save_block_list(name, content, corpus, ledger))
    }

    fn fingerprint(&self, corpus: &Corpus) -> Result<Fingerprint> {
        let decided = |video: &Video| {
            let curation = video.curation.as_ref()?;
            Some(Fingerprint::of((curation.is_removed, &curation.removals, video.curated_hash())))
        };
        let Some(options) = &self.options else {
            return Ok(Fingerprint::of_each(corpus.videos().iter().filter_map(decided)));
        };
        let videos = corpus.fingerprint_of(|video| {
            let measured = (video.rows, &video.facts, &video.duplicate_of);
            (measured, &video.info, &video.metadata, video.stated_length, decided(video))
        });
        let pictures = self.pictures.as_ref().map(|pictures| pictures.fingerprint(corpus)).transpose()?;
        let rules = (options.settings().to_string(), &self.block_list, pictures);
        Ok(Fingerprint::of((rules, videos, corpus.deduplicated().fingerprint())))
    }

    fn run(&mut self, corpus: &mut Corpus) -> Result<Account> {
        corpus.videos_mut().iter_mut().for_each(|video| video.curation = None);
        let Some(options) = &self.options else { return Ok(Account::default()) };
        let curator = Curator::new(options)?;
        let open = |given: &PictureOptions| Pictures::open(&given.features, &given.tower);
        let pictures = self.pictures.as_ref().map(open).transpose()?;
        let pictures = pictures.as_ref().map(|pictures| pictures as &dyn PictureJudge);
        let passed_licence = options.licence.first().filter(|_| has_been_applied(options, corpus));
        let known = Known { corpus, passed_licence };

        let mut spool = Spool::new(corpus.next_store().0)?;
        let mut verdicts = Vec::new();
        let mut take = |verdict: Option<Verdict>| {
            let Some(Verdict { id, mut curation, record }) = verdict else { return Ok(()) };
            curation.order = verdicts.len();
            curation.span = record.map(|record| spool.append(&record)).transpose()?;
            verdicts.push(Verdict { id, curation, record: None });
            Ok(())
        };
        let mut summary = curator.for_each(&corpus.deduplicated(), &known, pictures, Verdict::of, &mut take)?;
        let without_text = corpus.videos().iter().filter(|video| video.text.is_none() && video.rows > 0);
        let ids: Vec<&str> = without_text.map(|video| &*video.id).collect();
        let removals = curator.removals_without_text(&ids, &known);
        if !corpus.has_captions() {
            summary.videos += ids.len() - removals.len();
            summary.kept += ids.len() - removals.len();
        }
        for decision in removals {
            summary.count(&decision);
            take(Verdict::of(decision))?;
        }

        corpus.cues.curated = Some(spool.finish()?);
        for Verdict { id, curation, .. } in verdicts {
            let at = corpus.find(&id).expect("it came from the corpus");
            corpus.videos_mut()[at].curation = Some(Box::new(curation));
        }
        Ok(Account::new(&summary, 0))
    }
}

impl PictureOptions {
    /// Changes whenever the dictionary or any feature file does.
    fn fingerprint(&self, corpus: &Corpus) -> Result<Fingerprint> {
        let features = Features::open(&self.features)?;
        let stamps: Vec<_> =
            corpus.videos().par_iter().map(|video| Stamp::of(&features.file(&video.id)).ok()).collect();
        Ok(Fingerprint::of((stamps, self.tower.dictionary.as_deref().map(sha256).transpose()?)))
    }
}

/// What the corpus keeps of a decision.
struct Verdict {
    id: String,
    curation: Curation,
    /// The cues, if they have changed.
    record: Option<Vec<u8>>,
}

impl Verdict {
    /// `None` for a video that stays as it is.
    fn of(decision: Decision) -> Option<Self> {
        let removals = decision.removal_lines();
        let (curation, record) = match decision.outcome {
            Outcome::Kept(kept) if !kept.is_changed => return None,
            Outcome::Kept(kept) => (
                Curation { removals, cues: kept.cues.len(), ..Curation::default() },
                Some(record::encode(&kept.cues, kept.kind)),
            ),
            Outcome::Removed(_) => (Curation { is_removed: true, removals, ..Curation::default() }, None),
        };
        Some(Self { id: decision.id, curation, record })
    }
}

struct Known<'a> {
    corpus: &'a Corpus,
    /// One that the rule accepts, if the listed videos have passed that rule.
    passed_licence: Option<&'a String>,
}

impl Videos for Known<'_> {
    fn feature_seconds(&self, id: &str) -> Option<f64> {
        self.corpus.seconds(self.corpus.video(id)?)
    }

    fn facts(&self, id: &str) -> Facts {
        let Some(video) = self.corpus.video(id) else { return Facts::default() };
        // Format 1 kept the verdict, but not the licence.
        let has_only_a_verdict = video.place.is_some() && video.info.is_empty() && video.metadata.is_empty();
        let licence = licence(video).or_else(|| self.passed_licence.filter(|_| has_only_a_verdict).cloned());
        Facts { duration: video.stated_length.map(|length| length.as_secs_f64()), licence }
    }

    fn pictures(&self, id: &str) -> curate::Pictures {
        let Some(video) = self.corpus.video(id).filter(|video| video.rows > 0) else { return Default::default() };
        serde_json::from_value(video.facts.to_map().into()).unwrap_or_default()
    }

    fn duplicate_of(&self, id: &str) -> Option<&str> {
        self.corpus.video(id)?.duplicate_of.as_deref()
    }
}

fn licence(video: &Video) -> Option<String> {
    video.users_columns().get("licence")?.as_str().map(Into::into)
}

/// Whether the last build had the same rule for licences.
fn has_been_applied(options: &curate::Options, corpus: &Corpus) -> bool {
    let recorded = corpus.state.settings.as_ref().and_then(|settings| settings.others.get(NAME));
    recorded.is_some_and(|recorded| recorded["licence"] == serde_json::json!(options.licence))
}
