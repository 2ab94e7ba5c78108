//! Small sets.

use crate::LogNumber;

/// A minorisation `P^m(z, ·) ≥ ε·ν` for all `z` in some set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SmallSet {
    /// The number of steps `m`.
    pub steps: LogNumber,
    /// The mass `ε`. It is 0 only where its logarithm overflows.
    pub minorisation: LogNumber,
}

impl SmallSet {
    /// The minorisation `(m, ε)`.
    pub fn new(steps: f64, minorisation: f64) -> Self {
        Self {
            steps: steps.into(),
            minorisation: minorisation.into(),
        }
    }

    /// The same set for a window that runs on for `delay` steps from the regeneration.
    pub(crate) fn delayed(self, delay: usize) -> Self {
        Self {
            steps: self.steps + delay as f64,
            ..self
        }
    }
}
