//! The parts of libtorch that `tch` does not reach, most of them on its CUDA side.

use std::ops::Deref;
use std::sync::OnceLock;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};
use tch::Tensor;
use tch::kind::Element;

/// `c10::cuda::CUDAStream`: a device's type and index, then an id. C++ passes it in two registers.
#[repr(C)]
#[derive(Clone, Copy)]
struct Stream([u64; 2]);

struct Streams {
    from_pool: unsafe extern "C" fn(high_priority: bool, card: i8) -> Stream,
    set_current: unsafe extern "C" fn(Stream),
}

static STREAMS: OnceLock<Streams> = OnceLock::new();

/// Loads the CUDA library, which the linker drops since no symbol of it is named, and returns the
/// number of visible cards. Call it before anything asks libtorch about CUDA.
pub fn load_cuda() -> Result<usize, libloading::Error> {
    // SAFETY: this is libtorch's own library, it stays loaded, and the signatures are those of 2.11.
    unsafe {
        let library = Library::open(Some("libtorch_cuda.so"), RTLD_LAZY | RTLD_GLOBAL)?;
        let library = Box::leak(Box::new(library));
        let from_pool = *library.get("_ZN3c104cuda17getStreamFromPoolEba")?;
        let set_current = *library.get("_ZN3c104cuda20setCurrentCUDAStreamENS0_10CUDAStreamE")?;
        STREAMS.get_or_init(|| Streams { from_pool, set_current });
    }
    Ok(tch::Cuda::device_count() as usize)
}

/// Gives the calling thread a stream of its own on this card, so that its uploads overlap with
/// other threads' kernels.
pub fn use_own_stream(card: usize) {
    let streams = STREAMS.get().expect("a card was found through `load_cuda`");
    // SAFETY: the card exists, so neither function throws.
    unsafe { (streams.set_current)((streams.from_pool)(false, card as i8)) }
}

fn start<T: Element>(tensor: &Tensor) -> *mut T {
    assert!(
        tensor.device() == tch::Device::Cpu && tensor.kind() == T::KIND && tensor.is_contiguous() && tensor.numel() > 0
    );
    tensor.data_ptr().cast()
}

/// The memory of a contiguous tensor on the host.
pub fn values<T: Element>(tensor: &Tensor) -> &[T] {
    // SAFETY: `start` checks the tensor; the caller changes it through no other handle meanwhile.
    unsafe { std::slice::from_raw_parts(start(tensor), tensor.numel()) }
}

pub fn values_mut<T: Element>(tensor: &mut Tensor) -> &mut [T] {
    // SAFETY: `start` checks the tensor; the caller keeps no other handle on this storage.
    unsafe { std::slice::from_raw_parts_mut(start(tensor), tensor.numel()) }
}

/// Weights that all lanes read.
pub struct Constant(pub Tensor);

// SAFETY: libtorch lets any number of threads read a tensor, and no layer writes to its weights.
unsafe impl Sync for Constant {}

impl Deref for Constant {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        &self.0
    }
}
