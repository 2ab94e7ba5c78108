//! TD on a state space that is not finite.

mod bundle;
mod evaluator;
mod expectation;
mod function;
mod gaussian;
mod gaussian_task;
mod lags;
mod quadrature;
mod reward;
mod sampled;
mod task;

pub use function::Function;
pub use reward::Reward;
pub use sampled::{SampledProblem, Sampling};
pub use task::Task;

use crate::error::{Error, check};

/// The most features of a state space that is not finite.
pub const MAX_CONTINUOUS_FEATURES: usize = 1024;

fn check_feature_count(count: usize) -> Result<(), Error> {
    let valid = (1..=MAX_CONTINUOUS_FEATURES).contains(&count);
    check(
        "the number of features",
        count as f64,
        "between 1 and 1024",
        valid,
    )
}
