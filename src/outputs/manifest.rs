//! The manifest and the card, which describe all other outputs. Neither holds a time or a place.

use std::path::Path;

use reelpack_dataset::generation::Draft;
use reelpack_dataset::json::FORMAT_VERSION;
use reelpack_dataset::shards::{ShardName, Shards};
use reelpack_dataset::store::{BuildSettings, FeaturesManifest, Manifest, Origins};
use reelpack_dataset::{layout, write_file};
use serde_json::{Map, Value, json};

use super::card;
use crate::Result;
use crate::corpus::Corpus;
use crate::ledger::Ledger;

/// What a copy of a dataset does without.
const NOT_TO_SHARE: [&str; 4] = [layout::STORE, layout::UNCURATED, layout::LEFT_OUT, layout::SPLIT_SETTINGS];

pub fn write(
    corpus: &Corpus,
    features: &FeaturesManifest,
    counts: Map<String, Value>,
    draft: &Draft,
    ledger: &Ledger,
) -> Result<()> {
    let settings = corpus.state.settings.clone().expect("the build has recorded them");
    let mut libraries = features.libraries.clone();
    libraries.insert("reelpack".into(), env!("CARGO_PKG_VERSION").into());
    libraries.insert("tokenizers".into(), env!("TOKENIZERS_VERSION").into());
    let in_dataset = |path: &Path| path.strip_prefix(draft.folder()).expect("it is in the draft").to_owned();
    let files = ledger.files().into_iter().map(|(path, checksum)| (in_dataset(&path), checksum));
    let manifest = Manifest {
        format_version: FORMAT_VERSION,
        rows_per_second: features.rows_per_second,
        sources: corpus.state.sources.clone(),
        origins: origins(corpus),
        files: files.filter(|(path, _)| is_to_share(path, &settings)).collect(),
        settings,
        libraries,
        counts,
    };
    let card = draft.folder().join(layout::CARD);
    let path = draft.folder().join(layout::MANIFEST);
    ledger.add([(card.clone(), write_file(&card, card::render(&json!(manifest)).as_bytes())?)]);
    ledger.add([(path.clone(), manifest.write(&path)?)]);
    Ok(())
}

/// Other tokenizers' shards have no checksum, since `reelpack tokenize` may change them at any time.
fn is_to_share(path: &Path, settings: &BuildSettings) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let own_prefix = settings.tokenize.as_ref().map(|tokens| tokens.prefix());
    let prefix = ShardName::parse(name).and_then(|shard| shard.prefix);
    let is_of_other_tokens =
        prefix.is_some_and(|prefix| Some(prefix) != own_prefix.as_deref()) || Shards::is_about_tokens(name);
    !is_of_other_tokens && !NOT_TO_SHARE.iter().any(|private| path.starts_with(private))
}

/// The `counts` of extraction, over all videos so far.
pub fn extraction_counts(corpus: &Corpus) -> Value {
    let mut failed = std::collections::BTreeMap::<_, usize>::new();
    let mut done = 0;
    let mut damaged = 0;
    for video in corpus.videos() {
        video.failure.into_iter().for_each(|cause| *failed.entry(cause).or_default() += 1);
        done += usize::from(video.rows > 0);
        damaged += usize::from(video.rows > 0 && video.is_damaged);
    }
    json!({"done": done, "failed": failed, "damaged": damaged})
}

fn origins(corpus: &Corpus) -> Origins {
    let mut origins = Origins::default();
    for video in corpus.videos().iter().filter(|video| video.place.is_some()) {
        let columns = video.users_columns();
        let name = |column: &str| columns.get(column).and_then(Value::as_str).unwrap_or("unknown").to_owned();
        *origins.sites.entry(name("site")).or_default() += 1;
        *origins.licences.entry(name("licence")).or_default() += 1;
        if let Some(text) = video.text.as_ref().filter(|text| text.is_transcribed) {
            *origins.speech_models.entry(text.source.to_string()).or_default() += 1;
        }
    }
    origins
}
