//! States that end an episode because they are never left.

use surestep_markov::Distribution;

use crate::error::Error;
use crate::note::{Labels, list};
use crate::process::{Next, Transition};

/// The absorbing states of a process: those that only return to themselves, with reward 0.
///
/// Textbooks and toolboxes write the end of an episode so. Taken literally, the process would stay
/// there for ever, and TD would learn nothing else.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Absorbing {
    states: Vec<usize>,
    /// The number of each other state, once the absorbing ones are taken out.
    numbers: Vec<Option<usize>>,
}

impl Absorbing {
    /// Finds them if they end episodes: the process can start elsewhere, and every closed class within
    /// reach is such a state. Without a `start`, it may start in any state that has transitions.
    ///
    /// The probabilities need not sum to 1. Every state must be below `states`.
    pub(crate) fn find(
        states: usize,
        transitions: &[Transition],
        start: Option<&Distribution>,
    ) -> Option<Self> {
        let mut is_listed = vec![false; states];
        let mut moves_on = vec![false; states];
        for step in transitions.iter().filter(|step| step.probability > 0.0) {
            is_listed[step.from] = true;
            moves_on[step.from] |= step.to.state() != Some(step.from) || step.reward != 0.0;
        }
        let absorbs = |state: usize| is_listed[state] && !moves_on[state];
        if !(0..states).any(absorbs) {
            return None;
        }
        let origins = origins(transitions, start)
            .into_iter()
            .filter(|&state| !absorbs(state));
        let reached = reach(states, moves(transitions), origins);
        let can_end = can_end(states, transitions, |state| {
            absorbs(state) || !is_listed[state]
        });
        let is_entered = (0..states).any(|state| reached[state] && absorbs(state));
        if !is_entered || (0..states).any(|state| reached[state] && !can_end[state]) {
            return None;
        }
        Some(Self::among(states, absorbs))
    }

    /// The states below `states` that `absorbs` picks.
    pub(crate) fn among(states: usize, absorbs: impl Fn(usize) -> bool) -> Self {
        let mut others = 0..;
        Self {
            states: (0..states).filter(|&state| absorbs(state)).collect(),
            numbers: (0..states)
                .map(|state| if absorbs(state) { None } else { others.next() })
                .collect(),
        }
    }

    /// The absorbing states, in increasing order.
    pub fn states(&self) -> &[usize] {
        &self.states
    }

    /// The other states, in increasing order. They are the states of the episodic process.
    pub(crate) fn others(&self) -> impl Iterator<Item = usize> {
        (0..self.numbers.len()).filter(|&state| self.numbers[state].is_some())
    }

    /// The transition in the episodic process, unless it leaves an absorbing state.
    pub(crate) fn transition(&self, step: Transition) -> Option<Transition> {
        let number = step.to.state().and_then(|state| self.numbers[state]);
        Some(Transition {
            from: self.numbers[step.from]?,
            to: number.map_or(Next::Terminal, |number| step.to.renumbered(|_| number)),
            ..step
        })
    }

    /// The start of the episodic process. An episode that would start at its end takes no step.
    pub(crate) fn start(&self, start: &Distribution) -> Result<Distribution, Error> {
        let shares = start
            .iter()
            .filter_map(|(state, share)| Some((self.numbers[state]?, share)));
        Ok(Distribution::new(shares)?)
    }

    /// What the user should be told, with each state called by its label in the original process.
    pub fn describe(&self, label: &Labels<'_>) -> String {
        let names = list(&self.states, &|&state| label(state));
        match self.states.len() {
            1 => format!(
                "State {names} is absorbing: it only returns to itself, with reward 0. \
                 Reaching it ends the episode, and it has no tabular feature."
            ),
            _ => format!(
                "States {names} are absorbing: each only returns to itself, with reward 0. \
                 Reaching one ends the episode, and they have no tabular features."
            ),
        }
    }
}

/// Whether each state can be reached from the start.
pub(crate) fn reachable(
    states: usize,
    transitions: &[Transition],
    start: Option<&Distribution>,
) -> Vec<bool> {
    reach(states, moves(transitions), origins(transitions, start))
}

/// Whether the `transitions` lead from each state to a terminal one, or to a state that `is_exit`.
pub(crate) fn can_end(
    states: usize,
    transitions: &[Transition],
    is_exit: impl Fn(usize) -> bool,
) -> Vec<bool> {
    let ends = |step: &&Transition| step.probability > 0.0 && step.to == Next::Terminal;
    let last_states = transitions.iter().filter(ends).map(|step| step.from);
    let exits = (0..states)
        .filter(|&state| is_exit(state))
        .chain(last_states);
    let backwards = moves(transitions).map(|(from, to)| (to, from));
    reach(states, backwards, exits)
}

fn origins(transitions: &[Transition], start: Option<&Distribution>) -> Vec<usize> {
    match start {
        Some(start) => start.states().to_vec(),
        None => transitions.iter().map(|step| step.from).collect(),
    }
}

pub(crate) fn moves(transitions: &[Transition]) -> impl Iterator<Item = (usize, usize)> {
    let taken = transitions.iter().filter(|step| step.probability > 0.0);
    taken.filter_map(|step| Some((step.from, step.to.state()?)))
}

/// Whether the `edges` lead to each state from one of the `origins`.
pub(crate) fn reach(
    states: usize,
    edges: impl Iterator<Item = (usize, usize)>,
    origins: impl IntoIterator<Item = usize>,
) -> Vec<bool> {
    let mut successors = vec![Vec::new(); states];
    edges.for_each(|(from, to)| successors[from].push(to));
    let mut reached = vec![false; states];
    let mut waiting: Vec<usize> = origins.into_iter().collect();
    while let Some(state) = waiting.pop() {
        reached[state] = true;
        waiting.append(&mut successors[state]);
    }
    reached
}
