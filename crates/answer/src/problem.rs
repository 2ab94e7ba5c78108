use serde::{Deserialize, Serialize};

use super::Errors;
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
    /// The number of directions in which `θ` keeps being updated.
    pub span: usize,
    /// A name for each coordinate.
    pub labels: Vec<String>,
    /// The solution that the iteration reaches from `θ_0`, unless `A` is singular.
    pub theta_star: Option<Vec<f64>>,
    /// `‖θ_0 − θ*‖²`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub initial_mse: Option<f64>,
    /// The prediction loss of `θ_0`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub initial_value_error: Option<f64>,
    /// The transitions of the log or the windows of the series, where the model is fitted to one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observations: Option<usize>,
    /// The largest over the smallest singular value of `A`, on the span.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition_number: Option<f64>,
    /// How fast the chain forgets where it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mixing: Option<Mixing>,
}

impl ProblemSummary {
    /// The errors before the first step.
    pub fn initial(&self) -> Errors {
        let (mse, value_error) = (self.initial_mse, self.initial_value_error);
        Errors {
            mse,
            averaged_mse: mse,
            value_error,
            averaged_value_error: value_error,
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

/// What is particular to an LMS filter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FilterSummary {
    /// The weights with the least output error, newest sample first.
    pub wiener: Vec<f64>,
    /// Their mean squared output error.
    pub minimum_error: f64,
    /// The mean square of the desired output.
    pub desired_power: f64,
    /// The textbooks' limits, each judged on this signal.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Rule>,
    /// One pass through the recording, in order, at the recommended step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<Replay>,
}

/// A textbook limit on the step of LMS.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    /// Its formula.
    pub name: String,
    /// The step that it allows.
    pub step: f64,
    /// Whether the steps up to that are safe here.
    pub verdict: Verdict,
    /// The largest output error of one pass through the recording at that step, over the root mean
    /// square of the desired output. It stops at the largest `f64`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peak_error: Option<f64>,
}

/// What a rule is worth on one signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// No update can expand the error, whatever the order of the data.
    SafeInAnyOrder,
    /// It is below the mean-square limit.
    Safe,
    /// It is inside the interval of the limit.
    Doubtful,
    /// It is past the limit.
    Unsafe,
}

/// One pass of a filter through its recording, in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replay {
    /// The constant step.
    pub step: f64,
    /// The mean square of the output errors, each taken before its update.
    pub mean_squared_error: Option<f64>,
    /// The largest of their sizes.
    pub largest_error: Option<f64>,
    /// The last weights.
    pub weights: Vec<Option<f64>>,
}
