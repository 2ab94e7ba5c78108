//! What the limits say about a step.

use surestep_answer::{Doubt, Limits, Method, Outcome};
use surestep_problem::Data;
use surestep_td::MeanStability;

use crate::context::Context;
use crate::search::Trial;

/// The largest share of a solved mean-square limit that is ever recommended.
pub const SHARE_OF_LIMIT: f64 = 0.99;
/// The largest share of an estimated limit that counts as below it.
const SHARE_OF_ESTIMATE: f64 = 0.9;

/// The limits that bear on the choice of a step.
#[derive(Clone, Copy, Debug)]
pub struct Caps {
    /// Every step up to this is known to be stable.
    pub stable: f64,
    /// The mean-square limit, or infinity if nothing is known of it.
    pub limit: f64,
    pub is_solved: bool,
    /// The lower end of the limit's interval over the data.
    pub data: Option<f64>,
    fourth_moment: f64,
}

impl Caps {
    pub fn new(limits: &Limits) -> Self {
        let limit = limits.mean_square;
        Self {
            stable: match limit {
                Some(limit) if limit.is_solved() => SHARE_OF_LIMIT * limit.value,
                Some(limit) => limit.stable_up_to,
                None => 0.0,
            },
            limit: limit.map_or(f64::INFINITY, |limit| limit.value),
            is_solved: limit.is_some_and(|limit| limit.is_solved()),
            data: limit.and_then(|limit| Some(limit.data_interval?[0])),
            fourth_moment: (limits.fourth_moment).map_or(f64::INFINITY, |limit| limit.value),
        }
    }

    /// The largest step that counts as below the limit.
    pub fn below_limit(&self) -> f64 {
        self.stable.max(SHARE_OF_ESTIMATE * self.limit)
    }

    /// The outcome of a schedule that starts at `step`, with no bound on its risk.
    pub fn outcome(&self, step: f64, trial: &Trial, method: Method) -> Outcome {
        let past_limit = step > self.limit;
        Outcome {
            error: Some(trial.error),
            error_interval: trial.interval,
            method,
            heavy_tails: step > self.fourth_moment,
            at_limit: !past_limit && step > 0.95 * self.below_limit(),
            past_limit,
            risk: None,
        }
    }

    /// What the data leave in doubt about a recommended `step`.
    pub fn doubts(&self, context: &Context<'_>, step: f64) -> Vec<Doubt> {
        let mut doubts = match self.data {
            Some(0.0) if self.limit > 0.0 => vec![Doubt::UnstableResamples],
            Some(lower) if lower < step && step <= self.limit => vec![Doubt::PastDataInterval],
            _ => Vec::new(),
        };
        let may_diverge = || match context.problem.data() {
            _ if !context.problem.is_plain() => true,
            Data::FeatureLog { episodes, .. } => episodes.mean_stability() != MeanStability::Proved,
            _ => false,
        };
        if context.lsa().is_none() && may_diverge() {
            doubts.push(Doubt::MeanUnchecked);
        }
        doubts
    }
}
