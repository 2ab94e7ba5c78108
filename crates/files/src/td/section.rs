//! What every kind of TD problem shares: the algorithm's keys, and messages that name states.

use surestep_formats::{Error, Key, Labels, Place, given};
use surestep_problem::{Problem, Solution};
use surestep_rule::Setting;
use surestep_td::{Td, Values};

use super::keys::{Keys, ValuesOf};
use crate::model_error::model_error;
use crate::run::Theta0;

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
#[derive(derive_more::Deref)]
pub(super) struct Section {
    #[deref]
    pub keys: Key<Keys>,
    pub theta0: Theta0,
}

impl Section {
    fn lambda(&self) -> f64 {
        self.lambda.as_ref().map_or(0.0, |lambda| lambda.0)
    }

    fn trace_length(&self) -> Option<usize> {
        self.trace_length.as_ref().map(|length| length.0)
    }

    /// The algorithm, started from `theta0`.
    pub fn td(&self, dimension: usize) -> Result<Td, Error> {
        let td = Td::new(self.discount.0);
        let td = td.and_then(|td| td.with_trace(self.lambda(), self.trace_length()));
        let td = td.map_err(|error| self.explain(error, self.place()))?;
        Ok(td.with_theta0(self.theta0.read(dimension)?))
    }

    pub fn values(&self) -> Values {
        match self.values.as_deref() {
            Some(ValuesOf::Actions) => Values::Actions,
            Some(ValuesOf::States) | None => Values::States,
        }
    }

    /// What a rule has to know. It has `lambda` and `trace_length` even where they leave TD no trace.
    pub fn setting(&self, dimension: usize) -> Setting {
        Setting::td(dimension, self.discount.0)
            .lambda(self.lambda())
            .trace_length(self.trace_length())
            .on_policy(self.ar.is_some())
    }

    /// Puts an error of the model at its key, or else at `place`.
    pub fn explain(&self, error: surestep_td::Error, place: Place) -> Error {
        self.explain_with(error, &Labels::default(), place)
    }

    /// The same where the error may name states, which have these `labels`.
    pub fn explain_with(&self, error: surestep_td::Error, labels: &Labels, place: Place) -> Error {
        let key = match error {
            surestep_td::Error::NoStart { .. } => return self.error(Cause::MissingStart),
            surestep_td::Error::Lsa(error) => return model_error(&place, error),
            surestep_td::Error::Setting { name, .. } => match name {
                "discount" => Some(self.discount.at()),
                "lambda" => given(&self.lambda),
                "trace_length" => given(&self.trace_length),
                "state_weights" => given(&self.state_weights),
                _ => None,
            },
            _ => None,
        };
        let place = key.map_or(place, |key| key.place());
        place.error(Cause::Model {
            described: error.describe(&labels.quoter()),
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
        let on_data = built.notes.iter().filter(|note| !note.is_about_accuracy());
        notes.extend(on_data.map(|note| note.describe(&states.quoter())));
    }
    let mut problem = problem.described(coordinates, notes);
    problem.state_labels = states.to_vec();
    problem
}
