//! The key `transitions`: TD on a chain, or on a decision process under a policy.

use surestep_formats::{
    Array, ArrayOrTable, Domain, Error, Key, Place, Quoted, Shape, Text, Value, forbid, if_given,
};
use surestep_markov::Distribution;
use surestep_problem::Problem;
use surestep_td::{DecisionError, DecisionProcess, Evaluation, Note};

use super::features::Features;
use super::keys::PolicyKey;

use super::section::{Section, assemble};
use super::subjects::Subjects;
use super::{model_array, model_table, policy, state_weights};
use crate::model::{Actions, Model};
use crate::start;

/// When the key `reward` may be given.
pub(super) const REWARD_APPLIES: &str = "with `ar`, or where `transitions` is a matrix";

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(
        "no row names the columns `from`, `to`, `probability` and `reward`; \
         if this is a matrix of probabilities, [td] needs the key `reward`"
    )]
    NeitherTableNorMatrix,
    #[error(
        "the transitions are given for each action, so [td] needs the key `policy`, such as \"uniform\""
    )]
    MissingPolicy,
    #[error(
        "state {0} is absorbing, so it ends episodes, and [td] needs the key `start` to say where they begin"
    )]
    MissingStart(Quoted),
}

pub(super) fn load(section: &Section, key: &Key<Value>) -> Result<Problem, Error> {
    let mut notes = Vec::new();
    let model = read_model(section, key, &mut notes)?;
    let evaluation = evaluate(section, &model, &mut notes)?;
    let actions = model.actions.as_ref().map(|actions| &actions.labels);
    let subjects = Subjects::new(&model.states, actions, evaluation.subjects());
    let place_of = |number: usize| model.place_of_state(evaluation.subjects()[number].state);
    let explain = |error: surestep_td::Error| {
        let state = match &error {
            surestep_td::Error::RowSum { sum, .. } if model.ignores_actions && *sum > 1.5 => {
                return section.error(Cause::MissingPolicy);
            }
            surestep_td::Error::SeveralClosedClasses(classes) => {
                classes.last().map(|class| class[0])
            }
            other => other.state(),
        };
        let place = match (error.row(), state) {
            (Some(row), _) => model.place_of_row(evaluation.rows()[row]),
            (None, Some(state)) => place_of(state),
            (None, None) => model.place(),
        };
        section.explain_with(error, &subjects.labels, place)
    };
    let process = evaluation.process().map_err(explain)?;
    let visited = process.chain().reachable();
    let needed_at = |number: usize| visited[number].then(|| place_of(number));
    let features = Features::read(section, &subjects, needed_at, &mut notes)?;
    let td = section.td(features.names.len())?;
    let td = td.with_state_weights(state_weights::read(section, &subjects)?);
    let built = td.on_process(&process, features.table).map_err(explain)?;
    let problem = Problem::from_td(built);
    Ok(assemble(problem, features.names, &subjects.labels, notes))
}

fn read_model(
    section: &Section,
    key: &Key<Value>,
    notes: &mut Vec<String>,
) -> Result<Model, Error> {
    let domain = Domain::PROBABILITY;
    let is_table = |text: &Text| {
        section.reward.is_none()
            || text.names(&["from", "to"])
            || model_table::columns_lacking(text) == 0
    };
    let text = match Array::read_or_table(key, domain, Shape::Square, is_table)? {
        ArrayOrTable::Array(array) => return model_array::read(section, array),
        ArrayOrTable::Table(text) => text,
    };
    match model_table::columns_lacking(&text) {
        0 => forbid(&section.reward, REWARD_APPLIES)?,
        4 if text.has_rows() => {
            return Err(Place::file(text.file()).error(Cause::NeitherTableNorMatrix));
        }
        _ => {}
    }
    model_table::read(section, text, notes)
}

/// Applies the policies and the start.
fn evaluate(
    section: &Section,
    model: &Model,
    notes: &mut Vec<String>,
) -> Result<Evaluation, Error> {
    let states = &model.states;
    let start = if_given(&section.start, |key| start::read(key, states, notes))?;
    let evaluation = match (&model.actions, &section.policy) {
        (Some(actions), Some(policy)) => follow(section, model, actions, policy, start, notes)?,
        (Some(_), None) => return Err(section.error(Cause::MissingPolicy)),
        (None, _) => {
            forbid(&section.policy, "where `transitions` has actions")?;
            let evaluation = Evaluation::of_chain(states.len(), model.transitions.clone(), start);
            evaluation.map_err(|error| section.explain_with(error, states, model.place()))?
        }
    };
    if let Some(absorbing) = evaluation.absorbing() {
        if section.start.is_none() {
            let state = states.quoted(absorbing.states()[0]);
            return Err(section.error(Cause::MissingStart(state)));
        }
        notes.push(absorbing.describe(&states.quoter()));
    }
    Ok(evaluation)
}

fn follow(
    section: &Section,
    model: &Model,
    actions: &Actions,
    policy: &PolicyKey,
    start: Option<Distribution>,
    notes: &mut Vec<String>,
) -> Result<Evaluation, Error> {
    let states = &model.states;
    let explain = |error: DecisionError| {
        let place = match error {
            DecisionError::Process(error) => {
                let place = error
                    .row()
                    .map_or(model.place(), |row| model.place_of_row(row));
                return section.explain_with(error, states, place);
            }
            DecisionError::OutcomeSum { row, .. } => model.place_of_row(row),
            DecisionError::Uncovered(..) | DecisionError::NoTargetAction(_) => {
                section.target_policy.as_ref().unwrap_or(policy).place()
            }
            _ => policy.place(),
        };
        policy::explain(&error, states, &actions.labels, &place)
    };
    let outcomes = std::iter::zip(&actions.taken, &model.transitions);
    let outcomes = outcomes.map(|(&action, &step)| (action, step)).collect();
    let decisions =
        DecisionProcess::new(states.len(), actions.labels.len(), outcomes).map_err(explain)?;
    if !decisions.renormalised().is_empty() {
        let note = Note::Renormalised(decisions.renormalised().to_vec());
        notes.push(note.describe(&states.quoter()));
    }
    let read = |key: &_| policy::read(key, states, &actions.labels, Some(&decisions));
    let behaviour = read(policy)?;
    let target = if_given(&section.target_policy, read)?;
    let builder = decisions.under(&behaviour).start(start);
    let builder = builder.target(target.as_ref().unwrap_or(&behaviour));
    builder
        .values(section.values())
        .evaluation()
        .map_err(explain)
}
