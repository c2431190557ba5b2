//! Hashes the videos whose rows were adopted, as far as it takes to find the copies among all.

use std::collections::HashMap;
use std::path::Path;

use rayon::prelude::*;
use reelpack_dataset::store::{History, Record, Records};
use reelpack_dataset::{Features, Xxh3};

use crate::progress::Progress;
use crate::sources::Identity;
use crate::{Result, stop};

/// Links to one file, which is read once.
struct Links<'a> {
    path: &'a Path,
    records: Vec<&'a Record>,
}

/// Only a video that has the size of another can be a copy.
pub fn hash_those_of_one_size(features: &Features, records: &mut Records) -> Result<()> {
    let made = || records.iter().filter_map(|(_, history)| history.made.as_deref());
    if made().all(|record| record.xxh3.is_some()) {
        return Ok(());
    }
    let mut sizes: Vec<u64> = made().map(|record| record.bytes).collect();
    sizes.par_sort_unstable();
    let is_shared = |bytes: u64| sizes.get(sizes.partition_point(|&size| size < bytes) + 1) == Some(&bytes);

    let mut files = HashMap::new();
    for (_, history) in records.iter() {
        // A newer record would hide the failure.
        let History { made: Some(record), failed: None } = history else { continue };
        if record.xxh3.is_none()
            && is_shared(record.bytes)
            && let Some(path) = record.video_at_hand()
        {
            let links = files.entry(Identity::of(path)).or_insert(Links { path, records: Vec::new() });
            links.records.push(record);
        }
    }

    let journal = Records::journal(features);
    let progress = Progress::bytes("compare", files.values().map(|links| links.records[0].bytes).sum());
    let hash = |Links { path, records }: &Links| {
        stop::check()?;
        progress.advance(records[0].bytes);
        let Ok(xxh3) = Xxh3::of_file(path) else { return Ok(Vec::new()) };
        let renew = |&record: &&Record| {
            let record = Record { xxh3: Some(xxh3), attempt: record.attempt + 1, ..record.clone() };
            journal.append(&record)?;
            Ok(Box::new(record))
        };
        records.iter().map(renew).collect()
    };
    let hashed: Vec<Vec<Box<Record>>> = files.par_iter().map(|(_, links)| hash(links)).collect::<Result<_>>()?;
    records.extend(hashed.into_iter().flatten());
    Ok(())
}
