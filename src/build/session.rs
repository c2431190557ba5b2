//! One change of a dataset, from opening its store to publishing the next generation.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use reelpack_dataset::generation::Draft;
use reelpack_dataset::store::{FeaturesManifest, Manifest, Sources};
use reelpack_dataset::{Features, IoContext, Key, layout};
use reelpack_runtime::wait;
use serde_json::{Map, Value, json};

use super::recipe::{self, Stages};
use super::{Options, options};
use crate::account::Account;
use crate::corpus::{Corpus, recover_features};
use crate::extract::{self, Extraction, Mode, model_of};
use crate::ledger::Ledger;
use crate::outputs::{Output, manifest};
use crate::progress::note;
use crate::sources::{Part, Plan};
use crate::stages::{analysis, corpus, video};
use crate::{Error, Result, stop};

pub struct Session<'a> {
    draft: &'a Draft,
    options: &'a Options,
    pub corpus: Corpus,
    pub ledger: Ledger,
    stages: Stages,
    outputs: Vec<Box<dyn Output>>,
    /// The last build's.
    manifest: Option<Manifest>,
}

/// Runs `change` on the dataset in `out`. Unless it publishes, readers see nothing of it.
pub fn change<T>(
    out: &Path,
    options: &Options,
    stages: Stages,
    change: impl FnOnce(Session) -> Result<T>,
) -> Result<T> {
    let is_new = !out.exists();
    let _turn = wait_for_turn(out)?;
    let draft = Draft::open(out)?;
    let result = Session::open(&draft, options, stages).and_then(change);
    match result {
        // The same command resumes from the draft.
        Ok(_) | Err(Error::Stopped { .. }) => result,
        Err(error) => {
            let error = draft.must_be_ours().map_or_else(Error::from, |()| error);
            let _ = draft.discard();
            if is_new {
                // This fails, as it should, if any features were made.
                let _ = fs::remove_dir(out);
            }
            Err(error)
        }
    }
}

/// Spares an earlier build from being cut off by this one. Where locks do nothing, the [`Draft`] keeps both safe.
fn wait_for_turn(out: &Path) -> Result<File> {
    let lock = fs::create_dir_all(out).and_then(|()| File::open(out)).or_cannot("create", out)?;
    let is_taken = || matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
    if is_taken() {
        note(format_args!("Waiting for another build of {}", out.display()));
        while is_taken() {
            wait::pause(wait::POLL)?;
        }
    }
    Ok(lock)
}

impl<'a> Session<'a> {
    /// The quick steps come first, so that a mistake in them shows before days of extraction.
    fn open(draft: &'a Draft, options: &'a Options, mut stages: Stages) -> Result<Self> {
        let corpus = Corpus::open(draft)?;
        let ledger = Ledger::open(draft);
        let outputs = recipe::outputs(draft.dataset(), options, &corpus, &stages)?;
        stages.list.iter_mut().try_for_each(|stage| stage.rehearse(&corpus, &ledger))?;
        let manifest = Manifest::read(&draft.dataset().join(layout::MANIFEST)).ok().flatten();
        Ok(Self { draft, options, corpus, ledger, stages, outputs, manifest })
    }

    pub fn extract(&self, videos: &[PathBuf], options: &extract::Options, mode: Mode) -> Result<Extraction> {
        let folder = self.draft.dataset().join(layout::FEATURES);
        let mut features = Features::open(&folder)?;
        match &self.corpus.state.settings {
            _ if features.manifest().is_some() => {}
            // The dataset has been copied without its features.
            Some(settings) => {
                let subfolders = model_of(&settings.extract)?.card().subfolders;
                let libraries = self.manifest.as_ref().map(|manifest| manifest.libraries.clone()).unwrap_or_default();
                features.claim(FeaturesManifest::new(settings.extract.clone(), subfolders, libraries))?;
            }
            None if videos.is_empty() => return Err(Error::Usage("a new dataset needs --videos".into())),
            None if mode == Mode::Survey => {
                return Err(Error::invalid(
                    folder,
                    "no video has been attempted yet; run the parts with --split first",
                ));
            }
            None => {}
        }
        extract::run(|| Plan::new(videos, options.ids), &folder, options, mode)
    }

    /// Brings the corpus up to date with the feature folder. If it `analyzes`, videos that lack an analysis are decoded.
    pub fn admit(&mut self, extraction: &mut Extraction, analyzes: bool) -> Result<()> {
        let lengths = recover_features(&self.corpus, extraction, self.draft.dataset())?;
        lengths.name_unusable_files();
        self.corpus.admit(extraction, &lengths);
        Sources::add(&mut self.corpus.state.sources.videos, &extraction.plan.places);

        let threads = self.options.extract.thread_count();
        let facts = video::run(&extraction.features, &extraction.records, Part::WHOLE, threads)?;
        for video in self.corpus.videos_mut().iter_mut().filter(|video| video.rows > 0) {
            if let Some(made) = extraction.records.made(Key::of(&video.id)) {
                video::update(&mut video.facts, &facts, made);
            }
        }
        let crew = analyzes.then(|| self.options.extract.crew());
        analysis::update(self.corpus.videos_mut(), &extraction.features, &extraction.records, crew)
    }

    /// Runs the stages, writes the outputs, and makes them the dataset.
    pub fn publish(mut self, features: &Features) -> Result<Published> {
        let made_by = features.manifest().expect("the folder has been claimed");
        let mut counts = self.manifest.take().map(|manifest| manifest.counts).unwrap_or_default();
        let mut settings = match &self.corpus.state.settings {
            Some(settings) => settings.others.clone(),
            None => Map::new(),
        };
        settings.insert("extract".into(), json!(made_by.settings));
        settings.insert(options::NAME.into(), json!(self.options.own_settings()));
        counts.insert("extract".into(), manifest::extraction_counts(&self.corpus));
        let mut accounts = Vec::new();
        let mut enter = |name: &str, own_settings: Option<Value>, account: Account| {
            if own_settings.is_some() || !account.counts.is_null() {
                counts.insert(name.into(), account.counts.clone());
            }
            settings.extend(own_settings.map(|own| (name.into(), own)));
            accounts.push(account);
        };

        let mut run = || -> Result<()> {
            for stage in &mut self.stages.list {
                let account = corpus::update(stage.as_mut(), &mut self.corpus, &self.ledger)?;
                enter(stage.name(), stage.settings(), account);
            }
            self.corpus.save_videos(&self.ledger)?;
            for output in &mut self.outputs {
                output.adapt(&self.corpus)?;
                enter(output.name(), output.settings(), output.write(&self.corpus, self.draft, &self.ledger)?);
            }
            Ok(())
        };
        run().inspect_err(|_| {
            accounts.iter().filter(|account| !account.text.is_empty()).for_each(|it| note(&it.text))
        })?;
        self.corpus.state.settings = Some(serde_json::from_value(settings.into()).expect("they have every part"));
        self.corpus.save_state(&self.ledger)?;
        manifest::write(&self.corpus, made_by, counts, self.draft, &self.ledger)?;
        self.ledger.save()?;

        stop::check()?;
        let files = self.ledger.files();
        self.draft.publish(&files.keys().map(PathBuf::as_path).collect::<HashSet<_>>())?;
        // Only now, and after every build, since the one that removed them may have been killed here.
        for removed in &self.corpus.state.removed {
            features.delete(&removed.id)?;
        }
        let token_prefix = self.corpus.state.settings.and_then(|settings| Some(settings.tokenize?.prefix()));
        Ok(Published { accounts, token_prefix })
    }
}

pub struct Published {
    /// Of each stage and output.
    pub accounts: Vec<Account>,
    /// Of the token shards, if there are any.
    pub token_prefix: Option<String>,
}
