//! What is known of videos besides their text.

mod cell;
mod info;
mod readers;
mod table;

pub use info::{Info, InfoFiles};
pub use table::Table;
