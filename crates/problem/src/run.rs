//! What a problem asks to be run.

use surestep_sa::Schedule;

/// The problem's own settings for a run. Those of a request take precedence.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Run {
    /// The step sizes.
    pub schedule: Option<Schedule>,
    /// The number of steps.
    pub steps: Option<u64>,
    /// The number of replicas of a simulation.
    pub replicas: Option<usize>,
    /// The seed of a simulation.
    pub seed: Option<u64>,
}
