//! Algorithms and their parameters side by side, each at its best step.

use indexmap::IndexMap;
use itertools::chain;
use serde::{Deserialize, Serialize};
pub use surestep_rule::Parameter;

use crate::limits::{AtStep, Figure, Limits, Method};
use crate::shard::{Share, first_difference};
use crate::tuning::{Doubt, Judge};

/// The values of named parameters, in the order in which they were given.
pub type Parameters = IndexMap<String, Parameter>;

/// A good step has an error within this share of the best step's.
pub const GOOD_STEP_MARGIN: f64 = 0.1;

/// One row of a comparison.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Compared {
    /// The rule's name, such as `tdc`.
    pub algorithm: String,
    /// All that was varied, and the rule's other parameters.
    pub parameters: Parameters,
    /// What tuning its step gave.
    #[serde(flatten)]
    pub best: BestStep,
    /// Its error less the first row's. Where runs give both, they are compared on shared paths.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub difference: Option<Figure>,
}

/// The best constant step of one algorithm, with the curves around it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BestStep {
    /// Only the mean-square limit is looked for.
    pub limits: Limits,
    /// The budget.
    pub steps: u64,
    /// The step, unless none is of use.
    pub step: Option<f64>,
    /// Its error. A simulated one comes from runs that chose neither the step nor the first row.
    pub error: Option<f64>,
    /// The 95% interval of a simulated error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_interval: Option<[f64; 2]>,
    /// An estimate if the error is simulated or the model is fitted, else exact.
    pub method: Method,
    /// How the steps were compared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judged_by: Option<Judge>,
    /// The runs behind a simulated error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replicas: Option<usize>,
    /// The range around the step in which the error is within [`GOOD_STEP_MARGIN`] of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub good_steps: Option<[f64; 2]>,
    /// Whether the step is past the mean-square limit.
    pub past_limit: bool,
    /// For a simulated step that is not known to be stable, a 95% upper bound on the chance of a burst.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub risk: Option<f64>,
    /// What the data leave in doubt.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Doubt>,
    /// Why there is no step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The Wiener filter's error, which has been subtracted from every output error here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub minimum_error: Option<f64>,
    /// How far the output error of a replay lies below the desired signal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decibels: Option<f64>,
    /// The error against the step.
    pub sweep: Vec<AtStep>,
    /// The error of the last iterate against time, at the best step.
    pub curve: Vec<AtTime>,
}

impl BestStep {
    /// What is known before a step is found.
    pub fn new(limits: Limits, steps: u64, method: Method) -> Self {
        Self {
            limits,
            steps,
            method,
            ..Self::default()
        }
    }
}

/// One point of a learning curve.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct AtTime {
    /// The steps or episodes so far.
    pub steps: u64,
    /// The finite error then.
    #[serde(flatten)]
    pub figure: Figure,
}

/// A [`BestStep`], and what it takes to rank it among others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tuned {
    /// The step and its error.
    pub best: BestStep,
    /// The error by which a winner is chosen. It shares no run with the error of `best`.
    pub choosing_error: Option<f64>,
    /// The independent samples whose mean is a simulated error: runs, or the folds of a log.
    pub samples: Vec<f64>,
}

impl Tuned {
    /// No step, for this reason.
    pub fn without_step(mut best: BestStep, reason: impl ToString) -> Self {
        best.reason = Some(reason.to_string());
        Self {
            best,
            choosing_error: None,
            samples: Vec::new(),
        }
    }

    /// Subtracts this from every error.
    pub fn lower_by(&mut self, amount: f64) {
        let best = &mut self.best;
        let sweep = best.sweep.iter_mut().map(|point| &mut point.figure);
        let curve = best.curve.iter_mut().map(|point| &mut point.figure);
        let of_figures = chain(sweep, curve)
            .flat_map(|figure| chain!([&mut figure.value], &mut figure.lower, &mut figure.upper));
        let of_best = chain(&mut best.error, best.error_interval.iter_mut().flatten());
        for error in chain!(
            of_figures,
            of_best,
            &mut self.choosing_error,
            &mut self.samples
        ) {
            *error -= amount;
        }
    }
}

/// One row of a comparison before it is ranked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unranked {
    /// Its place among all combinations, from 0.
    pub index: usize,
    /// The rule's name.
    pub algorithm: String,
    /// Its parameters.
    pub parameters: Parameters,
    /// Its best step.
    pub tuned: Tuned,
}

/// The rows of one share of a comparison, and what tells which comparison that is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ComparisonShard {
    /// Which share it is.
    pub share: Share,
    /// The release that wrote it.
    pub version: String,
    /// The digest of the problem.
    pub fingerprint: String,
    /// The digest of the combinations and of the options.
    pub design: String,
    /// The rows of the whole comparison.
    pub combinations: usize,
    /// The rows of this share.
    pub rows: Vec<Unranked>,
}

impl ComparisonShard {
    /// What shows that `other` belongs to another comparison.
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        let shards = [self, other].map(|shard| shard.share.count());
        let is_other_design = self.design != other.design;
        first_difference(&[
            ("problem", self.fingerprint != other.fingerprint),
            ("release of surestep", self.version != other.version),
            ("set of combinations or options", is_other_design),
            ("number of shards", shards[0] != shards[1]),
        ])
    }

    /// Whether it holds the rows of its share.
    pub fn is_whole(&self) -> bool {
        let indices = self.rows.iter().map(|row| row.index);
        indices.eq(self.share.rows(self.combinations))
    }
}
