//! WebDataset tars: for each video `KEY.json`, `.features.npy`, `.times.npy` and `.tokens.npy`.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use reelpack_dataset::shards::CueTensors;
use reelpack_dataset::tables::Column;
use reelpack_dataset::{Cursor, IoContext, NewFile};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::format::{self, Description, Format, Options, Videos};
use crate::Result;

pub struct Webdataset;

impl Format for Webdataset {
    fn name(&self) -> &'static str {
        "webdataset"
    }

    fn description(&self) -> &'static str {
        "Features, text and metadata as SPLIT-00000.tar and so on"
    }

    fn write(&self, splits: &[Videos], folder: &Path, options: &Options) -> Result<Vec<PathBuf>> {
        format::write_parts(splits, folder, "tar", options, write_tar)
    }

    fn is_part(&self, name: &str) -> bool {
        format::is_part(name, "tar")
    }
}

/// Readers end a key at its first dot and skip some names, so the id goes in here instead.
struct Json<'a> {
    id: &'a str,
    rows_per_second: f64,
    columns: &'a [Column],
    description: Description,
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("id", self.id)?;
        map.serialize_entry("rows_per_second", &self.rows_per_second)?;
        if let Some(cues) = &self.description.cues {
            map.serialize_entry("texts", &Vec::from_iter(cues.iter().map(|cue| &cue.text)))?;
            map.serialize_entry("text_times", &Vec::from_iter(cues.iter().map(|cue| [cue.start, cue.end])))?;
        }
        for (column, value) in self.columns.iter().zip(&self.description.values) {
            map.serialize_entry(&column.name, value)?;
        }
        map.end()
    }
}

fn write_tar(videos: &Videos, path: &Path) -> Result<()> {
    let mut archive = tar::Builder::new(NewFile::create(path)?);
    let cue_types = CueTensors::row_types();
    let columns = videos.columns()?;
    let mut keys = videos.range.clone();
    let mut cursor = Cursor::default();
    videos.for_each(|video| {
        let key = keys.next().expect("one for each video");
        let mut append = |field: &str, head: Vec<u8>, data: &[u8]| {
            append(&mut archive, format!("{key:09}.{field}"), &head, data).or_cannot("write", path)
        };
        let description = videos.describe(video.id, &mut cursor)?;
        let json = Json { id: video.id, rows_per_second: videos.dataset.rows_per_second(), columns, description };
        append("json", serde_json::to_vec(&json).expect("plain data"), &[])?;
        append("features.npy", video.features.row_type.header(video.features.len), video.features.bytes)?;
        append("times.npy", cue_types.times.header(video.times.len()), bytemuck::cast_slice(video.times))?;
        append("tokens.npy", cue_types.tokens.header(video.tokens.len()), bytemuck::cast_slice(video.tokens))?;
        Ok(())
    })?;
    archive.into_inner().or_cannot("write", path)?.commit()?;
    Ok(())
}

fn append(archive: &mut tar::Builder<NewFile>, name: String, head: &[u8], data: &[u8]) -> io::Result<()> {
    let mut header = tar::Header::new_ustar();
    header.set_size((head.len() + data.len()) as u64);
    header.set_mode(0o644);
    archive.append_data(&mut header, name, head.chain(data))
}
