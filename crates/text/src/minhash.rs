//! Finds videos whose transcripts are nearly the same, as those of re-uploads are.
//!
//! MinHash over word 5-grams, in 14 bands of 8: transcripts that share half their 5-grams match one
//! time in 20, and those that share 85% match 99 times in 100.

use std::array;
use std::sync::LazyLock;

use rayon::prelude::*;
use reelpack_kernels::{Isa, vectorized};
use reelpack_runtime::Groups;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::script::is_unspaced;
use crate::track::{Cue, Kind};

const GRAM: usize = 5;
/// Different ones, of about 20 words.
const LEAST_SPOKEN_GRAMS: usize = 16;
/// Written captions are often drawn from a template, or shared by all videos of a class.
const LEAST_WRITTEN_GRAMS: usize = 64;
pub const BANDS: usize = 14;
const ROWS: usize = 8;
const PERMUTATIONS: usize = BANDS * ROWS;

/// A hash of each band. Two transcripts match if they agree in any.
#[derive(Clone, Copy, Debug)]
pub struct Signature([u64; BANDS]);

impl Signature {
    /// `None` if the cues say so little that unrelated videos may say the same.
    pub fn of(cues: &[Cue], kind: Kind) -> Option<Self> {
        let least = match kind {
            Kind::Speech => LEAST_SPOKEN_GRAMS,
            Kind::Written => LEAST_WRITTEN_GRAMS,
        };
        let grams = gram_hashes(cues);
        if !has_different(&grams, least) {
            return None;
        }
        let minima = minima(&grams);
        let hash_of = |band: usize| xxh3_64(bytemuck::cast_slice(&minima[band * ROWS..][..ROWS]));
        Some(Self(array::from_fn(hash_of)))
    }

    pub fn shared_bands(&self, other: &Self) -> usize {
        self.0.iter().zip(&other.0).filter(|(a, b)| a == b).count()
    }
}

/// Lower case, without accents or punctuation, with a space before and after each word.
/// In a script without spaces, each character counts as a word.
pub fn normalize<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let mut plain = String::from(" ");
    let mut push = |c: char| {
        if c.is_alphanumeric() && !is_unspaced(c) {
            plain.push(c);
            return;
        }
        if !plain.ends_with(' ') {
            plain.push(' ');
        }
        if c.is_alphanumeric() {
            plain.extend([c, ' ']);
        }
    };
    for text in texts {
        if text.is_ascii() {
            text.bytes().for_each(|byte| push(byte.to_ascii_lowercase() as char));
        } else {
            text.to_lowercase().nfd().filter(|&c| !is_combining_mark(c)).for_each(&mut push);
        }
        push(' ');
    }
    plain
}

fn gram_hashes(cues: &[Cue]) -> Vec<u32> {
    // Recognisers disagree about numbers, so any run of them counts as this one word.
    const NUMBER: u64 = 0;
    let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
    let hash = |word: &str| if is_number(word) { NUMBER } else { xxh3_64(word.as_bytes()) };

    let plain = normalize(cues.iter().map(|cue| &*cue.text));
    let mut words: Vec<u64> = plain.split_ascii_whitespace().map(hash).collect();
    words.dedup_by(|a, b| *a == NUMBER && *b == NUMBER);
    words.windows(GRAM).map(|gram| xxh3_64(bytemuck::cast_slice(gram)) as u32).collect()
}

fn has_different(grams: &[u32], least: usize) -> bool {
    let mut different = Vec::new();
    for gram in grams {
        if !different.contains(gram) {
            different.push(*gram);
        }
        if different.len() >= least {
            return true;
        }
    }
    false
}

/// The least of the grams under each permutation.
fn minima(grams: &[u32]) -> [u32; PERMUTATIONS] {
    /// Each takes `x` to `x * factor + addend`, with an odd factor.
    struct Permutations {
        factors: [u32; PERMUTATIONS],
        addends: [u32; PERMUTATIONS],
    }
    static ISA: LazyLock<Isa> = LazyLock::new(|| Isa::available()[0]);
    static DRAWN: LazyLock<Permutations> = LazyLock::new(|| {
        let draw = |k: usize, seed| xxh3_64_with_seed(&[k as u8], seed) as u32;
        Permutations { factors: array::from_fn(|k| draw(k, 0) | 1), addends: array::from_fn(|k| draw(k, 1)) }
    });

    let Permutations { factors, addends } = &*DRAWN;
    let mut minima = [u32::MAX; PERMUTATIONS];
    vectorized(
        *ISA,
        #[inline(always)]
        || {
            for gram in grams {
                for k in 0..PERMUTATIONS {
                    minima[k] = minima[k].min(gram.wrapping_mul(factors[k]).wrapping_add(addends[k]));
                }
            }
        },
    );
    minima
}

/// For each video, the first of its group: those that a chain of matches connects it with.
pub fn groups(signatures: &[Option<Signature>]) -> Vec<usize> {
    groups_with(signatures, [])
}

/// The same, where these pairs of videos also count as matches.
pub fn groups_with(signatures: &[Option<Signature>], pairs: impl IntoIterator<Item = [usize; 2]>) -> Vec<usize> {
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    struct Band {
        hash: u64,
        video: usize,
    }
    let mut groups = Groups::new(signatures.len());
    pairs.into_iter().for_each(|[a, b]| groups.join(a, b));
    for band in 0..BANDS {
        let band_of =
            |video: usize| signatures[video].as_ref().map(|signature| Band { hash: signature.0[band], video });
        let mut bands: Vec<Band> = (0..signatures.len()).filter_map(band_of).collect();
        bands.par_sort_unstable();
        for [a, b] in bands.array_windows() {
            if a.hash == b.hash {
                groups.join(a.video, b.video);
            }
        }
    }
    groups.firsts()
}
