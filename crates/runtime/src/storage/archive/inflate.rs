//! Reads a deflated member at any offset. The inflater's state is kept at the start of each chunk that it has reached,
//! so going back costs one chunk, and memory stays far below the member's size.

use std::collections::VecDeque;
use std::io;
use std::sync::Mutex;

use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZFlush};
use reelpack_dataset::mount::ReadAt;

use super::member::Flaw;
use crate::storage::lock;

const SMALLEST_CHUNK: u64 = 256 << 10;
const LARGEST_CHUNK: u64 = 32 << 20;
/// Chunks grow so that a member has about so many. Each checkpoint takes 43 KB.
const USUAL_CHECKPOINTS: u64 = 512;
/// A demuxer goes back and forth between its tracks.
const KEPT_CHUNKS: usize = 4;
const INPUT_BYTES: usize = 64 << 10;

pub struct Inflated {
    packed: Box<dyn ReadAt>,
    len: u64,
    chunk_bytes: u64,
    progress: Mutex<Progress>,
}

struct Progress {
    /// One for the start of each chunk so far.
    checkpoints: Vec<Checkpoint>,
    /// The latest first.
    chunks: VecDeque<Chunk>,
}

#[derive(Clone)]
struct Checkpoint {
    state: Box<InflateState>,
    packed_offset: u64,
}

struct Chunk {
    number: usize,
    bytes: Vec<u8>,
}

impl Inflated {
    pub fn new(packed: Box<dyn ReadAt>, len: u64) -> Self {
        let start = Checkpoint { state: InflateState::new_boxed(DataFormat::Raw), packed_offset: 0 };
        let progress = Mutex::new(Progress { checkpoints: vec![start], chunks: VecDeque::new() });
        Self { packed, len, chunk_bytes: (len / USUAL_CHECKPOINTS).clamp(SMALLEST_CHUNK, LARGEST_CHUNK), progress }
    }

    /// Its checkpoint must be there.
    fn inflate_chunk(&self, number: usize, progress: &mut Progress) -> io::Result<()> {
        let mut checkpoint = progress.checkpoints[number].clone();
        let len = self.chunk_bytes.min(self.len - number as u64 * self.chunk_bytes);
        let mut bytes = vec![0; len as usize];
        let mut input = vec![0; INPUT_BYTES];
        let mut filled = 0;
        while filled < bytes.len() {
            let read = self.packed.read_at(&mut input, checkpoint.packed_offset)?;
            let step = inflate(&mut checkpoint.state, &input[..read], &mut bytes[filled..], MZFlush::None);
            if step.bytes_consumed + step.bytes_written == 0 {
                return Err(Flaw::Damaged.into());
            }
            checkpoint.packed_offset += step.bytes_consumed as u64;
            filled += step.bytes_written;
        }
        if number + 1 == progress.checkpoints.len() {
            progress.checkpoints.push(checkpoint);
        }
        progress.chunks.truncate(KEPT_CHUNKS - 1);
        progress.chunks.push_front(Chunk { number, bytes });
        Ok(())
    }
}

impl ReadAt for Inflated {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if offset >= self.len {
            return Ok(0);
        }
        let number = (offset / self.chunk_bytes) as usize;
        let mut progress = lock(&self.progress);
        loop {
            if let Some(chunk) = progress.chunks.iter().find(|chunk| chunk.number == number) {
                return io::Read::read(&mut &chunk.bytes[(offset % self.chunk_bytes) as usize..], buffer);
            }
            let nearest = number.min(progress.checkpoints.len() - 1);
            self.inflate_chunk(nearest, &mut progress)?;
        }
    }
}
