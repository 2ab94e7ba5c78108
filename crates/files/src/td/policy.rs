//! The keys `policy` and `target_policy`.

use surestep_formats::{
    Array, ArrayOrTable, Domain, Error, Labels, Place, Quoted, Shape, Text, Value,
};
use surestep_td::{DecisionError, DecisionProcess, Policy};

use super::keys::PolicyKey;

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(
        "state {0} is given a second action; add a column `probability` to share it among several"
    )]
    SecondAction(Quoted),
    #[error("{0}")]
    Policy(String),
}

/// Reads a policy in any of its forms. Without `decisions`, as in a log, every state has every action.
pub(super) fn read(
    key: &PolicyKey,
    states: &Labels,
    actions: &Labels,
    decisions: Option<&DecisionProcess>,
) -> Result<Policy, Error> {
    let mut policy = Shares {
        states,
        actions,
        probabilities: vec![0.0; states.len() * actions.len()],
    };
    let mut place = key.place();
    match &key.value {
        _ if key.is_word("uniform") => match decisions {
            Some(decisions) => return Ok(decisions.uniform_policy()),
            None => policy.probabilities.fill((actions.len() as f64).recip()),
        },
        Value::Table(by_state) => {
            for (label, choice) in by_state {
                let state = states.require(label, || choice.place())?;
                match &choice.value {
                    Value::Table(shares) => {
                        for (action, share) in shares {
                            policy.add(state, action, share.0, || share.place())?;
                        }
                    }
                    _ => policy.add(state, choice.label()?, 1.0, || choice.place())?,
                }
            }
        }
        Value::List(items) if items.iter().any(|item| item.as_text().is_some()) => {
            let rows = Array::of_items(key).indices(0, states)?;
            for (state, row) in rows.into_iter().enumerate() {
                policy.add(state, items[row].label()?, 1.0, || items[row].place())?;
            }
        }
        Value::Text(_) | Value::List(_) => {
            key.check_spelling(&["uniform"])?;
            let is_table = |text: &Text| text.names(&["state", "action"]);
            let shape = Shape::Rows(states.len());
            match Array::read_or_table(key, Domain::NOT_NEGATIVE, shape, is_table)? {
                ArrayOrTable::Array(array) => {
                    place = array.file_place();
                    policy.read_array(array.into_dense()?)?;
                }
                ArrayOrTable::Table(text) => {
                    place = Place::file(text.file());
                    policy.read_table(text)?;
                }
            }
        }
        _ => return Err(key.wrong("\"uniform\", an action for each state, or their probabilities")),
    }
    Policy::new(actions.len(), policy.probabilities)
        .map_err(|error| explain(&error, states, actions, &place))
}

/// A policy as it is read: the probability of each action in each state.
struct Shares<'a> {
    states: &'a Labels,
    actions: &'a Labels,
    probabilities: Vec<f64>,
}

impl Shares<'_> {
    fn add(
        &mut self,
        state: usize,
        action: &str,
        share: f64,
        place: impl FnOnce() -> Place,
    ) -> Result<(), Error> {
        let action = self.actions.require(action, place)?;
        self.probabilities[state * self.actions.len() + action] += share;
        Ok(())
    }

    /// An action for each state, or probabilities `[state, action]`.
    fn read_array(&mut self, array: Array) -> Result<(), Error> {
        let count = self.actions.len();
        let is_one_row = self.states.len() == 1 && array.shape == [1, count] && count > 1;
        let array = if is_one_row { array } else { array.flattened() };
        let (width, columns) = match array.shape[..] {
            [_] => (1, None),
            [_, width] if width == count => (width, Some(array.indices(1, self.actions)?)),
            _ => {
                let states = self.states.len();
                return Err(array.wrong_shape(format!(
                    "[{states}], an action for each state, or [{states}, {count}], their probabilities"
                )));
            }
        };
        let are_numbers = self.actions.iter().all(|one| one.parse::<f64>().is_ok());
        for (state, row) in array.find_labels(0, self.states)?.into_iter().enumerate() {
            let Some(row) = row else { continue };
            let entries = &array.entries[row * width..][..width];
            match &columns {
                Some(columns) => {
                    let shares = self.probabilities[state * count..].iter_mut().zip(columns);
                    shares.for_each(|(share, &column)| *share = entries[column]);
                }
                // Actions that have names are counted in the order in which they first appear.
                None if !are_numbers && entries[0].fract() == 0.0 && entries[0] < count as f64 => {
                    self.probabilities[state * count + entries[0] as usize] = 1.0;
                }
                None => self.add(state, &entries[0].to_string(), 1.0, || array.place_of(row))?,
            }
        }
        Ok(())
    }

    /// A table with the columns `state`, `action` and perhaps `probability`.
    fn read_table(&mut self, text: Text) -> Result<(), Error> {
        let mut table = text.with_columns(&["state", "action"])?;
        let state_column = table.header.require("state")?;
        let action_column = table.header.require("action")?;
        let probability = table.header.optional("probability")?;
        let mut is_given = vec![false; self.states.len()];
        while let Some(row) = table.next_row()? {
            // A policy may cover states that the transitions never name, such as the last of an episode.
            let Some(state) = self.states.find(row.label(state_column)?) else {
                continue;
            };
            if std::mem::replace(&mut is_given[state], true) && probability.is_none() {
                let cause = Cause::SecondAction(self.states.quoted(state));
                return Err(row.place().error(cause));
            }
            let share = probability.map_or(Ok(1.0), |column| row.probability(column))?;
            self.add(state, row.label(action_column)?, share, || row.place())?;
        }
        Ok(())
    }
}

/// Names the states and actions in an error.
pub(super) fn explain(
    error: &DecisionError,
    states: &Labels,
    actions: &Labels,
    place: &Place,
) -> Error {
    let described = error.describe(&states.quoter(), &actions.quoter());
    place.error(Cause::Policy(described))
}
