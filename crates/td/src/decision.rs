//! Markov decision processes and their policies.

use crate::error::{Error, check, check_not_negative};
use crate::note::Labels;
use crate::process::{ROUNDING, Transition, UNREMARKABLE};

/// The most pairs of a state and an action, and the most transitions between such pairs.
const MAX_PAIRS: usize = 20_000_000;

/// Why a decision process cannot be evaluated.
///
/// `Display` names states and actions by index, and [`describe`](Self::describe) by the caller's labels.
#[derive(Debug, thiserror::Error)]
#[error("{}", self.describe(&|state| state.to_string(), &|action| action.to_string()))]
#[non_exhaustive]
pub enum DecisionError {
    /// The probabilities of an action's outcomes are further from 1 than rounding explains.
    OutcomeSum {
        /// The first of those outcomes.
        row: usize,
        /// The state and the action.
        pair: (usize, usize),
        /// The sum of the probabilities.
        sum: f64,
    },
    /// The same for the probabilities of a policy's actions.
    PolicySum {
        /// The state.
        state: usize,
        /// The sum of the probabilities.
        sum: f64,
    },
    /// The policy takes, in this state, this action, which has no outcomes there.
    Unavailable(usize, usize),
    /// The policy takes no action in this state, which has some.
    NoAction(usize),
    /// The target policy takes, in this state, this action, which the behaviour never does.
    Uncovered(usize, usize),
    /// The target policy takes no action in this state.
    NoTargetAction(usize),
    /// A fault that does not concern actions.
    Process(Error),
}

impl From<Error> for DecisionError {
    fn from(error: Error) -> Self {
        Self::Process(error)
    }
}

impl DecisionError {
    /// The message, with each state and action called by its label.
    pub fn describe(&self, state: &Labels<'_>, action: &Labels<'_>) -> String {
        let rounded = |sum: f64| (sum * 1e9).round() / 1e9;
        match *self {
            Self::OutcomeSum { pair, sum, .. } => format!(
                "the probabilities out of state {} under action {} sum to {}, not 1",
                state(pair.0),
                action(pair.1),
                rounded(sum)
            ),
            Self::PolicySum { state: x, sum } => {
                format!(
                    "the probabilities of the actions in state {} sum to {}, not 1",
                    state(x),
                    rounded(sum)
                )
            }
            Self::Unavailable(x, a) => {
                format!(
                    "the policy takes action {} in state {}, where it has no transitions",
                    action(a),
                    state(x)
                )
            }
            Self::NoAction(x) => format!(
                "the policy takes no action in state {}, which can be reached",
                state(x)
            ),
            Self::Uncovered(x, a) => format!(
                "the target policy takes action {} in state {}, but the behaviour never does, so its value \
                 cannot be learnt",
                action(a),
                state(x)
            ),
            Self::NoTargetAction(x) => {
                format!(
                    "the target policy takes no action in state {}, which can be reached",
                    state(x)
                )
            }
            Self::Process(ref error) => error.describe(state),
        }
    }
}

/// The probability of each action in each state.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub(crate) actions: usize,
    pub(crate) probabilities: Vec<f64>,
}

impl Policy {
    /// Takes a row of `actions` probabilities for each state, one after another.
    ///
    /// A row that sums to 1 within 0.02 is renormalised. That of a state out of reach may be zero.
    pub fn new(actions: usize, mut probabilities: Vec<f64>) -> Result<Self, DecisionError> {
        let name = "the number of actions";
        check(name, actions as f64, "1 or more", actions > 0)?;
        for (state, row) in probabilities.chunks_mut(actions).enumerate() {
            for &share in &*row {
                check_not_negative("a policy's probability", share)?;
            }
            let sum: f64 = row.iter().sum();
            if sum > 0.0 && (sum - 1.0).abs() > ROUNDING {
                return Err(DecisionError::PolicySum { state, sum });
            }
            row.iter_mut()
                .filter(|share| **share > 0.0)
                .for_each(|share| *share /= sum);
        }
        Ok(Self {
            actions,
            probabilities,
        })
    }

    /// The probability of an action in a state.
    ///
    /// # Panics
    /// If the policy has no such state or action.
    pub fn probability(&self, state: usize, action: usize) -> f64 {
        self.row(state)[action]
    }

    pub(crate) fn row(&self, state: usize) -> &[f64] {
        &self.probabilities[state * self.actions..][..self.actions]
    }

    /// The actions that it takes in a state, with their probabilities.
    pub(crate) fn taken(&self, state: usize) -> impl Iterator<Item = (usize, f64)> {
        self.row(state)
            .iter()
            .copied()
            .enumerate()
            .filter(|&(_, share)| share > 0.0)
    }
}

/// A finite Markov decision process.
///
/// ```
/// use surestep_td::{DecisionProcess, FeatureTable, Next, Td, Transition};
///
/// // One state, whose two actions pay 0 and 1.
/// let outcome = |reward| Transition::new(0, Next::State(0), 1.0, reward);
/// let decisions = DecisionProcess::new(1, 2, vec![(0, outcome(0.0)), (1, outcome(1.0))])?;
/// let process = decisions.under(&decisions.uniform_policy()).evaluation()?.process()?;
/// let problem = Td::new(0.9)?.on_process(&process, FeatureTable::one_hot(1))?;
/// assert!((problem.lsa.theta_star()?[0] - 5.0).abs() < 1e-12);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct DecisionProcess {
    pub(crate) states: usize,
    pub(crate) actions: usize,
    pub(crate) outcomes: Vec<(usize, Transition)>,
    /// By state and action: whether it has outcomes.
    available: Vec<bool>,
    renormalised: Vec<usize>,
}

impl DecisionProcess {
    /// Takes the outcomes, each with its action and with its probability under that action.
    ///
    /// Probabilities that sum to 1 within 0.02 are renormalised. A state need not have every action.
    pub fn new(
        states: usize,
        actions: usize,
        mut outcomes: Vec<(usize, Transition)>,
    ) -> Result<Self, DecisionError> {
        if outcomes.is_empty() {
            return Err(Error::NoTransitions.into());
        }
        check_count(
            "the number of states times that of actions",
            states.saturating_mul(actions),
        )?;
        let mut sums = vec![0.0; states * actions];
        for (row, (action, step)) in outcomes.iter().enumerate() {
            step.check(row, states)?;
            let expected = "below the number of actions";
            check("an action", *action as f64, expected, *action < actions)
                .map_err(|error| error.at_row(row))?;
            sums[step.from * actions + action] += step.probability;
        }
        for (row, (action, step)) in outcomes.iter_mut().enumerate() {
            if step.probability == 0.0 {
                continue;
            }
            let sum = sums[step.from * actions + *action];
            if (sum - 1.0).abs() > ROUNDING {
                let pair = (step.from, *action);
                return Err(DecisionError::OutcomeSum { row, pair, sum });
            }
            step.probability /= sum;
        }
        let is_rounded = |&sum: &f64| sum > 0.0 && (sum - 1.0).abs() > UNREMARKABLE;
        Ok(Self {
            renormalised: (0..states)
                .filter(|state| sums[state * actions..][..actions].iter().any(is_rounded))
                .collect(),
            available: sums.iter().map(|&sum| sum > 0.0).collect(),
            states,
            actions,
            outcomes,
        })
    }

    /// The states in which the probabilities of some action did not quite sum to 1.
    pub fn renormalised(&self) -> &[usize] {
        &self.renormalised
    }

    /// The policy that takes each of a state's actions equally often.
    pub fn uniform_policy(&self) -> Policy {
        let mut probabilities = Vec::with_capacity(self.available.len());
        for row in self.available.chunks(self.actions) {
            let count = row.iter().filter(|&&available| available).count().max(1) as f64;
            probabilities.extend(row.iter().map(|&available| f64::from(available) / count));
        }
        Policy {
            actions: self.actions,
            probabilities,
        }
    }

    pub(crate) fn has(&self, state: usize, action: usize) -> bool {
        self.available[state * self.actions + action]
    }
}

pub(crate) fn check_count(name: &'static str, count: usize) -> Result<(), Error> {
    check(name, count as f64, "at most 20,000,000", count <= MAX_PAIRS)
}
