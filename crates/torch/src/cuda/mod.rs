//! What NVIDIA's own libraries do for us beside libtorch. Each is opened at run time, so none is needed to build.

#[allow(unsafe_code)]
pub mod driver;
pub mod wheel;
