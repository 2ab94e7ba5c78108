//! What can be wrong with a finite chain.

use crate::OutOfRange;

/// The most states, and the most edges, that a chain can have.
pub(crate) const MAX_SIZE: usize = i32::MAX as usize;

/// Why a finite chain could not be built or solved.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ChainError {
    /// The chain is empty.
    #[error("a chain needs at least one state")]
    NoStates,
    /// More states or edges than [`FiniteChain::MAX_SIZE`](crate::FiniteChain::MAX_SIZE).
    #[error("{0} states or edges are more than the limit of {MAX_SIZE}")]
    TooManyItems(usize),
    /// A transition matrix is not square.
    #[error("a transition matrix must be square, but is {rows} by {columns}")]
    NotSquare {
        /// Its rows.
        rows: usize,
        /// Its columns.
        columns: usize,
    },
    /// A state that the chain does not have.
    #[error("state {state} does not exist in a chain of {states} states")]
    StateOutOfRange {
        /// The state named.
        state: usize,
        /// The number of states.
        states: usize,
    },
    /// A restart distribution that the chain does not have.
    #[error("restart {restart} does not exist in a chain with {restarts} restart distributions")]
    RestartOutOfRange {
        /// The restart named.
        restart: usize,
        /// The number of restart distributions.
        restarts: usize,
    },
    /// A probability is negative or not finite.
    #[error(
        "a transition from state {from} has the probability {probability}, which is not in [0, 1]"
    )]
    InvalidProbability {
        /// The index of the edge.
        edge: usize,
        /// The state that it leaves.
        from: usize,
        /// Its probability.
        probability: f64,
    },
    /// The probabilities out of a state do not sum to 1.
    #[error("the probabilities out of state {state} sum to {sum}, not 1")]
    RowSum {
        /// The state.
        state: usize,
        /// Their sum.
        sum: f64,
    },
    /// A weight of a distribution is negative or not finite.
    #[error("the weight of state {state} must be finite and not negative, but is {weight}")]
    InvalidWeight {
        /// The state.
        state: usize,
        /// Its weight.
        weight: f64,
    },
    /// A distribution has no mass.
    #[error("a distribution needs a state of positive weight")]
    NoWeight,
    /// A vector does not have the length that the chain calls for.
    #[error("expected {expected} values, but found {found}")]
    WrongLength {
        /// The length called for.
        expected: usize,
        /// The length given.
        found: usize,
    },
    /// The stationary distribution is not unique. Holds the classes.
    #[error("{} closed classes are within reach of the start: {}", .0.len(), name_classes(.0))]
    SeveralClosedClasses(Vec<Vec<usize>>),
    /// Elimination would exceed its limits, and the chain mixes too slowly for iteration.
    #[error(
        "this chain of {states} states is too large to solve: elimination would take more than \
         2e11 multiplications or 1 GB, and it mixes too slowly for iteration"
    )]
    TooLarge {
        /// The states to solve for.
        states: usize,
    },
    /// The job needs a dense power of the transition matrix, and the chain has too many states.
    #[error("this needs dense powers of P, for at most {limit} states, but the chain has {states}")]
    TooLargeForPowers {
        /// The states of the chain.
        states: usize,
        /// The most that are allowed.
        limit: usize,
    },
    /// A tolerance or the like is out of range.
    #[error(transparent)]
    Parameter(#[from] OutOfRange),
    /// Two parts of the chain reach each other only with probabilities that `f64` cannot hold.
    #[error("the chain leaves the neighbourhood of state {state} with a probability below 1e-300")]
    Underflow {
        /// A state in one of the parts.
        state: usize,
    },
}

/// The first few states of the first few classes.
fn name_classes(classes: &[Vec<usize>]) -> String {
    fn first_few(items: impl ExactSizeIterator<Item = String>) -> String {
        let rest = (items.len() > 5).then(|| "…".to_owned());
        items.take(5).chain(rest).collect::<Vec<_>>().join(", ")
    }
    let name =
        |class: &Vec<usize>| format!("{{{}}}", first_few(class.iter().map(usize::to_string)));
    first_few(classes.iter().map(name))
}
