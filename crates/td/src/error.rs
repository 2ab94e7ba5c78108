use surestep_markov::ChainError;

use crate::note::{Labels, list};

/// Why a TD problem cannot be built.
///
/// `Display` names states by index, and [`describe`](Self::describe) by the caller's labels.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting lies outside its range.
    #[error("{name} must be {expected}, but is {value}")]
    Setting {
        /// The setting.
        name: &'static str,
        /// The range, in words.
        expected: &'static str,
        /// The number given.
        value: f64,
    },
    /// A transition, or a row of a log, is at fault.
    #[error("{fault}")]
    Entry {
        /// The index of the transition or row, from 0.
        row: usize,
        /// What is wrong with it.
        fault: Box<Error>,
    },
    /// The probabilities out of a state are further from 1 than rounding explains.
    #[error("{}", self.describe(&|state| state.to_string()))]
    RowSum {
        /// The state.
        state: usize,
        /// Its first transition.
        row: usize,
        /// The sum of its probabilities.
        sum: f64,
    },
    /// The process can enter a state that it has no way to leave.
    #[error("{}", self.describe(&|state| state.to_string()))]
    DeadEnd {
        /// The state.
        state: usize,
        /// A transition that leads there, unless it is a start state.
        row: Option<usize>,
    },
    /// An episode ends, and there is no law to start the next from.
    #[error("an episode ends on this transition, so a start state or distribution is needed")]
    NoStart {
        /// The first transition that ends an episode.
        row: usize,
    },
    /// Where the process ends up depends on chance. Holds the closed classes.
    #[error("{}", self.describe(&|state| state.to_string()))]
    SeveralClosedClasses(Vec<Vec<usize>>),
    /// The discount is 1, and rewards add up for ever.
    #[error("{}", self.describe(&|state| state.to_string()))]
    EndlessEpisodes {
        /// A state from which no episode ends, where states have names.
        state: Option<usize>,
    },
    /// There is nothing to learn from.
    #[error("there is no transition to learn from")]
    NoTransitions,
    /// A log has too few rows for some to be learned from and others scored.
    #[error("the log is too short to hold a part of it out")]
    TooShortToHoldOut,
    /// Some direction of a Gaussian state never varies.
    #[error(
        "the noise never reaches some direction of the state, so its stationary covariance is singular"
    )]
    DegenerateState,
    /// The sums over time behind `A` and `b` are too long.
    #[error(
        "A and b would take minutes to integrate: use fewer features, a shorter trace or a state that mixes faster"
    )]
    TooMuchWork,
    /// The quadrature behind `A` and `b` did not settle.
    #[error("A and b could be integrated only to {error:.0e}, beside entries of {size:.0e}")]
    Integration {
        /// The estimate of the largest error.
        error: f64,
        /// The size of the entries.
        size: f64,
    },
    /// The chain cannot be built or solved.
    #[error(transparent)]
    Chain(ChainError),
    /// The LSA cannot be built.
    #[error(transparent)]
    Lsa(surestep_sa::Error),
}

impl Error {
    /// The message, with each state called by its label.
    pub fn describe(&self, label: &Labels<'_>) -> String {
        match self {
            Error::RowSum { state, sum, .. } => {
                let sum = (sum * 1e9).round() / 1e9;
                format!(
                    "the probabilities out of state {} sum to {sum}, not 1",
                    label(*state)
                )
            }
            Error::DeadEnd { state, .. } => format!(
                "state {} can be reached but has no transitions: list them, or mark those that \
                 lead there as terminal",
                label(*state)
            ),
            Error::SeveralClosedClasses(classes) => {
                let named = list(classes, &|class| {
                    format!("{{{}}}", list(class, &|&x| label(x)))
                });
                format!(
                    "{} closed classes are within reach, so there is no single θ*: {named}. Start \
                     inside one, or mark the ends of episodes as terminal",
                    classes.len()
                )
            }
            Error::EndlessEpisodes { state } => format!(
                "a discount of 1 needs episodes that end, but no terminal transition {}",
                state.map_or("occurs".into(), |x| format!(
                    "can follow state {}",
                    label(x)
                ))
            ),
            _ => self.to_string(),
        }
    }

    /// The state at fault, if there is one.
    pub fn state(&self) -> Option<usize> {
        match *self {
            Error::RowSum { state, .. } | Error::DeadEnd { state, .. } => Some(state),
            Error::EndlessEpisodes { state } => state,
            _ => None,
        }
    }

    /// The index of the transition or log row at fault, if there is one.
    pub fn row(&self) -> Option<usize> {
        match *self {
            Error::Entry { row, .. } | Error::RowSum { row, .. } | Error::NoStart { row } => {
                Some(row)
            }
            Error::DeadEnd { row, .. } => row,
            _ => None,
        }
    }

    /// The same error about the row with this index.
    pub(crate) fn at_row(self, row: usize) -> Self {
        match self {
            Error::Setting { .. } => Error::Entry {
                row,
                fault: Box::new(self),
            },
            other => other,
        }
    }
}

impl From<ChainError> for Error {
    fn from(error: ChainError) -> Self {
        match error {
            ChainError::SeveralClosedClasses(classes) => Error::SeveralClosedClasses(classes),
            other => Error::Chain(other),
        }
    }
}

impl From<surestep_sa::Error> for Error {
    fn from(error: surestep_sa::Error) -> Self {
        match error {
            surestep_sa::Error::Chain(error) => error.into(),
            other => Error::Lsa(other),
        }
    }
}

impl From<surestep_linalg::Error> for Error {
    fn from(error: surestep_linalg::Error) -> Self {
        Error::Lsa(error.into())
    }
}

/// Passes if `value` is finite and `valid`.
#[inline]
pub(crate) fn check(
    name: &'static str,
    value: f64,
    expected: &'static str,
    valid: bool,
) -> Result<(), Error> {
    if valid && value.is_finite() {
        Ok(())
    } else {
        Err(Error::Setting {
            name,
            expected,
            value,
        })
    }
}

/// Passes if `value` is finite and at least 0.
#[inline]
pub(crate) fn check_not_negative(name: &'static str, value: f64) -> Result<(), Error> {
    check(name, value, "zero or more", value >= 0.0)
}

/// Passes if `value` lies in `[0, 1]`.
pub(crate) fn check_share(name: &'static str, value: f64) -> Result<(), Error> {
    check(name, value, "between 0 and 1", (0.0..=1.0).contains(&value))
}

/// Passes if `state` is one of so many `states`.
pub(crate) fn check_state(name: &'static str, state: usize, states: usize) -> Result<(), Error> {
    let expected = "below the number of states";
    check(name, state as f64, expected, state < states)
}

/// What every transition carries.
#[inline]
pub(crate) fn check_outcome(row: usize, reward: f64, weight: f64) -> Result<(), Error> {
    check("the reward", reward, "finite", true)
        .and_then(|()| check_not_negative("the weight", weight))
        .map_err(|error| error.at_row(row))
}
