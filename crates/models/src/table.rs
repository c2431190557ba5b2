//! The models that have a short name. No other file knows one from another.

use reelpack_dataset::store::{PixelScale, Recipe};

use crate::card::{Architecture, BatchSizes, Card, Raw, RawKind, Row, Text, Values, Width, WindowRule};
use crate::home::Home;
use crate::s3d;
use crate::transformer::Family;

/// Where the authors of HowTo100M publish their files.
const HOWTO100M: &str = "https://www.rocq.inria.fr/cluster-willow/amiech/howto100m";

/// They publish no sums. Those here are the ones that Brain-Score (`brain-score/vision`) pins.
const fn s3d_file(file: &'static str, sha1: &'static str) -> Home {
    let copies_url = "https://github.com/antoine77340/S3D_HowTo100M/issues/14";
    Home::Fading { folder_url: HOWTO100M, file, sha1, copies_url }
}

/// The first is the default.
pub static TABLE: &[Card] = &[
    Card {
        name: "s3d",
        title: "S3D-G, HowTo100M",
        recipe: Recipe::new(30.0, 224, 30),
        window_rule: WindowRule::Even,
        home: s3d_file("s3d_howto100m.pth", "31e99d2a1cd48f2259ca75e719ac82c8b751ea75"),
        advice: Some("Or use --model xclip, a video-text model whose weights download by themselves"),
        architecture: Architecture::S3d,
        row: Row { label: "512", width: Width::Fixed(s3d::EMBEDDING), values: Values::Embedding },
        raw: Some(Raw { kind: RawKind::Pooled, width: s3d::POOLED }),
        subfolders: 0,
        runs_natively: true,
        batch_sizes: BatchSizes { cpu: 1, gpu: 32 },
        text: Some(Text::Words { dictionary: s3d_file("s3d_dict.npy", "d368ff7d397ec8240f1f963b5efe8ff245bac35f") }),
    },
    Card {
        name: "2d",
        title: "ResNet-152, ImageNet",
        recipe: Recipe { crop: false, ..Recipe::new(1.0, 224, 1) },
        window_rule: WindowRule::SingleFrame,
        home: Home::Web { folder_url: "https://download.pytorch.org/models", file: "resnet152-394f9c45.pth" },
        advice: None,
        architecture: Architecture::Resnet(PixelScale::IMAGENET),
        row: Row {
            label: "2048",
            // ResNet-18 and 34 have blocks of two convolutions, which do not widen.
            width: Width::ByPresence { tensor: "layer1.0.conv3.weight", with: 2048, without: 512 },
            values: Values::Embedding,
        },
        raw: None,
        subfolders: 0,
        runs_natively: false,
        batch_sizes: BatchSizes { cpu: 2, gpu: 64 },
        text: None,
    },
    Card {
        name: "3d",
        title: "ResNeXt-101, Kinetics",
        recipe: Recipe::new(24.0, 112, 16),
        window_rule: WindowRule::Any,
        home: Home::Web { folder_url: HOWTO100M, file: "models/resnext101.pth" },
        advice: None,
        architecture: Architecture::Resnext(PixelScale {
            white: 255.0,
            mean: [110.6, 103.2, 96.3],
            deviation: [1.0; 3],
        }),
        row: Row { label: "2048", width: Width::Fixed(2048), values: Values::Embedding },
        raw: None,
        subfolders: 0,
        runs_natively: false,
        batch_sizes: BatchSizes { cpu: 2, gpu: 64 },
        text: None,
    },
    Card {
        name: "vmz",
        title: "R(2+1)D-34, IG-65M",
        recipe: Recipe { stride: 30, ..Recipe::new(24.0, 112, 10) },
        window_rule: WindowRule::Any,
        home: Home::Web {
            folder_url: "https://github.com/moabitcoin/ig65m-pytorch/releases/download/v1.0.0",
            file: "r2plus1d_34_clip8_ig65m_from_scratch-9bae36ae.pth",
        },
        advice: None,
        architecture: Architecture::R2Plus1d(PixelScale {
            white: 255.0,
            mean: [110.201, 100.64, 95.997],
            deviation: [58.1489, 56.4701, 55.3324],
        }),
        row: Row { label: "512", width: Width::Fixed(512), values: Values::Embedding },
        raw: None,
        subfolders: 0,
        runs_natively: false,
        batch_sizes: BatchSizes { cpu: 1, gpu: 32 },
        text: None,
    },
    Card {
        name: "vae",
        title: "DALL-E dVAE encoder",
        recipe: Recipe::new(2.0, 256, 1),
        window_rule: WindowRule::SingleFrame,
        home: Home::Web { folder_url: "https://cdn.openai.com/dall-e", file: "encoder.pkl" },
        advice: None,
        // That is 0.8 x + 0.1.
        architecture: Architecture::Vae(PixelScale { white: 0.8, mean: [-0.1; 3], deviation: [1.0; 3] }),
        // Each of 32 x 32 places gets one of 8192 ids.
        row: Row { label: "1024 ids", width: Width::Fixed(32 * 32), values: Values::Ids },
        raw: Some(Raw { kind: RawKind::Logits, width: 32 * 32 * 8192 }),
        subfolders: 100,
        runs_natively: false,
        batch_sizes: BatchSizes { cpu: 1, gpu: 16 },
        text: None,
    },
    Card {
        title: "CLIP ViT-B/32",
        ..Card::of_encoder("clip", &Family::CLIP, Home::Hub("openai/clip-vit-base-patch32"), Recipe::new(1.0, 224, 1))
    },
    Card {
        title: "X-CLIP B/32",
        ..Card::of_encoder("xclip", &Family::XCLIP, Home::Hub("microsoft/xclip-base-patch32"), Recipe::new(8.0, 224, 8))
    },
];
