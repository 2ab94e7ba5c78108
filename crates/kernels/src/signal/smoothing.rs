//! The steps over which a long filter's output error is averaged.
//!
//! One squared error says little of its mean, and few runs of a long filter are affordable. But such a
//! filter learns slowly: with `d` taps, its error falls by a factor of `e` in no fewer than about `d`
//! steps, once the first transient has passed. So the mean over the steps from `n − k` to `n + k`, with
//! `k` at most `d/8` and `n/32`, is within about 0.3% of the error at `n`, and far less noisy.

use surestep_sa::ScheduleShape;
use surestep_sa::source::SignalModel;

use crate::job::Plan;

/// A window is scored by a copy of the run, which is taken at a multiple of this many steps.
pub(super) const COPIED_EVERY: u64 = 32;

/// A narrower window gains too little for that copy.
const LEAST_REACH: u64 = 4;

/// Past this, the spread between runs is most of the noise that is left.
const MOST_REACH: u64 = 128;

/// The steps around one checkpoint over which a long filter's output error is averaged.
#[derive(Clone, Copy)]
pub struct Window {
    /// The steps before its middle.
    pub checkpoint: u64,
    /// The steps on each side of it.
    pub reach: u64,
}

impl Window {
    /// Those of the checkpoints at which the output error is measured and can be smoothed, in order.
    pub fn all<'a>(plan: &'a Plan<'_>, signal: &SignalModel) -> impl Iterator<Item = Self> + 'a {
        let taps = signal.taps() as u64;
        let scores = plan.scores_output;
        let measured = plan
            .checkpoints
            .iter()
            .filter(move |&&checkpoint| scores && (plan.loss_curve || checkpoint == plan.steps));
        let windows = measured.map(move |&checkpoint| Self {
            checkpoint,
            reach: (taps / 8).min(checkpoint / 32).min(MOST_REACH),
        });
        windows.filter(|window| window.reach >= LEAST_REACH)
    }

    /// Whether an iterate changes slowly enough. A list of steps may change at any step, and so may the
    /// average of a short tail.
    pub(super) fn suits(plan: &Plan<'_>, schedule: usize, averaged: bool) -> bool {
        let is_listed = matches!(plan.schedules[schedule].shape(), ScheduleShape::Listed(_));
        !is_listed && (!averaged || Self::suits_average(plan))
    }

    /// Whether the average changes slowly enough.
    pub fn suits_average(plan: &Plan<'_>) -> bool {
        plan.average_from <= plan.steps.div_ceil(2)
    }

    /// The number of steps after which the copy is taken.
    pub(super) fn start(self) -> u64 {
        (self.checkpoint - self.reach) / COPIED_EVERY * COPIED_EVERY
    }

    /// The steps that the copy takes.
    pub(super) fn steps(self) -> u64 {
        self.checkpoint + self.reach + 1 - self.start()
    }

    /// The weight in the mean of the error after this many steps.
    pub(super) fn share(self, done: u64) -> Option<f64> {
        (done.abs_diff(self.checkpoint) <= self.reach)
            .then(|| ((2 * self.reach + 1) as f64).recip())
    }
}
