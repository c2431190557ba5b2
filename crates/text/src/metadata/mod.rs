//! What is known of videos besides their text.

mod info;

pub use info::{Info, InfoFiles};
