//! Which of PyTorch's builds for CUDA suits a driver and a card.

use std::fmt;

use reelpack_models::LIBTORCH_VERSION;

/// Of CUDA, or a card's compute capability.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
}

const fn version(major: u32, minor: u32) -> Version {
    Version { major, minor }
}

impl Version {
    /// CUDA writes 12.8 as 12080.
    pub fn of_cuda(number: i64) -> Self {
        version(number as u32 / 1000, number as u32 % 1000 / 10)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

struct Wheel {
    cuda: Version,
    /// The first series of drivers that runs this major version of CUDA.
    driver_series: u32,
    oldest_card: Version,
    newest_card: Version,
}

/// Newest first, as PyTorch's RELEASE.md lists them for [`LIBTORCH_VERSION`].
const WHEELS: [Wheel; 3] = [
    Wheel { cuda: version(13, 0), driver_series: 580, oldest_card: version(7, 5), newest_card: version(12, 9) },
    Wheel { cuda: version(12, 8), driver_series: 525, oldest_card: version(7, 5), newest_card: version(12, 9) },
    Wheel { cuda: version(12, 6), driver_series: 525, oldest_card: version(5, 0), newest_card: version(9, 9) },
];

/// A card, and the driver that it is reached through.
#[derive(Clone, Copy)]
pub struct Hardware {
    /// The newest CUDA that the driver runs.
    pub driver: Version,
    pub capability: Version,
}

impl Hardware {
    /// Why the PyTorch that was built for this `cuda` cannot use the card, and what to install. A build that is none
    /// of the published ones is trusted.
    pub fn misfit(self, cuda: Version) -> Option<String> {
        let problem = self.problem_with(WHEELS.iter().find(|wheel| wheel.cuda == cuda)?)?;
        Some(format!("{problem}; {}", self.remedy()))
    }

    pub fn remedy(self) -> String {
        match WHEELS.iter().find(|wheel| self.problem_with(wheel).is_none()) {
            Some(Wheel { cuda: Version { major, minor }, .. }) => format!(
                "run `pip install --force-reinstall 'torch=={LIBTORCH_VERSION}.*' \
                 --index-url https://download.pytorch.org/whl/cu{major}{minor}`"
            ),
            None => format!("no published build of PyTorch {LIBTORCH_VERSION} suits this driver and card"),
        }
    }

    fn problem_with(self, wheel: &Wheel) -> Option<String> {
        let Self { driver, capability } = self;
        let Wheel { cuda, driver_series, oldest_card, newest_card } = *wheel;
        let needs = format!("this PyTorch, for CUDA {cuda}, needs");
        if driver.major < cuda.major {
            Some(format!("the driver runs CUDA {driver} at most, and {needs} driver {driver_series} or later"))
        } else if capability < oldest_card {
            Some(format!("the card has compute capability {capability}, and {needs} {oldest_card} or more"))
        } else if capability > newest_card {
            Some(format!("the card has compute capability {capability}, and {needs} {}.x or less", newest_card.major))
        } else {
            None
        }
    }
}
