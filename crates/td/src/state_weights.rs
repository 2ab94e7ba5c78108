//! How much each state counts in the value error.

use std::sync::Arc;

use surestep_sa::check::check_size;

use crate::error::{Error, check, check_not_negative};

/// The weights `w` of the value error `Σ w(x)·(ψ(x)ᵀθ − v(x))²` of a finite process.
///
/// They are scaled to sum to 1 over the states that are visited in the long run. No other state counts.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum StateWeights {
    /// The share of the steps that leave each state.
    #[default]
    Visits,
    /// The same for every state.
    Uniform,
    /// One for each state.
    Given(Arc<[f64]>),
}

impl StateWeights {
    /// The weight of each state, where the process has this `stationary` distribution.
    pub(crate) fn on(&self, stationary: &[f64]) -> Result<Vec<f64>, Error> {
        let mut weights = match self {
            Self::Visits => return Ok(stationary.to_vec()),
            Self::Uniform => vec![1.0; stationary.len()],
            Self::Given(weights) => weights.to_vec(),
        };
        check_size(
            "the number of state weights",
            weights.len(),
            stationary.len(),
        )?;
        for (weight, &share) in weights.iter_mut().zip(stationary) {
            check_not_negative("a state's weight", *weight)?;
            *weight *= f64::from(share > 0.0);
        }
        let sum: f64 = weights.iter().sum();
        check(
            "state_weights",
            sum,
            "positive in sum over the visited states",
            sum > 0.0,
        )?;
        Ok(weights.iter().map(|weight| weight / sum).collect())
    }
}
