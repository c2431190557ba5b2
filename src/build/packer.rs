//! The stages of a build that follow extraction.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use reelpack_dataset::id::Naming;
use reelpack_dataset::layout::{CAPTIONS, Split};
use reelpack_dataset::{remove_if_present, write_file};
use serde_json::json;

use super::inputs::Inputs;
use super::publish::Staging;
use super::{Options, Packed, UNCURATED, card};
use crate::captions::{Source, dedup};
use crate::extract::folder::{self, Lengths};
use crate::files::{Written, fingerprint};
use crate::pack::reuse::Reuse;
use crate::pack::{shard, split};
use crate::picture_match::Pictures;
use crate::{Error, Result, caption_files, extract, progress, stop};
use reelpack_dataset::json::FORMAT_VERSION;

pub struct Packer<'a> {
    pub out: &'a Path,
    pub features: &'a Path,
    pub options: &'a Options,
    pub staging: Staging,
    pub reuse: Reuse,
}

impl Packer<'_> {
    pub fn pack(
        self,
        inputs: Inputs,
        (dedup, mut written): (dedup::Summary, Written),
        extract: &extract::Summary,
    ) -> Result<Packed> {
        let Self { out, features, options, ref staging, ref reuse } = self;
        let (deduplicated, lengths, final_captions) =
            (Source::open(&written[0].0, None, Naming::Name)?, Lengths::read(features)?, out.join(CAPTIONS));
        let (mut curate, mut curated) = (None, HashSet::new());
        if options.curate {
            let rows = inputs.text_tower.as_ref().map(|_| folder::version(features)).transpose()?;
            let version = ("curate", &written[0].1.xxh3, lengths.version(), rows, inputs.curation_version(options)?);
            let make = || {
                let open = |tower| Pictures::open(features, tower, options.extract.device);
                let pictures = inputs.text_tower.as_ref().map(open).transpose()?;
                caption_files::curate(
                    &deduplicated,
                    &lengths,
                    &inputs.info,
                    pictures.as_ref(),
                    &final_captions,
                    &options.curation,
                )
            };
            let summary;
            (summary, written) = reuse.or_make(&fingerprint(version), out, make)?;
            (curate, curated) = (Some(summary), caption_files::removed_videos(&final_captions)?);
        }
        // The split sees all captions: a video that curation removed may be what shows another to be a leak.
        let (captions, keep_late_cues) = (Some(&deduplicated), options.tokenize.truncate);
        let candidates =
            split::Candidates { features, lengths, captions, excluded: inputs.excluded, curated, keep_late_cues };
        let lists = split::Lists::decide(candidates, out, &options.lists)
            .inspect_err(|_| curate.iter().for_each(progress::note))?;

        let (shard, mut shards) =
            shard::write(features, lists.ids.each_ref().map(Vec::as_slice), &staging.folder, &options.shard, reuse)?;
        let captions_version = &written.last().expect("the captions were written").1.xxh3;
        let (tokenize, tokens) = inputs.tokenizer.write(
            &Source::open(&final_captions, None, Naming::Name)?,
            &staging.folder,
            reuse,
            captions_version,
        )?;
        shards.extend(tokens);
        let count_origins = || Ok((card::Origins::count(&lists.ids, &inputs.info), Written::new()));
        let (origins, _) =
            reuse.or_make(&fingerprint(("origins", &lists.ids, inputs.info.version())), out, count_origins)?;

        stop::check()?;
        written.extend(staging.publish(shards)?);
        written.extend(lists.save(out)?);
        if !options.curate {
            [out.join(UNCURATED), caption_files::removals_file(&final_captions)]
                .iter()
                .try_for_each(|path| remove_if_present(path))?;
        }
        let trainer_paths = [
            ("train_path", Split::Train.list(out)),
            ("val_path", Split::Val.list(out)),
            ("vfeat_dir", staging.live.clone()),
            ("caption_path", staging.live.join(&tokenize.prefix)),
        ];
        let packed = Packed { dedup, curate, split: lists.summary, shard, tokenize, trainer_paths };
        let provenance = [inputs.names, json!(origins), inputs.tokenizer.settings()];
        self.describe(provenance, extract, &packed, &written)?;
        self.reuse.finish().map(|()| packed)
    }

    /// Writes the card, and last of all the manifest. Neither holds a time or a place.
    fn describe(
        &self,
        [sources, origins, tokenizer]: [serde_json::Value; 3],
        extract: &extract::Summary,
        packed: &Packed,
        written: &Written,
    ) -> Result<()> {
        let Self { out, features, options, .. } = *self;
        let mut made_by = folder::Manifest::read(features)?
            .ok_or_else(|| Error::invalid(features, "has no manifest; extract first"))?;
        let versions = [("reelpack", env!("CARGO_PKG_VERSION")), ("tokenizers", env!("TOKENIZERS_VERSION"))];
        made_by.libraries.extend(versions.map(|(name, version)| (name.into(), version.into())));
        let checksums: BTreeMap<_, _> =
            written.iter().map(|(path, checksum)| (path.strip_prefix(out).unwrap_or(path), checksum)).collect();
        let manifest = json!({
            "format_version": FORMAT_VERSION,
            "rows_per_second": made_by.rows_per_second,
            "sources": sources,
            "origins": origins,
            "settings": {
                "extract": made_by.settings,
                "dedup": options.dedup,
                "curate": options.curate.then(|| options.curation.settings()),
                "split": options.lists,
                "shard": options.shard,
                "tokenize": tokenizer,
            },
            "libraries": made_by.libraries,
            "counts": {
                "extract": {"done": extract.with_features(), "failed": extract.failed, "damaged": extract.damaged},
                "dedup": packed.dedup,
                "curate": packed.curate,
                "split": packed.split,
                "shard": packed.shard,
                "tokenize": packed.tokenize,
            },
            "files": checksums,
        });
        write_file(&out.join(card::FILE_NAME), card::render(&manifest).as_bytes())?;
        reelpack_dataset::json::write(&out.join("manifest.json"), &manifest)?;
        Ok(())
    }
}
