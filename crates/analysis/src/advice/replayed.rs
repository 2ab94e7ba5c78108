//! Steps judged by one pass through a recording, in order.

use surestep_replay::Replay;

use super::simulated::WIDTH;
use crate::error::Error;
use crate::monitor::Monitor;
use crate::search::{Objective, Position, Space, Trial};

/// A replay has a burst if an output error passes this many times the largest desired sample.
pub const BURST_OVER_DESIRED: f64 = 3.0;
/// The consecutive parts of a pass that are resampled for the interval of the best step.
const PARTS: usize = 16;

#[derive(Clone)]
pub struct Replayed<'a> {
    pub replay: Replay<'a>,
    /// The size of an output error that is a burst.
    pub burst: f64,
    pub monitor: Monitor<'a>,
}

impl Objective for Replayed<'_> {
    fn width(&self) -> usize {
        WIDTH
    }

    /// The bound on what another pass can gain is several times what it does gain.
    fn tolerance(&self) -> f64 {
        0.05
    }

    fn seconds(&self) -> f64 {
        self.replay.seconds_per_schedule()
    }

    /// The error is the whole output error, not its excess over the Wiener filter's.
    fn trials(&self, space: &Space, positions: &[Position]) -> Result<Vec<Trial>, Error> {
        let passes = self
            .monitor
            .replay(&self.replay, &space.schedules(positions)?)?;
        let trial = |pass: surestep_replay::Replayed| Trial {
            bursts: pass.largest_error > self.burst,
            parts: pass
                .energies
                .chunks(pass.energies.len().div_ceil(PARTS))
                .map(|part| part.iter().sum())
                .collect(),
            ..Trial::expected(pass.mean_squared_error)
        };
        Ok(passes.into_iter().map(trial).collect())
    }
}
