use serde::{Deserialize, Serialize};

use super::{Method, Step};

/// The error that is made small.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Loss {
    /// The error of what is predicted: TD's values, or a filter's output
    Prediction,
    /// The squared distance of θ from the solution θ*
    Parameter,
}

/// Whose error counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Iterate {
    /// θ after the last step
    #[default]
    Last,
    /// The mean of all θ so far (Polyak–Ruppert averaging)
    #[value(alias = "average")]
    Averaged,
}

/// The error that a tuned step or schedule gives.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// The expected loss.
    pub error: Option<f64>,
    /// Its 95% interval, where it is simulated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_interval: Option<[f64; 2]>,
    /// An estimate if it is simulated or the model is fitted, else exact.
    pub method: Method,
    /// Whether the first step is past the fourth-moment limit.
    pub heavy_tails: bool,
    /// Whether the search stopped at the safe limit.
    pub at_limit: bool,
}

/// The best steps for a budget. None is past the mean-square limit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    /// The error that is made small.
    pub loss: Loss,
    /// Whose error it is.
    pub iterate: Iterate,
    /// The budget.
    pub steps: u64,
    /// The best constant step.
    pub step: f64,
    /// Its 95% bootstrap interval, where the model is fitted to data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step_interval: Option<[f64; 2]>,
    /// Its error.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// The best polynomial schedule.
    pub schedule: Option<TunedSchedule>,
    /// The cheapest way to a target error, where one was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
}

/// The best `α_n = scale/(n + offset)^power`. The power 0 means that none beats the constant step.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TunedSchedule {
    /// The numerator.
    pub scale: f64,
    /// What is added to `n`.
    pub offset: f64,
    /// The exponent.
    pub power: f64,
    /// Its error.
    #[serde(flatten)]
    pub outcome: Outcome,
}

impl TunedSchedule {
    /// The schedule alone.
    pub fn step(&self) -> Step {
        let Self {
            scale,
            offset,
            power,
            ..
        } = *self;
        if power == 0.0 {
            Step::Constant(scale)
        } else {
            Step::Polynomial {
                scale,
                offset,
                power,
            }
        }
    }
}

/// The fewest steps with which a constant step reaches an error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    /// The error asked for.
    pub error: f64,
    /// The fewest steps, unless it is out of reach.
    pub steps: Option<u64>,
    /// The step that needs no more.
    pub step: Option<Step>,
    /// How they are known.
    pub method: Method,
}
