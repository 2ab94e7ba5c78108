//! What to simulate.

use std::fmt;
use std::ops::Range;

use surestep_kernels::{Plan, entries_per_row};
use surestep_sa::{Lsa, QuadraticLoss, Schedule, Source};
use surestep_simd::InstructionSet;

use crate::checkpoints::even_checkpoints;

/// The fewest steps between two looks for a peak.
const LEAST_PEAK_INTERVAL: u64 = 32;

/// Independent runs of (1), each under several schedules that share its path.
///
/// A replica's path depends on the seed and on its index alone, and its numbers are the same to the
/// bit whatever the threads, the checkpoints and the other replicas. Another processor, or another
/// number of schedules or of steps, changes them only by rounding.
#[derive(Clone, Debug)]
pub struct Simulation<'a> {
    pub(crate) source: &'a Source,
    /// The problem behind the source, if it is known.
    pub(crate) lsa: Option<&'a Lsa>,
    pub(crate) start: Option<&'a [f64]>,
    pub(crate) origin: Option<&'a [f64]>,
    pub(crate) loss: Option<Loss<'a>>,
    pub(crate) loss_curve: bool,
    pub(crate) peaks: bool,
    pub(crate) in_episodes: bool,
    pub(crate) average_from: u64,
    pub(crate) schedules: Vec<Schedule>,
    pub(crate) steps: u64,
    pub(crate) checkpoints: Vec<u64>,
    pub(crate) replicas: Range<usize>,
    pub(crate) seed: u64,
    pub(crate) instructions: InstructionSet,
    pub(crate) cancelled: Cancelled<'a>,
}

/// What is recorded beside the squared error.
#[derive(Clone, Copy, Debug)]
pub enum Loss<'a> {
    /// A function of `θ` less the origin.
    Quadratic(&'a QuadraticLoss),
    /// A filter's squared error on its next datum.
    Output,
    /// The same, less the origin's error on that datum, plus this floor.
    ExcessOutput(f64),
}

/// Tells whether the caller wants the run to stop.
#[derive(Clone, Copy)]
pub(crate) struct Cancelled<'a>(pub(crate) &'a (dyn Fn() -> bool + Sync));

impl fmt::Debug for Cancelled<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Cancelled").finish_non_exhaustive()
    }
}

impl<'a> Simulation<'a> {
    /// Plans 1,000 replicas with the seed 0, and ten evenly spaced checkpoints. They start from the
    /// problem's `θ_0`, their errors are measured from `θ*`, and they record its prediction loss.
    pub fn new(lsa: &'a Lsa, schedules: Vec<Schedule>, steps: u64) -> Self {
        let loss = lsa.prediction_loss().map(|loss| {
            if lsa.scores_next_datum() {
                Loss::ExcessOutput(loss.floor())
            } else {
                Loss::Quadratic(loss)
            }
        });
        Self {
            lsa: Some(lsa),
            start: Some(lsa.theta0()),
            loss,
            ..Self::from_source(lsa.source(), schedules, steps)
        }
    }

    /// The same plan for data alone, which takes no `d × d` matrix. The runs start from zero, their
    /// errors are measured from zero, and they record no loss.
    pub fn from_source(source: &'a Source, schedules: Vec<Schedule>, steps: u64) -> Self {
        Self {
            source,
            lsa: None,
            start: None,
            origin: None,
            loss: None,
            loss_curve: true,
            peaks: false,
            in_episodes: false,
            average_from: 0,
            schedules,
            steps,
            checkpoints: even_checkpoints(steps, 10),
            replicas: 0..1000,
            seed: 0,
            instructions: InstructionSet::best(),
            cancelled: Cancelled(&|| false),
        }
    }

    /// Starts every run from this `θ_0`.
    #[must_use]
    pub fn start(mut self, theta0: &'a [f64]) -> Self {
        self.start = Some(theta0);
        self
    }

    /// Measures errors from this point, which takes the place of `θ*` in all that is recorded.
    #[must_use]
    pub fn origin(mut self, origin: &'a [f64]) -> Self {
        self.origin = Some(origin);
        self
    }

    /// Records this loss, which is a function of `θ` less the [origin](Self::origin).
    #[must_use]
    pub fn loss(mut self, loss: &'a QuadraticLoss) -> Self {
        self.loss = Some(Loss::Quadratic(loss));
        self
    }

    /// Records a filter's a priori output error as the loss: `(d − θᵀu)²` on the next input `u` and
    /// desired output `d`, before the filter learns from them. It does not depend on the origin.
    #[must_use]
    pub fn output_error(mut self) -> Self {
        self.loss = Some(Loss::Output);
        self
    }

    /// Records that error less the [origin](Self::origin)'s on the same datum, which has far less noise.
    #[must_use]
    pub fn excess_output_error(mut self) -> Self {
        self.loss = Some(Loss::ExcessOutput(0.0));
        self
    }

    /// Measures the loss only after the last step, for the last and the averaged iterate.
    #[must_use]
    pub fn without_loss_curve(mut self) -> Self {
        self.loss_curve = false;
        self
    }

    /// Records each run's [largest squared error](crate::Quantity::PeakError) too.
    #[must_use]
    pub fn peaks(mut self) -> Self {
        self.peaks = true;
        self
    }

    /// Leaves this many steps out of the average, which is then the mean of `θ_{steps+1} … θ_n`.
    #[must_use]
    pub fn average_from(mut self, steps: u64) -> Self {
        self.average_from = steps;
        self
    }

    /// Counts the steps and the checkpoints in [episodes](crate::episode_length). Schedules still count
    /// updates, and no average is kept. A replica takes the path that it takes in steps, but runs
    /// alone, so an update takes longer.
    #[must_use]
    pub fn in_episodes(mut self) -> Self {
        self.in_episodes = true;
        self
    }

    /// Runs the replicas with these indices. Runs over adjoining ranges can be
    /// [merged](crate::Samples::merge).
    #[must_use]
    pub fn replicas(self, replicas: Range<usize>) -> Self {
        Self { replicas, ..self }
    }

    /// Draws the paths from this seed.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Records the error after these numbers of steps, and after the last. Any past it are dropped.
    #[must_use]
    pub fn checkpoints(mut self, mut checkpoints: Vec<u64>) -> Self {
        checkpoints.retain(|&step| step < self.steps);
        checkpoints.push(self.steps);
        checkpoints.sort_unstable();
        checkpoints.dedup();
        self.checkpoints = checkpoints;
        self
    }

    /// Runs on these vector instructions, and not on the fastest.
    #[must_use]
    pub fn instruction_set(mut self, instructions: InstructionSet) -> Self {
        self.instructions = instructions;
        self
    }

    /// Stops the run with [`Error::Cancelled`](surestep_sa::Error::Cancelled) once `cancelled` returns
    /// true. Each thread asks it about a hundred times a second.
    #[must_use]
    pub fn cancel_when(mut self, cancelled: &'a (dyn Fn() -> bool + Sync)) -> Self {
        self.cancelled = Cancelled(cancelled);
        self
    }

    /// What the kernels need to know of it.
    pub(crate) fn plan(&self) -> Plan<'_> {
        Plan {
            source: self.source,
            schedules: &self.schedules,
            steps: self.steps,
            checkpoints: &self.checkpoints,
            average_from: self.average_from,
            scores_output: matches!(self.loss, Some(Loss::Output | Loss::ExcessOutput(_))),
            loss_curve: self.loss_curve,
            replicas: self.replicas.len(),
            seed: self.seed,
            instructions: self.instructions,
        }
    }

    /// The steps between two looks for a peak, if there are any. It is a power of two.
    ///
    /// A look reads all of `θ`, and a sparse step only a few entries, so looks are rarer there.
    pub(crate) fn peak_interval(&self) -> Option<u64> {
        if self.in_episodes {
            return self.peaks.then_some(2);
        }
        let dimension = self.source.dimension() as f64;
        let entries = match self.source {
            Source::RankOne(chain) => entries_per_row(chain.features()),
            _ => dimension,
        };
        let interval = ((2.0 * (dimension / entries.max(1.0))) as u64).next_power_of_two();
        self.peaks.then_some(interval.max(LEAST_PEAK_INTERVAL))
    }
}
