//! Datasets and ShardedTensors as NumPy arrays over their memory maps.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyIndexError, PyKeyError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString};
use reelpack_dataset::layout::Split;
use reelpack_dataset::npy::{Dtype, RowType};
use reelpack_dataset::shards::CueTensors;
use reelpack_dataset::{Cue, Cursor, Error, IoContext, MappedTensor, Rows, sharded};
use serde_json::Value;

use crate::{arrays, raise};

type Array<'py> = Bound<'py, PyAny>;

/// One split of a dataset. `dataset[index or id]` is (features, times, tokens), without copies.
#[pyclass(frozen, sequence, module = "reelpack")]
pub struct Dataset {
    pub inner: Arc<reelpack_dataset::Dataset>,
    ids: PyOnceLock<Py<PyAny>>,
    cursor: Mutex<Cursor>,
}

impl Dataset {
    fn index(&self, key: &Bound<PyAny>) -> PyResult<usize> {
        if let Ok(id) = key.cast::<PyString>() {
            return self.inner.index_of(id.to_str()?).ok_or_else(|| PyKeyError::new_err(id.to_string()));
        }
        let index: isize = key.extract()?;
        let len = self.inner.len();
        let from_start = if index < 0 { len.checked_add_signed(index) } else { Some(index as usize) };
        from_start
            .filter(|&index| index < len)
            .ok_or_else(|| PyIndexError::new_err(format!("no video {index} among {len}")))
    }

    /// Reads of one video in the tables, without the GIL.
    fn look_up<T: Send>(
        &self,
        key: &Bound<PyAny>,
        read: fn(&reelpack_dataset::Dataset, usize, &mut Cursor) -> reelpack_dataset::Result<T>,
    ) -> PyResult<T> {
        let index = self.index(key)?;
        // The cursor is only tried, since a forked process may find it locked for good.
        let found = key.py().detach(|| match self.cursor.try_lock() {
            Ok(mut cursor) => read(&self.inner, index, &mut cursor),
            Err(_) => read(&self.inner, index, &mut Cursor::default()),
        });
        found.map_err(raise)
    }
}

fn to_python<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Bool(flag) => flag.into_bound_py_any(py),
        Value::Number(number) if number.is_i64() => number.as_i64().into_bound_py_any(py),
        Value::Number(number) => number.as_f64().into_bound_py_any(py),
        Value::Array(items) => Vec::from_iter(items.iter().map(Value::as_str)).into_bound_py_any(py),
        text_or_null => text_or_null.as_str().into_bound_py_any(py),
    }
}

#[pymethods]
impl Dataset {
    #[new]
    #[pyo3(signature = (path, split = "train", prefix = None))]
    fn new(py: Python, path: PathBuf, split: &str, prefix: Option<&str>) -> PyResult<Self> {
        let named = Split::BOTH.into_iter().find(|known| known.name() == split);
        let split =
            named.ok_or_else(|| PyValueError::new_err(format!("the split is \"train\" or \"val\", not {split:?}")))?;
        let open =
            || reelpack_dataset::Dataset::open(&std::path::absolute(&path).or_cannot("open", &path)?, split, prefix);
        Ok(Self { inner: Arc::new(py.detach(open).map_err(raise)?), ids: PyOnceLock::new(), cursor: Mutex::default() })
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
        static CUE_TYPES: LazyLock<CueTensors<RowType>> = LazyLock::new(CueTensors::row_types);
        let video = this.get().inner.video(this.get().index(key)?);
        let len = video.times.len();
        let times = Rows { row_type: &CUE_TYPES.times, len, bytes: bytemuck::cast_slice(video.times) };
        let tokens = Rows { row_type: &CUE_TYPES.tokens, len, bytes: bytemuck::cast_slice(video.tokens) };
        // SAFETY: `this` is frozen, and keeps the maps.
        let view = |rows| unsafe { arrays::view(this.as_any(), rows) };
        Ok((view(video.features)?, view(times)?, view(tokens)?))
    }

    /// A video's captions, each whole, as they were published.
    fn texts(&self, key: &Bound<PyAny>) -> PyResult<Vec<String>> {
        Ok(self.look_up(key, reelpack_dataset::Dataset::cues)?.into_iter().map(|cue| cue.text).collect())
    }

    /// The same as (start, end, text), in seconds.
    fn cues(&self, key: &Bound<PyAny>) -> PyResult<Vec<(f64, f64, String)>> {
        let cues = self.look_up(key, reelpack_dataset::Dataset::cues)?;
        Ok(cues.into_iter().map(|Cue { start, end, text }| (start, end, text)).collect())
    }

    /// A video's shots as (start, end), in seconds; none if its pictures have not been analysed.
    fn shots(&self, key: &Bound<PyAny>) -> PyResult<Vec<(f64, f64)>> {
        Ok(self.look_up(key, reelpack_dataset::Dataset::shots)?.iter().map(|shot| (shot.start, shot.end)).collect())
    }

    /// A video's row of videos.parquet: where it came from, what it is, and the user's own columns.
    fn video<'py>(&self, key: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyDict>> {
        let row = PyDict::new(key.py());
        for (name, value) in self.look_up(key, reelpack_dataset::Dataset::provenance)? {
            row.set_item(name, to_python(key.py(), &value)?)?;
        }
        Ok(row)
    }

    #[getter]
    fn ids(&self, py: Python) -> PyResult<Py<PyAny>> {
        let freeze =
            || py.import("reelpack._frozen")?.call_method1("FrozenList", (self.inner.ids(),)).map(Bound::unbind);
        self.ids.get_or_try_init(py, freeze).map(|ids| ids.clone_ref(py))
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
            self.inner.split().name(),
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
