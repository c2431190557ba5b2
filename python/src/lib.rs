//! `reelpack._native`: converts between Python's types and those of `reelpack-dataset`.

#[allow(unsafe_code)]
mod arrays;
mod pairs;
#[allow(unsafe_code)]
mod reading;
mod sampling;

use pyo3::exceptions::{PyFileNotFoundError, PyOSError, PyValueError};
use pyo3::prelude::*;
use reelpack_dataset::Error;

pyo3::create_exception!(
    reelpack,
    DatasetError,
    PyValueError,
    "A file of the dataset is damaged, or does not fit the others."
);

fn raise(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        _ if error.is_not_found() => PyFileNotFoundError::new_err(message),
        Error::Io { .. } => PyOSError::new_err(message),
        Error::Argument(_) => PyValueError::new_err(message),
        _ => DatasetError::new_err(message),
    }
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::DatasetError;
    #[pymodule_export]
    use super::pairs::Pairs;
    #[pymodule_export]
    use super::reading::{Dataset, load_tensor, restore_dataset, save_tensor};
    #[pymodule_export]
    use super::sampling::{Annotated, Batches, Clips, Order, Windows};

    /// Where `cargo build` puts the program, in the checkout that this was built from.
    #[pymodule_export]
    const BUILT_BESIDE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/release");
}
