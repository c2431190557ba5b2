//! The options of a build, and those that a dataset has recorded.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use reelpack_dataset::generation::Generation;
use reelpack_dataset::id::Naming;
use reelpack_dataset::store::{BuildSettings, Manifest, State, Store, TokenSettings};
use reelpack_dataset::{Features, layout, tokenizer};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::captions::{self, Hints, curate, dedup};
use crate::extract::{self, Precision};
use crate::ledger::Ledger;
use crate::outputs::{shards, tokens};
use crate::stages::corpus::text::{Captions, TranscribedText};
use crate::stages::corpus::{self, split};
use crate::transcribe::{self, SpeechModel};
use crate::{Error, Result};

/// The key of the [`Own`] settings.
pub(super) const NAME: &str = "build";

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// A caption file or folder; by default any files beside the videos.
    pub captions: Option<PathBuf>,
    /// Which of a video's caption files to take, such as `de` for `ID.de.vtt`; by default English, or the only one.
    /// It is also what a speech model is told to hear.
    pub language: Option<String>,
    /// How the captions are read, by their name: those of other files may be recorded. See [`Self::hints_mut`].
    hints: BTreeMap<String, Hints>,
    /// Leave the subtitle tracks inside the videos unread. They always are where `captions` are named.
    pub skip_text_tracks: bool,
    /// Leave the pictures of new videos unanalysed: they get no shots, and only exact copies of them are found.
    pub skip_analysis: bool,
    /// Have a speech model write the captions of the videos that have no other.
    pub transcribe: bool,
    pub speech_model: SpeechModel,
    /// Tables with the user's own columns.
    pub metadata: Vec<PathBuf>,
    /// Whether to remove videos by the rules of `curation`.
    pub curate: bool,
    /// For the rule about pictures: S3D's `s3d_dict.npy`, or CLIP's `tokenizer.json`; by default beside the weights.
    pub dictionary: Option<PathBuf>,
    /// Extract nothing: pack what the parts of a split have extracted.
    pub pack_only: bool,
    pub extract: extract::Options,
    pub dedup: dedup::Options,
    pub curation: curate::Options,
    pub lists: split::Options,
    pub shard: shards::Options,
    pub tokenize: tokens::Options,
}

/// The settings that belong to no one stage.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Own {
    ids: Naming,
    language: Option<String>,
    exact: bool,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    caption_hints: BTreeMap<String, Hints>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    skip_text_tracks: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    skip_analysis: bool,
    /// `None` if transcription is off.
    #[serde(skip_serializing_if = "Option::is_none")]
    speech_model: Option<SpeechModel>,
}

impl Options {
    /// Those that the dataset in `out` was last built with, but no inputs. A new dataset has the defaults.
    pub fn recorded(out: &Path) -> Result<Self> {
        let mut options = Self::default();
        let Some(settings) = Generation::open(out, recorded_settings)? else {
            // A first build may have been stopped.
            if let Some(manifest) = Features::open(&out.join(layout::FEATURES))?.manifest() {
                options.extract = extract::Options::continuing(&manifest.settings)?;
            }
            return Ok(options);
        };
        let store = std::path::absolute(out.join(layout::STORE)).unwrap_or_default();
        let store = Store(&store);
        let own: Own = part(&settings, NAME, out)?.unwrap_or_default();
        options.language = own.language;
        options.hints = own.caption_hints;
        options.skip_text_tracks = own.skip_text_tracks;
        options.skip_analysis = own.skip_analysis;
        if let Some(model) = own.speech_model {
            let folder = Ledger::note::<OsString>(out, TranscribedText::MODEL_FOLDER).map(PathBuf::from);
            options.transcribe = true;
            options.speech_model = SpeechModel { folder, ..model };
        }
        options.extract = extract::Options::continuing(&settings.extract)?;
        options.extract.ids = own.ids;
        options.extract.precision = if own.exact { Precision::Exact } else { Precision::Auto };
        options.dedup = part(&settings, corpus::text::NAME, out)?.unwrap_or_default();
        if let Some(mut curation) = part::<curate::Options>(&settings, corpus::curate::NAME, out)? {
            curation.block_list = curation.block_list.map(|name| store.block_list(&name));
            options.curate = true;
            options.curation = curation;
        }
        options.lists.drawing = part(&settings, split::NAME, out)?.unwrap_or_default();
        options.shard = part(&settings, shards::NAME, out)?.unwrap_or_default();
        if let Some(tokens) = &settings.tokenize {
            options.tokenize = recorded_tokenizer(tokens, store);
        }
        Ok(options)
    }

    /// How to read the files that [`Self::captions`] now stands for.
    pub fn hints_mut(&mut self) -> &mut Hints {
        self.hints.entry(Captions::name_of(self.captions.as_deref())).or_default()
    }

    pub(super) fn reading(&self) -> captions::Options {
        let hints = self.hints.get(&Captions::name_of(self.captions.as_deref())).cloned().unwrap_or_default();
        captions::Options { language: self.language.clone(), naming: self.extract.ids, hints }
    }

    pub(super) fn own_settings(&self) -> Own {
        let mut caption_hints = self.hints.clone();
        caption_hints.retain(|_, hints| *hints != Hints::default());
        Own {
            ids: self.extract.ids,
            language: self.language.clone(),
            exact: self.extract.precision == Precision::Exact,
            caption_hints,
            skip_text_tracks: self.skip_text_tracks,
            skip_analysis: self.skip_analysis,
            speech_model: self.speech().map(|settings| settings.model),
        }
    }

    /// `None` if transcription is off.
    pub(super) fn speech(&self) -> Option<transcribe::Settings> {
        self.transcribe
            .then(|| transcribe::Settings { model: self.speech_model.clone(), language: self.language.clone() })
    }

    pub(super) fn extraction(&self) -> extract::Options {
        let mut options = self.extract.clone();
        options.analyze = !self.skip_analysis;
        options
    }

    /// `None` if curation is off.
    pub(super) fn curation(&self) -> Result<Option<&curate::Options>> {
        if !self.curate && self.curation != curate::Options::default() {
            return Err(Error::Usage("an option of curation is given, but curation is off; add --curate".into()));
        }
        Ok(self.curate.then_some(&self.curation))
    }
}

fn recorded_settings(generation: &Generation) -> Result<Option<BuildSettings>> {
    match State::read(&generation.path(layout::STORE))? {
        Some(state) => Ok(state.settings),
        None => Ok(Manifest::read(&generation.path(layout::MANIFEST))?.map(|manifest| manifest.settings)),
    }
}

/// One stage's or output's settings; `None` if it was off.
fn part<T: DeserializeOwned>(settings: &BuildSettings, name: &str, dataset: &Path) -> Result<Option<T>> {
    let Some(value) = settings.others.get(name) else { return Ok(None) };
    Option::deserialize(value).map_err(|error| {
        Error::invalid(dataset, format!("its settings for {name} cannot be read ({error}); upgrade Reelpack"))
    })
}

/// Format 1 kept no copy, so the name must do. Its checksum shows whether that was the right one.
fn recorded_tokenizer(settings: &TokenSettings, store: Store) -> tokens::Options {
    let mut options = tokens::Options::with_copy(settings, &store.tokenizer());
    if !store.tokenizer().exists() {
        let is_bert = tokenizer::BERT.rsplit('/').next() == Some(&settings.tokenizer);
        options.tokenizer = if is_bert { tokenizer::BERT.into() } else { settings.tokenizer.clone() };
    }
    options
}
