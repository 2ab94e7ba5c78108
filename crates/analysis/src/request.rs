//! What the user asks for.

use surestep_answer::{Criterion, Iterate, Loss, Measure};
use surestep_sa::Schedule;

use crate::budget::Effort;

/// The number of steps where neither the request nor the problem gives one.
pub const DEFAULT_STEPS: u64 = 10_000;

/// What the user asks for. Whatever is left out comes from the problem's `run`, or is a default.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The steps or schedules. Only a simulation uses more than the first.
    pub schedules: Vec<Schedule>,
    /// The number of steps. A recording is tuned for all its windows by default.
    pub steps: Option<u64>,
    /// A budget in episodes, in place of one in steps.
    pub episodes: Option<u64>,
    /// The number of simulated runs.
    pub replicas: Option<usize>,
    /// The seed of everything random.
    pub seed: Option<u64>,
    /// The quantity whose error is measured.
    pub loss: Option<Loss>,
    /// Whether the error is that of the last iterate or of an average.
    pub iterate: Iterate,
    /// When it is taken: by default after the last step, but over the whole of a replayed recording.
    pub measure: Option<Measure>,
    /// Whether the root of each run's error is taken, before any mean.
    pub root: bool,
    /// The evenly spaced points of a learning curve.
    pub checkpoints: Option<usize>,
    /// How much work is allowed.
    pub effort: Effort,
    /// Whether to add what only a report shows: curves against the step, and the paper's constants.
    pub report: bool,
}

/// The error that is made small, with every default filled in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Goal {
    /// The budget, in steps or in episodes.
    pub steps: u64,
    pub criterion: Criterion,
    /// Whether the recording is replayed in order.
    pub replayed: bool,
}

impl Goal {
    /// The steps that the averaged iterate leaves out.
    pub fn average_from(self) -> u64 {
        if self.criterion.iterate == Iterate::Tail {
            self.steps / 2
        } else {
            0
        }
    }

    /// Whether the error needs work of its own: a projected error has its own model, and a tail average
    /// its own sum.
    pub fn needs_own_work(self) -> bool {
        self.criterion.loss == Loss::Projected || self.criterion.iterate == Iterate::Tail
    }

    /// The same budget, for the error of a learning curve: that of the last iterate, at one time.
    pub fn for_curve(mut self) -> Self {
        self.criterion.iterate = Iterate::Last;
        self.criterion.measure = Measure::Final;
        self
    }

    /// The same budget, for the plain error of this kind.
    pub fn plain(mut self, loss: Loss) -> Self {
        self.criterion.loss = loss;
        self.criterion.iterate = Iterate::Last;
        self
    }
}
