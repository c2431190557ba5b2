//! The parts of libtorch that `tch` does not reach, most of them on its CUDA side.
//!
//! No function here gives out a reference into a tensor: any shallow clone or view could write behind it.

use std::ops::Deref;
use std::sync::OnceLock;
use std::{ptr, slice};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};
use reelpack_kernels::{Conv, Scratch, Shape};
use tch::kind::Element;
use tch::{Device, Kind, Tensor};

/// `c10::cuda::CUDAStream`: a device's type and index, then an id. C++ passes it in two registers.
#[repr(C)]
#[derive(Clone, Copy)]
struct Stream([u64; 2]);

struct Streams {
    from_pool: unsafe extern "C" fn(high_priority: bool, card: i8) -> Stream,
    set_current: unsafe extern "C" fn(Stream),
}

static STREAMS: OnceLock<Streams> = OnceLock::new();

/// Loads the CUDA library, which the linker drops since no symbol of it is named. Call it before anything asks
/// libtorch about CUDA.
pub fn load_cuda() -> Result<(), libloading::Error> {
    // SAFETY: this is libtorch's own library, it stays loaded, and the signatures are those of 2.11.
    unsafe {
        let library = Library::open(Some("libtorch_cuda.so"), RTLD_LAZY | RTLD_GLOBAL)?;
        let library = Box::leak(Box::new(library));
        let from_pool = *library.get("_ZN3c104cuda17getStreamFromPoolEba")?;
        let set_current = *library.get("_ZN3c104cuda20setCurrentCUDAStreamENS0_10CUDAStreamE")?;
        STREAMS.get_or_init(|| Streams { from_pool, set_current });
    }
    Ok(())
}

/// Gives the calling thread a stream of its own on this card, so that its uploads overlap with
/// other threads' kernels.
pub fn use_own_stream(card: usize) {
    let streams = STREAMS.get().expect("a card was found through `load_cuda`");
    // SAFETY: the card exists, so neither function throws.
    unsafe { (streams.set_current)((streams.from_pool)(false, card as i8)) }
}

/// Where the values of a contiguous tensor on the host begin.
fn start<T: Element>(tensor: &Tensor) -> *mut T {
    assert!(tensor.device() == Device::Cpu && tensor.kind() == T::KIND && tensor.is_contiguous() && tensor.numel() > 0);
    tensor.data_ptr().cast()
}

/// Copies `bytes` into a tensor of bytes on the host, from `offset` on.
pub fn write_bytes(tensor: &mut Tensor, offset: usize, bytes: &[u8]) {
    let start = start::<u8>(tensor);
    assert!(offset <= tensor.numel() && bytes.len() <= tensor.numel() - offset, "the bytes do not fit");
    // SAFETY: the target lies within the tensor, and no reference points into one, so `bytes` lies elsewhere.
    unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), start.add(offset), bytes.len()) }
}

/// Runs one of our kernels on contiguous floats on the host, which are `[clip][frame][row][column][channel]` or
/// `[picture][row][column][channel]`.
pub fn convolve(conv: &Conv, input: &Tensor, scratch: &mut Scratch) -> Tensor {
    let mut size = input.size();
    // Pictures go through together, as the frames of one clip.
    let clips = if size.len() == 5 { size[0] as usize } else { 1 };
    let [frames, rows, columns, _] = size.last_chunk().expect("four axes or five").map(|len| len as usize);
    let shape = Shape { frames, rows, columns };
    *size.last_mut().expect("an axis of channels") = conv.channels() as i64;
    let output = Tensor::empty(&size, (Kind::Float, Device::Cpu));

    // SAFETY: `start` checks the tensor. While the slice lives, this thread runs only the kernel, which touches no
    // tensor, and a lane shares no activation with another thread.
    let inputs = unsafe { slice::from_raw_parts(start::<f32>(input), input.numel()) };
    // SAFETY: `output` was just allocated, so nothing else has a handle on it. The kernel only writes to it.
    let outputs = unsafe { slice::from_raw_parts_mut(start::<f32>(&output), output.numel()) };
    let inputs_by_clip = inputs.chunks(inputs.len() / clips);
    let outputs_by_clip = outputs.chunks_mut(outputs.len() / clips);
    for (from, to) in inputs_by_clip.zip(outputs_by_clip) {
        conv.apply_interleaved(from, shape, to, scratch);
    }
    output
}

/// A tensor that any thread may read, such as weights that all lanes share.
pub struct Constant(pub Tensor);

// SAFETY: libtorch lets any number of threads read a tensor, and no layer writes to one that it shares.
unsafe impl Sync for Constant {}

impl Deref for Constant {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        &self.0
    }
}
