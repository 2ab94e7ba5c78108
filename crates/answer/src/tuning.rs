use serde::{Deserialize, Serialize};

use crate::criterion::{Iterate, Loss, Measure};
use crate::limits::Method;
use crate::step::Step;

/// How the errors of steps were compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Judge {
    /// By their exact expectations.
    Exact,
    /// By runs on shared paths.
    Simulation,
    /// By one pass through the recording, in order.
    Replay,
}

/// A reason not to rely on a recommendation beyond the data that it came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    /// Some resamples of the data have no stable step.
    UnstableResamples,
    /// The step is above the lower end of the limit's interval over the data.
    PastDataInterval,
    /// The log is too large to check that its mean update converges, and may lack that property.
    MeanUnchecked,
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
    /// Whether the mean-square limit held the step back.
    pub at_limit: bool,
    /// Whether the first step is past the mean-square limit. The error is then that of the runs or of
    /// the replay, and not an expectation.
    #[serde(default)]
    pub past_limit: bool,
    /// For a simulated step that is not known to be stable, a 95% upper bound on the chance that a run
    /// has a burst within the budget.
    #[serde(default)]
    pub risk: Option<f64>,
}

/// The best steps for a budget.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    /// The error that is made small.
    pub loss: Loss,
    /// Whose error it is.
    pub iterate: Iterate,
    /// When it is taken.
    #[serde(default)]
    pub measure: Measure,
    /// How the steps were compared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judged_by: Option<Judge>,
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
    /// Where the step is past the limit, the best one below it, if the limit is not 0.
    #[serde(default)]
    pub stable_step: Option<f64>,
    /// The error of that step, on the runs or the replay of the search.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stable_error: Option<f64>,
    /// The least of the steps tried at which a run, or the replay, had a burst.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub burst_step: Option<f64>,
    /// What the data leave in doubt.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Doubt>,
    /// The wall time of the search for the constant step.
    #[serde(default)]
    pub seconds: f64,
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
        match self.power {
            0.0 => Step::Constant(self.scale),
            power => Step::Polynomial {
                scale: self.scale,
                offset: self.offset,
                power,
            },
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
