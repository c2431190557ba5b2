//! Hashes that are written down: of what a file holds, and of what a result was made from.

use std::fmt;
use std::hash::Hash;
use std::path::Path;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use crate::file::read_pieces;
use crate::{Result, mount};

/// A 64-bit XXH3, written as `xxhsum -H3` prints it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Xxh3(pub(crate) u64);

impl Xxh3 {
    pub fn of(bytes: &[u8]) -> Self {
        Self(xxh3_64(bytes))
    }

    pub fn of_file(path: &Path) -> Result<Self> {
        if let Some(hash) = mount::quick_hash(path) {
            return Ok(hash);
        }
        let mut hasher = Xxh3Default::new();
        read_pieces(path, |piece| hasher.update(piece))?;
        Ok(Self::from(&hasher))
    }
}

impl From<&Xxh3Default> for Xxh3 {
    fn from(hasher: &Xxh3Default) -> Self {
        Self(hasher.digest())
    }
}

impl Serialize for Xxh3 {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:016x}", self.0))
    }
}

impl<'de> Deserialize<'de> for Xxh3 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(Hexadecimal).map(|number| Self(number as u64))
    }
}

/// Stands for everything that a result was made from. A result is stale exactly when none was
/// saved under the fingerprint of today's inputs; every stage and output goes by that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fingerprint(u128);

impl Fingerprint {
    pub fn of(inputs: impl Hash) -> Self {
        Self::of_each([inputs])
    }

    /// For inputs that are too many to collect.
    pub fn of_each(inputs: impl IntoIterator<Item = impl Hash>) -> Self {
        let mut hasher = Xxh3Default::new();
        inputs.into_iter().for_each(|input| input.hash(&mut hasher));
        Self(hasher.digest128())
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl Serialize for Fingerprint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Fingerprint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(Hexadecimal).map(Self)
    }
}

struct Hexadecimal;

impl Visitor<'_> for Hexadecimal {
    type Value = u128;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a hash in hexadecimal")
    }

    fn visit_str<E: de::Error>(self, digits: &str) -> Result<u128, E> {
        u128::from_str_radix(digits, 16).map_err(E::custom)
    }
}
