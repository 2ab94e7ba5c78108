//! What an algorithm learns from, and the recursion that results.

use std::sync::{Arc, OnceLock};

use surestep_lms::{Filter, Recording};
use surestep_markov::Rng;
use surestep_rule::{Position, Rule, Setting};
use surestep_sa::rule::Unsupported;
use surestep_sa::{FeatureTable, Lsa};
use surestep_td::{EmpiricalProcess, Episodes, Td, TdProblem};

/// Why the data give no recursion.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// TD cannot be run on them.
    #[error(transparent)]
    Td(Arc<surestep_td::Error>),
    /// A filter cannot be run on them.
    #[error(transparent)]
    Filter(Arc<surestep_sa::Error>),
    /// The rule cannot be run on them.
    #[error("{}{cause}", lead(*position))]
    Rule {
        /// The place in its text that is at fault, where the cause has none of its own.
        position: Option<Position>,
        /// Why not.
        cause: Arc<surestep_sa::Error>,
    },
}

fn lead(position: Option<Position>) -> String {
    let at = |Position { line, column }| format!("line {line}, column {column} of the rule: ");
    position.map(at).unwrap_or_default()
}

impl Error {
    /// The refusal of `rule` in this `setting`, at the place of its text that causes it.
    pub(crate) fn of_rule(error: surestep_sa::Error, rule: &Rule, setting: &Setting) -> Self {
        use surestep_rule::Error as Fault;
        let first_of = |names: &[&str]| {
            let mut names = names.iter().chain(&["theta"]);
            names.find_map(|name| rule.position_of(name))
        };
        let position = match &error {
            // The user has not seen the text of a built-in rule.
            _ if rule.is_built_in() => None,
            surestep_sa::Error::Unsupported(cause) => match cause {
                Unsupported::ThetaNotSlow => rule.fast_change(setting).or(first_of(&[])),
                Unsupported::SlowMemory(name)
                | Unsupported::Unsettled(name)
                | Unsupported::NeverForgets(name) => first_of(&[name]),
                Unsupported::ErrorReadsLearned(_) | Unsupported::DriftThroughPath => {
                    first_of(&["error"])
                }
                Unsupported::DependsOnStart => first_of(&["every"]),
                Unsupported::NotFinite => first_of(&["sqrt"]),
                _ => None,
            },
            surestep_sa::Error::Rule(Fault::TooMuchStorage(_)) => first_of(&["past", "fir"]),
            surestep_sa::Error::Rule(Fault::TraceTooLong(_)) => {
                let mut cleared = rule.definition().cleared.iter();
                cleared.find_map(|name| rule.position_of(name))
            }
            surestep_sa::Error::NothingToLearn => first_of(&[]),
            _ => None,
        };
        Self::Rule {
            position,
            cause: Arc::new(error),
        }
    }
}

impl From<surestep_td::Error> for Error {
    fn from(error: surestep_td::Error) -> Self {
        Self::Td(Arc::new(error))
    }
}

impl From<surestep_sa::Error> for Error {
    fn from(error: surestep_sa::Error) -> Self {
        Self::Filter(Arc::new(error))
    }
}

/// A recursion with its means, its span and `θ*`.
#[derive(Clone, Debug)]
pub enum Solution {
    /// Any linear stochastic approximation.
    Lsa(Lsa),
    /// Temporal-difference learning.
    Td(TdProblem),
    /// An LMS or NLMS filter.
    Filter(Filter),
}

impl Solution {
    /// The recursion.
    pub fn lsa(&self) -> &Lsa {
        match self {
            Self::Lsa(lsa) => lsa,
            Self::Td(td) => &td.lsa,
            Self::Filter(filter) => filter.lsa(),
        }
    }

    /// The Wiener solution and the textbook rules, for a filter.
    pub fn filter(&self) -> Option<&Filter> {
        match self {
            Self::Filter(filter) => Some(filter),
            Self::Lsa(_) | Self::Td(_) => None,
        }
    }
}

/// A solution, or the reason that there is none, which is found when it is first needed.
pub(crate) type LazySolution = OnceLock<Result<Arc<Solution>, Error>>;

/// What is kept of `solution` for blocks of another length. A filter's means do not depend on the
/// blocks, so they need not be found again.
pub(crate) fn kept_for_block(solution: &LazySolution, block: Option<f64>) -> LazySolution {
    let filter = solution.get().and_then(|one| one.as_ref().ok()?.filter());
    let kept = filter
        .zip(block)
        .map(|(filter, block)| Ok(Arc::new(Solution::Filter(filter.with_block(block)?))));
    kept.map_or_else(OnceLock::new, OnceLock::from)
}

/// The data of a problem.
#[derive(Clone, Debug)]
pub enum Data {
    /// The law of the data is known.
    Model(Arc<Solution>),
    /// A log of named states. The model is the process that has the log's frequencies.
    StateLog {
        /// The algorithm.
        td: Td,
        /// The counted transitions.
        log: Arc<EmpiricalProcess>,
        /// A row for each state.
        features: Arc<FeatureTable>,
    },
    /// A log of features. The model replays its episodes, or blocks of it, in random order.
    FeatureLog {
        /// The algorithm.
        td: Td,
        /// The log.
        episodes: Episodes,
    },
    /// A recording. The model replays blocks of it in random order.
    Recording {
        /// The signals, and whether the filter is LMS or NLMS.
        recording: Recording,
        /// The first weights, or else zeros.
        theta0: Option<Vec<f64>>,
    },
}

impl Data {
    /// The length of `θ`.
    pub(crate) fn dimension(&self) -> usize {
        match self {
            Self::Model(solution) => solution.lsa().dimension(),
            Self::StateLog { features, .. } => features.dimension(),
            Self::FeatureLog { episodes, .. } => episodes.dimension(),
            Self::Recording { recording, .. } => recording.dimension(),
        }
    }

    /// The transitions of a log, or the whole windows of a recording.
    pub fn observations(&self) -> Option<usize> {
        match self {
            Self::Model(_) => None,
            Self::StateLog { log, .. } => Some(log.rows()),
            Self::FeatureLog { episodes, .. } => Some(episodes.rows()),
            Self::Recording { recording, .. } => Some(recording.windows()),
        }
    }

    /// A mean block length to start from, where the data are one unbroken run.
    pub fn suggested_block(&self) -> Option<f64> {
        match self {
            Self::Model(_) | Self::StateLog { .. } => None,
            Self::FeatureLog { episodes, .. } => episodes.suggested_block(),
            Self::Recording { recording, .. } => Some(recording.suggested_block()),
        }
    }

    pub(crate) fn solve(&self, block: Option<f64>) -> Result<Arc<Solution>, Error> {
        Ok(Arc::new(match self {
            Self::Model(solution) => return Ok(solution.clone()),
            Self::StateLog { td, log, features } => {
                Solution::Td(td.on_process(log.process(), features.clone())?)
            }
            Self::FeatureLog { td, episodes } => Solution::Td(td.on_episodes(episodes, block)?),
            Self::Recording { recording, theta0 } => {
                let block = block.unwrap_or_else(|| recording.suggested_block());
                Solution::Filter(Filter::on_recording(recording, block, theta0.clone())?)
            }
        }))
    }

    pub(crate) fn resample(
        &self,
        solution: &Solution,
        block: Option<f64>,
        rng: &mut Rng,
    ) -> Option<Lsa> {
        match self {
            Self::Model(_) => None,
            Self::StateLog { td, log, features } => {
                let process = log.resample(rng).ok()?;
                Some(td.on_process(&process, features.clone()).ok()?.lsa)
            }
            Self::FeatureLog { td, episodes } => {
                let episodes = episodes.resample(block, rng);
                Some(td.on_episodes(&episodes, block).ok()?.lsa)
            }
            Self::Recording { .. } => solution.filter()?.resample(rng)?.ok(),
        }
    }
}
