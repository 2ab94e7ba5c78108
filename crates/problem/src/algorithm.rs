//! A rule in place of plain TD or LMS.

use std::sync::{Arc, OnceLock};

use surestep_rule::{Rule, Setting};
use surestep_sa::rule::RuleSource;
use surestep_sa::{Lsa, Source, TraceRule};
use surestep_stacked::{RuleMeans, with_rule};
use surestep_td::TdProblem;

use crate::data::{LazySolution, kept_for_block};
use crate::{Data, Error, Solution};

/// A rule that has been checked against the data.
#[derive(Clone, Debug)]
pub(crate) struct Algorithm {
    pub(crate) rule: Arc<Rule>,
    pub(crate) setting: Setting,
    /// Whether on these data the rule is plain TD or LMS.
    pub(crate) is_plain: bool,
    /// What the rule's means take.
    pub(crate) seconds: f64,
    solution: LazySolution,
}

impl Algorithm {
    /// Checks `rule` against the source of plain TD or LMS.
    pub(crate) fn new(rule: Rule, setting: Setting, plain: &Source) -> Result<Self, Error> {
        let source = RuleSource::apply(plain, &rule, setting)
            .map_err(|error| Error::of_rule(error, &rule, &setting))?;
        Ok(Self {
            rule: Arc::new(rule),
            setting,
            is_plain: source.rule().is_none(),
            seconds: source.rule().map_or(0.0, RuleMeans::seconds),
            solution: OnceLock::new(),
        })
    }

    pub(crate) fn solution<'a>(&'a self, plain: &'a Solution) -> Result<&'a Solution, Error> {
        if self.is_plain {
            return Ok(plain);
        }
        let solve = || {
            Ok(Arc::new(match plain {
                Solution::Lsa(lsa) => Solution::Lsa(self.applied_to(lsa)?),
                Solution::Td(td) => Solution::Td(TdProblem {
                    lsa: self.applied_to(&td.lsa)?,
                    ..td.clone()
                }),
                Solution::Filter(filter) => Solution::Filter(
                    filter
                        .with_rule(&self.rule)
                        .map_err(|error| self.refusal(error))?,
                ),
            }))
        };
        self.solution
            .get_or_init(solve)
            .as_deref()
            .map_err(Error::clone)
    }

    pub(crate) fn applied_to(&self, plain: &Lsa) -> Result<Lsa, Error> {
        with_rule(plain, &self.rule, self.setting).map_err(|error| self.refusal(error))
    }

    pub(crate) fn refusal(&self, error: surestep_sa::Error) -> Error {
        Error::of_rule(error, &self.rule, &self.setting)
    }

    /// For blocks of another length, on which a filter's means do not depend.
    pub(crate) fn with_block(&self, block: Option<f64>) -> Self {
        Self {
            solution: kept_for_block(&self.solution, block),
            ..self.clone()
        }
    }
}

/// The setting that the data show. TD on a continuous state shows none.
pub(crate) fn setting_of(data: &Data) -> Option<Setting> {
    let of_td = |dimension: usize, discount: f64, trace: TraceRule| {
        let setting = Setting::td(dimension, discount);
        match trace.is_none() {
            true => setting,
            false => setting
                .lambda(trace.decay() / discount)
                .trace_length(trace.length()),
        }
    };
    match data {
        Data::Model(solution) => match (&**solution, solution.lsa().source()) {
            (Solution::Filter(filter), _) => Some(filter.setting()),
            (Solution::Td(td), Source::RankOne(chain)) => {
                Some(of_td(td.lsa.dimension(), chain.discount(), chain.trace()))
            }
            _ => None,
        },
        Data::StateLog { td, features, .. } => {
            Some(of_td(features.dimension(), td.discount(), td.trace()))
        }
        Data::FeatureLog { td, episodes } => {
            Some(of_td(episodes.dimension(), td.discount(), td.trace()))
        }
        Data::Recording { recording, .. } => Some(recording.setting()),
    }
}
