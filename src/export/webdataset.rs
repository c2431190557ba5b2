//! A WebDataset tar: for each video `KEY.features.npy`, `.times.npy`, `.tokens.npy` and `.json`.

use std::io::Read;
use std::path::Path;

use reelpack_dataset::NewFile;
use reelpack_dataset::layout::CUE_TOKENS;
use reelpack_dataset::npy::{Dtype, RowType};

use super::Videos;
use crate::Result;
use reelpack_dataset::IoContext;

pub fn write(videos: &Videos, path: &Path) -> Result<()> {
    let mut archive = tar::Builder::new(NewFile::create(path)?);
    let (times, tokens) = (RowType::new(Dtype::F32, &[2]), RowType::new(Dtype::I32, &[CUE_TOKENS]));
    let (mut keys, rate) = (videos.range.clone(), videos.dataset.rows_per_second());
    videos.for_each(|video| {
        // Readers end a key at its first dot and skip some names, so the id goes into the JSON instead.
        let (key, cues) = (keys.next().expect("one for each video"), video.times.len());
        let members: [(_, _, &[u8]); 4] = [
            ("json", serde_json::json!({"id": video.id, "rows_per_second": rate}).to_string().into_bytes(), &[]),
            ("features.npy", video.features.row_type.header(video.features.len), video.features.bytes),
            ("times.npy", times.header(cues), bytemuck::cast_slice(video.times)),
            ("tokens.npy", tokens.header(cues), bytemuck::cast_slice(video.tokens)),
        ];
        members.into_iter().try_for_each(|(field, head, data)| {
            let mut header = tar::Header::new_ustar();
            header.set_size((head.len() + data.len()) as u64);
            header.set_mode(0o644);
            Ok(archive
                .append_data(&mut header, format!("{key:09}.{field}"), head.chain(data))
                .or_cannot("write", path)?)
        })
    })?;
    archive.into_inner().or_cannot("write", path)?.commit()?;
    Ok(())
}
