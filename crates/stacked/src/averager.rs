//! Weighted sums of a rule's changes and squared errors over a stream of data, with the slow variables
//! held.

use surestep_linalg::Matrix;

use crate::probe::Lanes;
use crate::stored::StoredDatum;

/// The means around some `θ`. Their first column is for that point, and each other for a coordinate.
pub(crate) struct Averages {
    /// By coordinate, the mean change at each column, for each unit of the step.
    pub(crate) changes: Matrix,
    /// For a filter, the mean products of the output errors at the point and at `θ`'s columns.
    pub(crate) errors: Option<Matrix>,
}

pub(crate) trait Averager {
    /// Resets the rule but keeps the sums. The count of steps is set to enough whole periods to cover
    /// all that the rule looks back.
    fn restart(&mut self);

    /// Resets the sums, but keeps the state of the rule.
    fn clear(&mut self);

    /// Takes a step, which counts with this weight.
    fn push(&mut self, datum: StoredDatum, weight: f64);

    /// The sizes of the [cells that move](crate::probe::moving_cells), once or several times over.
    fn sizes(&mut self) -> Vec<Lanes>;

    fn finish(self: Box<Self>) -> Averages;
}
