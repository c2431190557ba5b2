//! How many cores a job may use.

use std::num::NonZeroUsize;
use std::{env, thread};

/// All that the process may run on, or as many as Slurm has granted: not every cluster confines a job to those.
pub fn cores() -> usize {
    let available = thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    let granted = env::var("SLURM_CPUS_PER_TASK").ok().and_then(|count| count.trim().parse::<NonZeroUsize>().ok());
    granted.map_or(available, |granted| granted.min(available)).get()
}
