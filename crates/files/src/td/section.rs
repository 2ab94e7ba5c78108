//! What every kind of TD problem shares: the algorithm's keys, and messages that name states.

use surestep_problem::{Problem, Solution};
use surestep_rule::Setting;
use surestep_td::{Td, Values};

use super::keys::{Keys, ValuesOf};
use crate::model_error::model_error;
use crate::run::Theta0;
use surestep_formats::error::{Error, Place};
use surestep_formats::keys::{Document, Key, given};
use surestep_formats::labels::Labels;

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("episodes end, so [td] needs the key `start`")]
    MissingStart,
    #[error("{described}")]
    Model {
        source: surestep_td::Error,
        described: String,
    },
}

/// The `[td]` section of a problem file.
pub(super) struct Section<'a> {
    pub document: &'a Document,
    pub keys: &'a Key<Keys>,
    pub theta0: Theta0<'a>,
}

impl Section<'_> {
    /// The algorithm, started from `theta0`.
    pub fn td(&self, dimension: usize) -> Result<Td, Error> {
        let lambda = self.keys.lambda.as_ref().map_or(0.0, |lambda| lambda.0);
        let length = self.keys.trace_length.as_ref().map(|length| length.0);
        let td = Td::new(self.keys.discount.0).and_then(|td| td.with_trace(lambda, length));
        let td = td.map_err(|error| self.explain(error, &Labels::default(), self.place()))?;
        Ok(td.with_theta0(self.theta0.read(dimension)?))
    }

    pub fn values(&self) -> Values {
        match self.keys.values.as_deref() {
            Some(ValuesOf::Actions) => Values::Actions,
            Some(ValuesOf::States) | None => Values::States,
        }
    }

    /// What a rule has to know. It has `lambda` and `trace_length` even where they leave TD no trace.
    pub fn setting(&self, dimension: usize) -> Setting {
        Setting::td(dimension, self.keys.discount.0)
            .lambda(self.keys.lambda.as_ref().map_or(0.0, |lambda| lambda.0))
            .trace_length(self.keys.trace_length.as_ref().map(|length| length.0))
            .on_policy(self.keys.ar.is_some())
    }

    pub fn place(&self) -> Place {
        self.document.place(self.keys)
    }

    /// The value of a key that the other keys make necessary.
    pub fn require<'v, T>(&self, name: &str, value: &'v Option<T>) -> Result<&'v T, Error> {
        self.document.require(self.keys, name, value)
    }

    /// Names the states in an error of the model, and puts it at its key, or else at `place`.
    pub fn explain(&self, error: surestep_td::Error, labels: &Labels, place: Place) -> Error {
        let key = match error {
            surestep_td::Error::NoStart { .. } => return self.place().error(Cause::MissingStart),
            surestep_td::Error::Lsa(error) => return model_error(&place, error),
            surestep_td::Error::Setting { name, .. } => match name {
                "discount" => Some(self.keys.discount.at()),
                "lambda" => given(&self.keys.lambda),
                "trace_length" => given(&self.keys.trace_length),
                "state_weights" => given(&self.keys.state_weights),
                _ => None,
            },
            _ => None,
        };
        key.map_or(place, |key| self.document.place(&key))
            .error(Cause::Model {
                described: error.describe(&|state| labels.quoted(state).to_string()),
                source: error,
            })
    }
}

/// Joins a problem to its labels, and puts the model's notes after those on the files.
pub(super) fn assemble(
    problem: Problem,
    coordinates: Vec<String>,
    states: &Labels,
    mut notes: Vec<String>,
) -> Problem {
    if let Ok(Solution::Td(built)) = problem.solution() {
        let name = |state| states.quoted(state).to_string();
        let on_data = built.notes.iter().filter(|note| !note.is_about_accuracy());
        notes.extend(on_data.map(|note| note.describe(&name)));
    }
    let mut problem = problem.described(coordinates, notes);
    problem.state_labels = states.to_vec();
    problem
}
