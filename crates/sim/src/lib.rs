//! The replicated simulator.
//!
//! ```
//! use surestep_linalg::{Matrix, from_rows};
//! use surestep_markov::FiniteChain;
//! use surestep_sim::Simulation;
//! use surestep_sa::source::{DenseChain, StartedChain};
//! use surestep_sa::{Lsa, Schedule};
//!
//! // θ += α·(±1 − θ), with independent signs, settles at the variance α/(2 − α).
//! let coin = FiniteChain::from_matrix(from_rows(&[vec![0.5; 2], vec![0.5; 2]])?.as_ref())?;
//! let (matrices, vectors) = (vec![Matrix::identity(1, 1); 2], vec![vec![1.0], vec![-1.0]]);
//! let source = DenseChain::new(StartedChain::new(coin, None)?, matrices, vectors)?;
//! let lsa = Lsa::finite(source, None)?;
//!
//! let samples = Simulation::new(&lsa, vec![Schedule::constant(0.4)?], 100).replicas(0..4000).run()?;
//! let error = samples.summaries()[0].error;
//! assert!((error.mean - 0.25).abs() < 4.0 * error.standard_error);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod particles;

mod checkpoints;
mod job;
mod kernel;
mod measure;
mod memory;
mod random;
mod samples;
mod step_sizes;
mod summary;

use std::ops::Range;

pub use checkpoints::{even_checkpoints, geometric_checkpoints};
pub use samples::{MergeError, Quantity, Samples};
pub use summary::{CurvePoint, Quantiles, Statistics, Summary};
pub use surestep_simd::InstructionSet;

use self::job::Job;
use self::kernel::Method;
use surestep_sa::Error;
use surestep_sa::check::{check_limit, check_range};
use surestep_sa::{Curvature, Lsa, QuadraticLoss, Schedule};

/// The most numbers that one run may record: replicas × schedules × (checkpoints + 1), and twice
/// that with a prediction loss. They fill 1 GiB.
pub const MAX_RECORDED_VALUES: usize = 1 << 27;

/// The most steps of a run. Every step's index is then exact as an `f64`.
pub const MAX_STEPS: u64 = 1 << 53;

/// Independent runs of (1), each under several schedules that share its path.
///
/// A replica's path depends on the seed and on its index alone, and its numbers are the same to the
/// bit whatever the threads, the checkpoints and the other replicas. Another processor, or another
/// number of schedules or of steps, changes them only by rounding.
#[derive(Clone, Debug)]
pub struct Simulation<'a> {
    lsa: &'a Lsa,
    schedules: Vec<Schedule>,
    steps: u64,
    checkpoints: Vec<u64>,
    replicas: Range<usize>,
    seed: u64,
    instructions: InstructionSet,
}

impl<'a> Simulation<'a> {
    /// Plans 1,000 replicas with the seed 0, and ten evenly spaced checkpoints.
    pub fn new(lsa: &'a Lsa, schedules: Vec<Schedule>, steps: u64) -> Self {
        let checkpoints = even_checkpoints(steps, 10);
        Self {
            lsa,
            schedules,
            steps,
            checkpoints,
            replicas: 0..1000,
            seed: 0,
            instructions: InstructionSet::best(),
        }
    }

    /// Runs the replicas with these indices. Runs over adjoining ranges can be
    /// [merged](Samples::merge).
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
    pub fn checkpoints(self, mut checkpoints: Vec<u64>) -> Self {
        checkpoints.retain(|&step| step < self.steps);
        checkpoints.push(self.steps);
        checkpoints.sort_unstable();
        checkpoints.dedup();
        Self {
            checkpoints,
            ..self
        }
    }

    /// Runs on these vector instructions, and not on the fastest.
    #[must_use]
    pub fn instruction_set(self, instructions: InstructionSet) -> Self {
        Self {
            instructions,
            ..self
        }
    }

    /// Roughly the seconds that one replica takes on one core of a recent processor, when dozens
    /// run together.
    ///
    /// It follows from the problem's sizes and not from a clock, so a number of replicas chosen
    /// from it is the same on every machine.
    pub fn seconds_per_replica(&self) -> f64 {
        let (dimension, schedules) = (self.lsa.dimension() as f64, self.schedules.len());
        let loss = self.lsa.prediction_loss().map(QuadraticLoss::curvature);
        let products = if let Some(Curvature::Dense(_)) = loss {
            dimension * dimension
        } else {
            0.0
        };
        let measures = (self.checkpoints.len() + 1) as f64 * schedules as f64;
        let (_, step) = Method::fastest(self, 8);
        1e-9 * (self.steps as f64 * step + measures * (10.0 + 1.5 * dimension + 0.04 * products))
    }

    /// Runs on rayon's current pool.
    pub fn run(&self) -> Result<Samples, Error> {
        self.run_with_progress(&|_| {})
    }

    /// Runs, and tells `progress` of each batch of steps as it is done, from any thread. The
    /// batches add up to replicas × steps.
    pub fn run_with_progress(&self, progress: &(dyn Fn(u64) + Sync)) -> Result<Samples, Error> {
        let (schedules, replicas) = (self.schedules.len(), self.replicas.len());
        check_range(
            "the number of schedules",
            schedules as f64,
            "positive",
            schedules > 0,
        )?;
        check_range(
            "the number of replicas",
            replicas as f64,
            "positive",
            replicas > 0,
        )?;
        let valid = (1..=MAX_STEPS).contains(&self.steps);
        check_range(
            "the number of steps",
            self.steps as f64,
            "between 1 and 2^53",
            valid,
        )?;
        let job = Job::new(self)?;
        let size = replicas.saturating_mul(job.values_per_replica());
        check_limit("the number of values to record", size, MAX_RECORDED_VALUES)?;
        let (method, _) = Method::fastest(self, self.instructions.width());
        Ok(Samples::new(&job, job.run(&*method.build(&job), progress)))
    }
}
