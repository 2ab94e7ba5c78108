//! A process with finitely many states, as its file lists it.

use surestep_td::Transition;

use surestep_formats::array::Array;
use surestep_formats::error::Place;
use surestep_formats::labels::Labels;

pub(super) struct Model<'a> {
    pub states: Labels,
    pub transitions: Vec<Transition>,
    /// Where the probabilities are given for each action.
    pub actions: Option<Actions>,
    pub origin: Origin<'a>,
}

pub(super) struct Actions {
    pub labels: Labels,
    /// The action of each transition.
    pub taken: Vec<usize>,
}

/// Where the transitions were read.
pub(super) enum Origin<'a> {
    Table {
        file: String,
        /// The line of each transition.
        lines: Vec<u64>,
        /// Whether it has a column of actions that was not read, for want of a policy.
        ignores_actions: bool,
    },
    Array(Box<Array<'a>>),
}

impl Model<'_> {
    /// The file, or the key if the transitions are typed in.
    pub fn place(&self) -> Place {
        match &self.origin {
            Origin::Table { file, .. } => Place::file(file),
            Origin::Array(array) => array.file_place(),
        }
    }

    pub fn place_of_row(&self, row: usize) -> Place {
        match (&self.origin, &self.actions) {
            (Origin::Table { file, lines, .. }, _) => Place::line(file, lines[row]),
            (Origin::Array(array), Some(actions)) => array.place_of(actions.taken[row]),
            (Origin::Array(array), None) => array.place_of(self.transitions[row].from),
        }
    }

    /// The state's first transition, or else the first that leads to it.
    pub fn place_of_state(&self, state: usize) -> Place {
        let leaving = self.transitions.iter().position(|step| step.from == state);
        let entering = || {
            self.transitions
                .iter()
                .position(|step| step.to.state() == Some(state))
        };
        leaving
            .or_else(entering)
            .map_or_else(|| self.place(), |row| self.place_of_row(row))
    }
}
