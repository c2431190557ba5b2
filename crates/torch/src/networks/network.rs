//! What every video network is to the lane that runs it.

use tch::Tensor;

/// A network whose weights are on a device.
pub trait Network: Send + Sync {
    /// Takes bytes as `[clip][frame][row][column][rgb]`, and gives a row of floats for each clip. The row is not
    /// finite if an activation has overflowed.
    fn embed(&self, clips: &Tensor) -> Tensor;
}
