//! The `[td]` section: a table of transitions, a log, or a Gaussian autoregression.

mod feature_log;
mod features;
mod gaussian;
mod log;
mod state_log;
mod transitions;

use surestep_td::Td;

use super::document::{Domain, Section, Value};
use super::labels::Labels;
use super::run::Theta0;
use super::{Cause, Error, Place};
use surestep_problem::{Problem, Solution};

pub(super) const KEYS: &[&str] = &[
    "transitions",
    "log",
    "ar",
    "features",
    "feature_columns",
    "discount",
    "start",
    "lambda",
    "trace_length",
    "block",
    "variance",
    "reward",
];

pub(super) fn load(section: &Section<'_>, theta0: Theta0<'_>) -> Result<Problem, Error> {
    let data = section.one_of(&["transitions", "log", "ar"])?;
    let settings = Settings::read(section, theta0)?;
    if data.key != "ar" {
        section.forbid(&["variance", "reward"], "with `ar`")?;
    }
    let feature_log = data.key == "log" && section.get("features").is_none();
    if !feature_log {
        section.forbid(
            &["block"],
            "to a log with `feature_columns` and no `features`",
        )?;
    }
    match data.key {
        "transitions" => transitions::load(data, &settings),
        "log" if feature_log => feature_log::load(data, &settings),
        "log" => state_log::load(data, &settings),
        _ => gaussian::load(data, &settings),
    }
}

/// The keys that every kind of TD problem shares.
struct Settings<'a> {
    section: &'a Section<'a>,
    td: Td,
    theta0: Theta0<'a>,
}

impl<'a> Settings<'a> {
    fn read(section: &'a Section<'a>, theta0: Theta0<'a>) -> Result<Self, Error> {
        let discount = section.require("discount")?.number(Domain::UNIT)?;
        let lambda = section.optional("lambda", |value| value.number(Domain::UNIT))?;
        let length = section.optional("trace_length", Value::count)?;
        let td = Td::new(discount).and_then(|td| td.with_trace(lambda.unwrap_or(0.0), length));
        let td =
            td.map_err(|error| explain(error, section, &Labels::default(), section.place()))?;
        Ok(Self {
            section,
            td,
            theta0,
        })
    }

    /// The algorithm, started from `theta0`.
    fn td(&self, dimension: usize) -> Result<Td, Error> {
        Ok(self.td.clone().with_theta0(self.theta0.read(dimension)?))
    }
}

/// Names the states in an error of the model, and puts it at its key, or else at `place`.
fn explain(
    error: surestep_td::Error,
    section: &Section<'_>,
    labels: &Labels,
    place: Place,
) -> Error {
    match error {
        surestep_td::Error::NoStart { .. } => section.place().error(Cause::MissingStart),
        surestep_td::Error::Lsa(error) => place.error(error),
        surestep_td::Error::Setting { name, .. } => section
            .get(name)
            .map_or(place, Value::place)
            .error(Cause::td(error, labels)),
        _ => place.error(Cause::td(error, labels)),
    }
}

/// Joins a problem to its labels, and puts the model's notes after those on the files.
fn assemble(
    problem: Problem,
    coordinates: Vec<String>,
    states: &Labels,
    mut notes: Vec<String>,
) -> Problem {
    if let Ok(Solution::Td(built)) = problem.solution() {
        let name = |state| states.quoted(state).to_string();
        notes.extend(built.notes.iter().map(|note| note.describe(&name)));
    }
    let mut problem = problem.described(coordinates, notes);
    problem.state_labels = states.to_vec();
    problem
}
