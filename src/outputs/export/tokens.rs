//! Token files for language models: a document for each video, ended by a separator.

use std::path::{Path, PathBuf};

use reelpack_dataset::sampling::{SpecialIds, document};
use reelpack_dataset::{NewFile, Video, write_file};

use super::format::{Format, Options, Videos};
use crate::Result;

/// How ids are stored. It is the same for both splits, since trainers read them as one type.
struct Encoding {
    separator: i32,
    id_bytes: usize,
    tokenizer: String,
}

impl Encoding {
    fn of(splits: &[Videos], options: &Options) -> Result<Self> {
        let first = splits[0].dataset;
        let tokenizer = first.tokenizer()?.to_owned();
        let separator = options.separator.map_or_else(|| SpecialIds::of(first).map(|ids| ids.sep), Ok)?;
        let largest_id = |video: Video| video.tokens.as_flattened().iter().copied().fold(0, i32::max);
        let largest = splits.iter().flat_map(Videos::iter).map(largest_id).fold(separator, i32::max);
        Ok(Self { separator, id_bytes: if largest <= u16::MAX.into() { 2 } else { 4 }, tokenizer })
    }

    /// Writes the tokens to `path`, and returns where each document ends, in tokens.
    fn write(&self, videos: &Videos, path: &Path) -> Result<Vec<u64>> {
        let mut file = NewFile::create(path)?;
        let mut ends = Vec::new();
        let mut bytes = Vec::new();
        videos.for_each(|video| {
            bytes.clear();
            match self.id_bytes {
                2 => document(video, self.separator).for_each(|id| bytes.extend((id as u16).to_le_bytes())),
                _ => document(video, self.separator).for_each(|id| bytes.extend(id.to_le_bytes())),
            }
            ends.push(ends.last().unwrap_or(&0) + (bytes.len() / self.id_bytes) as u64);
            Ok(file.append(&bytes)?)
        })?;
        file.commit()?;
        Ok(ends)
    }
}

/// Megatron-Core's indexed dataset, with one sequence in each document.
pub struct Megatron;

impl Format for Megatron {
    fn name(&self) -> &'static str {
        "megatron"
    }

    fn description(&self) -> &'static str {
        "Tokens as SPLIT.bin and SPLIT.idx"
    }

    fn write(&self, splits: &[Videos], folder: &Path, options: &Options) -> Result<Vec<PathBuf>> {
        let encoding = Encoding::of(splits, options)?;
        let mut files = Vec::new();
        for videos in splits {
            let [data, index] =
                ["bin", "idx"].map(|extension| folder.join(format!("{}.{extension}", videos.dataset.split())));
            let ends = encoding.write(videos, &data)?;
            write_file(&index, &megatron_index(&ends, encoding.id_bytes))?;
            files.extend([data, index]);
        }
        Ok(files)
    }
}

fn megatron_index(ends: &[u64], id_bytes: usize) -> Vec<u8> {
    const VERSION: u64 = 1;
    const UINT16: u8 = 8;
    const INT32: u8 = 4;
    let documents = ends.len() as u64;
    let starts = || [0].iter().chain(ends).take(ends.len());
    let mut bytes = b"MMIDIDX\0\0".to_vec();
    bytes.extend(VERSION.to_le_bytes());
    bytes.push(if id_bytes == 2 { UINT16 } else { INT32 });
    bytes.extend([documents, documents + 1].into_iter().flat_map(u64::to_le_bytes));
    bytes.extend(starts().zip(ends).flat_map(|(start, end)| ((end - start) as u32).to_le_bytes()));
    bytes.extend(starts().flat_map(|start| (start * id_bytes as u64).to_le_bytes()));
    bytes.extend((0..=documents).flat_map(u64::to_le_bytes));
    bytes
}

/// datatrove's `.ds` with its index and metadata. A reader takes a whole folder, so each split has its own.
pub struct Nanoset;

impl Format for Nanoset {
    fn name(&self) -> &'static str {
        "nanoset"
    }

    fn description(&self) -> &'static str {
        "Tokens as datatrove's SPLIT/tokens.ds, which nanotron reads"
    }

    fn write(&self, splits: &[Videos], folder: &Path, options: &Options) -> Result<Vec<PathBuf>> {
        let encoding = Encoding::of(splits, options)?;
        let mut files = Vec::new();
        for videos in splits {
            let folder = folder.join(videos.dataset.split().name());
            let [data, index, metadata] =
                ["tokens.ds", "tokens.ds.index", "tokens.ds.metadata"].map(|name| folder.join(name));
            let ends = encoding.write(videos, &data)?;
            let total = ends.last().copied().unwrap_or(0);
            let text = format!("{}|{}\n{total}\n{:.2} MT", encoding.tokenizer, encoding.id_bytes, total as f64 / 1e6);
            write_file(&metadata, text.as_bytes())?;
            write_file(&index, bytemuck::cast_slice(&ends))?;
            files.extend([data, index, metadata]);
        }
        Ok(files)
    }
}
