//! What a rule is compiled for.

use surestep_simd::InstructionSet;

/// How the vectors of many runs are stored. Numbers always have a run in each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorLayout {
    /// A run's coordinates in the lanes.
    Coordinates,
    /// One path's schedules in the lanes. Its data and its trace are stored once for all of them.
    Schedules,
    /// Only the coordinates that sparse rows touch are brought up to date.
    Sparse,
    /// The same, with one path's schedules in the lanes.
    SparseSchedules,
}

impl VectorLayout {
    /// Every layout.
    pub const ALL: [Self; 4] = [
        Self::Coordinates,
        Self::Schedules,
        Self::Sparse,
        Self::SparseSchedules,
    ];

    /// Whether it reads rows as sparse ones.
    pub fn is_sparse(self) -> bool {
        matches!(self, Self::Sparse | Self::SparseSchedules)
    }

    /// Whether it has schedules in the lanes.
    pub(crate) fn is_across(self) -> bool {
        matches!(self, Self::Schedules | Self::SparseSchedules)
    }
}

/// What runs add up as they go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tally {
    /// `θ` after each step, for its average.
    Theta,
    /// A filter's squared output errors.
    Errors,
}

/// All that the order of a run's sums depends on. The number of paths is no part of it.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    /// The schedules of step sizes that share each path.
    pub schedules: usize,
    /// The mean number of stored entries in a row, if the rows are sparse.
    pub sparse_entries: Option<f64>,
    /// Whether a path can [jump](crate::Jump) after its first step.
    pub jumps: bool,
    /// What the runs add up.
    pub tally: Tally,
    /// The vector instructions to run on.
    pub instructions: InstructionSet,
}

impl Workload {
    /// Averaged runs on dense rows that do not jump, on the fastest instructions.
    pub fn new(schedules: usize) -> Self {
        Self {
            schedules,
            sparse_entries: None,
            jumps: false,
            tally: Tally::Theta,
            instructions: InstructionSet::best(),
        }
    }
}
