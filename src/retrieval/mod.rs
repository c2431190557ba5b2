//! What texts find among stored features: moments by [`search`], and a benchmark's scores by [`eval`].

pub mod eval;
pub mod search;
