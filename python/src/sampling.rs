//! Orders, and whole batches that are built without the GIL.

use std::path::PathBuf;

use numpy::{PyArray1, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use reelpack_dataset::sampling::{self, Clip, ClipOptions, Draw, SpecialIds, Stage};
use reelpack_dataset::tokenizer::BERT;

use crate::arrays::Floats;
use crate::raise;
use crate::reading::Dataset;

#[pyclass(frozen)]
pub struct Order {
    inner: sampling::Order,
    sizes: Vec<usize>,
}

#[pymethods]
impl Order {
    #[new]
    fn new(sizes: Vec<usize>, stages: Vec<(u64, Vec<f64>)>, seed: u64, shuffle: bool) -> PyResult<Self> {
        let stages: Vec<Stage> = stages.into_iter().map(|(start, weights)| Stage { start, weights }).collect();
        Ok(Self { inner: sampling::Order::new(&sizes, &stages, seed, shuffle).map_err(raise)?, sizes })
    }
}

impl Order {
    /// The draws at these steps, and a batch that so far says where each came from.
    pub(crate) fn start_batch<'py>(
        &self,
        py: Python<'py>,
        sizes: Vec<usize>,
        steps: Vec<i64>,
    ) -> PyResult<(Vec<Draw>, Bound<'py, PyDict>)> {
        if sizes != self.sizes || steps.iter().any(|&step| step < 0) {
            return Err(PyValueError::new_err("a step is negative, or the order is of other sources"));
        }
        let draws: Vec<Draw> = steps.iter().map(|&step| self.inner.draw(step as u64)).collect();
        let batch = PyDict::new(py);
        batch.set_item("step", PyArray1::from_vec(py, steps))?;
        batch.set_item("source", PyArray1::from_iter(py, draws.iter().map(|draw| draw.source as i64)))?;
        batch.set_item("index", PyArray1::from_iter(py, draws.iter().map(|draw| draw.item as i64)))?;
        Ok((draws, batch))
    }
}

pub fn add_matrix<T: numpy::Element>(batch: &Bound<PyDict>, name: &str, values: Vec<T>, width: usize) -> PyResult<()> {
    let shape = [values.len() / width, width];
    batch.set_item(name, PyArray1::from_vec(batch.py(), values).reshape(shape)?)
}

#[pyclass(frozen, module = "reelpack._native")]
pub struct Clips {
    sources: Vec<sampling::Clips>,
    /// `None` for one clip, without an axis for it.
    per_video: Option<usize>,
}

#[pymethods]
impl Clips {
    #[new]
    fn new(
        datasets: Vec<Bound<Dataset>>,
        overlapped: bool,
        per_video: Option<usize>,
        options: ClipArguments,
    ) -> PyResult<Self> {
        let options = clip_options(overlapped, options);
        let sources = datasets.iter().map(|dataset| sampling::Clips::new(dataset.get().inner.clone(), options));
        let sources: Vec<_> = sources.collect::<Result<_, _>>().map_err(raise)?;
        let datasets: Vec<_> = sources.iter().map(sampling::Clips::dataset).collect();
        reelpack_dataset::Dataset::must_share_model(&datasets).map_err(raise)?;
        reelpack_dataset::Dataset::must_share_tokenizer(&datasets).map_err(raise)?;
        Ok(Self { sources, per_video })
    }

    fn sizes(&self) -> Vec<usize> {
        self.sources.iter().map(|source| source.dataset().len()).collect()
    }

    fn batch<'py>(&self, py: Python<'py>, order: &Order, steps: Vec<i64>) -> PyResult<Bound<'py, PyDict>> {
        let shape = self.sources.iter().map(sampling::Clips::shape).max().expect("an order has a source");
        let (videos, batch) = order.start_batch(py, self.sizes(), steps)?;
        let clips_of =
            |draw: &Draw| Vec::from_iter((0..self.per_video.unwrap_or(1)).map(|number| draw.variant(number)));
        let batch = clip_batch((videos.iter().flat_map(clips_of).collect(), batch), shape, |draw, clip| {
            self.sources[draw.source].fill(draw, clip);
            Ok(())
        })?;
        if let Some(per_video) = self.per_video {
            for name in ["vfeats", "vmasks", "caps", "cmasks"] {
                let clips = batch.as_any().get_item(name)?;
                let mut shape: Vec<usize> = clips.getattr("shape")?.extract()?;
                shape.splice(..1, [videos.len(), per_video]);
                batch.set_item(name, clips.call_method1("reshape", (shape,))?)?;
            }
        }
        Ok(batch)
    }
}

#[pyclass(frozen, module = "reelpack._native")]
pub struct Annotated(sampling::Annotated);

#[pymethods]
impl Annotated {
    #[new]
    fn new(
        py: Python,
        set: &str,
        paths: [PathBuf; 2],
        tokenizer: Option<&str>,
        options: ClipArguments,
    ) -> PyResult<Self> {
        let [annotations, features] = paths;
        let open = || {
            sampling::Annotated::new(
                &annotations,
                set.parse()?,
                &features,
                tokenizer.unwrap_or(BERT),
                clip_options(false, options),
            )
        };
        py.detach(open).map(Self).map_err(raise)
    }

    fn sizes(&self) -> Vec<usize> {
        vec![self.0.len()]
    }

    /// For each item, its video, its times and its texts.
    fn items(&self) -> Vec<Item<'_>> {
        self.0.items().map(|(clip, texts)| (&*clip.video, clip.span.map(Into::into), texts)).collect()
    }

    fn missing(&self) -> &[String] {
        &self.0.filmed().missing_videos
    }

    fn batch<'py>(&self, py: Python<'py>, order: &Order, steps: Vec<i64>) -> PyResult<Bound<'py, PyDict>> {
        clip_batch(order.start_batch(py, self.sizes(), steps)?, self.0.shape(), |draw, clip| self.0.fill(draw, clip))
    }
}

type Item<'a> = (&'a str, Option<(f64, f64)>, &'a [String]);
/// `max_video_len`, `max_len`, perhaps the ids of CLS, SEP and PAD, and `within_shot`.
pub type ClipArguments = (usize, usize, Option<[i32; 3]>, bool);

pub fn clip_options(
    overlapped: bool,
    (max_video_len, max_len, special_ids, within_shot): ClipArguments,
) -> ClipOptions {
    let special_ids = special_ids.map(|[cls, sep, pad]| SpecialIds { cls, sep, pad });
    ClipOptions { overlapped, within_shot, max_video_len, max_len, special_ids }
}

/// Adds the four arrays to a batch that has been started.
pub fn clip_batch<'py>(
    (draws, batch): (Vec<Draw>, Bound<'py, PyDict>),
    [rows, width, ids]: [usize; 3],
    fill: impl Fn(Draw, Clip) -> reelpack_dataset::Result<()> + Sync,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, count) = (batch.py(), draws.len());
    let (mut vfeats, mut vmasks) = (Floats::new(count * rows * width), vec![false; count * rows]);
    let (mut caps, mut cmasks) = (vec![0; count * ids], vec![false; count * ids]);
    let fill_one = |(at, &draw)| {
        let part = |len: usize| at * len..(at + 1) * len;
        let (vfeats, vmasks) = (&mut vfeats.as_mut_slice()[part(rows * width)], &mut vmasks[part(rows)]);
        fill(draw, Clip { vfeats, vmasks, caps: &mut caps[part(ids)], cmasks: &mut cmasks[part(ids)] })
    };
    py.detach(|| draws.iter().enumerate().try_for_each(fill_one)).map_err(raise)?;
    batch.set_item("vfeats", vfeats.into_array(py, &[count, rows, width])?)?;
    add_matrix(&batch, "vmasks", vmasks, rows)?;
    add_matrix(&batch, "caps", caps, ids)?;
    add_matrix(&batch, "cmasks", cmasks, ids).map(|()| batch)
}

#[pyclass(frozen, module = "reelpack._native")]
pub struct Windows(Vec<sampling::Windows>);

#[pymethods]
impl Windows {
    #[new]
    fn new(py: Python, datasets: Vec<Bound<Dataset>>, length: usize, separator: Option<i32>) -> PyResult<Self> {
        let datasets: Vec<_> = datasets.iter().map(|dataset| dataset.get().inner.clone()).collect();
        let blended: Vec<_> = datasets.iter().map(|dataset| &**dataset).collect();
        reelpack_dataset::Dataset::must_share_tokenizer(&blended).map_err(raise)?;
        py.detach(|| {
            datasets
                .into_iter()
                .map(|dataset| sampling::Windows::new(dataset, length, separator))
                .collect::<Result<_, _>>()
        })
        .map(Self)
        .map_err(raise)
    }

    fn sizes(&self) -> Vec<usize> {
        self.0.iter().map(sampling::Windows::len).collect()
    }

    fn batch<'py>(&self, py: Python<'py>, order: &Order, steps: Vec<i64>) -> PyResult<Bound<'py, PyDict>> {
        let (draws, batch) = order.start_batch(py, self.sizes(), steps)?;
        let window = self.0[0].window();
        let [mut ids, mut positions] = [(); 2].map(|()| vec![0; draws.len() * window]);
        py.detach(|| {
            for (draw, (ids, positions)) in draws.iter().zip(ids.chunks_mut(window).zip(positions.chunks_mut(window))) {
                self.0[draw.source].fill(draw.item, ids, positions);
            }
        });
        add_matrix(&batch, "input_ids", ids, window)?;
        add_matrix(&batch, "positions", positions, window).map(|()| batch)
    }
}

#[pyclass(frozen)]
pub struct Batches(sampling::Batches);

#[pymethods]
impl Batches {
    #[new]
    fn new(start: u64, end: u64, batch_size: u64, ranks: u64, drop_last: bool) -> PyResult<Self> {
        sampling::Batches::new(start..end, batch_size, ranks, drop_last).map(Self).map_err(raise)
    }

    fn count(&self, rank: u64) -> u64 {
        self.0.count(rank)
    }

    fn batch(&self, number: u64, rank: u64) -> Vec<u64> {
        self.0.batch(number, rank).collect()
    }

    fn round_end(&self, number: u64) -> u64 {
        self.0.round(number).end
    }
}
