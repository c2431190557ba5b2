//! Token files for language models: a document for each video, ended by a separator.

use std::path::{Path, PathBuf};

use reelpack_dataset::layout::Split;
use reelpack_dataset::sampling::{SpecialIds, document};
use reelpack_dataset::{Dataset, NewFile, remove_if_present, write_file};

use super::{Options, Videos};
use crate::Result;

/// How ids are stored. It is the same for both splits, since trainers read them as one type.
pub struct Encoding {
    separator: i32,
    bytes: usize,
    tokenizer: String,
}

impl Encoding {
    pub fn of(splits: &[(Split, Dataset)], options: &Options) -> Result<Self> {
        let first = &splits[0].1;
        let (tokenizer, separator) = (
            first.tokenizer()?.to_owned(),
            options.separator.map_or_else(|| SpecialIds::of(first).map(|ids| ids.sep), Ok)?,
        );
        let videos = splits.iter().flat_map(|(_, dataset)| dataset.videos());
        let largest =
            videos.map(|video| video.tokens.as_flattened().iter().copied().fold(0, i32::max)).fold(separator, i32::max);
        Ok(Self { separator, bytes: if largest <= u16::MAX.into() { 2 } else { 4 }, tokenizer })
    }

    /// Writes the tokens to `path`, and returns where each document ends, in tokens. An index that
    /// was made for other tokens goes first, and the caller writes the new one last.
    fn write(&self, videos: &Videos, path: &Path, index: &Path) -> Result<Vec<u64>> {
        let (mut file, mut ends, mut bytes) = (NewFile::create(path)?, Vec::new(), Vec::new());
        videos.for_each(|video| {
            bytes.clear();
            match self.bytes {
                2 => document(video, self.separator).for_each(|id| bytes.extend((id as u16).to_le_bytes())),
                _ => document(video, self.separator).for_each(|id| bytes.extend(id.to_le_bytes())),
            }
            ends.push(ends.last().unwrap_or(&0) + (bytes.len() / self.bytes) as u64);
            Ok(file.append(&bytes)?)
        })?;
        remove_if_present(index)?;
        file.commit()?;
        Ok(ends)
    }
}

/// Megatron-Core's indexed dataset, with one sequence in each document.
pub fn megatron(videos: &Videos, prefix: &Path, encoding: &Encoding) -> Result<Vec<PathBuf>> {
    const UINT16: u8 = 8;
    const INT32: u8 = 4;
    let [data, index] = ["bin", "idx"].map(|extension| prefix.with_extension(extension));
    let ends = encoding.write(videos, &data, &index)?;
    let (count, starts) = (ends.len() as u64, [0].iter().chain(&ends));
    let mut bytes =
        [&b"MMIDIDX\0\0"[..], &1_u64.to_le_bytes(), &[if encoding.bytes == 2 { UINT16 } else { INT32 }]].concat();
    bytes.extend([count, count + 1].into_iter().flat_map(u64::to_le_bytes));
    bytes.extend(starts.clone().zip(&ends).flat_map(|(start, end)| ((end - start) as u32).to_le_bytes()));
    bytes.extend(starts.take(ends.len()).flat_map(|start| (start * encoding.bytes as u64).to_le_bytes()));
    bytes.extend((0..=count).flat_map(u64::to_le_bytes));
    write_file(&index, &bytes)?;
    Ok(vec![data, index])
}

/// datatrove's `.ds` with its index and metadata. A reader takes a whole folder, so each split has its own.
pub fn nanoset(videos: &Videos, folder: &Path, encoding: &Encoding) -> Result<Vec<PathBuf>> {
    let [data, index, metadata] = ["tokens.ds", "tokens.ds.index", "tokens.ds.metadata"].map(|name| folder.join(name));
    let ends = encoding.write(videos, &data, &index)?;
    let total = ends.last().copied().unwrap_or(0);
    let text = format!("{}|{}\n{total}\n{:.2} MT", encoding.tokenizer, encoding.bytes, total as f64 / 1e6);
    write_file(&metadata, text.as_bytes())?;
    write_file(&index, bytemuck::cast_slice(&ends))?;
    Ok(vec![data, index, metadata])
}
