//! What there is to know of a model without loading it.

use reelpack_dataset::npy::Dtype;
use reelpack_dataset::store::{PixelScale, Recipe};

use crate::home::Home;
use crate::transformer::{Family, Kind};

/// One entry of the table of models.
pub struct Card {
    /// What `--model` and manifests call it.
    pub name: &'static str,
    /// The network and what it was trained on, for people.
    pub title: &'static str,
    pub recipe: Recipe,
    pub window_rule: WindowRule,
    pub home: Home,
    /// What else to do if the weights cannot be had from there.
    pub advice: Option<&'static str>,
    pub architecture: Architecture,
    pub row: Row,
    /// What can be stored in the row's place.
    pub raw: Option<Raw>,
    /// How many subfolders its feature files are spread over, as in MMPT.
    pub subfolders: u64,
    /// Whether our own kernels can run it. libtorch runs every model.
    pub runs_natively: bool,
    pub batch_sizes: BatchSizes,
    pub text: Option<Text>,
}

/// The kinds of network that executors know. The weights decide how deep each is.
#[derive(Clone, Copy)]
pub enum Architecture {
    S3d,
    /// As torchvision has it.
    Resnet(PixelScale),
    /// In three dimensions, with 32 groups.
    Resnext(PixelScale),
    /// As IG-65M has it.
    R2Plus1d(PixelScale),
    /// The encoder of DALL-E's discrete VAE.
    Vae(PixelScale),
    Transformer(&'static Family),
}

/// Which numbers of frames a clip may have.
#[derive(Clone, Copy)]
pub enum WindowRule {
    Any,
    Even,
    SingleFrame,
}

impl WindowRule {
    /// Why a clip cannot have so many frames, if it cannot.
    pub fn problem(self, window: usize) -> Option<&'static str> {
        match self {
            Self::Even if !window.is_multiple_of(2) => Some("folds frames in pairs, so --window must be even"),
            Self::SingleFrame if window != 1 => Some("takes single frames, so --window must be 1"),
            _ => None,
        }
    }
}

/// What a model gives for one clip.
#[derive(Clone, Copy)]
pub struct Row {
    /// What `reelpack models` shows.
    pub label: &'static str,
    pub width: Width,
    pub values: Values,
}

/// How many values a row has.
#[derive(Clone, Copy)]
pub enum Width {
    Fixed(usize),
    /// As many as the weights of this transformer give.
    Of(&'static Family),
    /// One number for weights that have this tensor, and another for those that do not.
    ByPresence {
        tensor: &'static str,
        with: usize,
        without: usize,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Values {
    Embedding,
    /// Whole numbers that each stand for a token. They are never normalised.
    Ids,
}

/// Floats from before a model's last step.
#[derive(Clone, Copy)]
pub struct Raw {
    pub kind: RawKind,
    pub width: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RawKind {
    /// The vector that the embedding is made from.
    Pooled,
    /// The scores that each id is the best of.
    Logits,
}

/// The usual clips in one of libtorch's batches. On a CPU a batch pays only where a clip's activations are small
/// beside the weights.
#[derive(Clone, Copy)]
pub struct BatchSizes {
    pub cpu: usize,
    pub gpu: usize,
}

/// The kinds of text tower.
#[derive(Clone, Copy)]
pub enum Text {
    /// S3D's word vectors, which come with a dictionary.
    Words { dictionary: Home },
    /// A transformer of the vision tower's family, which comes with a tokenizer.
    Transformer,
}

impl Text {
    /// Whether the tower's authors score a clip against a text by their cosine. MIL-NCE's take the plain product.
    pub fn scores_by_cosine(self) -> bool {
        matches!(self, Self::Transformer)
    }
}

impl Card {
    pub(crate) const fn of_encoder(name: &'static str, family: &'static Family, home: Home, recipe: Recipe) -> Self {
        let takes_clips = matches!(family.kind, Kind::Xclip);
        Self {
            name,
            title: family.title,
            recipe,
            window_rule: if takes_clips { WindowRule::Any } else { WindowRule::SingleFrame },
            home,
            advice: None,
            architecture: Architecture::Transformer(family),
            row: Row { label: "512", width: Width::Of(family), values: Values::Embedding },
            raw: None,
            subfolders: 0,
            runs_natively: true,
            batch_sizes: if takes_clips { BatchSizes { cpu: 1, gpu: 32 } } else { BatchSizes { cpu: 8, gpu: 256 } },
            text: family.text,
        }
    }

    pub fn family(&self) -> Option<&'static Family> {
        if let Architecture::Transformer(family) = self.architecture { Some(family) } else { None }
    }

    /// The type of the stored values, which are the [`Raw`] ones if `raw` is set.
    pub fn dtype(&self, raw: bool, half_precision: bool) -> Dtype {
        let stores_ids = self.row.values == Values::Ids && !raw;
        match stores_ids {
            true if half_precision => Dtype::I16,
            true => Dtype::I32,
            false if half_precision => Dtype::F16,
            false => Dtype::F32,
        }
    }

    /// Whether rows may be divided by their L2 norm. Ids may not, nor the logits behind them.
    pub fn can_normalize(&self) -> bool {
        self.row.values == Values::Embedding
    }

    pub fn has_raw(&self, kind: RawKind) -> bool {
        self.raw.is_some_and(|raw| raw.kind == kind)
    }

    /// What rows of this width hold, if they are the [`Raw`] ones.
    pub fn raw_kind_at(&self, width: usize) -> Option<RawKind> {
        self.raw.filter(|raw| raw.width == width).map(|raw| raw.kind)
    }
}
