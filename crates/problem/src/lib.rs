#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod algorithm;
mod change;
mod data;
mod run;

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use surestep_lms::{Filter, Recording};
use surestep_markov::{GaussianAutoregression, Rng};
use surestep_rule::{BuiltIn, Rule, Setting};
use surestep_sa::rule::{RuleSource, Unsupported};
use surestep_sa::{FeatureTable, Lsa, MAX_DENSE_DIMENSION, Source};
use surestep_td::{EmpiricalProcess, Episodes, Td, TdProblem};

use self::algorithm::Algorithm;
pub use self::change::Change;
pub use self::data::{Data, Error, Solution};
use self::data::{LazySolution, kept_for_block};
pub use self::run::Run;

/// The family of a problem, which is also the section of a file that describes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Temporal-difference learning.
    Td,
    /// Any linear stochastic approximation on a finite chain.
    Lsa,
    /// An LMS or NLMS filter.
    Lms,
}

/// An algorithm, the data that it learns from, and their names.
///
/// A log of features or a recording is solved only when [`solution`](Self::solution) is first called,
/// because that takes `d × d` matrices, and the best step can be found without them.
#[derive(Clone, Debug)]
pub struct Problem {
    /// What an answer calls it.
    pub name: String,
    /// Its family.
    pub kind: Kind,
    /// A name for each coordinate of `θ`. These are the user's text, unescaped.
    pub labels: Vec<String>,
    /// A name for each state, where states have names.
    pub state_labels: Vec<String>,
    /// What it asks to be run.
    pub run: Run,
    /// What the user should know about how the data were read.
    pub notes: Vec<String>,
    /// A digest of the model and of `θ_0`, by which shards of one simulation know each other.
    pub fingerprint: String,
    /// The state of TD, or the input of a filter, where that is a Gaussian autoregression.
    pub autoregression: Option<GaussianAutoregression>,
    /// What a [rule](Self::with_rule) has to know of TD or of the filter.
    pub setting: Option<Setting>,
    data: Data,
    block: Option<f64>,
    /// The solution for plain TD or LMS.
    solution: LazySolution,
    algorithm: Option<Algorithm>,
}

impl Problem {
    /// Any recursion whose data have a known law.
    pub fn from_lsa(lsa: Lsa) -> Self {
        Self::from_model(Kind::Lsa, Solution::Lsa(lsa))
    }

    /// TD on a known process.
    pub fn from_td(td: TdProblem) -> Self {
        Self::from_model(Kind::Td, Solution::Td(td))
    }

    /// A filter on a model of its signal.
    pub fn from_filter(filter: Filter) -> Self {
        let labels = filter.labels().to_vec();
        Self::from_model(Kind::Lms, Solution::Filter(filter)).described(labels, Vec::new())
    }

    /// TD on a log of named states, with a row of `features` for each.
    pub fn from_state_log(
        td: Td,
        log: EmpiricalProcess,
        features: impl Into<Arc<FeatureTable>>,
    ) -> Result<Self, surestep_td::Error> {
        let features = features.into();
        let solved = td.on_process(log.process(), features.clone())?;
        let log = Arc::new(log);
        Ok(Self {
            solution: OnceLock::from(Ok(Arc::new(Solution::Td(solved)))),
            ..Self::new(Kind::Td, Data::StateLog { td, log, features })
        })
    }

    /// TD on a log of features.
    pub fn from_feature_log(td: Td, episodes: Episodes) -> Self {
        Self::new(Kind::Td, Data::FeatureLog { td, episodes })
    }

    /// A filter on a recording. `theta0` defaults to zeros.
    pub fn from_recording(recording: Recording, theta0: Option<Vec<f64>>) -> Self {
        let labels = recording.labels().to_vec();
        let data = Data::Recording { recording, theta0 };
        Self::new(Kind::Lms, data).described(labels, Vec::new())
    }

    fn from_model(kind: Kind, solution: Solution) -> Self {
        Self::new(kind, Data::Model(Arc::new(solution)))
    }

    fn new(kind: Kind, data: Data) -> Self {
        let dimension = data.dimension();
        Self {
            name: "problem".to_owned(),
            kind,
            labels: (0..dimension).map(|index| format!("θ[{index}]")).collect(),
            state_labels: Vec::new(),
            run: Run::default(),
            notes: Vec::new(),
            fingerprint: String::new(),
            autoregression: None,
            setting: algorithm::setting_of(&data),
            algorithm: None,
            data,
            block: None,
            solution: OnceLock::new(),
        }
    }

    /// Names the coordinates of `θ`, and says what the user should know about how the data were read.
    #[must_use]
    pub fn described(self, labels: Vec<String>, notes: Vec<String>) -> Self {
        Self {
            labels,
            notes,
            ..self
        }
    }

    /// Resamples a log of features or a recording in blocks of this mean length. With `None`, an
    /// analysis chooses the length.
    #[must_use]
    pub fn with_block(mut self, block: Option<f64>) -> Self {
        self.block = block;
        self.solution = kept_for_block(&self.solution, block);
        if let Some(algorithm) = &mut self.algorithm {
            algorithm.solution = kept_for_block(&algorithm.solution, block);
        }
        self
    }

    /// The same problem for another algorithm. It replaces any rule that the problem has.
    ///
    /// # Errors
    /// The problem has no [`setting`](Self::setting), or the rule does not suit it.
    pub fn with_rule(mut self, rule: Rule) -> Result<Self, Error> {
        let setting = self.setting.ok_or_else(|| Error::Rule {
            position: None,
            cause: Arc::new(Unsupported::NoObservations.into()),
        })?;
        self.algorithm = Some(Algorithm::new(rule, setting, &self.plain_source()?)?);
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
        self.other_algorithm().is_none()
    }

    /// The algorithm, unless it is plain TD or LMS.
    fn other_algorithm(&self) -> Option<&Algorithm> {
        self.algorithm.as_ref().filter(|one| !one.is_plain)
    }

    /// Puts this problem's algorithm on a source of plain TD or LMS, such as that of a part of its log.
    pub fn with_algorithm(&self, plain: Source) -> Result<Source, Error> {
        match self.other_algorithm() {
            Some(algorithm) => RuleSource::apply(&plain, &algorithm.rule, algorithm.setting)
                .map_err(|error| algorithm.refusal(error)),
            None => Ok(plain),
        }
    }

    fn rule_seconds(&self) -> f64 {
        self.other_algorithm().map_or(0.0, |other| other.seconds)
    }

    /// The data.
    pub fn data(&self) -> &Data {
        &self.data
    }

    /// The length of `θ`.
    pub fn dimension(&self) -> usize {
        self.labels.len()
    }

    /// `θ_0`.
    pub fn theta0(&self) -> Vec<f64> {
        let given = match &self.data {
            Data::Model(solution) => Some(solution.lsa().theta0().to_vec()),
            Data::StateLog { td, .. } | Data::FeatureLog { td, .. } => {
                td.theta0(self.dimension()).ok()
            }
            Data::Recording { theta0, .. } => theta0.clone(),
        };
        given.unwrap_or_else(|| vec![0.0; self.dimension()])
    }

    /// The mean block length that was asked for.
    pub fn given_block(&self) -> Option<f64> {
        self.block
    }

    /// The mean block length in use, where the data are resampled in blocks.
    pub fn block(&self) -> Option<f64> {
        self.block.or_else(|| self.data.suggested_block())
    }

    /// The data as a simulation draws them, which takes no `d × d` matrix.
    pub fn source(&self) -> Result<Source, Error> {
        self.with_algorithm(self.plain_source()?)
    }

    fn plain_source(&self) -> Result<Source, Error> {
        match &self.data {
            Data::FeatureLog { td, episodes } => Ok(td.replay(episodes, self.block())?),
            Data::Recording { recording, .. } => {
                Ok(recording.source(self.block.unwrap_or_else(|| recording.suggested_block()))?)
            }
            Data::Model(_) | Data::StateLog { .. } => {
                Ok(self.plain_solution()?.lsa().source().clone())
            }
        }
    }

    /// Roughly the seconds of one core that the [`solution`](Self::solution) takes, counted
    /// from sizes. They are 0 for the problems that are solved when they are built.
    pub fn solve_seconds(&self) -> f64 {
        match &self.data {
            Data::FeatureLog { td, episodes } => td.solve_seconds(episodes) + self.rule_seconds(),
            Data::Recording { recording, .. } => Filter::seconds(recording) + self.rule_seconds(),
            Data::Model(_) | Data::StateLog { .. } => 0.0,
        }
    }

    /// The recursion with its means and `θ*`, which is found once.
    pub fn solution(&self) -> Result<&Solution, Error> {
        let plain = self.plain_solution()?;
        self.other_algorithm()
            .map_or(Ok(plain), |other| other.solution(plain))
    }

    /// The solution for plain TD or LMS on the same data, whatever the problem's rule.
    pub fn plain_solution(&self) -> Result<&Solution, Error> {
        let solved = self.solution.get_or_init(|| self.data.solve(self.block()));
        solved.as_deref().map_err(Error::clone)
    }

    /// The recursion of the [`solution`](Self::solution).
    pub fn lsa(&self) -> Result<&Lsa, Error> {
        self.solution().map(Solution::lsa)
    }

    /// The number of visited states, or `None` for a continuous state.
    pub fn states(&self) -> Option<usize> {
        match self.data {
            Data::FeatureLog { .. } | Data::Recording { .. } => self.data.observations(),
            _ => Some(self.plain_source().ok()?.finite_chain()?.visited_states()),
        }
    }

    /// Roughly the seconds of one core that a [`resample`](Self::resample) takes.
    pub fn resample_seconds(&self) -> f64 {
        match &self.data {
            Data::StateLog { log, features, .. } => {
                let order = features.dimension().min(MAX_DENSE_DIMENSION) as f64;
                2e-6 * log.process().transitions().len() as f64
                    + 1e-10 * order.powi(3)
                    + self.rule_seconds()
            }
            _ => self.solve_seconds(),
        }
    }

    /// The recursion on one bootstrap replicate of a log or a recording.
    ///
    /// A replicate of little data can fail, for example when it misses every feature.
    pub fn resample(&self, rng: &mut Rng) -> Option<Lsa> {
        let solution = self.solution().ok()?;
        let lsa = self.data.resample(solution, self.block(), rng)?;
        match &self.algorithm {
            // A filter's resample has its rule already.
            Some(algorithm) if self.kind == Kind::Td => algorithm.applied_to(&lsa).ok(),
            _ => Some(lsa),
        }
    }
}
