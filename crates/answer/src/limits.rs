use serde::{Deserialize, Serialize};
pub use surestep_limits::{Stable, Unstable};

use crate::step::Step;

/// How a number is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// Its lower end is certified.
    Proved,
    /// It is solved to tolerance.
    Exact,
    /// It is simulated or only bracketed, or comes from a model fitted to data.
    #[default]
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
    /// A number with these `ends`, if they are known.
    pub fn new(value: f64, ends: Option<[f64; 2]>, method: Method) -> Self {
        let [lower, upper] = ends.map_or([None; 2], |ends| ends.map(Some));
        Self {
            value,
            lower,
            upper,
            method,
        }
    }

    /// A number that no chance enters, and so is both of its ends.
    pub fn solved(value: f64, method: Method) -> Self {
        Self::new(value, Some([value; 2]), method)
    }

    /// Both ends, if they are known.
    pub fn ends(&self) -> Option<[f64; 2]> {
        Some([self.lower?, self.upper?])
    }
}

/// The first step at which stability is lost, as a bracket whose ends carry their evidence.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    /// The best value.
    pub value: f64,
    /// The limit is at least this.
    pub lower: Option<f64>,
    /// The limit is at most this, if any unstable step is known.
    pub upper: Option<f64>,
    /// How the value is known.
    pub method: Method,
    /// How the lower end is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lower_evidence: Option<Stable>,
    /// How the upper end is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upper_evidence: Option<Unstable>,
    /// The largest step that is proved, or solved exactly, to be stable. Of a log or a recording, that
    /// is said of the fitted model.
    #[serde(default)]
    pub stable_up_to: f64,
    /// For a log or a recording, the 95% interval of the value over resamples of the data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data_interval: Option<[f64; 2]>,
}

impl Limit {
    /// The value and its bracket, without their evidence.
    pub fn figure(&self) -> Figure {
        Figure {
            value: self.value,
            lower: self.lower,
            upper: self.upper,
            method: self.method,
        }
    }

    /// Whether the bracket has closed, so that every step below the value is known to be stable.
    pub fn is_solved(&self) -> bool {
        let is_tight = |upper| upper <= surestep_limits::TIGHT * self.stable_up_to;
        self.method != Method::Estimate || self.upper.is_some_and(is_tight)
    }

    /// Whether `step` is stable, or `None` if that is not known.
    pub fn admits(&self, step: f64) -> Option<bool> {
        if self.is_solved() {
            Some(step < self.value)
        } else if step <= self.stable_up_to {
            Some(true)
        } else {
            self.upper.filter(|&upper| step >= upper).map(|_| false)
        }
    }
}

/// The first steps at which stability is lost. Where no step is stable, `mean_square` is 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// Of `E θ_n`.
    pub mean: Option<Limit>,
    /// Of `E‖θ_n − θ*‖²`.
    pub mean_square: Option<Limit>,
    /// Of `E‖θ_n − θ*‖⁴`. Past it, rare runs dominate the squared error.
    pub fourth_moment: Option<Limit>,
    /// Of almost every single run.
    pub almost_sure: Option<Limit>,
    /// The mean-square limit that the same data would have if they were independent.
    pub independent: Option<Limit>,
}

impl Limits {
    /// Each limit, with its name in JSON.
    pub fn named(&mut self) -> [(&'static str, &mut Option<Limit>); 5] {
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

/// Another algorithm, which has a safe step where the problem's own has none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alternative {
    /// The name of a built-in rule, which has its default parameters.
    pub algorithm: String,
    /// Its mean-square limit.
    pub limit: Limit,
}
