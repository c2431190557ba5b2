//! Datasets and ShardedTensors as NumPy arrays over their memory maps.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::{PyIndexError, PyKeyError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};
use reelpack_dataset::layout::{CUE_TOKENS, Split};
use reelpack_dataset::npy::{Dtype, RowType};
use reelpack_dataset::{Error, IoContext, MappedTensor, Rows, sharded};

use crate::{arrays, raise};

type Array<'py> = Bound<'py, PyAny>;

/// One split of a dataset. `dataset[index or id]` is (features, times, tokens), without copies.
#[pyclass(frozen, sequence, module = "reelpack")]
pub struct Dataset {
    pub inner: Arc<reelpack_dataset::Dataset>,
    split: Split,
    ids: pyo3::sync::PyOnceLock<Py<PyList>>,
}

#[pymethods]
impl Dataset {
    #[new]
    #[pyo3(signature = (path, split = "train", prefix = None))]
    fn new(py: Python, path: PathBuf, split: &str, prefix: Option<&str>) -> PyResult<Self> {
        let named = Split::BOTH.into_iter().find(|known| known.to_string() == split);
        let split =
            named.ok_or_else(|| PyValueError::new_err(format!("the split is \"train\" or \"val\", not {split:?}")))?;
        let open =
            || reelpack_dataset::Dataset::open(&std::path::absolute(&path).or_cannot("open", &path)?, split, prefix);
        Ok(Self { inner: Arc::new(py.detach(open).map_err(raise)?), split, ids: pyo3::sync::PyOnceLock::new() })
    }

    fn __len__(&self) -> usize {
        self.inner.len()
    }

    fn __contains__(&self, id: &str) -> bool {
        self.inner.index_of(id).is_some()
    }

    fn __getitem__<'py>(
        this: &Bound<'py, Self>,
        key: &Bound<'py, PyAny>,
    ) -> PyResult<(Array<'py>, Array<'py>, Array<'py>)> {
        static CUE_TYPES: LazyLock<[RowType; 2]> =
            LazyLock::new(|| [RowType::new(Dtype::F32, &[2]), RowType::new(Dtype::I32, &[CUE_TOKENS])]);
        let dataset = &this.get().inner;
        let index = match key.cast::<PyString>() {
            Ok(id) => dataset.index_of(id.to_str()?).ok_or_else(|| PyKeyError::new_err(id.to_string()))?,
            Err(_) => {
                let index: isize = key.extract()?;
                let from_start = if index < 0 { dataset.len().checked_add_signed(index) } else { Some(index as usize) };
                from_start
                    .filter(|&index| index < dataset.len())
                    .ok_or_else(|| PyIndexError::new_err(format!("no video {index} among {}", dataset.len())))?
            }
        };
        let video = dataset.video(index);
        let cues = |kind: usize, bytes| Rows { row_type: &CUE_TYPES[kind], len: video.times.len(), bytes };
        // SAFETY: `this` is frozen, and keeps the maps.
        let view = |rows| unsafe { arrays::view(this.as_any(), rows) };
        Ok((
            view(video.features)?,
            view(cues(0, bytemuck::cast_slice(video.times)))?,
            view(cues(1, bytemuck::cast_slice(video.tokens)))?,
        ))
    }

    #[getter]
    fn ids(&self, py: Python) -> PyResult<Py<PyList>> {
        self.ids
            .get_or_try_init(py, || PyList::new(py, self.inner.ids()).map(Bound::unbind))
            .map(|ids| ids.clone_ref(py))
    }

    #[getter]
    fn rows_per_second(&self) -> f64 {
        self.inner.rows_per_second()
    }

    #[getter]
    fn prefix(&self) -> Option<&str> {
        self.inner.prefix()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<impl IntoPyObject<'py>> {
        let arguments = (
            self.inner.folder().to_owned(),
            self.split.to_string(),
            self.prefix().map(str::to_owned),
            self.inner.fingerprint(),
        );
        Ok((py.import("reelpack._native")?.getattr("restore_dataset")?, arguments))
    }
}

/// Opens a pickled dataset again, which must still be the same.
#[pyfunction]
pub fn restore_dataset(
    py: Python,
    path: PathBuf,
    split: &str,
    prefix: Option<&str>,
    fingerprint: u64,
) -> PyResult<Dataset> {
    let dataset = Dataset::new(py, path, split, prefix)?;
    if dataset.inner.fingerprint() != fingerprint {
        return Err(raise(Error::invalid(
            dataset.inner.folder(),
            "was built again after it had been opened; restart the training",
        )));
    }
    Ok(dataset)
}

#[pyclass(frozen)]
struct Mapping(MappedTensor);

/// A ShardedTensor's data, mapped, and its starts.
#[pyfunction]
pub fn load_tensor<'py>(py: Python<'py>, path: PathBuf) -> PyResult<(Array<'py>, Bound<'py, PyArray1<i64>>)> {
    let owner = Bound::new(py, Mapping(MappedTensor::open(&path).map_err(raise)?))?;
    let tensor = &owner.get().0;
    // SAFETY: `owner` is frozen, and keeps the map.
    Ok((unsafe { arrays::view(owner.as_any(), tensor.data()) }?, PyArray1::from_slice(py, tensor.starts())))
}

#[pyfunction]
pub fn save_tensor(
    path: PathBuf,
    bytes: PyReadonlyArray1<u8>,
    descriptor: &str,
    row_shape: Vec<usize>,
    lengths: Vec<usize>,
) -> PyResult<()> {
    let dtype = Dtype::from_descriptor(descriptor)
        .ok_or_else(|| PyValueError::new_err(format!("the dtype {descriptor} cannot be saved")))?;
    let (row_type, bytes) = (RowType::new(dtype, &row_shape), bytes.as_slice()?);
    if lengths.iter().map(|&rows| rows as u128 * u128::from(row_type.bytes())).sum::<u128>() != bytes.len() as u128 {
        return Err(PyValueError::new_err("the starts do not span the data"));
    }
    sharded::write(&path, &row_type, lengths, |file| file.append(bytes)).map(drop).map_err(raise)
}
