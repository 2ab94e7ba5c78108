use serde::{Deserialize, Serialize};

use crate::limits::Method;
use crate::step::Step;

/// The expected errors after some number of steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Errors {
    /// `E‖θ_n − θ*‖²`.
    pub mse: Option<f64>,
    /// The same for the mean of `θ_1 … θ_n`.
    pub averaged_mse: Option<f64>,
    /// The prediction loss: TD's error of the values, or a filter's excess output error.
    pub value_error: Option<f64>,
    /// The same for the mean of `θ_1 … θ_n`.
    pub averaged_value_error: Option<f64>,
    /// The error that the answer's [`Criterion`](crate::Criterion) chooses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<f64>,
}

/// How precise simulated [`Errors`] are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Precision {
    /// The number of independent runs.
    pub replicas: usize,
    /// The standard error of `mse`.
    pub mse_stderr: Option<f64>,
    /// That of `averaged_mse`.
    pub averaged_mse_stderr: Option<f64>,
    /// That of `value_error`.
    pub value_error_stderr: Option<f64>,
    /// That of `averaged_value_error`.
    pub averaged_value_error_stderr: Option<f64>,
    /// That of `error`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_stderr: Option<f64>,
}

impl Precision {
    /// The standard error of each error, in its place.
    pub fn standard_errors(&self) -> Errors {
        Errors {
            mse: self.mse_stderr,
            averaged_mse: self.averaged_mse_stderr,
            value_error: self.value_error_stderr,
            averaged_value_error: self.averaged_value_error_stderr,
            error: self.error_stderr,
        }
    }
}

/// The expected errors of one step or schedule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prediction {
    /// The step or schedule.
    pub step: Step,
    /// `n`.
    pub steps: u64,
    /// An estimate if the errors are simulated or the model is fitted, else exact.
    pub method: Method,
    /// The errors after `steps`.
    #[serde(flatten)]
    pub errors: Errors,
    /// Their precision, where exact analysis is out of reach and they are simulated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub simulated: Option<Precision>,
    /// The mean of `value_error` over the steps `1…n`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mean_value_error: Option<f64>,
    /// Where `mse` settles under a stable constant step.
    pub stationary_mse: Option<f64>,
    /// `E[θ_∞] − θ*`.
    pub stationary_bias: Option<Vec<f64>>,
    /// Where `value_error` settles.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stationary_value_error: Option<f64>,
    /// The parts of `value_error`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub split: Option<Split>,
    /// A filter's excess error after `steps`, as a share of the Wiener solution's error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub misadjustment: Option<f64>,
    /// The limit of `n` times the covariance of the average, as the step goes to zero.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asymptotic_covariance: Option<Vec<Vec<f64>>>,
    /// The errors along the way.
    pub curve: Vec<PredictedPoint>,
}

impl Prediction {
    /// The errors after `steps`, and nothing more.
    pub fn new(step: Step, steps: u64, method: Method, errors: Errors) -> Self {
        Self {
            step,
            steps,
            method,
            errors,
            simulated: None,
            mean_value_error: None,
            stationary_mse: None,
            stationary_bias: None,
            stationary_value_error: None,
            split: None,
            misadjustment: None,
            asymptotic_covariance: None,
            curve: Vec::new(),
        }
    }
}

/// The expected errors at one time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PredictedPoint {
    /// The steps taken.
    pub steps: u64,
    /// The errors then.
    #[serde(flatten)]
    pub errors: Errors,
}

/// The parts of a prediction loss, which sum to it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Split {
    /// The loss at `θ*`, which no step removes.
    pub approximation: f64,
    /// What is left of the start.
    pub transient: f64,
    /// What the shift of the mean by dependent data adds.
    pub bias: f64,
    /// What noise adds.
    pub variance: f64,
}

/// Where a schedule stands against the limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tails {
    /// Below the fourth-moment limit, where a standard error means what it says.
    Light,
    /// Past the fourth-moment limit, at least at first.
    Heavy,
    /// Past the mean-square limit, even at the last step.
    Unstable,
    /// The fourth-moment limit was too costly to find, or its interval holds the step.
    Unknown,
}

/// The least values that given shares of the runs do not exceed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Quantiles {
    /// 10%.
    pub p10: Option<f64>,
    /// 50%.
    pub median: Option<f64>,
    /// 90%.
    pub p90: Option<f64>,
    /// 99%.
    pub p99: Option<f64>,
    /// 100%.
    pub max: Option<f64>,
}

/// What the runs of one step or schedule gave. Diverged runs stay in every number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Simulated {
    /// The step or schedule.
    pub step: Step,
    /// `n`.
    pub steps: u64,
    /// The seed.
    pub seed: u64,
    /// The means over the runs.
    #[serde(flatten)]
    pub errors: Errors,
    /// The number of runs, and the standard errors.
    #[serde(flatten)]
    pub precision: Precision,
    /// The spread of `‖θ_n − θ*‖²`.
    pub quantiles: Quantiles,
    /// The spread of the prediction loss.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value_error_quantiles: Option<Quantiles>,
    /// The spread of `error`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_quantiles: Option<Quantiles>,
    /// The runs whose squared error ended above `1e12` times the largest of 1, `‖θ_0‖²` and `‖θ*‖²`.
    pub diverged: usize,
    /// Whether the standard errors can be trusted.
    pub tails: Tails,
    /// The wall time of the whole simulation, which its steps share. For shards, the sum.
    pub seconds: f64,
    /// The last iterate's errors along the way.
    pub curve: Vec<SimulatedPoint>,
}

/// The simulated errors at one time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SimulatedPoint {
    /// The steps taken.
    pub steps: u64,
    /// The mean of `‖θ_n − θ*‖²`.
    pub mse: Option<f64>,
    /// Its standard error.
    pub mse_stderr: Option<f64>,
    /// Its spread.
    pub quantiles: Quantiles,
    /// The mean of the prediction loss.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value_error: Option<f64>,
    /// Its standard error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value_error_stderr: Option<f64>,
    /// Its spread.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value_error_quantiles: Option<Quantiles>,
    /// The mean of the chosen loss of the last iterate, or of its root, where that is neither of the above.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<f64>,
    /// Its standard error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_stderr: Option<f64>,
    /// Its spread.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_quantiles: Option<Quantiles>,
}
