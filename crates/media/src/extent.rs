//! What FLV, ASF and Ogg files say of their own end. FFmpeg reads a cut one without an error, and keeps that from us.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::Path;

use ffmpeg_next::format::context::Input;
use reelpack_dataset::{SharedFile, Stamp};

use crate::input::{self, Family};

/// GUIDs as they are stored.
const ASF_FILE_PROPERTIES: [u8; 16] = 0xA1DCAB8C_47A9_CF11_8EE4_00C00C205365_u128.to_be_bytes();
const ASF_FIRST_OBJECT: u64 = 30;
const ASF_IS_BROADCAST: u64 = 1;

const OGG_BEGINS_STREAM: u8 = 2;
const OGG_ENDS_STREAM: u8 = 4;
/// How the first packet of a video stream begins.
const OGG_VIDEO_MARKS: [&[u8]; 4] = [b"\x80theora", b"OVP80", b"\x01video", b"BBCD"];

#[derive(Clone, Copy)]
pub enum Extent {
    /// The file has all that it promises, or promises nothing.
    Whole,
    /// It has fewer bytes than it states, and would last so many seconds with them.
    LacksBytes { seconds: f64 },
    /// It states only that it lasts so long.
    Lasts { seconds: f64 },
    /// Its video stream has no last page.
    LacksEnd,
}

impl Extent {
    /// `input` is the file at `path`. `None` for any other kind of container.
    pub fn of(path: &Path, input: &Input) -> io::Result<Option<Self>> {
        let extent = match Family::of(input) {
            Family::Flv => of_flv(input, Stamp::of(path)?.bytes),
            Family::Asf => of_asf(&SharedFile::try_open(path)?)?,
            Family::Ogg => of_ogg(SharedFile::try_open(path)?)?,
            _ => return Ok(None),
        };
        Ok(Some(extent))
    }
}

/// A live stream's recording states 0 for both.
fn of_flv(input: &Input, file_bytes: u64) -> Extent {
    let stated = |key| input.metadata().get(key)?.parse::<f64>().ok().filter(|&number| number > 0.0);
    let Some(seconds) = stated("duration").and(input::container_length(input)) else { return Extent::Whole };
    match stated("filesize") {
        Some(bytes) if bytes <= file_bytes as f64 => Extent::Whole,
        Some(_) => Extent::LacksBytes { seconds },
        None => Extent::Lasts { seconds },
    }
}

/// From the File Properties Object among those of the header.
fn of_asf(file: &SharedFile) -> io::Result<Extent> {
    let number = |offset: u64| {
        let mut bytes = [0; 8];
        file.fill_at(&mut bytes, offset).map(|_| u64::from_le_bytes(bytes))
    };
    let file_bytes = file.bytes();
    let header_end = number(16)?.min(file_bytes);
    let mut object = ASF_FIRST_OBJECT;
    while object < header_end {
        let mut guid = [0; 16];
        file.fill_at(&mut guid, object)?;
        if guid == ASF_FILE_PROPERTIES {
            let stated_bytes = number(object + 40)?;
            let play_seconds = number(object + 64)? as f64 / 1e7;
            let preroll_seconds = number(object + 80)? as f64 / 1e3;
            let flags = number(object + 88)?;
            if flags & ASF_IS_BROADCAST == 0 && file_bytes < stated_bytes {
                return Ok(Extent::LacksBytes { seconds: play_seconds - preroll_seconds });
            }
            break;
        }
        object = object.saturating_add(number(object + 16)?.max(24));
    }
    Ok(Extent::Whole)
}

fn of_ogg(file: SharedFile) -> io::Result<Extent> {
    let mut pages = BufReader::new(file);
    let mut unended = HashSet::new();
    let mut page = OggPage::default();
    loop {
        match page.read_next(&mut pages) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => break,
            result => result?,
        }
        if page.flags & OGG_BEGINS_STREAM != 0 && OGG_VIDEO_MARKS.iter().any(|mark| page.body.starts_with(mark)) {
            unended.insert(page.stream);
        }
        if page.flags & OGG_ENDS_STREAM != 0 {
            unended.remove(&page.stream);
        }
    }
    Ok(if unended.is_empty() { Extent::Whole } else { Extent::LacksEnd })
}

#[derive(Default)]
struct OggPage {
    flags: u8,
    stream: [u8; 4],
    body: Vec<u8>,
}

impl OggPage {
    /// Passes over anything that is no page.
    fn read_next(&mut self, file: &mut BufReader<SharedFile>) -> io::Result<()> {
        // All of a page's header but its first byte.
        let mut header = [0; 26];
        loop {
            file.skip_until(b'O')?;
            file.read_exact(&mut header)?;
            if header.starts_with(b"ggS\0") {
                break;
            }
            file.seek_relative(-(header.len() as i64))?;
        }
        self.flags = header[4];
        self.stream.copy_from_slice(&header[13..17]);
        let mut segment_lengths = vec![0; header[25].into()];
        file.read_exact(&mut segment_lengths)?;
        self.body.resize(segment_lengths.into_iter().map(usize::from).sum(), 0);
        file.read_exact(&mut self.body)
    }
}
