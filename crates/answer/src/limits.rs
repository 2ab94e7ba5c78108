use serde::{Deserialize, Serialize};

use super::Step;

/// How a number is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// Its lower end is certified.
    Proved,
    /// It is solved to tolerance.
    Exact,
    /// It is simulated, or comes from a model fitted to data. Its interval is at 95%.
    Estimate,
}

impl Method {
    /// The word for it, in JSON and in text.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Proved => "proved",
            Self::Exact => "exact",
            Self::Estimate => "estimate",
        }
    }
}

/// A number, with the range that holds the truth.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Figure {
    /// The number.
    pub value: f64,
    /// The lower end, if it is known.
    pub lower: Option<f64>,
    /// The upper end, if it is known.
    pub upper: Option<f64>,
    /// How it is known.
    pub method: Method,
}

impl Figure {
    /// The safe end of a limit: the lower one if that is known and above zero, else the value.
    pub fn cautious(&self) -> f64 {
        self.lower
            .filter(|&lower| lower > 0.0)
            .unwrap_or(self.value)
    }

    /// Whether `step` is within this limit, or `None` if it is inside the interval of an estimate.
    pub fn admits(&self, step: f64) -> Option<bool> {
        match self.method {
            Method::Proved | Method::Exact => Some(step < self.value),
            Method::Estimate if step < self.lower.unwrap_or(self.value) => Some(true),
            Method::Estimate => (step >= self.upper.unwrap_or(self.value)).then_some(false),
        }
    }
}

/// The first steps at which stability is lost. Where no step is safe, `mean_square` is 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// Of `E θ_n`.
    pub mean: Option<Figure>,
    /// Of `E‖θ_n − θ*‖²`: the largest safe step.
    pub mean_square: Option<Figure>,
    /// Of `E‖θ_n − θ*‖⁴`. Past it, rare runs dominate the squared error.
    pub fourth_moment: Option<Figure>,
    /// Of almost every single run.
    pub almost_sure: Option<Figure>,
    /// The mean-square limit that the same data would have if they were independent.
    pub independent: Option<Figure>,
}

impl Limits {
    /// Each limit, with its name in JSON.
    pub fn named(&mut self) -> [(&'static str, &mut Option<Figure>); 5] {
        [
            ("mean", &mut self.mean),
            ("mean_square", &mut self.mean_square),
            ("fourth_moment", &mut self.fourth_moment),
            ("almost_sure", &mut self.almost_sure),
            ("independent", &mut self.independent),
        ]
    }
}

/// `E‖Γv‖² ≤ constant·exp(−rate·Σα)·‖v‖²` for every non-increasing schedule that starts at or below `step`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Certificate {
    /// `ᾱ`.
    pub step: f64,
    /// `r`.
    pub rate: f64,
    /// `C`.
    pub constant: Option<f64>,
    /// The bound on the error that follows, for the user's schedule.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_bound: Option<ErrorBound>,
}

/// A proved upper bound on `E‖θ_n − θ*‖²`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ErrorBound {
    /// The step or schedule.
    pub step: Step,
    /// `n`.
    pub steps: u64,
    /// The bound.
    pub mse: Option<f64>,
}

/// One point of a curve against the constant step.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct AtStep {
    /// The step.
    pub step: f64,
    /// The finite value there.
    #[serde(flatten)]
    pub figure: Figure,
}
