//! From the device that the user asked for to the cards that can be used. A machine that has a GPU driver never
//! falls back to the CPU without a reason being given.

use reelpack_models::Device;
use reelpack_runtime::{Error, Result};

use crate::cuda::driver::Driver;
use crate::cuda::wheel::{Hardware, Version};
use crate::ffi;

const NO_CARD: &str = "no card is visible; check nvidia-smi and CUDA_VISIBLE_DEVICES";

#[derive(Default)]
pub struct Cards {
    /// None means the CPU.
    pub usable: Vec<tch::Device>,
    /// What to tell the user of those that are not used.
    pub notes: Vec<String>,
}

pub fn cards(device: Device) -> Result<Cards> {
    match device {
        Device::Cpu => Ok(Cards::default()),
        Device::Auto if Driver::get().is_none() => Ok(Cards::default()),
        Device::Auto => Ok(find(None).unwrap_or_else(|cause| Cards {
            usable: Vec::new(),
            notes: vec![format!("there is a GPU driver, but this runs on the CPU, since {cause}")],
        })),
        Device::Cuda(only) => find(only)
            .map_err(|cause| Error::Unavailable(format!("CUDA was asked for, but {cause}, or use --device cpu"))),
    }
}

/// At least one card, or why there is none.
fn find(only: Option<usize>) -> Result<Cards, String> {
    let visible = visible_cards()?;
    let count = visible.len();
    let wanted = match only {
        Some(card) if card >= count => {
            return Err(format!("there is no card {card} among the {count} that are visible; check nvidia-smi"));
        }
        Some(card) => card..card + 1,
        None => 0..count,
    };
    let first = visible[wanted.start];
    ffi::load_cuda().map_err(|error| format!("this libtorch has no CUDA ({error}); {}", first.remedy()))?;
    let cuda = Version::of_cuda(tch::utils::version_cudart());

    let mut cards = Cards::default();
    for card in wanted {
        match visible[card].misfit(cuda) {
            Some(misfit) => cards.notes.push(format!("cuda:{card} is not used, since {misfit}")),
            None => cards.usable.push(tch::Device::Cuda(card)),
        }
    }
    if let Some(misfit) = first.misfit(cuda).filter(|_| cards.usable.is_empty()) {
        return Err(misfit);
    }
    if !tch::Cuda::is_available() {
        return Err(format!("libtorch, for CUDA {cuda}, sees none of the driver's cards; {}", first.remedy()));
    }
    Ok(cards)
}

/// At least one.
fn visible_cards() -> Result<Vec<Hardware>, String> {
    let driver = Driver::get().ok_or(NO_CARD)?;
    let failed = |error| format!("the driver does not start ({error}); check nvidia-smi");
    let capabilities = driver.capabilities().map_err(failed)?;
    if capabilities.is_empty() {
        return Err(NO_CARD.into());
    }
    let version = driver.version().map_err(failed)?;
    Ok(capabilities.into_iter().map(|capability| Hardware { driver: version, capability }).collect())
}

/// As `--device` spells it.
pub fn name(device: tch::Device) -> String {
    match device {
        tch::Device::Cuda(card) => format!("cuda:{card}"),
        _ => "cpu".into(),
    }
}
