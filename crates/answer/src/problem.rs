use serde::{Deserialize, Serialize};

use crate::errors::Errors;
use surestep_problem::Kind;

/// What was analysed. Every vector is in the user's coordinates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProblemSummary {
    /// The file's path, or the example's name.
    pub name: String,
    /// The table of the problem file.
    pub kind: Kind,
    /// The learning rule, such as `TD(0.8)` or `NLMS`.
    pub algorithm: String,
    /// The number of visited states, or `None` for a continuous state.
    pub states: Option<usize>,
    /// The length of `θ`.
    pub dimension: usize,
    /// The number of directions in which `θ` keeps being updated, where the problem is solved.
    pub span: Option<usize>,
    /// A name for each coordinate.
    pub labels: Vec<String>,
    /// The solution that the iteration reaches from `θ_0`, unless `A` is singular or too large to solve.
    pub theta_star: Option<Vec<f64>>,
    /// `‖θ_0 − θ*‖²`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub initial_mse: Option<f64>,
    /// The prediction loss of `θ_0`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub initial_value_error: Option<f64>,
    /// The chosen loss of `θ_0`, or its root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub initial_error: Option<f64>,
    /// The transitions of the log or the windows of the series, where the model is fitted to one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observations: Option<usize>,
    /// The length of the simulated path that `θ*` and the means are estimated from, where they have no closed form.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sampled_steps: Option<usize>,
    /// What the value error is measured against, where there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value_target: Option<ValueTarget>,
    /// The largest over the smallest singular value of `A`, on the span.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition_number: Option<f64>,
    /// How fast the chain forgets where it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mixing: Option<Mixing>,
}

/// What predictions are compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ValueTarget {
    /// The true values of the process, or of the one fitted to a log of states.
    TrueValues,
    /// The returns of logged episodes that the runs did not learn from.
    HeldOutReturns,
    /// The returns of the episodes that are learned from, in a log too short to hold any out.
    Returns,
    /// The values of `θ*`.
    ThetaStar,
    /// A filter's desired output. The Wiener filter's error is subtracted.
    DesiredOutput,
}

impl ProblemSummary {
    /// The errors before the first step.
    pub fn initial(&self) -> Errors {
        let mse = self.initial_mse;
        let value_error = self.initial_value_error;
        Errors {
            mse,
            averaged_mse: mse,
            value_error,
            averaged_value_error: value_error,
            error: self.initial_error,
        }
    }
}

/// How fast a chain forgets where it was.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mixing {
    /// The steps until its law is within 1/4 of the stationary one in total variation, from the worst
    /// start. For a periodic chain, which never settles, they are those of the lazy chain `(I + P)/2`.
    pub steps: f64,
    /// Whether that is exact, and not only a lower bound.
    pub exact: bool,
    /// Its period, 1 for most chains.
    pub period: usize,
    /// A Gaussian state has no worst start. Its steps are from this many standard deviations out,
    /// along the slowest of its widest principal axes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deviations: Option<f64>,
}
