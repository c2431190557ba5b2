//! From feature files and captions to MMPT's lists and shards.

pub mod reuse;
pub mod shard;
pub mod split;
pub mod tokenize;
mod tokenizer;
pub mod verify;

pub use tokenizer::Tokenizer;
