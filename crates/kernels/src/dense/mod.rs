//! The layers of a transformer, on a [`Matrix`] with a row for each token.
//!
//! A [`Dense`] layer applies the norm or activation before it while it rounds its input, and adds its result to
//! the residual while that is still in registers. So a token is read once and written once for each product.

mod activate;
mod attention;
mod cache;
mod elementwise;
mod layer;
mod matrix;
mod operands;
mod product;

pub use attention::{Attention, Sight};
pub use cache::Cache;
pub use elementwise::{Activation, Norm};
pub use layer::{Before, Dense};
pub use matrix::Matrix;
