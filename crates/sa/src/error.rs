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
    /// The hardware that was to take a simulation failed.
    #[error(transparent)]
    Backend(Box<dyn std::error::Error + Send + Sync>),
    /// A rule does not suit the problem.
    #[error(transparent)]
    Rule(#[from] surestep_rule::Error),
    /// A rule is valid, but its analysis is not possible.
    #[error(transparent)]
    Unsupported(#[from] Unsupported),
    /// The chain is not valid, or has no single stationary distribution.
    #[error(transparent)]
    Chain(#[from] surestep_markov::ChainError),
    /// A factorisation or solve failed.
    #[error(transparent)]
    Linalg(#[from] surestep_linalg::Error),
}

/// Why a valid algorithm cannot be analysed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Unsupported {
    /// The data are matrices, and not features with a reward or a desired output.
    #[error(
        "a rule needs features and rewards, or a filter's signals, and these data are matrices"
    )]
    NoObservations,
    /// `θ` moves even where the step is 0, so small steps have no rest point of their own.
    #[error(
        "every change of `theta` must be a multiple of `alpha`, or of a kept vector that is one; \
         write a leak as `theta -= alpha*leakage*theta`, and momentum with a kept velocity"
    )]
    ThetaNotSlow,
    /// Memory moves by a multiple of the step, so that its rest point is not that of a linear map.
    #[error(
        "`{0}` moves by a multiple of `alpha` although `theta` does not feed it; give it a rate of its own"
    )]
    SlowMemory(String),
    /// A filter's output error reads a learned variable other than `θ`.
    #[error(
        "a filter's `error` may read `theta` but not `{0}`, which is learned too; \
         give this error another name, and the output of `theta` is judged"
    )]
    ErrorReadsLearned(String),
    /// With `θ` held fixed, another variable has no stationary mean that could be found.
    #[error("with `theta` held fixed, `{0}` does not settle, so the rule has no θ*")]
    Unsettled(String),
    /// A variable keeps all of its old value at every step.
    #[error(
        "with `theta` held fixed, `{0}` does not settle, since it never forgets its start; \
         give it a factor between -1 and 1, or write a moving sum with `fir`"
    )]
    NeverForgets(String),
    /// The system drifts, and the weights that follow it best are not its response.
    #[error(
        "with `drift_variance`, a filter's `error` must be `desired - dot(x, theta)`; \
         through a secondary path, the weights that follow the drift best are not known"
    )]
    DriftThroughPath,
    /// The rule's counter or memory never forgets how the path began.
    #[error(
        "where this rule comes to rest depends on the first state, as with `every` on a periodic chain; give one `start`"
    )]
    DependsOnStart,
    /// The rule's arithmetic fails on these data.
    #[error(
        "the rule gives no finite number on these data; look for an overflow, or the root of a negative number"
    )]
    NotFinite,
    /// Some directions are learned only in states that the chain leaves for ever.
    #[error(
        "some weights are learned only in states that are left for ever, which only plain TD supports"
    )]
    FrozenDirections,
    /// The means would take too long.
    #[error(
        "the means of this rule take about {0:.0} seconds on these data, past the limit of 120"
    )]
    TooCostly(f64),
    /// An exact model needs a step that is a polynomial in `α`, and memory that is free of it.
    #[error("the rule's memory depends on the step, or its update is no polynomial in the step")]
    NotPolynomial,
    /// The chain is too large for the tables on which the ends of episodes are found.
    #[error("runs on a chain this large cannot be counted in episodes")]
    HugeEpisodes,
    /// The method is about the recursion (1) alone.
    #[error(
        "this is defined for the recursion θ += α·(b − Aθ) alone, and the algorithm is another rule"
    )]
    NotPlain,
}
