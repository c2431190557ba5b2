//! The sound that goes with a span of a video. Only that of the latest spans is held.

use std::collections::VecDeque;
use std::path::Path;

use reelpack_dataset::store::Failure;

use crate::sound::{STEREO_RATE, SoundReader};

/// Left and right.
pub type Stereo = [f32; 2];

pub struct Soundtrack {
    reader: SoundReader,
    pieces: VecDeque<Piece>,
    has_ended: bool,
}

struct Piece {
    /// The number of its first sample in the video.
    first: usize,
    samples: Vec<Stereo>,
}

impl Piece {
    fn end(&self) -> usize {
        self.first + self.samples.len()
    }
}

impl Soundtrack {
    /// `None` if the video has no sound.
    pub fn open(path: &Path) -> Result<Option<Self>, Failure> {
        let reader = SoundReader::open(path, |_| false)?.map(SoundReader::in_stereo);
        Ok(reader.map(|reader| Self { reader, pieces: VecDeque::new(), has_ended: false }))
    }

    /// Silence fills any gap. No later call may ask for what lies before `forgettable`.
    pub fn between(&mut self, span: [f64; 2], forgettable: f64) -> Result<Vec<Stereo>, Failure> {
        let [start, end] = span.map(sample_at);
        let oldest = sample_at(forgettable).min(start);
        while !self.has_ended && self.pieces.back().is_none_or(|piece| piece.end() < end) {
            let sound = self.reader.read()?;
            self.has_ended = sound.is_none();
            let piece =
                sound.map(|it| Piece { first: sample_at(it.start), samples: it.samples.as_chunks().0.to_vec() });
            self.pieces.extend(piece);
            while self.pieces.pop_front_if(|piece| piece.end() < oldest).is_some() {}
        }
        let mut samples = vec![[0.0; 2]; end - start];
        for piece in self.pieces.iter().filter(|piece| piece.first < end && piece.end() > start) {
            let [from, to] = [piece.first.max(start), piece.end().min(end)];
            samples[from - start..to - start].copy_from_slice(&piece.samples[from - piece.first..to - piece.first]);
        }
        Ok(samples)
    }
}

fn sample_at(seconds: f64) -> usize {
    (seconds * f64::from(STEREO_RATE)).round() as usize
}
