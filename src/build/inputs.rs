//! Everything that a build reads besides videos and weights, opened and checked before it starts.

use std::ffi::OsString;
use std::hash::Hash;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Options;
use crate::captions::metadata::InfoFiles;
use crate::captions::{Source, curate};
use crate::pack::split::Excluded;
use crate::pack::tokenize;
use crate::text;
use crate::{Error, Result, caption_files, plan};
use reelpack_dataset::IoContext;
use reelpack_dataset::id::Naming;

pub struct Inputs {
    pub captions: Source,
    pub caption_place: CaptionPlace,
    /// If cues are to be set against their pictures.
    pub text_tower: Option<text::Options>,
    pub info: InfoFiles,
    pub excluded: Excluded,
    pub tokenizer: tokenize::Stage,
    /// The last part of each path: a shared dataset should not tell where on a machine it was made.
    pub names: Value,
}

/// Where the raw captions are, for the report to show them.
#[derive(Serialize, Deserialize)]
pub struct CaptionPlace {
    paths: Vec<OsString>,
    language: Option<String>,
}

impl CaptionPlace {
    pub fn open(&self) -> Result<Source> {
        match &self.paths.iter().map(PathBuf::from).collect::<Vec<_>>()[..] {
            [path] => Source::open(path, self.language.as_deref(), Naming::Name),
            folders => Source::in_folders(folders, self.language.as_deref(), Naming::Name),
        }
    }
}

impl Inputs {
    pub fn open(videos: &[PathBuf], options: &Options) -> Result<Self> {
        if !options.curate && json!(options.curation) != json!(curate::Options::default()) {
            return Err(Error::Usage("an option of curation is given, but curation is off; add --curate".into()));
        }
        options.extract.recipe()?;
        let (videos, language) = (plan::roots(videos), options.language.as_deref());
        let captions = match &options.captions {
            Some(path) => Source::open(path, language, Naming::Name)?,
            None => Source::in_folders(&videos, language, Naming::Name)?,
        };
        let paths = options.captions.as_ref().map_or(&videos[..], std::slice::from_ref);
        let paths = paths.iter().map(|path| std::path::absolute(path).unwrap_or_default().into()).collect();
        let caption_place = CaptionPlace { paths, language: options.language.clone() };
        let text_tower = options.curation.min_picture_match.map(|_| locate_text_tower(options)).transpose()?;
        let info = InfoFiles::find(&videos.iter().chain(&options.captions).cloned().collect::<Vec<_>>(), Naming::Name)?;
        if options.curate {
            caption_files::curator(&options.curation, &info)?;
        }
        let names = json!({
            "videos": videos.iter().map(|path| name(path)).collect::<Vec<_>>(),
            "captions": options.captions.as_deref().map_or("the files beside the videos".into(), name),
            "excluded": options.lists.exclude.iter().map(|path| name(path)).collect::<Vec<_>>(),
        });
        let (excluded, tokenizer) = (Excluded::read(&options.lists.exclude)?, tokenize::Stage::new(&options.tokenize)?);
        Ok(Self { captions, caption_place, text_tower, info, excluded, tokenizer, names })
    }

    /// Changes whenever a rule of curation, or a file that one reads, does.
    pub fn curation_version(&self, options: &Options) -> Result<impl Hash + use<>> {
        let block_list = options.curation.block_list.as_deref().map(reelpack_dataset::sha256).transpose()?;
        let dictionary =
            self.text_tower.as_ref().and_then(|tower| tower.dictionary.as_deref()).map(reelpack_dataset::sha256);
        Ok((options.curation.settings().to_string(), block_list, dictionary.transpose()?, self.info.version()))
    }
}

fn locate_text_tower(Options { extract, dictionary, .. }: &Options) -> Result<text::Options> {
    extract.model.text()?;
    if extract.is_raw() {
        return Err(Error::Usage("--min-picture-match needs the 512-d embedding, not the 1024-d pooled vector".into()));
    }
    let weights = extract.locate_weights()?;
    let dictionary = extract.model.locate_vocabulary(&weights, dictionary.as_deref())?;
    dictionary.metadata().or_cannot("open", &dictionary)?;
    Ok(text::Options { model: Some(extract.model), weights: Some(weights), dictionary: Some(dictionary) })
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).display().to_string()
}
