//! Simulations that reach every part of the GPU's kernels, and their comparison with the processor.

mod agreement;
mod case;
mod cases;
pub mod data;
mod random_rules;

pub use agreement::{TOLERANCE, disagreement, largest_difference};
pub use case::Case;
pub use cases::{built_in_filters, built_in_td, plain_filters, plain_td};
pub use random_rules::random_rules;

/// Every case, with this many random rules.
pub fn all_cases(rules: u64) -> anyhow::Result<Vec<Case>> {
    let groups = [
        plain_td()?,
        plain_filters()?,
        built_in_td()?,
        built_in_filters()?,
        random_rules(0..rules)?,
    ];
    Ok(groups.into_iter().flatten().collect())
}
