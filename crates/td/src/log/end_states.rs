//! States of a log that end its episodes, although no row is marked as terminal.

use crate::absorbing::Absorbing;
use crate::process::Transition;

/// Which states of a log are taken to end an episode. They are, only if at least half of the episodes
/// end in them: a state that is met once or twice may seem to have no way out by chance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EndStates {
    /// None: the log marks its terminal rows.
    #[default]
    None,
    /// Those in which no episode starts, and which only return to themselves, with reward 0.
    Loops,
    /// Those, and the states that are reached several times and never left.
    LoopsAndDeadEnds,
}

/// The rows of a log that involve one state.
#[derive(Clone, Copy, Default)]
struct Visits {
    arrivals: f64,
    idle_loops: f64,
    is_left: bool,
}

impl EndStates {
    /// The states that end episodes. The probabilities of `counted` are numbers of rows, and
    /// `beginnings` is the number of episodes that start in each state.
    pub(super) fn find(self, counted: &[Transition], beginnings: &[f64]) -> Absorbing {
        let mut visits = vec![Visits::default(); beginnings.len()];
        for step in counted {
            let to = step.to.state();
            if to == Some(step.from) && step.reward == 0.0 {
                visits[step.from].idle_loops += step.probability;
                continue;
            }
            visits[step.from].is_left = true;
            if let Some(to) = to {
                visits[to].arrivals += step.probability;
            }
        }
        let absorbs = |state: usize| {
            let seen = visits[state];
            let is_wanted = match self {
                Self::None => false,
                Self::Loops => seen.idle_loops > 0.0,
                Self::LoopsAndDeadEnds => true,
            };
            // Rows that are split by their rewards may add up to a little less than their number.
            let is_seen_enough = seen.arrivals > 1.5 || seen.idle_loops > 1.5;
            is_wanted && is_seen_enough && !seen.is_left && beginnings[state] == 0.0
        };
        let ended: f64 = (0..beginnings.len())
            .filter(|&state| absorbs(state))
            .map(|state| visits[state].arrivals)
            .sum();
        let is_usual = 2.0 * ended.round() >= beginnings.iter().sum();
        Absorbing::among(beginnings.len(), |state| is_usual && absorbs(state))
    }
}
