//! Gets feature files back from the shards, for a dataset that has been copied without them or has lost some.

use std::collections::HashMap;
use std::path::Path;

use reelpack_dataset::layout::{self, Split};
use reelpack_dataset::shards::{FeatureShard, Shards};
use reelpack_dataset::store::{Record, Records};
use reelpack_dataset::{Key, MappedTensor, NewFile};

use super::admit::renamed_away;
use super::{Corpus, Lengths};
use crate::extract::Extraction;
use crate::progress::{counted, note};
use crate::{Result, stop};

/// Returns how long each video is, after that.
pub(crate) fn recover_features(corpus: &Corpus, extraction: &mut Extraction, dataset: &Path) -> Result<Lengths> {
    let lengths = Lengths::read(&extraction.features)?;
    let renamed = renamed_away(corpus, extraction, &lengths);
    let removed = corpus.removed_keys();
    let lost = corpus.videos.iter().enumerate().filter(|(at, video)| {
        video.rows > 0
            && lengths.file(&video.id).is_none()
            && !renamed.contains(at)
            && !removed.contains(&Key::of(&video.id))
    });
    let lost: HashMap<_, _> = lost.map(|(_, video)| (&video.id, video)).collect();
    let shards = dataset.join(layout::SHARDS);
    if lost.is_empty() || !shards.exists() {
        return Ok(lengths);
    }

    let journal = Records::journal(&extraction.features);
    let mut recovered = 0;
    let mut added = Vec::new();
    for FeatureShard { ids, tensor, .. } in Shards(&shards).open_features(&Split::BOTH)? {
        let tensor = MappedTensor::new(tensor)?;
        for (item, video) in ids.iter().enumerate().filter_map(|(item, id)| Some((item, lost.get(id)?))) {
            stop::check()?;
            let history = extraction.records.get(Key::of(&video.id));
            let made = history.and_then(|history| history.made.as_deref());
            if made.zip(video.content).is_some_and(|(made, content)| !content.may_be(made.content())) {
                // The shard has the rows of the video that this one has replaced.
                continue;
            }
            let rows = tensor.item(item);
            if let Some(content) = video.content.filter(|_| made.is_none()) {
                let (bytes, xxh3) = (content.bytes, content.xxh3);
                let record = Record {
                    id: video.id.as_str().into(),
                    bytes,
                    xxh3,
                    rows: rows.len as u32,
                    adopted: true,
                    ..Record::default()
                };
                journal.append(&record)?;
                added.push(Box::new(record));
                added.extend(history.and_then(|history| history.failed.clone()));
            }
            let mut file = NewFile::create(&extraction.features.file(&video.id))?;
            file.append(&rows.row_type.header(rows.len))?;
            file.append(rows.bytes)?;
            file.commit()?;
            recovered += 1;
        }
    }
    extraction.records.extend(added);
    if recovered == 0 {
        return Ok(lengths);
    }
    let count = counted(recovered, "missing feature file");
    note(format_args!("note: {count} restored from the shards; `reelpack remove` takes a video out"));
    Lengths::read(&extraction.features)
}
