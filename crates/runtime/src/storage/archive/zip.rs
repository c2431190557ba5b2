//! Indexes a zip by the directory at its end. Without that, as after an unfinished download, it goes from one
//! member's own header to the next.

use std::io::{self, BufReader, ErrorKind};

use reelpack_dataset::SharedFile;
use reelpack_dataset::mount::ReadAt;
use zip::result::{ZipError, ZipResult};
use zip::{CompressionMethod, ZipArchive};

use super::{Flaw, Index, Member, Packing, check_stop, plain_name};

/// With a name and extra fields of the usual lengths.
pub const USUAL_HEADER_BYTES: u64 = 512;
const HEADER_BYTES: usize = 30;
const HEADER_MARK: &[u8; 4] = b"PK\x03\x04";
/// Of the descriptor that follows the data where the header does not have its size.
const DESCRIPTOR_MARK: &[u8; 4] = b"PK\x07\x08";
const IS_ENCRYPTED: u64 = 1;
const HAS_DESCRIPTOR: u64 = 8;
const STORED: u64 = 0;
const DEFLATED: u64 = 8;
/// The extra field with sizes of 64 bits.
const ZIP64: u64 = 1;
const SEARCH_BYTES: usize = 64 << 10;

pub fn read(file: &SharedFile, index: &mut Index) -> io::Result<()> {
    match read_directory(file) {
        Ok(members) => members.into_iter().for_each(|member| index.add(member)),
        Err(ZipError::Io(error)) if !is_of_content(&error) => return Err(error),
        Err(_) => salvage(file, index)?,
    }
    Ok(())
}

fn is_of_content(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::InvalidInput | ErrorKind::InvalidData)
}

fn read_directory(file: &SharedFile) -> ZipResult<Vec<Member>> {
    let archive = ZipArchive::new(BufReader::new(file.clone()))?;
    let mut members = Vec::with_capacity(archive.len());
    for place in 0..archive.len() {
        let entry = archive.by_index_data(place)?;
        let is_deflated = entry.compression() == CompressionMethod::DEFLATE;
        let packing = match entry.compression() {
            _ if entry.is_dir() => continue,
            _ if entry.is_symlink() => Packing::Flawed(Flaw::Link),
            _ if entry.encrypted() => Packing::Flawed(Flaw::Encrypted),
            method if !is_deflated && method != CompressionMethod::STORE => Packing::Flawed(Flaw::OtherMethod),
            _ => Packing::Zipped { is_deflated, packed_bytes: entry.compressed_size(), crc32: entry.crc32() },
        };
        // Many writers use UTF-8 without saying so.
        let name = str::from_utf8(entry.name_raw()).map_or_else(|_| entry.name(), |name| Ok(name.into()))?;
        members.push(Member {
            name: name_of(name.as_bytes()),
            start: entry.header_start(),
            bytes: entry.size(),
            packing,
        });
    }
    Ok(members)
}

/// Some writers on Windows use its slash.
fn name_of(raw: &[u8]) -> Box<str> {
    plain_name(&raw.iter().map(|&byte| if byte == b'\\' { b'/' } else { byte }).collect::<Vec<_>>())
}

/// Where the data of the member begins whose header is at `start`.
pub fn data_start(archive: &dyn ReadAt, start: u64) -> io::Result<u64> {
    let mut header = [0; HEADER_BYTES];
    archive.fill_at(&mut header, start)?;
    Ok(start + Header::parse(&header).ok_or(Flaw::Damaged)?.len())
}

struct Header {
    flags: u64,
    method: u64,
    sizes: Sizes,
    name_len: usize,
    extra_len: usize,
}

#[derive(Clone, Copy)]
struct Sizes {
    crc32: u32,
    packed: u64,
    unpacked: u64,
}

impl Header {
    fn parse(bytes: &[u8; HEADER_BYTES]) -> Option<Self> {
        bytes.starts_with(HEADER_MARK).then(|| Self {
            flags: number(&bytes[6..8]),
            method: number(&bytes[8..10]),
            sizes: Sizes::parse(&bytes[14..], 4),
            name_len: number(&bytes[26..28]) as usize,
            extra_len: number(&bytes[28..30]) as usize,
        })
    }

    fn len(&self) -> u64 {
        (HEADER_BYTES + self.name_len + self.extra_len) as u64
    }
}

impl Sizes {
    fn parse(bytes: &[u8], width: usize) -> Self {
        let size = |place: usize| number(&bytes[4 + place * width..][..width]);
        Self { crc32: number(&bytes[..4]) as u32, packed: size(0), unpacked: size(1) }
    }

    fn widened(self, mut extra: &[u8]) -> Self {
        while let Some((field, rest)) = extra.split_first_chunk::<4>() {
            if number(&field[..2]) == ZIP64 && rest.len() >= 16 {
                return Self { unpacked: number(&rest[..8]), packed: number(&rest[8..16]), ..self };
            }
            extra = rest.get(number(&field[2..]) as usize..).unwrap_or_default();
        }
        self
    }
}

/// Little-endian.
fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

fn salvage(file: &SharedFile, index: &mut Index) -> io::Result<()> {
    let mut position = 0;
    while let Some(start) = find(file, HEADER_MARK, position)? {
        let mut bytes = [0; HEADER_BYTES];
        file.fill_at(&mut bytes, start)?;
        let header = Header::parse(&bytes).expect("it has the mark");
        let data = start + header.len();
        if data > file.bytes() {
            break;
        }
        let fields = file.read_at(start + HEADER_BYTES as u64, header.name_len + header.extra_len)?;
        let (name, extra) = fields.split_at(header.name_len);
        let sizes = match header.flags & HAS_DESCRIPTOR {
            0 => Some(header.sizes.widened(extra)),
            _ => find_descriptor(file, data)?,
        };
        let Some(sizes) = sizes.filter(|sizes| sizes.packed <= file.bytes() - data) else {
            let packing = Packing::Flawed(Flaw::Cut);
            index.add_cut(Member { name: name_of(name), start, bytes: 0, packing }, 0);
            break;
        };
        let packing = match header.method {
            _ if header.flags & IS_ENCRYPTED != 0 => Packing::Flawed(Flaw::Encrypted),
            STORED | DEFLATED => Packing::Zipped {
                is_deflated: header.method == DEFLATED,
                packed_bytes: sizes.packed,
                crc32: sizes.crc32,
            },
            _ => Packing::Flawed(Flaw::OtherMethod),
        };
        if !name.ends_with(b"/") {
            index.add(Member { name: name_of(name), start, bytes: sizes.unpacked, packing });
        }
        position = data + sizes.packed;
    }
    let is_zip = !index.members.is_empty();
    index.note_damage(if is_zip { "its directory is missing or broken" } else { "it is not a zip file" });
    Ok(())
}

/// The true one states its own distance from the start of the `data`.
fn find_descriptor(file: &SharedFile, data: u64) -> io::Result<Option<Sizes>> {
    let mut position = data;
    while let Some(start) = find(file, DESCRIPTOR_MARK, position)? {
        let mut bytes = [0; 20];
        file.fill_at(&mut bytes, start + DESCRIPTOR_MARK.len() as u64)?;
        // Sizes of 64 bits also fit as 32, with an unpacked size of 0. So those are tried first.
        let readings = [8, 4].map(|width| Sizes::parse(&bytes, width));
        if let Some(sizes) = readings.into_iter().find(|sizes| sizes.packed == start - data) {
            return Ok(Some(if sizes.packed == 0 { Sizes { unpacked: 0, ..sizes } } else { sizes }));
        }
        position = start + 1;
    }
    Ok(None)
}

fn find(file: &SharedFile, mark: &[u8; 4], mut position: u64) -> io::Result<Option<u64>> {
    // It is mostly right there, or after a descriptor.
    let mut buffer = vec![0; HEADER_BYTES];
    loop {
        check_stop()?;
        let len = file.fill_at(&mut buffer, position)?;
        if let Some(at) = memchr::memmem::find(&buffer[..len], mark) {
            return Ok(Some(position + at as u64));
        }
        if len < buffer.len() {
            return Ok(None);
        }
        position += (len + 1 - mark.len()) as u64;
        buffer.resize(SEARCH_BYTES, 0);
    }
}
