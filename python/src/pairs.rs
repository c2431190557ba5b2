//! Batches of captions with the rows of their times.

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use reelpack_dataset::sampling::{self, Pair, PairOptions};

use crate::raise;
use crate::reading::Dataset;
use crate::sampling::{ClipArguments, Order, add_matrix, clip_batch, clip_options};

#[pyclass(frozen, module = "reelpack._native")]
pub struct Pairs(Vec<sampling::Pairs>);

#[pymethods]
impl Pairs {
    #[new]
    fn new(
        py: Python,
        datasets: Vec<Bound<Dataset>>,
        tokenizer: Option<String>,
        takes_speech: bool,
        options: ClipArguments,
    ) -> PyResult<Self> {
        let datasets: Vec<_> = datasets.iter().map(|dataset| dataset.get().inner.clone()).collect();
        let options = PairOptions { clip: clip_options(false, options), tokenizer, takes_speech };
        let blended: Vec<_> = datasets.iter().map(|dataset| &**dataset).collect();
        reelpack_dataset::Dataset::must_share_model(&blended).map_err(raise)?;
        if options.tokenizer.is_none() {
            reelpack_dataset::Dataset::must_share_tokenizer(&blended).map_err(raise)?;
        }
        let open = || datasets.iter().map(|dataset| sampling::Pairs::new(dataset.clone(), &options)).collect();
        let sources: Vec<sampling::Pairs> = py.detach::<reelpack_dataset::Result<_>, _>(open).map_err(raise)?;
        Ok(Self(sources))
    }

    fn sizes(&self) -> Vec<usize> {
        self.0.iter().map(sampling::Pairs::len).collect()
    }

    fn batch<'py>(&self, py: Python<'py>, order: &Order, steps: Vec<i64>) -> PyResult<Bound<'py, PyDict>> {
        let (draws, batch) = order.start_batch(py, self.sizes(), steps)?;
        let pairs: Vec<Pair> = draws.iter().map(|draw| self.0[draw.source].pair(draw.item)).collect();
        batch.set_item("video", PyArray1::from_iter(py, pairs.iter().map(|pair| pair.video as i64)))?;
        add_matrix(&batch, "times", pairs.iter().flat_map(|pair| pair.seconds).collect(), 2)?;
        batch.set_item("text", Vec::from_iter(pairs.iter().map(|pair| pair.text)))?;
        let shape = self.0.iter().map(sampling::Pairs::shape).max().expect("an order has a source");
        clip_batch((draws, batch), shape, |draw, clip| self.0[draw.source].fill(draw.item, clip))
    }
}
