/// Why a problem cannot be built or used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A number lies outside its range.
    #[error("{name} must be {expected}, but is {value}")]
    OutOfRange {
        /// What the number is.
        name: &'static str,
        /// The range, in words.
        expected: &'static str,
        /// The number given.
        value: f64,
    },
    /// Two sizes that must agree do not.
    #[error("{name} must be {expected}, but is {found}")]
    SizeMismatch {
        /// What was measured.
        name: &'static str,
        /// The size that the rest of the problem implies.
        expected: usize,
        /// The size given.
        found: usize,
    },
    /// An index points past the end of its table.
    #[error("{name} {index} does not exist: there are only {count}")]
    NoSuchIndex {
        /// What is indexed.
        name: &'static str,
        /// The index given, from 0.
        index: usize,
        /// The length of the table.
        count: usize,
    },
    /// A size lies past a stated limit.
    #[error("{name} is {size}, past the limit of {limit}")]
    TooLarge {
        /// What was measured.
        name: &'static str,
        /// Its size.
        size: usize,
        /// The largest size accepted.
        limit: usize,
    },
    /// Every update is zero.
    #[error("no update ever moves θ: every visited feature or coefficient is zero")]
    NothingToLearn,
    /// The mean matrix is singular on the span of the updates.
    #[error("the mean matrix A is singular, so there is no θ* to converge to")]
    NoFixedPoint,
    /// The importance weights outgrow the decay of the full trace.
    #[error("the full trace has no finite mean, as the weights outgrow its decay")]
    UnboundedTrace,
    /// Exact analysis needs a finite chain.
    #[error("the data do not come from a finite chain")]
    NotFinite,
    /// The trace depends on too many different pasts.
    #[error("the trace depends on more than {limit} different windows of the past")]
    TooManyWindows {
        /// The largest number of windows accepted.
        limit: usize,
    },
    /// A filter's output error was asked of data that are not a filter's.
    #[error("the data have no output, so there is no output error")]
    NoOutput,
    /// The caller stopped the work.
    #[error("the work was cancelled")]
    Cancelled,
    /// A rule does not suit the problem.
    #[error(transparent)]
    Rule(#[from] surestep_rule::Error),
    /// A rule is valid, but its analysis is not possible.
    #[error(transparent)]
    Unsupported(#[from] crate::rule::Unsupported),
    /// The chain is not valid, or has no single stationary distribution.
    #[error(transparent)]
    Chain(#[from] surestep_markov::ChainError),
    /// A factorisation or solve failed.
    #[error(transparent)]
    Linalg(#[from] surestep_linalg::Error),
}
