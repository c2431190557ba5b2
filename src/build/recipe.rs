//! The stages and outputs of a build, in their order. A new one is added here.

use std::path::{Path, PathBuf};

use reelpack_dataset::store::Transcripts;
use reelpack_dataset::{Features, IoContext, layout};

use super::Options;
use crate::corpus::Corpus;
use crate::outputs::Output;
use crate::outputs::captions::Captions as CaptionFiles;
use crate::outputs::lists::Lists;
use crate::outputs::shards::FeatureShards;
use crate::outputs::shots::Shots;
use crate::outputs::tables::Tables;
use crate::outputs::tokens::TokenShards;
use crate::stages::corpus::CorpusStage;
use crate::stages::corpus::copies::{Benchmarks, CopiesStage};
use crate::stages::corpus::curate::{CurateStage, PictureOptions};
use crate::stages::corpus::metadata::MetadataStage;
use crate::stages::corpus::split::SplitStage;
use crate::stages::corpus::text::{Captions, EmbeddedText, TextStage, TranscribedText};
use crate::{Error, Result, sources, text};

pub struct Stages {
    pub list: Vec<Box<dyn CorpusStage>>,
    pub is_given_captions: bool,
}

/// Opens and checks everything that a build reads besides videos and weights.
pub fn stages(videos: &[PathBuf], out: &Path, options: &Options) -> Result<Stages> {
    let features = out.join(layout::FEATURES);
    let naming = options.extract.ids;
    let curation = options.curation()?;
    if let Some(copy) = curation.and_then(|rules| rules.block_list.as_ref()).filter(|path| is_lost_copy(path, out)) {
        let name = copy.file_name().unwrap_or_default().display();
        return Err(Error::invalid(
            out,
            format!("was curated with {name}, and has no copy of it; give it with --block-list"),
        ));
    }
    options.extract.recipe()?;

    let mut folders = sources::places(videos)?;
    let captions = captions(videos, options)?;
    captions.iter().try_for_each(|captions| captions.must_not_be_outputs_of(out))?;
    folders.extend(options.captions.clone());
    let metadata = MetadataStage::open(&folders, &options.metadata, naming)?;
    let pictures = options.curation.min_picture_match.map(|_| pictures(&features, options)).transpose()?;
    let curate = CurateStage::new(curation, pictures, metadata.may_give_licences())?;
    let split = SplitStage::new(&options.lists, naming, options.tokenize.truncate, Some(&features))?;
    let copies = copies(out, options)?;
    let is_given_captions = captions.is_some() || options.transcribe;
    let transcribed = TranscribedText { folder: Transcripts::folder_among(&features), settings: options.speech() };
    let embedded = EmbeddedText { features, reading: options.reading(), is_on: !options.skip_text_tracks };
    let text = TextStage::new(captions, options.captions.is_none().then_some(embedded), &options.dedup);
    let text = text.with_transcripts(transcribed);
    let list: Vec<Box<dyn CorpusStage>> =
        vec![Box::new(text), Box::new(metadata), Box::new(copies), Box::new(curate), Box::new(split)];
    Ok(Stages { list, is_given_captions })
}

pub fn captions(videos: &[PathBuf], options: &Options) -> Result<Option<Captions>> {
    Captions::find(options.captions.as_deref(), &sources::places(videos)?, &options.reading())
}

/// For a change that brings no new input. Curation's decisions stand, and the lists may end up empty.
pub fn stages_without_inputs(out: &Path, options: &Options) -> Result<Stages> {
    let text = TextStage::new(None, None, &options.dedup);
    let split = SplitStage::new(&options.lists, options.extract.ids, options.tokenize.truncate, None)?;
    Ok(Stages {
        list: vec![Box::new(text), Box::new(copies(out, options)?), Box::new(split)],
        is_given_captions: false,
    })
}

/// `corpus` is as the dataset in `out` has published it.
pub fn outputs(out: &Path, options: &Options, corpus: &Corpus, stages: &Stages) -> Result<Vec<Box<dyn Output>>> {
    let has_captions = stages.is_given_captions || corpus.has_captions();
    Ok(vec![
        Box::new(Lists),
        Box::new(CaptionFiles { is_curated: options.curate }),
        Box::new(FeatureShards { features: out.join(layout::FEATURES), options: options.shard.clone() }),
        Box::new(TokenShards::open(&options.tokenize, has_captions, corpus, out)?),
        Box::new(Tables { masks_contacts: options.curate && options.curation.mask_contacts }),
        Box::new(Shots),
    ])
}

fn copies(out: &Path, options: &Options) -> Result<CopiesStage> {
    let folders = options.lists.excluded_folders();
    if options.skip_analysis && !folders.is_empty() {
        return Err(Error::Usage("--exclude with a folder needs the videos' pictures; add --analyze".into()));
    }
    Ok(CopiesStage {
        features: out.join(layout::FEATURES),
        benchmarks: Benchmarks::list(&folders, options.extract.crew())?,
    })
}

fn is_lost_copy(path: &Path, dataset: &Path) -> bool {
    path.starts_with(dataset.join(layout::STORE)) && !path.exists()
}

fn pictures(features: &Path, Options { extract, dictionary, .. }: &Options) -> Result<PictureOptions> {
    extract.model.text()?;
    if extract.is_raw() {
        return Err(Error::Usage("--min-picture-match needs the 512-d embedding, not the 1024-d pooled vector".into()));
    }
    let weights = extract.locate_weights(&Features::open(features)?)?;
    let dictionary = extract.model.locate_vocabulary(&weights, dictionary.as_deref())?;
    dictionary.metadata().or_cannot("open", &dictionary)?;
    let tower = text::Options { model: Some(extract.model), weights: Some(weights), dictionary: Some(dictionary) };
    Ok(PictureOptions { features: features.to_owned(), tower })
}
