//! Where the runs of a simulation are taken.

use std::fmt::Debug;

use surestep_sa::Error;

use crate::checked::Checked;

/// Why a back end cannot take a simulation. It reads as the rest of "… ran on the processor, because".
pub type Obstacle = Box<dyn std::error::Error + Send + Sync>;

/// Hardware that takes the runs of a [`Simulation`](crate::Simulation).
///
/// A replica draws the same path on every back end, and is measured in the same way. So their
/// samples agree to rounding, and can be [merged](crate::Samples::merge).
pub trait Backend: Debug + Send + Sync {
    /// Why it cannot take this simulation, which the [`Processor`](crate::Processor) then does.
    fn obstacle(&self, simulation: &Checked<'_>) -> Option<Obstacle>;

    /// Fills `records`, which holds a [record](Checked::offset) for each run, by replica and then
    /// by schedule. A value that overflows is written as infinite.
    ///
    /// It tells `progress` of the steps as they are done, which add up to replicas × steps, and it
    /// returns [`Error::Cancelled`] soon after the simulation [is cancelled](Checked::is_cancelled).
    fn run(
        &self,
        simulation: &Checked<'_>,
        records: &mut [f64],
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<(), Error>;
}
