#![doc = include_str!("../README.md")]

mod fitted;

use serde::{Deserialize, Serialize};
use surestep_lms::Filter;
use surestep_markov::GaussianAutoregression;
use surestep_sa::{Lsa, Schedule};

pub use self::fitted::Fitted;

/// What the file asks to be run. Options on the command line take precedence.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Run {
    /// The step sizes.
    pub schedule: Option<Schedule>,
    /// The number of steps.
    pub steps: Option<u64>,
    /// The number of replicas of a simulation.
    pub replicas: Option<usize>,
    /// The seed of a simulation.
    pub seed: Option<u64>,
}

/// The section that describes a problem.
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

impl Kind {
    /// The section's name.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Td => "td",
            Self::Lsa => "lsa",
            Self::Lms => "lms",
        }
    }
}

/// A problem that has been read and checked.
#[derive(Clone, Debug)]
pub struct Problem {
    /// The path of its file, or the name of the example.
    pub name: String,
    /// The section that describes it.
    pub kind: Kind,
    /// The recursion, with `θ_0` and the error of what it predicts.
    pub lsa: Lsa,
    /// A name for each coordinate of `θ`. These are the user's text, unescaped.
    pub labels: Vec<String>,
    /// A name for each state, where states have names.
    pub state_labels: Vec<String>,
    /// The number of visited states, or `None` for a continuous state.
    pub states: Option<usize>,
    /// The `[run]` section.
    pub run: Run,
    /// What the user should know about how the files were read.
    pub notes: Vec<String>,
    /// A digest of the model's settings and files and of `θ_0`, but not of the rest of `[run]`.
    pub fingerprint: String,
    /// The data, where the model is fitted to a log or a series. Its limits are then estimates.
    pub fitted: Option<Fitted>,
    /// The Wiener solution, textbook rules and replay of an `[lms]` problem.
    pub filter: Option<Filter>,
    /// The state of TD, or the input of a filter, where that is a Gaussian autoregression.
    pub autoregression: Option<GaussianAutoregression>,
}

impl Problem {
    /// A problem with no name, no data and no `[run]`.
    pub fn new(kind: Kind, lsa: Lsa, labels: Vec<String>, notes: Vec<String>) -> Self {
        Self {
            name: String::new(),
            kind,
            states: lsa
                .source()
                .finite_chain()
                .map(|chain| chain.visited_states()),
            lsa,
            labels,
            state_labels: Vec::new(),
            run: Run::default(),
            notes,
            fingerprint: String::new(),
            fitted: None,
            filter: None,
            autoregression: None,
        }
    }
}
