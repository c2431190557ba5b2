//! Finds videos whose transcripts are nearly the same, as those of re-uploads are.
//!
//! MinHash over word 5-grams, in 14 bands of 8: transcripts that share half their 5-grams match one
//! time in 20, and those that share 85% match 99 times in 100.

use std::sync::LazyLock;

use rayon::prelude::*;
use reelpack_kernels::{Isa, vectorized};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Cue, is_unspaced};

const GRAM: usize = 5;
pub const BANDS: usize = 14;
const ROWS: usize = 8;

/// A hash of each band. Two transcripts match if they agree in any.
#[derive(Clone, Copy, Debug)]
pub struct Signature([u64; BANDS]);

/// Lower case, without accents or punctuation, with a space before and after each word.
/// In a script without spaces, each character counts as a word.
pub fn normalize<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    let mut plain = String::from(" ");
    let mut push = |c: char| {
        if c.is_alphanumeric() && !is_unspaced(c) {
            return plain.push(c);
        }
        if !plain.ends_with(' ') {
            plain.push(' ');
        }
        if c.is_alphanumeric() {
            plain.extend([c, ' ']);
        }
    };
    for text in texts {
        match text.is_ascii() {
            true => text.bytes().for_each(|byte| push(byte.to_ascii_lowercase() as char)),
            false => text.to_lowercase().nfd().filter(|&c| !is_combining_mark(c)).for_each(&mut push),
        }
        push(' ');
    }
    plain
}

impl Signature {
    /// `None` if the cues have fewer than `least` different 5-grams.
    pub fn of(cues: &[Cue], least: usize) -> Option<Self> {
        static SETUP: LazyLock<(Isa, [[u32; BANDS * ROWS]; 2])> = LazyLock::new(|| {
            (
                Isa::available()[0],
                [0, 1].map(|seed| std::array::from_fn(|k| xxh3_64_with_seed(&[k as u8], seed) as u32)),
            )
        });
        let plain = normalize(cues.iter().map(|cue| &*cue.text));
        // Recognisers disagree about numbers, so all count as one word.
        let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
        let mut words: Vec<u64> = plain
            .split_ascii_whitespace()
            .map(|word| if is_number(word) { 0 } else { xxh3_64(word.as_bytes()) })
            .collect();
        words.dedup_by(|a, b| *a == 0 && *b == 0);
        let grams: Vec<u32> = words.windows(GRAM).map(|gram| xxh3_64(bytemuck::cast_slice(gram)) as u32).collect();
        let mut different = Vec::new();
        let enough = grams.iter().any(|gram| {
            different.extend((!different.contains(gram)).then_some(gram));
            different.len() >= least
        });
        let ((isa, [factors, addends]), mut minima) = (&*SETUP, [u32::MAX; BANDS * ROWS]);
        vectorized(
            *isa,
            #[inline(always)]
            || {
                for gram in &grams {
                    for k in 0..BANDS * ROWS {
                        minima[k] = minima[k].min(gram.wrapping_mul(factors[k] | 1).wrapping_add(addends[k]));
                    }
                }
            },
        );
        enough.then(|| Self(std::array::from_fn(|band| xxh3_64(bytemuck::cast_slice(&minima[band * ROWS..][..ROWS])))))
    }

    pub fn shared_bands(&self, other: &Self) -> usize {
        self.0.iter().zip(&other.0).filter(|(a, b)| a == b).count()
    }
}

/// For each video, the first of its group: those that a chain of matches connects it with.
pub fn groups(signatures: &[Option<Signature>]) -> Vec<usize> {
    fn first(parents: &mut [usize], mut at: usize) -> usize {
        while parents[at] != at {
            parents[at] = parents[parents[at]];
            at = parents[at];
        }
        at
    }
    let mut parents: Vec<usize> = (0..signatures.len()).collect();
    for band in 0..BANDS {
        let mut hashes: Vec<_> = signatures
            .iter()
            .enumerate()
            .filter_map(|(at, signature)| Some((signature.as_ref()?.0[band], at)))
            .collect();
        hashes.par_sort_unstable();
        for pair in hashes.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
            let (a, b) = (first(&mut parents, pair[0].1), first(&mut parents, pair[1].1));
            parents[a.max(b)] = a.min(b);
        }
    }
    (0..parents.len()).map(|at| first(&mut parents, at)).collect()
}
