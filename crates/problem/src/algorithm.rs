//! A rule in place of plain TD or LMS.

use std::sync::{Arc, OnceLock};

use surestep_rule::{BuiltIn, Rule, Setting};
use surestep_sa::rule::{RuleMeans, RuleSource, Unsupported};
use surestep_sa::{Lsa, Source, TraceRule};
use surestep_td::TdProblem;

use crate::{Data, Error, Problem, Solution};

/// A rule that has been checked against the data.
#[derive(Clone, Debug)]
pub(crate) struct Algorithm {
    rule: Arc<Rule>,
    setting: Setting,
    /// Whether on these data the rule is plain TD or LMS.
    is_plain: bool,
    /// What the rule's means take.
    seconds: f64,
    solution: OnceLock<Result<Arc<Solution>, Error>>,
}

impl Algorithm {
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
                Solution::Filter(filter) => {
                    Solution::Filter(filter.with_rule(&self.rule).map_err(Error::of_rule)?)
                }
            }))
        };
        self.solution
            .get_or_init(solve)
            .as_deref()
            .map_err(Error::clone)
    }

    pub(crate) fn applied_to(&self, plain: &Lsa) -> Result<Lsa, Error> {
        plain
            .with_rule(&self.rule, self.setting)
            .map_err(Error::of_rule)
    }

    /// For blocks of another length, on which a filter's means do not depend.
    pub(crate) fn with_block(&self, block: Option<f64>) -> Self {
        let filter = self
            .solution
            .get()
            .and_then(|solved| solved.as_ref().ok()?.filter());
        let kept = filter
            .zip(block)
            .map(|(filter, block)| Ok(Arc::new(Solution::Filter(filter.with_block(block)?))));
        Self {
            solution: kept.map_or_else(OnceLock::new, OnceLock::from),
            ..self.clone()
        }
    }
}

impl Problem {
    /// The same problem for another algorithm. It replaces any rule that the problem has.
    ///
    /// # Errors
    /// The problem has no [`setting`](Self::setting), or the rule does not suit it.
    pub fn with_rule(mut self, rule: Rule) -> Result<Self, Error> {
        let setting = self
            .setting
            .ok_or(Error::of_rule(Unsupported::NoObservations))?;
        let source = RuleSource::apply(&self.plain_source()?, &rule, setting);
        let source = source.map_err(Error::of_rule)?;
        self.algorithm = Some(Algorithm {
            rule: Arc::new(rule),
            setting,
            is_plain: source.rule().is_none(),
            seconds: source.rule().map_or(0.0, RuleMeans::seconds),
            solution: OnceLock::new(),
        });
        if matches!(self.data, Data::Model(_) | Data::StateLog { .. }) {
            self.solution()?;
        }
        Ok(self)
    }

    /// The algorithm of TD or of a filter: the one that it was given, or else the plain one.
    pub fn rule(&self) -> Option<Rule> {
        match &self.algorithm {
            Some(algorithm) => Some(Rule::clone(&algorithm.rule)),
            None => Some(BuiltIn::plain(self.setting?.family()).rule()),
        }
    }

    /// Whether the algorithm is the recursion (1), as TD(λ) and LMS are, whatever its rule is called.
    pub fn is_plain(&self) -> bool {
        self.algorithm
            .as_ref()
            .is_none_or(|algorithm| algorithm.is_plain)
    }

    /// Puts this problem's algorithm on a source of plain TD or LMS, such as that of a part of its log.
    pub fn with_algorithm(&self, plain: Source) -> Result<Source, Error> {
        match self
            .algorithm
            .as_ref()
            .filter(|algorithm| !algorithm.is_plain)
        {
            Some(Algorithm { rule, setting, .. }) => {
                RuleSource::apply(&plain, rule, *setting).map_err(Error::of_rule)
            }
            None => Ok(plain),
        }
    }

    pub(crate) fn rule_seconds(&self) -> f64 {
        self.algorithm
            .as_ref()
            .map_or(0.0, |algorithm| algorithm.seconds)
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
