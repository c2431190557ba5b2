//! NumPy arrays over memory that Rust owns: mapped shards, and batch buffers that are used again.

use std::ptr::null_mut;
use std::sync::Mutex;

use numpy::npyffi::{self, NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API, npy_intp};
use numpy::{PyArrayDescr, PyArrayDescrMethods};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use reelpack_dataset::Rows;
use reelpack_dataset::npy::Dtype;

/// Buffers kept for the next batches.
const SPARE_BUFFERS: usize = 4;

/// A read-only array over `rows`.
///
/// # Safety
/// The bytes must stay where they are for as long as `owner` lives.
pub unsafe fn view<'py>(owner: &Bound<'py, PyAny>, rows: Rows) -> PyResult<Bound<'py, PyAny>> {
    let shape: Vec<usize> = [rows.len].into_iter().chain(rows.row_type.shape.iter().copied()).collect();
    unsafe { wrap(owner, rows.bytes.as_ptr().cast_mut(), rows.row_type.dtype, &shape, 0) }
}

unsafe fn wrap<'py>(
    owner: &Bound<'py, PyAny>,
    data: *mut u8,
    dtype: Dtype,
    shape: &[usize],
    flags: i32,
) -> PyResult<Bound<'py, PyAny>> {
    static DESCRIPTORS: PyOnceLock<Vec<Py<PyArrayDescr>>> = PyOnceLock::new();
    let py = owner.py();
    let describe = |dtype: &Dtype| PyArrayDescr::new(py, dtype.descriptor()).map(Bound::unbind);
    let descriptor = &DESCRIPTORS.get_or_try_init(py, || Dtype::ALL.iter().map(describe).collect())?[dtype as usize];
    // SAFETY: the caller vouches for the memory. NumPy copies the shape, and takes over the
    // references to the descriptor and the owner.
    unsafe {
        let (class, descriptor) =
            (npyffi::get_type_object(py, NpyTypes::PyArray_Type), descriptor.bind(py).clone().into_dtype_ptr());
        let (axes, shape) = (shape.len() as i32, shape.as_ptr().cast::<npy_intp>().cast_mut());
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            class,
            descriptor,
            axes,
            shape,
            null_mut(),
            data.cast(),
            flags,
            null_mut(),
        );
        let array = Bound::from_owned_ptr_or_err(py, array)?;
        PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_ptr().cast(), owner.clone().into_ptr());
        Ok(array)
    }
}

static SPARE: Mutex<Vec<Vec<f32>>> = Mutex::new(Vec::new());

/// Floats that go back to a pool once Python has let go of them: fresh pages cost more than
/// filling a batch does.
#[pyclass(frozen)]
pub struct Floats(Vec<f32>);

impl Floats {
    /// With unspecified content. The pool is only tried, since a forked process may find it locked for good.
    pub fn new(len: usize) -> Self {
        let spare = SPARE
            .try_lock()
            .ok()
            .and_then(|mut spare| spare.iter().position(|buffer| buffer.len() == len).map(|at| spare.remove(at)));
        Self(spare.unwrap_or_else(|| vec![0.0; len]))
    }

    pub fn as_mut_slice(&mut self) -> &mut [f32] {
        &mut self.0
    }

    pub fn into_array<'py>(mut self, py: Python<'py>, shape: &[usize]) -> PyResult<Bound<'py, PyAny>> {
        assert_eq!(shape.iter().product::<usize>(), self.0.len());
        let data = self.0.as_mut_ptr().cast();
        // SAFETY: the buffer fits the shape, and Rust does not touch it until its owner is dropped.
        unsafe { wrap(Bound::new(py, self)?.as_any(), data, Dtype::F32, shape, NPY_ARRAY_WRITEABLE) }
    }
}

impl Drop for Floats {
    fn drop(&mut self) {
        if let Ok(mut spare) = SPARE.try_lock() {
            spare.insert(0, std::mem::take(&mut self.0));
            spare.truncate(SPARE_BUFFERS);
        }
    }
}
