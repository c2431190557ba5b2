//! What sets the families of transformers apart, and what the `transformers` library assumes where a config is silent.

use reelpack_dataset::store::{PixelScale, Processor, Scaler};

use crate::card::Text;

pub struct Family {
    /// What manifests call it.
    pub name: &'static str,
    /// For people.
    pub title: &'static str,
    /// The values of `model_type` in its `config.json`.
    pub model_types: &'static [&'static str],
    pub text: Option<Text>,
    pub(crate) kind: Kind,
    pub(crate) processor: Processor,
    pub(crate) scaler: Scaler,
    pub(super) names: Names,
    pub(super) activation: &'static str,
    pub(super) epsilon: f32,
    pub(super) text_heads: usize,
}

/// How a picture's tokens are made, and how they become its embedding.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// A norm before the layers, and the class token's projection after them.
    Clip { first_norm: &'static str },
    /// The same, with attention across the frames of a clip, in each layer and at the end.
    Xclip,
    /// No class token: a learnt query gathers all tokens.
    Siglip,
    /// The normed class token.
    Vit,
}

/// What the parts of a layer are called in a checkpoint.
#[derive(Clone, Copy)]
pub(super) struct Names {
    pub patches: &'static str,
    pub layers: &'static str,
    pub attention_norm: &'static str,
    /// Of the query, the key and the value.
    pub projections: [&'static str; 3],
    pub attention_output: &'static str,
    pub feed_forward_norm: &'static str,
    pub widen: &'static str,
    pub narrow: &'static str,
}

const CLIP_NAMES: Names = Names {
    patches: "embeddings.patch_embedding",
    layers: "encoder.layers",
    attention_norm: "layer_norm1",
    projections: ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    attention_output: "self_attn.out_proj",
    feed_forward_norm: "layer_norm2",
    widen: "mlp.fc1",
    narrow: "mlp.fc2",
};

const VIT_NAMES: Names = Names {
    patches: "embeddings.patch_embeddings.projection",
    layers: "encoder.layer",
    attention_norm: "layernorm_before",
    projections: ["attention.attention.query", "attention.attention.key", "attention.attention.value"],
    attention_output: "attention.output.dense",
    feed_forward_norm: "layernorm_after",
    widen: "intermediate.dense",
    narrow: "output.dense",
};

const OPENAI: PixelScale = PixelScale {
    white: 1.0,
    mean: [0.481_454_66, 0.457_827_5, 0.408_210_73],
    deviation: [0.268_629_54, 0.261_302_6, 0.275_777_1],
};
const SQUASHED: Processor = Processor {
    side: 224,
    keeps_aspect: false,
    pixels: PixelScale { white: 1.0, mean: [0.5; 3], deviation: [0.5; 3] },
};

impl Family {
    pub const ALL: [&Self; 5] = [&Self::CLIP, &Self::SIGLIP, &Self::DINOV2, &Self::VIT, &Self::XCLIP];

    pub const CLIP: Self = Self {
        name: "clip",
        title: "CLIP",
        model_types: &["clip", "clip_vision_model"],
        text: Some(Text::Transformer),
        // It is spelt so.
        kind: Kind::Clip { first_norm: "pre_layrnorm" },
        processor: Processor { side: 224, keeps_aspect: true, pixels: OPENAI },
        scaler: Scaler::Bicubic,
        names: CLIP_NAMES,
        activation: "quick_gelu",
        epsilon: 1e-5,
        text_heads: 8,
    };

    pub const XCLIP: Self = Self {
        name: "xclip",
        title: "X-CLIP",
        model_types: &["xclip"],
        kind: Kind::Xclip,
        processor: Processor { pixels: PixelScale::IMAGENET, ..Self::CLIP.processor },
        scaler: Scaler::Bilinear,
        ..Self::CLIP
    };

    pub const SIGLIP: Self = Self {
        name: "siglip",
        title: "SigLIP, SigLIP 2 at a fixed resolution",
        model_types: &["siglip", "siglip_vision_model"],
        kind: Kind::Siglip,
        processor: SQUASHED,
        activation: "gelu_pytorch_tanh",
        epsilon: 1e-6,
        text_heads: 12,
        ..Self::CLIP
    };

    pub const VIT: Self = Self {
        name: "vit",
        title: "ViT",
        model_types: &["vit"],
        text: None,
        kind: Kind::Vit,
        processor: SQUASHED,
        scaler: Scaler::Bilinear,
        names: VIT_NAMES,
        activation: "gelu",
        epsilon: 1e-12,
        text_heads: 0,
    };

    pub const DINOV2: Self = Self {
        name: "dinov2",
        title: "DINOv2, with or without registers",
        model_types: &["dinov2", "dinov2_with_registers"],
        processor: Self::CLIP.processor,
        scaler: Scaler::Bicubic,
        names: Names {
            attention_norm: "norm1",
            feed_forward_norm: "norm2",
            widen: "mlp.fc1",
            narrow: "mlp.fc2",
            ..VIT_NAMES
        },
        epsilon: 1e-6,
        ..Self::VIT
    };

    pub fn named(name: &str) -> Option<&'static Self> {
        Self::ALL.into_iter().find(|family| family.name == name)
    }
}
