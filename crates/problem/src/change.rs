//! The keys of a problem that a comparison can vary.

use std::num::NonZeroUsize;

/// Another value for one key of a problem. Each changes how the data are prepared.
#[derive(Clone, Copy, Debug, PartialEq, derive_more::Display)]
pub enum Change {
    /// TD's trace parameter `λ`.
    #[display("lambda={_0}")]
    Lambda(f64),
    /// The length of a filter.
    #[display("taps={_0}")]
    Taps(NonZeroUsize),
    /// The regulariser of NLMS.
    #[display("epsilon={_0}")]
    Epsilon(f64),
}
