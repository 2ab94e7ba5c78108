//! A rule in place of plain TD or LMS.

use std::sync::{Arc, OnceLock};

use surestep_rule::{Rule, Setting};
use surestep_sa::rule::RuleSource;
use surestep_sa::{Lsa, Source, TraceRule};
use surestep_stacked::{RuleMeans, with_rule};
use surestep_td::TdProblem;

use crate::data::LazySolution;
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
    pub(crate) solution: LazySolution,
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

    pub(crate) fn solution(&self, plain: &Solution) -> Result<&Solution, Error> {
        let solved = self
            .solution
            .get_or_init(|| self.solve(plain).map(Arc::new));
        solved.as_deref().map_err(Error::clone)
    }

    fn solve(&self, plain: &Solution) -> Result<Solution, Error> {
        match plain {
            Solution::Lsa(lsa) => self.applied_to(lsa).map(Solution::Lsa),
            Solution::Td(td) => {
                let lsa = self.applied_to(&td.lsa)?;
                Ok(Solution::Td(TdProblem { lsa, ..td.clone() }))
            }
            Solution::Filter(filter) => {
                let filter = filter.with_rule(&self.rule).map(Solution::Filter);
                filter.map_err(|error| self.refusal(error))
            }
        }
    }

    pub(crate) fn applied_to(&self, plain: &Lsa) -> Result<Lsa, Error> {
        with_rule(plain, &self.rule, self.setting).map_err(|error| self.refusal(error))
    }

    pub(crate) fn refusal(&self, error: surestep_sa::Error) -> Error {
        Error::of_rule(error, &self.rule, &self.setting)
    }
}

/// The setting that the data show. TD on a continuous state shows none.
pub(crate) fn setting_of(data: &Data) -> Option<Setting> {
    let of_td = |discount: f64, trace: TraceRule| {
        let setting = Setting::td(data.dimension(), discount);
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
            (Solution::Td(_), Source::RankOne(chain)) => {
                Some(of_td(chain.discount(), chain.trace()))
            }
            _ => None,
        },
        Data::StateLog { td, .. } | Data::FeatureLog { td, .. } => {
            Some(of_td(td.discount(), td.trace()))
        }
        Data::Recording { recording, .. } => Some(recording.setting()),
    }
}
