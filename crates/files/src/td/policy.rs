//! The keys `policy` and `target_policy`.

use surestep_td::{DecisionError, DecisionProcess, Policy};

use super::keys::PolicyKey;
use surestep_formats::array::{Array, ArrayOrTable, Shape};
use surestep_formats::domain::Domain;
use surestep_formats::error::{Error, Place};
use surestep_formats::keys::{Document, Key, Value};
use surestep_formats::labels::Labels;
use surestep_formats::quote::Quoted;
use surestep_formats::table::Text;

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(
        "state {0} is given a second action; add a column `probability` to share it among several"
    )]
    SecondAction(Quoted),
    #[error("{0}")]
    Policy(String),
}

/// A policy as it is read: the probability of each action in each state.
pub(super) struct PolicyReader<'a> {
    document: &'a Document,
    states: &'a Labels,
    actions: &'a Labels,
    probabilities: Vec<f64>,
}

impl<'a> PolicyReader<'a> {
    pub fn new(document: &'a Document, states: &'a Labels, actions: &'a Labels) -> Self {
        Self {
            document,
            states,
            actions,
            probabilities: vec![0.0; states.len() * actions.len()],
        }
    }

    /// Without `decisions`, as in a log, every state has every action.
    pub fn read(
        mut self,
        key: &PolicyKey,
        decisions: Option<&DecisionProcess>,
    ) -> Result<Policy, Error> {
        let document = self.document;
        let shape = Shape::Rows(self.states.len());
        let mut place = document.place(key);
        match &key.value {
            Value::Text(word) if word.eq_ignore_ascii_case("uniform") => {
                if let Some(decisions) = decisions {
                    return Ok(decisions.uniform_policy());
                }
                self.probabilities.fill((self.actions.len() as f64).recip());
            }
            Value::Table(by_state) => {
                for (label, choice) in by_state {
                    let state = self
                        .states
                        .require(label)
                        .map_err(|cause| document.place(choice).error(cause))?;
                    match &choice.value {
                        Value::Table(shares) => {
                            for (action, share) in shares {
                                self.add(state, action, share.0, || document.place(share))?;
                            }
                        }
                        _ => self.add(state, document.label(choice)?, 1.0, || {
                            document.place(choice)
                        })?,
                    }
                }
            }
            Value::List(items) if items.iter().any(|item| item.as_text().is_some()) => {
                self.read_names(key)?
            }
            Value::Text(_) | Value::List(_) => {
                let is_table = |text: &Text| text.names(&["state", "action"]);
                let domain = Domain::NOT_NEGATIVE;
                match Array::read_or_table(document, key, &["uniform"], domain, shape, is_table)? {
                    ArrayOrTable::Array(array) => {
                        place = array.file_place();
                        self.read_array(array.into_dense()?)?;
                    }
                    ArrayOrTable::Table(text) => {
                        place = Place::file(text.file());
                        self.read_table(text)?;
                    }
                }
            }
            _ => {
                return Err(document.wrong(
                    key,
                    "\"uniform\", an action for each state, or their probabilities",
                ));
            }
        }
        Policy::new(self.actions.len(), self.probabilities)
            .map_err(|error| explain(&error, self.states, self.actions, &place))
    }

    fn add(
        &mut self,
        state: usize,
        action: &str,
        share: f64,
        place: impl FnOnce() -> Place,
    ) -> Result<(), Error> {
        let action = self
            .actions
            .require(action)
            .map_err(|cause| place().error(cause))?;
        self.probabilities[state * self.actions.len() + action] += share;
        Ok(())
    }

    /// A list with the name of an action for each state.
    fn read_names<T>(&mut self, key: &Key<Value<T>>) -> Result<(), Error> {
        let document = self.document;
        let rows = Array::of_items(document, key).indices(0, self.states)?;
        for (state, row) in rows.into_iter().enumerate() {
            let item = &key.items()[row];
            self.add(state, document.label(item)?, 1.0, || document.place(item))?;
        }
        Ok(())
    }

    /// An action for each state, or probabilities `[state, action]`.
    fn read_array(&mut self, array: Array<'_>) -> Result<(), Error> {
        let count = self.actions.len();
        let is_one_row = self.states.len() == 1 && array.shape == [1, count] && count > 1;
        let array = if is_one_row { array } else { array.flattened() };
        let width = match array.shape[..] {
            [_] => 1,
            [_, width] if width == count => width,
            _ => {
                let states = self.states.len();
                return Err(array.wrong_shape(format!(
                    "[{states}], an action for each state, or [{states}, {count}], their probabilities"
                )));
            }
        };
        let columns = (array.shape.len() == 2)
            .then(|| array.indices(1, self.actions))
            .transpose()?;
        let are_numbers = self
            .actions
            .iter()
            .all(|label| label.parse::<f64>().is_ok());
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
                return Err(row
                    .place()
                    .error(Cause::SecondAction(self.states.quoted(state))));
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
    let state = |state| states.quoted(state).to_string();
    let action = |action| actions.quoted(action).to_string();
    place.error(Cause::Policy(error.describe(&state, &action)))
}
