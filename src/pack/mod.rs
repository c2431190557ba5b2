//! From feature files and captions to MMPT's lists and shards.

pub mod reuse;
pub mod shard;
pub mod split;
pub mod tokenize;
pub mod verify;
