//! NVIDIA's driver, which can tell what is wrong where libtorch only sees no card.

use std::ffi::{CStr, c_char, c_int};
use std::ptr;
use std::sync::OnceLock;

use libloading::Library;

use super::wheel::Version;

const CAPABILITY_MAJOR: c_int = 75;
const CAPABILITY_MINOR: c_int = 76;
const NO_DEVICE: Status = 100;

/// `CUresult`; 0 is success.
type Status = c_int;

pub struct Driver {
    init: unsafe extern "C" fn(flags: u32) -> Status,
    version: unsafe extern "C" fn(*mut c_int) -> Status,
    card_count: unsafe extern "C" fn(*mut c_int) -> Status,
    attribute: unsafe extern "C" fn(*mut c_int, attribute: c_int, card: c_int) -> Status,
    describe: unsafe extern "C" fn(Status, *mut *const c_char) -> Status,
    _library: Library,
}

impl Driver {
    /// `None` if the machine has none.
    pub fn get() -> Option<&'static Self> {
        static DRIVER: OnceLock<Option<Driver>> = OnceLock::new();
        DRIVER.get_or_init(|| Self::open().ok()).as_ref()
    }

    fn open() -> Result<Self, libloading::Error> {
        // SAFETY: the signatures are those of cuda.h, and the library lives as long as the pointers.
        unsafe {
            let library = Library::new("libcuda.so.1")?;
            Ok(Self {
                init: *library.get("cuInit")?,
                version: *library.get("cuDriverGetVersion")?,
                card_count: *library.get("cuDeviceGetCount")?,
                attribute: *library.get("cuDeviceGetAttribute")?,
                describe: *library.get("cuGetErrorString")?,
                _library: library,
            })
        }
    }

    /// The newest CUDA that it runs.
    pub fn version(&self) -> Result<Version, String> {
        let mut number = 0;
        // SAFETY: it writes one integer.
        self.check(unsafe { (self.version)(&mut number) })?;
        Ok(Version::of_cuda(number.into()))
    }

    /// The compute capability of each visible card.
    pub fn capabilities(&self) -> Result<Vec<Version>, String> {
        // SAFETY: it takes no pointer.
        match unsafe { (self.init)(0) } {
            NO_DEVICE => return Ok(Vec::new()),
            status => self.check(status)?,
        }
        let mut count = 0;
        // SAFETY: it writes one integer.
        self.check(unsafe { (self.card_count)(&mut count) })?;
        (0..count as usize).map(|card| self.capability(card)).collect()
    }

    pub fn capability(&self, card: usize) -> Result<Version, String> {
        let read = |attribute| {
            let mut value = 0;
            // SAFETY: it writes one integer, and refuses a card that is not there.
            self.check(unsafe { (self.attribute)(&mut value, attribute, card as c_int) }).map(|()| value as u32)
        };
        Ok(Version { major: read(CAPABILITY_MAJOR)?, minor: read(CAPABILITY_MINOR)? })
    }

    fn check(&self, status: Status) -> Result<(), String> {
        if status == 0 {
            return Ok(());
        }
        let mut text = ptr::null();
        // SAFETY: it writes a pointer to a static string, or null for a status that it does not know.
        let text = unsafe {
            (self.describe)(status, &mut text);
            if text.is_null() { c"unknown" } else { CStr::from_ptr(text) }
        };
        Err(format!("CUDA error {status}, {}", text.to_string_lossy()))
    }
}
