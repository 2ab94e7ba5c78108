//! A process with finitely many states, as its file lists it: in a square matrix, whose row `i`
//! holds the probabilities out of state `i`, or in a table with a row for each transition.

use indexmap::IndexSet;
use itertools::Itertools;
use surestep_formats::{Array, Error, Labels, Place, TOLERANCE};
use surestep_td::{Next, Transition};

use crate::limits;

#[derive(Debug, thiserror::Error)]
#[error(
    "the columns sum to 1 and the rows do not; transpose the matrix, so that each row holds the \
     probabilities out of one state"
)]
struct Transposed;

pub(crate) struct Model {
    pub states: Labels,
    pub transitions: Vec<Transition>,
    /// Where the probabilities are given for each action.
    pub actions: Option<Actions>,
    /// Whether a column of actions was not read, for want of a policy.
    pub ignores_actions: bool,
    pub origin: Origin,
}

pub(crate) struct Actions {
    pub labels: Labels,
    /// The action of each transition.
    pub taken: Vec<usize>,
}

/// Where the transitions were read.
pub(crate) enum Origin {
    /// The file, and the line of each transition.
    Table(String, Vec<u64>),
    Array(Box<Array>),
}

impl Model {
    /// The transitions of an array `[from, to]` or `[action, from, to]`, with rewards of 0.
    pub fn from_array(array: Array) -> Result<Self, Error> {
        let count = array.shape.last().copied().unwrap_or(0);
        limits::STATES.check(count, || array.file_place())?;
        let states = array.own_labels()?;
        let (action_count, columns) = match array.shape[..] {
            [actions, _, _] => (Some(actions), (0..count).collect()),
            _ => (None, array.indices(1, &states)?),
        };
        // A table may have its columns in another order than its rows.
        let mut state_in = vec![None; count];
        for (state, &column) in columns.iter().enumerate() {
            state_in[column] = Some(state);
        }
        let mut transitions = Vec::new();
        let mut taken = Vec::new();
        for action in 0..action_count.unwrap_or(1) {
            for from in 0..count {
                let row = array.non_zeros(action * count + from, count);
                let row = row.filter_map(|(column, share)| Some((state_in[column]?, share)));
                for (to, probability) in row.sorted_by_key(|&(to, _)| to) {
                    transitions.push(Transition::new(from, Next::State(to), probability, 0.0));
                }
                limits::TRANSITIONS.check(transitions.len(), || array.file_place())?;
            }
            if is_transposed(&transitions[taken.len()..], count) {
                return Err(array.file_place().error(Transposed));
            }
            taken.resize(transitions.len(), action);
        }
        let labels = action_count.map(|count| Labels::numbered(count).of_actions());
        Ok(Self {
            states,
            transitions,
            actions: labels.map(|labels| Actions { labels, taken }),
            ignores_actions: false,
            origin: Origin::Array(Box::new(array)),
        })
    }

    /// The rows of a table. Its states are numbered afresh, as they first appear in the column `from`.
    pub fn from_table(states: &Labels, mut transitions: Vec<Transition>, origin: Origin) -> Self {
        let leaving = transitions.iter().map(|step| step.from);
        let order: IndexSet<usize> = leaving.chain(0..states.len()).collect();
        let mut numbers = vec![0; order.len()];
        for (new, &old) in order.iter().enumerate() {
            numbers[old] = new;
        }
        for step in &mut transitions {
            step.from = numbers[step.from];
            if let Next::State(to) | Next::Cut(to) = &mut step.to {
                *to = numbers[*to];
            }
        }
        Self {
            states: states.reordered(order),
            transitions,
            actions: None,
            ignores_actions: false,
            origin,
        }
    }

    /// The file, or the key if the transitions are typed in.
    pub fn place(&self) -> Place {
        match &self.origin {
            Origin::Table(file, _) => Place::file(file),
            Origin::Array(array) => array.file_place(),
        }
    }

    pub fn place_of_row(&self, row: usize) -> Place {
        match (&self.origin, &self.actions) {
            (Origin::Table(file, lines), _) => Place::line(file, lines[row]),
            (Origin::Array(array), Some(actions)) => array.place_of(actions.taken[row]),
            (Origin::Array(array), None) => array.place_of(self.transitions[row].from),
        }
    }

    /// The state's first transition, or else the first that leads to it.
    pub fn place_of_state(&self, state: usize) -> Place {
        let steps = || self.transitions.iter();
        let leaving = steps().position(|step| step.from == state);
        let row = leaving.or_else(|| steps().position(|step| step.to.state() == Some(state)));
        row.map_or_else(|| self.place(), |row| self.place_of_row(row))
    }
}

fn is_transposed(transitions: &[Transition], states: usize) -> bool {
    let mut rows = vec![0.0; states];
    let mut columns = vec![0.0; states];
    for step in transitions {
        rows[step.from] += step.probability;
        if let Next::State(to) = step.to {
            columns[to] += step.probability;
        }
    }
    let are_one = |sums: &[f64]| sums.iter().all(|sum| (sum - 1.0).abs() <= TOLERANCE);
    !are_one(&rows) && are_one(&columns)
}
