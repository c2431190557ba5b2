//! Saves each input under the path in `FUZZ_FILE`, and gives it to the readers of that kind of file.
//! Any error is fine; a panic, a hang or a huge allocation is a finding.

#![no_main]

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use reelpack::captions::metadata::{self, InfoFiles};
use reelpack::captions::{Source, curate, dedup};
use reelpack::corpus::Lengths;
use reelpack::dataset::downstream::{Annotations, Set};
use reelpack::dataset::id::Naming;
use reelpack::dataset::layout::Split;
use reelpack::dataset::shards::Shards;
use reelpack::dataset::{list, npy};
use reelpack::models::Checkpoint;
use reelpack::stages::caption_files;
use reelpack::{Result, extract, id_list};

static FILE: LazyLock<PathBuf> = LazyLock::new(|| std::env::var_os("FUZZ_FILE").expect("set by scripts/fuzz").into());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    std::fs::write(&*FILE, bytes).expect("the folder exists");
    let (path, folder) = (&**FILE, FILE.parent().expect("in a folder"));
    match path.file_name().and_then(|name| name.to_str()).unwrap_or_default() {
        "rows.npy" => drop((npy::Npy::open(path).and_then(|file| file.floats(0..file.rows)), npy::read_strings(path))),
        "train.lst" => drop((list::read(path), id_list::read(path, Naming::Path))),
        "train_meta.pkl" => drop(Shards(folder).read_meta(Split::Train)),
        "annotations" => drop(Annotations::open(path).map(|files| Set::ALL.map(|set| files.clips(set)))),
        "records.jsonl" => drop(extract::Status::of(&folder.join("..")).map(|status| status.to_string())),
        "weights" => drop(Checkpoint::open(path).map(|weights| weights.floats("w", &[2, 3]))),
        name if name.starts_with("metadata.") => drop(metadata_rows(path)),
        _ => drop(captions(path, &folder.join("out.pkl"), bytes.len().is_multiple_of(2))),
    }
});

fn metadata_rows(path: &Path) -> Result<()> {
    let table = metadata::Table::read(path, Naming::Path)?;
    assert!(table.ids().all(|id| table.get(id).is_some()));
    Ok(())
}

fn captions(path: &Path, out: &Path, as_mmpt: bool) -> Result<()> {
    let (mut options, lengths) = (dedup::Options::default(), Lengths::default());
    options.method = if as_mmpt { dedup::Method::Mmpt } else { dedup::Method::Words };
    caption_files::dedup(&Source::open(path, &Default::default())?, &lengths, out, &options)?;
    let mut options = curate::Options::default();
    options.limit.extend(["min_words=off".parse().expect("a rule")]);
    caption_files::curate(
        &Source::open(out, &Default::default())?,
        &lengths,
        &InfoFiles::find(&[], Naming::Name)?,
        None,
        &out.with_extension("json"),
        &options,
    )
    .map(drop)
}
