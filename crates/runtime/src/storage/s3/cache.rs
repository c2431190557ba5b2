//! Reads objects through one bounded cache in memory, and fetches ahead of a reader that goes straight on.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use bytes::Bytes;
use object_store::{GetOptions, ObjectStore};
use reelpack_dataset::Fingerprint;
use reelpack_dataset::mount::ReadAt;

use super::request::wait;
use super::{Object, in_background};
use crate::storage::{Need, lock};

/// The most that one request asks for.
pub const PIECE_BYTES: u64 = 2 << 20;
/// What is fetched around a read that comes out of nowhere, such as that of a tar's header.
const SMALLEST_WINDOW: u64 = 32 << 10;
const LARGEST_WINDOW: u64 = 8 << 20;
/// The window is so many times what has been read in one run.
const WINDOW_GROWTH: u64 = 4;
/// What is fetched of each end of a video before its headers are read.
const HEADER_BYTES: u64 = 128 << 10;
/// The same of its start, before it is decoded.
const START_BYTES: u64 = 4 << 20;
/// Stands for the memory that even a tiny piece takes.
const PIECE_OVERHEAD: u64 = 1 << 10;

static CAPACITY: LazyLock<u64> = LazyLock::new(|| (64 << 20) + (32 << 20) * crate::cores() as u64);
static CACHE: Mutex<Cache> = Mutex::new(Cache { pieces: BTreeMap::new(), by_age: VecDeque::new(), bytes: 0 });

struct Cache {
    /// Those of one object do not overlap.
    pieces: BTreeMap<Place, Arc<Piece>>,
    by_age: VecDeque<Place>,
    bytes: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    object: Fingerprint,
    start: u64,
}

/// Whoever wants its bytes first fetches them, and any others wait.
struct Piece {
    object: Object,
    range: Range<u64>,
    bytes: OnceLock<io::Result<Bytes>>,
}

impl Piece {
    fn fetch(&self) -> &io::Result<Bytes> {
        self.bytes.get_or_init(|| {
            let Object { address, version } = &self.object;
            let if_match = version.etag.as_deref().map(str::to_owned);
            let options = GetOptions { if_match, range: Some(self.range.clone().into()), ..GetOptions::default() };
            let bytes = wait(async { address.bucket.store.get_opts(&address.key, options).await?.bytes().await })?;
            let is_whole = bytes.len() as u64 == self.range.end - self.range.start;
            if is_whole { Ok(bytes) } else { Err(io::Error::other("the server sent only a part of it")) }
        })
    }

    fn cost(&self) -> u64 {
        self.range.end - self.range.start + PIECE_OVERHEAD
    }
}

impl Cache {
    fn piece_at(&self, place: Place) -> Option<&Arc<Piece>> {
        let (found, piece) = self.pieces.range(..=place).next_back()?;
        (found.object == place.object && piece.range.contains(&place.start)).then_some(piece)
    }

    /// The first offset from this place on that no piece holds.
    fn first_gap(&self, mut place: Place) -> u64 {
        while let Some(piece) = self.piece_at(place) {
            place.start = piece.range.end;
        }
        place.start
    }

    /// Adds pieces for the gaps in the range, and returns them.
    fn cover(&mut self, object: &Object, id: Fingerprint, range: Range<u64>) -> Vec<Arc<Piece>> {
        let mut added = Vec::new();
        let mut place = Place { object: id, start: range.start };
        let end = range.end.min(object.version.bytes);
        loop {
            place.start = self.first_gap(place);
            if place.start >= end {
                return added;
            }
            let next = self.pieces.range(place..).next().filter(|(next, _)| next.object == id);
            let gap_end = next.map_or(end, |(next, _)| next.start.min(end));
            let range = place.start..gap_end.min(place.start + PIECE_BYTES);
            let piece = Arc::new(Piece { object: object.clone(), range, bytes: OnceLock::new() });
            self.bytes += piece.cost();
            self.pieces.insert(place, piece.clone());
            self.by_age.push_back(place);
            added.push(piece);
        }
    }

    fn shrink(&mut self) {
        while self.bytes > *CAPACITY
            && let Some(oldest) = self.by_age.pop_front()
        {
            self.remove(oldest);
        }
    }

    fn remove(&mut self, place: Place) {
        self.bytes -= self.pieces.remove(&place).map_or(0, |piece| piece.cost());
    }
}

fn fetch_in_background(pieces: impl IntoIterator<Item = Arc<Piece>>) {
    for piece in pieces {
        // One that has left the cache by its turn is no longer wanted.
        let piece = Arc::downgrade(&piece);
        in_background(move || {
            if let Some(piece) = piece.upgrade() {
                piece.fetch();
            }
        });
    }
}

impl Object {
    pub fn reader(&self, wanted_end: u64) -> Reader {
        Reader { object: self.clone(), id: self.id(), wanted_end, run: Mutex::new(0..0) }
    }

    /// For the file that lies in this part of it.
    pub fn fetch_ahead(&self, file: Range<u64>, need: Need) {
        let start_bytes = match need {
            Need::Headers => HEADER_BYTES,
            Need::All => START_BYTES,
        };
        let start = file.start..file.end.min(file.start + start_bytes);
        let end = file.end.saturating_sub(HEADER_BYTES).max(start.end)..file.end;
        let ranges = if start.end == end.start { [file, 0..0] } else { [start, end] };
        let mut cache = lock(&CACHE);
        let added = ranges.map(|range| cache.cover(self, self.id(), range));
        cache.shrink();
        fetch_in_background(added.into_iter().flatten());
    }

    fn id(&self) -> Fingerprint {
        Fingerprint::of((&self.address.bucket.name, self.address.key.as_ref(), self.version.mark))
    }
}

pub struct Reader {
    object: Object,
    id: Fingerprint,
    wanted_end: u64,
    /// What has been read without a jump.
    run: Mutex<Range<u64>>,
}

impl Reader {
    /// How much from this read on is likely to be needed.
    fn window(&self, read: &Range<u64>) -> u64 {
        let mut run = lock(&self.run);
        let goes_on = (run.start..=run.end + SMALLEST_WINDOW).contains(&read.start);
        *run = if goes_on { run.start..run.end.max(read.end) } else { read.clone() };
        ((read.start - run.start) * WINDOW_GROWTH).clamp(SMALLEST_WINDOW, LARGEST_WINDOW)
    }
}

impl ReadAt for Reader {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if offset >= self.object.version.bytes || buffer.is_empty() {
            return Ok(0);
        }
        let read = offset..offset + (buffer.len() as u64).min(LARGEST_WINDOW);
        let window = self.window(&read);
        let place = Place { object: self.id, start: offset };

        let mut cache = lock(&CACHE);
        // Topping the window up only once half is used keeps requests large.
        if cache.first_gap(place) < offset + window / 2 {
            let end = (offset + window).min(self.wanted_end).max(read.end);
            let added = cache.cover(&self.object, self.id, offset..end);
            fetch_in_background(added.into_iter().filter(|piece| piece.range.start != offset));
        }
        let piece = cache.piece_at(place).expect("it has just been covered").clone();
        cache.shrink();
        drop(cache);

        match piece.fetch() {
            Ok(bytes) => (&bytes[(offset - piece.range.start) as usize..]).read(buffer),
            Err(error) => {
                lock(&CACHE).remove(Place { start: piece.range.start, ..place });
                Err(io::Error::new(error.kind(), error.to_string()))
            }
        }
    }
}
