//! From the device that the user asked for to the cards that are there.

use reelpack_models::Device;
use reelpack_runtime::{Error, Result};

use crate::ffi;

/// The cards to use; none means the CPU.
pub fn cards(device: Device) -> Result<Vec<tch::Device>> {
    let numbers = match device {
        Device::Cpu => 0..0,
        Device::Auto => 0..ffi::load_cuda().unwrap_or(0),
        Device::Cuda(None) => 0..required_count()?,
        Device::Cuda(Some(card)) => {
            let count = required_count()?;
            if card >= count {
                return Err(no_cuda(&format!("there is no card {card} among the {count} that are visible")));
            }
            card..card + 1
        }
    };
    Ok(numbers.map(tch::Device::Cuda).collect())
}

/// The number of visible cards, of which there must be one.
fn required_count() -> Result<usize> {
    match ffi::load_cuda() {
        Err(error) => Err(no_cuda(&format!("this libtorch has no CUDA ({error})"))),
        Ok(0) => Err(no_cuda("no card is visible")),
        Ok(count) => Ok(count),
    }
}

fn no_cuda(cause: &str) -> Error {
    Error::Unavailable(format!(
        "CUDA was asked for, but {cause}; check nvidia-smi and CUDA_VISIBLE_DEVICES, or use --device cpu"
    ))
}

/// As `--device` spells it.
pub fn name(device: tch::Device) -> String {
    match device {
        tch::Device::Cuda(card) => format!("cuda:{card}"),
        _ => "cpu".into(),
    }
}
