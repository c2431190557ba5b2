//! What is known of each video, and how its rows were made.

mod failure;
mod recipe;
mod settings;

pub use failure::{Cause, Failure};
pub use recipe::{Recipe, Scaler};
pub use settings::Identity;
