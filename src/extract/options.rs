//! The options of `extract`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use reelpack_dataset::Features;
use reelpack_dataset::id::Naming;
use reelpack_dataset::store::{Identity, Settings};

use crate::media::{Recipe, Scaler};
use crate::models::{Checkpoint, Home, Model, RawKind};
use crate::sources::Part;
use crate::worker::jobs::Crew;
use crate::worker::protocol::{Backend, Device, Precision};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Preset {
    /// 30 fps, 30 frames a row, the 512-d embedding
    #[default]
    Mmpt,
    /// 16 fps, 16 frames a row, the 1024-d pooled vector
    Univl,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// `reelpack models` describes them
    pub model: Model,
    /// Another project's way of running S3D
    pub preset: Preset,
    /// A checkpoint, its folder, or a name on the Hugging Face Hub [default: from pretrained_models/ or the cache, else downloaded]
    pub weights: Option<PathBuf>,
    /// Which part of a video's path is its id
    pub ids: Naming,
    /// Extract only part I of N, counted from 0
    pub split: Option<Part>,
    /// auto, cpu, cuda (every visible card) or cuda:N
    pub device: Device,
    pub backend: Backend,
    pub precision: Precision,
    /// Cores to use [default: all]
    pub threads: Option<NonZeroUsize>,
    /// Clips that libtorch takes at a time [default: by model and device]
    pub batch_size: Option<NonZeroUsize>,
    /// Store fp16 (1) or f32 (0); for vae, int16 or int32
    pub half_precision: bool,
    /// Divide each row by its L2 norm; never for vae
    pub l2_normalize: bool,
    /// Mirror every video
    pub hflip: bool,
    /// [default: bicubic, or the one that fits a folder adopted from MMPT]
    pub scaler: Option<Scaler>,
    /// Frames a second [default: the model's]
    pub fps: Option<f64>,
    /// Frames from the start of one row to the next [default: the model's, or --window if that is given]
    pub stride: Option<u16>,
    /// Frames in a row [default: the model's]
    pub window: Option<u16>,
    /// Store S3D's 1024-d pooled vector in place of its 512-d embedding
    pub pooled: bool,
    /// Store the 8192 logits behind each of vae's ids in their place: 16 MB a row
    pub logits: bool,
    /// Try again the videos that failed before
    pub retry_failed: bool,
    /// Keep the features of videos that are cut short
    pub keep_truncated: bool,
    /// Give up on a video after this long without a row
    pub stall_timeout: u32,
    /// Analyse the pictures on the way, as a build does
    pub(crate) analyze: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            model: Model::default(),
            preset: Preset::default(),
            weights: None,
            ids: Naming::default(),
            split: None,
            device: Device::default(),
            backend: Backend::default(),
            precision: Precision::default(),
            threads: None,
            batch_size: None,
            half_precision: true,
            l2_normalize: true,
            hflip: false,
            scaler: None,
            fps: None,
            stride: None,
            window: None,
            pooled: false,
            logits: false,
            retry_failed: false,
            keep_truncated: false,
            stall_timeout: 120,
            analyze: false,
        }
    }
}

impl Options {
    /// The options that make more rows like those of these settings.
    pub fn continuing(settings: &Settings) -> Result<Self> {
        let model = model_of(settings)?;
        let raw = model.card().raw_kind_at(settings.width);
        let Recipe { fps, window, stride, scaler, hflip, .. } = settings.recipe;
        Ok(Self {
            model,
            half_precision: settings.dtype.size() == 2,
            l2_normalize: settings.l2_normalize,
            hflip,
            scaler: Some(scaler),
            fps: Some(fps),
            stride: Some(stride as u16),
            window: Some(window as u16),
            pooled: raw == Some(RawKind::Pooled),
            logits: raw == Some(RawKind::Logits),
            ..Self::default()
        })
    }

    /// Fails if the options do not suit the model.
    pub(crate) fn recipe(&self) -> Result<Recipe> {
        let only_for = [
            (self.preset != Preset::Mmpt, "--preset", RawKind::Pooled),
            (self.pooled, "--pooled", RawKind::Pooled),
            (self.logits, "--logits", RawKind::Logits),
        ];
        for (is_given, flag, kind) in only_for {
            if is_given && !self.model.card().has_raw(kind) {
                return Err(Error::Usage(format!(
                    "{flag} is for --model {}, not {}",
                    Model::with_raw(kind),
                    self.model
                )));
            }
        }
        let usual = self.model.card().recipe;
        let usual = if self.preset == Preset::Univl { Recipe::new(16.0, usual.size, 16) } else { usual };
        let window = self.window.map_or(usual.window, usize::from);
        if let Some(problem) = self.model.card().window_rule.problem(window) {
            return Err(Error::Usage(format!("the model {} {problem}, not {window}", self.model)));
        }
        let stride = self.stride.or(self.window).map_or(usual.stride, usize::from);
        let fps = self.fps.unwrap_or(usual.fps);
        let scaler = self.scaler.unwrap_or(usual.scaler);
        Ok(Recipe { fps, window, stride, scaler, hflip: self.hflip, ..usual })
    }

    /// Whether the run is for all videos, and not for one part of them.
    pub(crate) fn is_whole(&self) -> bool {
        self.split.is_none_or(|part| part == Part::WHOLE)
    }

    /// Whether rows are taken from before the model's last step.
    pub(crate) fn is_raw(&self) -> bool {
        self.pooled || self.logits || self.preset == Preset::Univl
    }

    pub(super) fn width(&self, checkpoint: &Checkpoint) -> Result<usize> {
        self.model.width(checkpoint, self.is_raw())
    }

    pub(super) fn settings(&self, checkpoint: &Checkpoint) -> Result<Settings> {
        self.settings_with(self.model.identity(checkpoint, None)?, self.width(checkpoint)?)
    }

    /// Whether rows of these settings are what is asked for, if the weights are the same.
    pub(super) fn fit(&self, settings: &Settings) -> Result<bool> {
        let is_raw_there = self.model.card().raw_kind_at(settings.width).is_some();
        Ok(self.is_raw() == is_raw_there && self.settings_with(settings.weights.clone(), settings.width)? == *settings)
    }

    pub(crate) fn settings_with(&self, weights: Identity, width: usize) -> Result<Settings> {
        Ok(Settings {
            model: self.model.name().to_owned(),
            family: self.model.recorded_family().map(Into::into),
            weights,
            width,
            recipe: self.recipe()?,
            l2_normalize: self.l2_normalize && self.model.card().can_normalize(),
            dtype: self.model.card().dtype(self.is_raw(), self.half_precision),
        })
    }

    /// Those that are given, or else those that last made rows of this model in `features`, or else the model's own.
    pub(crate) fn locate_weights(&self, features: &Features) -> Result<PathBuf> {
        let has_our_model = features.manifest().is_some_and(|manifest| manifest.settings.model == self.model.name());
        // Another folder of the same name may hold other weights.
        let is_at_hand = matches!(self.model.card().home, Home::Folder(folder) if folder.is_absolute());
        let last = || features.last_weights().filter(|_| has_our_model && !is_at_hand);
        self.model.locate_weights(self.weights.clone().or_else(last).as_deref())
    }

    /// Workers for jobs that need no model.
    pub(crate) fn crew(&self) -> Crew {
        Crew { patience: Duration::from_secs(self.stall_timeout.into()), ..Crew::of(self.threads) }
    }

    pub(crate) fn thread_count(&self) -> usize {
        self.threads.map_or_else(reelpack_runtime::cores, NonZeroUsize::get)
    }
}

/// The model that rows of these settings come from.
pub(crate) fn model_of(settings: &Settings) -> Result<Model> {
    Model::recorded(&settings.model, settings.family.as_deref(), settings.recipe).ok_or_else(|| {
        Error::Unavailable(format!(
            "the features are of a model {:?} that is not known; upgrade Reelpack",
            settings.model
        ))
    })
}
