//! Everything that a build reads besides videos and weights, opened and checked before it starts.

use std::hash::Hash;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Options;
use crate::captions::info::InfoFiles;
use crate::captions::{Source, curate};
use crate::pack::split::Excluded;
use crate::pack::tokenize;
use crate::{Error, Result, files, plan};

pub struct Inputs {
    pub captions: Source,
    pub info: InfoFiles,
    pub excluded: Excluded,
    pub tokenizer: tokenize::Stage,
    /// The last part of each path: a shared dataset should not tell where on a machine it was made.
    pub names: Value,
}

impl Inputs {
    pub fn open(videos: &[PathBuf], options: &Options) -> Result<Self> {
        if !options.curate && json!(options.curation) != json!(curate::Options::default()) {
            return Err(Error::Usage("an option of curation is given, but curation is off; add --curate".into()));
        }
        let (videos, language) = (plan::roots(videos), options.language.as_deref());
        let captions = match &options.captions {
            Some(path) => Source::open(path, language)?,
            None => Source::in_folders(&videos, language)?,
        };
        let info = InfoFiles::find(&videos.iter().chain(&options.captions).cloned().collect::<Vec<_>>())?;
        if options.curate {
            curate::check(&options.curation, &info)?;
        }
        let names = json!({
            "videos": videos.iter().map(|path| name(path)).collect::<Vec<_>>(),
            "captions": options.captions.as_deref().map_or("the files beside the videos".into(), name),
            "excluded": options.lists.exclude.iter().map(|path| name(path)).collect::<Vec<_>>(),
        });
        let (excluded, tokenizer) = (Excluded::read(&options.lists.exclude)?, tokenize::Stage::new(&options.tokenize)?);
        Ok(Self { captions, info, excluded, tokenizer, names })
    }

    /// Changes whenever a rule of curation, or a file that one reads, does.
    pub fn curation_version(&self, options: &Options) -> Result<impl Hash + use<>> {
        let block_list = options.curation.block_list.as_deref().map(files::sha256).transpose()?;
        Ok((options.curation.settings().to_string(), block_list, self.info.version()))
    }
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).display().to_string()
}
