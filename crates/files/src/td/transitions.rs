//! The key `transitions`: TD on a chain, or on a decision process under a policy.

use surestep_markov::Distribution;
use surestep_problem::Problem;
use surestep_td::{DecisionError, DecisionProcess, Evaluation, Note};

use super::features::Features;
use super::keys::PolicyKey;
use super::model::{Actions, Model, Origin};
use super::policy::{self, PolicyReader};
use super::section::{Section, assemble};
use super::subjects::Subjects;
use super::{model_array, model_table, state_weights};
use crate::start;
use surestep_formats::array::{Array, ArrayOrTable, Shape};
use surestep_formats::domain::Domain;
use surestep_formats::error::{Error, Place};
use surestep_formats::keys::{Key, Value};
use surestep_formats::quote::Quoted;
use surestep_formats::table::Text;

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

pub(super) fn load(section: &Section<'_>, key: &Key<Value>) -> Result<Problem, Error> {
    let mut notes = Vec::new();
    let model = read_model(section, key, &mut notes)?;
    let evaluation = evaluate(section, &model, &mut notes)?;
    let actions = model.actions.as_ref().map(|actions| &actions.labels);
    let subjects = Subjects::new(&model.states, actions, evaluation.subjects());
    let place_of = |number: usize| model.place_of_state(evaluation.subjects()[number].state);
    let explain = |error: surestep_td::Error| {
        let state = match (&error, &model.origin) {
            (
                surestep_td::Error::RowSum { sum, .. },
                Origin::Table {
                    ignores_actions: true,
                    ..
                },
            ) if *sum > 1.5 => {
                return section.place().error(Cause::MissingPolicy);
            }
            (surestep_td::Error::SeveralClosedClasses(classes), _) => {
                classes.last().map(|class| class[0])
            }
            (other, _) => other.state(),
        };
        let place = error
            .row()
            .map(|row| model.place_of_row(evaluation.rows()[row]));
        let place = place
            .or_else(|| state.map(place_of))
            .unwrap_or_else(|| model.place());
        section.explain(error, &subjects.labels, place)
    };
    let process = evaluation.process().map_err(explain)?;
    let visited = process.chain().reachable();
    let needed_at = |number: usize| visited[number].then(|| place_of(number));
    let features = Features::read(section, &subjects, needed_at, &mut notes)?;
    let td = section.td(features.names.len())?;
    let td = td.with_state_weights(state_weights::read(section, &subjects)?);
    let built = td.on_process(&process, features.table).map_err(explain)?;
    Ok(assemble(
        Problem::from_td(built),
        features.names,
        &subjects.labels,
        notes,
    ))
}

fn read_model<'a>(
    section: &Section<'a>,
    key: &Key<Value>,
    notes: &mut Vec<String>,
) -> Result<Model<'a>, Error> {
    let Section { document, keys, .. } = *section;
    let domain = Domain::PROBABILITY;
    let is_table = |text: &Text| {
        keys.reward.is_none()
            || text.names(&["from", "to"])
            || model_table::columns_lacking(text) == 0
    };
    let text = match Array::read_or_table(document, key, &[], domain, Shape::Square, is_table)? {
        ArrayOrTable::Array(array) => return model_array::read(section, array),
        ArrayOrTable::Table(text) => text,
    };
    match model_table::columns_lacking(&text) {
        0 => document.forbid(&keys.reward, REWARD_APPLIES)?,
        4 if text.has_rows() => {
            return Err(Place::file(text.file()).error(Cause::NeitherTableNorMatrix));
        }
        _ => {}
    }
    model_table::read(section, text, notes)
}

/// Applies the policies and the start.
fn evaluate(
    section: &Section<'_>,
    model: &Model<'_>,
    notes: &mut Vec<String>,
) -> Result<Evaluation, Error> {
    let Section { document, keys, .. } = *section;
    let states = &model.states;
    let start = keys
        .start
        .as_ref()
        .map(|start| start::read(document, start, states, notes))
        .transpose()?;
    let evaluation = match (&model.actions, &keys.policy) {
        (Some(actions), Some(policy)) => follow(section, model, actions, policy, start, notes)?,
        (Some(_), None) => return Err(section.place().error(Cause::MissingPolicy)),
        (None, _) => {
            document.forbid(&keys.policy, "where `transitions` has actions")?;
            let evaluation = Evaluation::of_chain(states.len(), model.transitions.clone(), start);
            evaluation.map_err(|error| section.explain(error, states, model.place()))?
        }
    };
    if let Some(absorbing) = evaluation.absorbing() {
        if keys.start.is_none() {
            return Err(section
                .place()
                .error(Cause::MissingStart(states.quoted(absorbing.states()[0]))));
        }
        notes.push(absorbing.describe(&|state| states.quoted(state).to_string()));
    }
    Ok(evaluation)
}

fn follow(
    section: &Section<'_>,
    model: &Model<'_>,
    actions: &Actions,
    policy: &PolicyKey,
    start: Option<Distribution>,
    notes: &mut Vec<String>,
) -> Result<Evaluation, Error> {
    let Section { document, keys, .. } = *section;
    let states = &model.states;
    let explain = |error: DecisionError| {
        let place = match error {
            DecisionError::Process(error) => {
                let place = error
                    .row()
                    .map_or_else(|| model.place(), |row| model.place_of_row(row));
                return section.explain(error, states, place);
            }
            DecisionError::OutcomeSum { row, .. } => model.place_of_row(row),
            DecisionError::Uncovered(..) | DecisionError::NoTargetAction(_) => {
                document.place(keys.target_policy.as_ref().unwrap_or(policy))
            }
            _ => document.place(policy),
        };
        policy::explain(&error, states, &actions.labels, &place)
    };
    let outcomes = actions
        .taken
        .iter()
        .copied()
        .zip(model.transitions.iter().copied());
    let decisions = DecisionProcess::new(states.len(), actions.labels.len(), outcomes.collect())
        .map_err(explain)?;
    if !decisions.renormalised().is_empty() {
        let note = Note::Renormalised(decisions.renormalised().to_vec());
        notes.push(note.describe(&|state| states.quoted(state).to_string()));
    }
    let read =
        |key| PolicyReader::new(document, states, &actions.labels).read(key, Some(&decisions));
    let behaviour = read(policy)?;
    let target = keys.target_policy.as_ref().map(read).transpose()?;
    let builder = decisions
        .under(&behaviour)
        .target(target.as_ref().unwrap_or(&behaviour));
    builder
        .start(start)
        .values(section.values())
        .evaluation()
        .map_err(explain)
}
