//! The work that a kernel is given.

use surestep_sa::{FeatureLayout, FeatureTable, Schedule, Source};
use surestep_simd::InstructionSet;

/// The data and the sizes of a simulation, from which a kernel's cost follows.
#[derive(Clone, Copy, Debug)]
pub struct Plan<'a> {
    /// The data.
    pub source: &'a Source,
    /// The step sizes, which share each replica's path. There is at least one schedule.
    pub schedules: &'a [Schedule],
    /// The steps of each run.
    pub steps: u64,
    /// The numbers of steps after which the runs are measured, in rising order.
    pub checkpoints: &'a [u64],
    /// The steps that are left out of the average.
    pub average_from: u64,
    /// Whether a filter's output error is measured.
    pub scores_output: bool,
    /// Whether the loss is measured at every checkpoint, and not only at the last.
    pub loss_curve: bool,
    /// The number of replicas in all batches together.
    pub replicas: usize,
    /// With a replica's index, it fixes that replica's path.
    pub seed: u64,
    /// The vector instructions to run on.
    pub instructions: InstructionSet,
}

impl<'a> Plan<'a> {
    /// One replica with the seed 0 and no checkpoints, on the fastest instructions.
    pub fn new(source: &'a Source, schedules: &'a [Schedule], steps: u64) -> Self {
        Self {
            source,
            schedules,
            steps,
            checkpoints: &[],
            average_from: 0,
            scores_output: false,
            loss_curve: true,
            replicas: 1,
            seed: 0,
            instructions: InstructionSet::best(),
        }
    }
}

/// A plan, with the point where its runs start and the one from which they are measured.
#[derive(Clone, Debug)]
pub struct Job<'a> {
    /// The data and the sizes.
    pub plan: Plan<'a>,
    /// `θ_0`.
    pub start: Vec<f64>,
    /// The point from which errors are measured, which is usually `θ*`.
    pub origin: Vec<f64>,
}

impl Job<'_> {
    /// The length of `θ`.
    pub fn dimension(&self) -> usize {
        self.origin.len()
    }

    /// The number of schedules.
    pub fn schedules(&self) -> usize {
        self.plan.schedules.len()
    }

    /// The start less the origin.
    pub fn initial_error(&self) -> Vec<f64> {
        self.start
            .iter()
            .zip(&self.origin)
            .map(|(x, y)| x - y)
            .collect()
    }
}

/// The mean number of stored entries in a row.
pub fn entries_per_row(features: &FeatureTable) -> f64 {
    match features.layout() {
        FeatureLayout::OneHot => 1.0,
        FeatureLayout::Dense { .. } => features.dimension() as f64,
        FeatureLayout::Sparse { indices, .. } => indices.len() as f64 / features.rows() as f64,
    }
}
