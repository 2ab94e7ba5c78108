//! The keys of a problem that a comparison can vary.

use std::fmt;
use std::num::NonZeroUsize;

/// Another value for one key of a problem. Each changes how the data are prepared.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    /// TD's trace parameter `λ`.
    Lambda(f64),
    /// The length of a filter.
    Taps(NonZeroUsize),
    /// The regulariser of NLMS.
    Epsilon(f64),
}

impl fmt::Display for Change {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lambda(lambda) => write!(out, "lambda={lambda}"),
            Self::Taps(taps) => write!(out, "taps={taps}"),
            Self::Epsilon(epsilon) => write!(out, "epsilon={epsilon}"),
        }
    }
}
