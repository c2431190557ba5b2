//! Makes a card for an encoder in the layout of the `transformers` library, from its two files of settings.

use std::path::{Path, PathBuf};

use reelpack_dataset::cache::HubModel;
use reelpack_dataset::store::{PixelScale, Processor, Recipe, Scaler};
use reelpack_runtime::progress::note;
use reelpack_runtime::{Error, Result, download};
use serde_json::Value;

use crate::card::Card;
use crate::home::Home;
use crate::hub::{CONFIG_FILE, read_json};
use crate::transformer::{Family, Kind};

const PROCESSOR_FILE: &str = "preprocessor_config.json";
/// What a processor with a tokenizer saves, which may have the picture's settings inside.
const JOINT_PROCESSOR_FILE: &str = "processor_config.json";
const MAX_SIDE: usize = 2048;
const MAX_FRAMES: usize = 512;

pub fn in_folder(folder: &Path) -> Result<Card> {
    let config = folder.join(CONFIG_FILE);
    if !config.exists() {
        return Err(Error::invalid(
            folder,
            format!("has no {CONFIG_FILE}; give a folder that `save_pretrained` wrote"),
        ));
    }
    let folder = folder.canonicalize().unwrap_or(folder.to_owned());
    let name = String::leak(folder.file_name().unwrap_or_default().to_string_lossy().into());
    let processor = || {
        let found =
            [PROCESSOR_FILE, JOINT_PROCESSOR_FILE].map(|file| folder.join(file)).into_iter().find(|path| path.exists());
        if found.is_none() {
            note(format_args!("note: {} has no {PROCESSOR_FILE}, so the usual resizing is assumed", folder.display()));
        }
        Ok(found)
    };
    card(name, Home::Folder(Box::leak(folder.clone().into())), &config, processor)
}

/// It downloads no weights.
pub fn on_hub(model: HubModel) -> Result<Card> {
    let fetch = |files: &[&str]| {
        let path = download::hub_file(model, files, &|path| read_json(path).map(drop));
        path.map_err(|error| error.reword_unavailable(|cause| format!("--model {model}: {cause}; check the name")))
    };
    let name = String::leak(model.to_string());
    card(name, Home::Hub(name), &fetch(&[CONFIG_FILE])?, || fetch(&[PROCESSOR_FILE, JOINT_PROCESSOR_FILE]).map(Some))
}

fn card(
    name: &'static str,
    home: Home,
    config_file: &Path,
    processor_file: impl FnOnce() -> Result<Option<PathBuf>>,
) -> Result<Card> {
    let config = read_json(config_file)?;
    let model_type = config["model_type"].as_str().unwrap_or("not stated");
    let Some(family) = Family::ALL.into_iter().find(|family| family.model_types.contains(&model_type)) else {
        let families = Family::ALL.map(|family| family.title).join("; ");
        return Err(Error::Unavailable(format!(
            "the architecture of {name} is {model_type}, which Reelpack lacks. It runs: {families}"
        )));
    };
    let vision = config.get("vision_config").unwrap_or(&config);
    let recipe = match processor_file()? {
        Some(path) => {
            let settings = read_json(&path)?;
            let recipe = recipe(family, vision, settings.get("image_processor").unwrap_or(&settings));
            recipe.map_err(|problem| {
                Error::invalid(path, format!("{problem}, which Reelpack cannot do; use another model"))
            })?
        }
        None => {
            let side = serde_json::json!({"size": vision["image_size"], "crop_size": vision["image_size"]});
            recipe(family, vision, &side)
                .map_err(|problem| Error::invalid(config_file, format!("{problem}; correct it")))?
        }
    };
    Ok(Card::of_encoder(name, family, home, recipe))
}

/// A row a second. An error says what the `settings` ask for.
fn recipe(family: &Family, vision: &Value, settings: &Value) -> Result<Recipe, &'static str> {
    let usual = family.processor;
    let is_on = |step: &str, usually: bool| settings[step].as_bool().unwrap_or(usually);
    let size = &settings["size"];
    let keeps_aspect = if size.is_object() { size.get("shortest_edge").is_some() } else { usual.keeps_aspect };
    let side = side_of(size.get("shortest_edge").unwrap_or(size))?.unwrap_or(usual.side);
    let is_cropped = is_on("do_center_crop", usual.keeps_aspect);
    let kept = if is_cropped { side_of(&settings["crop_size"])?.unwrap_or(usual.side) } else { side };
    if !is_on("do_resize", true) || (keeps_aspect && !is_cropped) || kept > side {
        return Err("it leaves pictures at different sizes, or pads them");
    }

    let mut pixels = PixelScale { white: 255.0, mean: [0.0; 3], deviation: [1.0; 3] };
    if is_on("do_rescale", true) {
        pixels.white = settings["rescale_factor"].as_f64().map_or(1.0, |factor| (factor * 255.0) as f32);
    }
    if is_on("do_normalize", true) {
        pixels.mean = colours(&settings["image_mean"])?.unwrap_or(usual.pixels.mean);
        pixels.deviation = colours(&settings["image_std"])?.unwrap_or(usual.pixels.deviation);
    }
    // Pillow's numbers for its filters.
    let scaler = match settings["resample"].as_u64() {
        None => family.scaler,
        Some(2) => Scaler::Bilinear,
        Some(3) => Scaler::Bicubic,
        Some(_) => return Err("it resizes with a filter that is neither bilinear nor bicubic"),
    };
    let frames = if family.kind == Kind::Xclip { vision["num_frames"].as_u64().unwrap_or(8) as usize } else { 1 };
    if !(1..=MAX_FRAMES).contains(&frames) {
        return Err("it takes no frames, or over 512");
    }
    let processor = Some(Processor { side, keeps_aspect, pixels });
    Ok(Recipe { scaler, processor, ..Recipe::new(frames as f64, kept, frames) })
}

/// Of a size that is a number, or a height and a width.
fn side_of(size: &Value) -> Result<Option<usize>, &'static str> {
    let side = if size.is_object() { &size["height"] } else { size };
    match side.as_u64().map(|side| side as usize) {
        None if size.is_null() => Ok(None),
        Some(length @ 1..=MAX_SIDE) if !size.is_object() || size["width"] == *side => Ok(Some(length)),
        _ => Err("it asks for pictures that are not squares of up to 2048 pixels"),
    }
}

/// One number for all, or one for each.
fn colours(values: &Value) -> Result<Option<[f32; 3]>, &'static str> {
    match values.as_f64() {
        Some(value) => Ok(Some([value as f32; 3])),
        None => {
            serde::Deserialize::deserialize(values).or(Err("it normalises other channels than red, green and blue"))
        }
    }
}
