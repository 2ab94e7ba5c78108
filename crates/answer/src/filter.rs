//! What only a filter has.

use serde::{Deserialize, Serialize};

/// What is particular to an LMS filter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FilterSummary {
    /// The fixed weights with the least output error, newest sample first.
    pub wiener: Vec<f64>,
    /// Their mean squared output error.
    pub minimum_error: f64,
    /// The mean square of the desired output.
    pub desired_power: f64,
    /// The regulariser of NLMS.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub epsilon: Option<f64>,
    /// The largest size of a desired sample of the recording.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub largest_desired: Option<f64>,
    /// The samples in a second of the recording.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sample_rate: Option<f64>,
    /// Where the recording drifts, roughly the share of that error that following the drift removes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drift: Option<f64>,
    /// The textbooks' limits, each judged on this signal.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Rule>,
    /// One pass through the recording, in order, at the recommended step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<Replay>,
    /// The same at the user's step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub given_replay: Option<Replay>,
    /// The same at the best step below the limit, where the recommended one is past it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stable_replay: Option<Replay>,
}

impl FilterSummary {
    /// How far an output error lies below the desired signal, in decibels.
    pub fn decibels(&self, output_error: f64) -> f64 {
        decibels(self.desired_power, output_error)
    }
}

/// How far `error` lies below `signal`, where both are powers or both energies.
pub fn decibels(signal: f64, error: f64) -> f64 {
    10.0 * (signal / error).log10()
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
    /// That pass, without its weights and its curve.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<Replay>,
}

/// What a rule is worth on one signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// No update can expand the error, whatever the order of the data.
    SafeInAnyOrder,
    /// It is proved, or solved exactly, to be below the mean-square limit.
    Safe,
    /// It is inside the bracket of the limit.
    Doubtful,
    /// It is past the limit.
    Unsafe,
}

/// One pass of a filter through its recording, in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replay {
    /// The constant step, or the first of a schedule.
    pub step: f64,
    /// The mean square of the output errors, each taken before its update.
    pub mean_squared_error: Option<f64>,
    /// The largest of their sizes.
    pub largest_error: Option<f64>,
    /// How far that mean square lies below the desired signal's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decibels: Option<f64>,
    /// The windows after which the error is within 3 dB of its level in the second half of the pass,
    /// unless that level is within 3 dB of the desired signal itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub steps_to_converge: Option<u64>,
    /// The last weights.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub weights: Vec<Option<f64>>,
    /// The decibels along the way.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub curve: Vec<ReplayPoint>,
}

/// One stretch of a replay.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReplayPoint {
    /// The windows up to its end.
    pub steps: u64,
    /// How far its error lies below its desired signal.
    pub decibels: f64,
}
