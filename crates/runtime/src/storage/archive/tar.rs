//! Indexes a tar by going from header to header. Past a broken one it looks for the next.

use std::collections::HashMap;
use std::{io, mem};

use reelpack_dataset::SharedFile;
use tar::{EntryType, Header, PaxExtensions};

use super::{Flaw, Index, Member, Packing, check_stop, plain_name};

const BLOCK: u64 = 512;
const CHECKSUM_FIELD: std::ops::Range<usize> = 148..156;
/// Of a long name, or of the PAX records before a member.
const LONGEST_PREAMBLE: u64 = 1 << 20;
/// Writers fill the last record with zeros. More than this are what an unfinished download leaves.
const LONGEST_PADDING: u64 = 4 << 20;
const SEARCH_BYTES: usize = 64 << 10;
/// Of gzip, bzip2, xz and zstd.
const COMPRESSED: [&[u8]; 4] = [b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"];

pub fn read(file: &SharedFile, index: &mut Index) -> io::Result<()> {
    Walk { file, index, position: 0, preamble: Preamble::default(), places: HashMap::new() }.run()
}

struct Walk<'a> {
    file: &'a SharedFile,
    index: &'a mut Index,
    position: u64,
    preamble: Preamble,
    /// Of each name among the members so far, for links.
    places: HashMap<Box<str>, usize>,
}

/// What earlier headers have said of the next member.
#[derive(Default)]
struct Preamble {
    name: Option<Vec<u8>>,
    link: Option<Vec<u8>>,
    bytes: Option<u64>,
    is_sparse: bool,
}

impl Walk<'_> {
    fn run(mut self) -> io::Result<()> {
        let mut block = [0; BLOCK as usize];
        while self.position < self.file.bytes() {
            check_stop()?;
            let len = self.file.fill_at(&mut block, self.position)?;
            match header_in(&block[..len]) {
                Some(header) => self.take(header)?,
                None if self.position == 0 && COMPRESSED.iter().any(|mark| block.starts_with(mark)) => {
                    self.index.note_damage("it is compressed, so its members cannot be read in place");
                    return Ok(());
                }
                None if self.find_next_header()? => {}
                None => return Ok(()),
            }
        }
        let last = self.index.members.last().map(|member| format!("it is cut short after {:?}", member.name));
        self.index.note_damage(last.unwrap_or_else(|| "it is empty or cut short".into()));
        Ok(())
    }

    fn take(&mut self, header: &Header) -> io::Result<()> {
        let kind = header.entry_type();
        let start = self.position + BLOCK;
        let is_preamble = kind.is_pax_local_extensions() || kind.is_gnu_longname() || kind.is_gnu_longlink();
        let stated = header.entry_size().unwrap_or(0);
        let bytes = self.preamble.bytes.filter(|_| !is_preamble).unwrap_or(stated);
        let present = bytes.min(self.file.bytes() - start);
        self.position = start + present.next_multiple_of(BLOCK);
        if is_preamble {
            let content = self.file.read_at(start, present.min(LONGEST_PREAMBLE) as usize)?;
            self.preamble.add(kind, &content);
            return Ok(());
        }

        let Preamble { name, link, is_sparse, .. } = mem::take(&mut self.preamble);
        let name = name.unwrap_or_else(|| header.path_bytes().into_owned());
        let mut member = Member { name: plain_name(&name), start, bytes, packing: Packing::Plain };
        match kind {
            _ if is_sparse || kind.is_gnu_sparse() => member.packing = Packing::Flawed(Flaw::Sparse),
            EntryType::Regular | EntryType::Continuous if !name.ends_with(b"/") => {}
            EntryType::Link | EntryType::Symlink => {
                let target = link.or_else(|| Some(header.link_name_bytes()?.into_owned())).unwrap_or_default();
                member = self.follow(member, &target, kind);
            }
            _ => return Ok(()),
        }
        let name = member.name.clone();
        let place = self.index.members.len();
        if present < bytes {
            self.index.add_cut(member, present);
        } else {
            self.index.add(member);
        }
        self.places.insert(name, place);
        Ok(())
    }

    /// A hard link names its target from the top, and a symbolic one from its own folder.
    fn follow(&self, link: Member, target: &[u8], kind: EntryType) -> Member {
        let folder = link.name.rsplit_once('/').filter(|_| kind.is_symlink()).map_or("", |(folder, _)| folder);
        let name = plain_name(&[folder.as_bytes(), b"/", target].concat());
        let found = self.places.get(&name).and_then(|&place| self.index.members.get(place));
        match found.filter(|found| found.name == name) {
            Some(found) => Member { name: link.name, ..found.clone() },
            None => Member { packing: Packing::Flawed(Flaw::Link), ..link },
        }
    }

    /// `false` at the end. Zeros alone are no damage: they end a tar, and another may have been joined to it.
    fn find_next_header(&mut self) -> io::Result<bool> {
        let from = self.position;
        let mut is_damaged = false;
        let mut is_found = false;
        let mut buffer = vec![0; SEARCH_BYTES];
        self.preamble = Preamble::default();
        while !is_found && let len @ 1.. = self.file.fill_at(&mut buffer, self.position)? {
            check_stop()?;
            for block in buffer[..len].chunks(BLOCK as usize) {
                is_found = header_in(block).is_some();
                if is_found {
                    break;
                }
                is_damaged |= block.iter().any(|&byte| byte != 0);
                self.position += block.len() as u64;
            }
        }
        let skipped = self.position - from;
        if is_damaged && !is_found && from == 0 {
            self.index.note_damage("it is not a tar file");
        } else if is_damaged || skipped > LONGEST_PADDING {
            self.index.note_damage(format!("{skipped} bytes from byte {from} on belong to no member"));
        }
        Ok(is_found)
    }
}

impl Preamble {
    fn add(&mut self, kind: EntryType, content: &[u8]) {
        let text = || content.split(|&byte| byte == 0).next().map(<[u8]>::to_vec);
        match kind {
            EntryType::GNULongName => self.name = text(),
            EntryType::GNULongLink => self.link = text(),
            _ => {
                for record in PaxExtensions::new(content).flatten() {
                    match record.key_bytes() {
                        b"path" | b"GNU.sparse.name" => self.name = Some(record.value_bytes().to_vec()),
                        b"linkpath" => self.link = Some(record.value_bytes().to_vec()),
                        b"size" => self.bytes = record.value().ok().and_then(|size| size.parse().ok()),
                        key => self.is_sparse |= key.starts_with(b"GNU.sparse."),
                    }
                }
            }
        }
    }
}

/// The block as a header, if it is whole and has a header's checksum.
fn header_in(block: &[u8]) -> Option<&Header> {
    let header = (block.len() as u64 == BLOCK).then(|| Header::from_byte_slice(block))?;
    let stated = header.cksum().ok()?;
    let counted = |(at, &byte): (usize, &u8)| u32::from(if CHECKSUM_FIELD.contains(&at) { b' ' } else { byte });
    (block.iter().enumerate().map(counted).sum::<u32>() == stated && header.entry_size().is_ok()).then_some(header)
}
