//! Which error is meant.

use serde::{Deserialize, Serialize};

/// What the error is of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Loss {
    /// The error of what is predicted: TD's values, or a filter's output
    Prediction,
    /// The squared distance of θ from the solution θ*
    #[default]
    Parameter,
    /// TD's mean squared projected Bellman error
    Projected,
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
    /// The mean of the second half of them
    Tail,
}

/// When the error is taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Measure {
    /// After the last step
    #[default]
    Final,
    /// As the mean over every step or episode: the area under the learning curve
    Mean,
}

/// The error that the fields called `error` hold, and that a tuning makes small.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Criterion {
    /// What it is of.
    pub loss: Loss,
    /// Whose it is.
    pub iterate: Iterate,
    /// When it is taken.
    pub measure: Measure,
    /// Whether the root of each run's error is taken, before any mean.
    pub root: bool,
    /// Whether every number of `steps` in the answer counts episodes.
    pub in_episodes: bool,
    /// The evenly spaced points of a curve. Without them, its points are spaced by equal ratios.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoints: Option<usize>,
}

impl Criterion {
    /// Whether it is one of the four [`Errors`](crate::Errors) that have names of their own.
    pub fn is_named(self) -> bool {
        self.loss != Loss::Projected
            && self.iterate != Iterate::Tail
            && self.measure == Measure::Final
            && !self.root
    }
}
