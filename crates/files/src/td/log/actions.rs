//! The actions in a log of states, which give the ratios of a target policy, or action values.

use indexmap::IndexSet;
use surestep_formats::{Column, Error, Labels, Place, Quoted, if_given};
use surestep_td::{Next, Note, StateLog, Subject, Values};

use super::record::Record;
use super::steps::Step;
use crate::limits;
use crate::td::log_keys::End;
use crate::td::policy;
use crate::td::section::Section;

#[derive(Debug, thiserror::Error)]
#[error("the log has action {action} in state {state}, which `policy` never takes there")]
struct Impossible {
    state: Quoted,
    action: Quoted,
}

/// One row, which is kept until the whole log has shown its states and actions.
struct Decision {
    state: usize,
    action: usize,
    reward: f64,
    weight: f64,
    next_state: Option<usize>,
    end: Option<End>,
}

/// The rows of a log with their actions.
pub(super) struct Decisions {
    column: Column,
    pub actions: Labels,
    rows: Vec<Decision>,
}

impl Decisions {
    pub fn new(column: Column) -> Self {
        Self {
            column,
            actions: Labels::default().of_actions(),
            rows: Vec::new(),
        }
    }

    pub fn add(
        &mut self,
        record: &dyn Record,
        state: usize,
        next_state: Option<usize>,
        step: &Step,
    ) -> Result<(), Error> {
        limits::FEATURE_ROWS.check(self.rows.len() + 1, || record.place())?;
        self.end(step.before);
        let action = record.label(self.column)?;
        self.rows.push(Decision {
            state,
            action: self.actions.insert(&action, || record.place())?,
            reward: step.reward,
            weight: step.weight,
            next_state,
            end: step.after,
        });
        Ok(())
    }

    /// Ends the episode of the last row, unless that has ended already.
    pub fn end(&mut self, end: Option<End>) {
        if let Some(last) = self.rows.last_mut() {
            last.end = last.end.or(end);
        }
    }

    /// Fills in the next states that the log leaves to the next row, and ends an episode wherever it
    /// reaches one of the `absorbing` states or does not go on in the next row.
    pub fn link(&mut self, states: usize, absorbing: &[usize]) {
        let mut absorbs = vec![false; states];
        absorbing.iter().for_each(|&state| absorbs[state] = true);
        for index in 0..self.rows.len() {
            let following = self.rows.get(index + 1).map(|row| row.state);
            let row = &mut self.rows[index];
            row.next_state = row.next_state.or(following.filter(|_| row.end.is_none()));
            if row.next_state.is_some_and(|state| absorbs[state]) {
                row.end = Some(End::Terminal);
            } else if row.next_state.is_none() || row.next_state != following {
                row.end.get_or_insert(End::Truncated);
            }
        }
        self.rows.retain(|row| !absorbs[row.state]);
    }

    /// Gives each row the ratio `ρ` of `target_policy` to `policy`, or to the log's own frequencies.
    pub fn weigh(
        &mut self,
        section: &Section,
        states: &Labels,
        notes: &mut Vec<String>,
    ) -> Result<(), Error> {
        let Some(key) = &section.target_policy else {
            return Ok(());
        };
        let count = self.actions.len();
        limits::TRANSITIONS.check(states.len() * count, || key.place())?;
        let read = |key: &_| policy::read(key, states, &self.actions, None);
        let target = read(key)?;
        let behaviour = if_given(&section.policy, read)?;
        let mut visits = vec![0.0; states.len()];
        let mut taken = vec![0.0; states.len() * count];
        for row in &self.rows {
            visits[row.state] += 1.0;
            taken[row.state * count + row.action] += 1.0;
        }
        for row in &mut self.rows {
            let share = match &behaviour {
                Some(policy) => policy.probability(row.state, row.action),
                None => taken[row.state * count + row.action] / visits[row.state],
            };
            if share == 0.0 {
                return Err(section.policy.as_ref().unwrap_or(key).error(Impossible {
                    state: states.quoted(row.state),
                    action: self.actions.quoted(row.action),
                }));
            }
            row.weight = target.probability(row.state, row.action) / share;
        }
        if behaviour.is_none() {
            notes.push(
                "The behaviour is taken to choose each action as often as the log does; give \
                 `policy` if it is known."
                    .to_owned(),
            );
        }
        let is_untried = |state: usize, action: usize| {
            taken[state * count + action] == 0.0 && target.probability(state, action) > 0.0
        };
        let uncovered = (0..states.len())
            .filter(|&state| visits[state] > 0.0 && (0..count).any(|one| is_untried(state, one)))
            .count();
        if uncovered > 0 {
            notes.push(format!(
                "In some states ({uncovered}) the target policy takes an action that the log never \
                 does there, so their values rest on its other actions."
            ));
        }
        Ok(())
    }

    /// Counts the transitions between the subjects whose `values` are learned, and lists those.
    ///
    /// A step between two pairs takes the weight of the second action, since the first is given.
    pub fn count(
        &self,
        values: Values,
        file: &Place,
        notes: &mut Vec<String>,
    ) -> Result<(StateLog, Vec<Subject>), Error> {
        let mut subjects = IndexSet::new();
        let mut number = |state, action| {
            let action = (values == Values::Actions).then_some(action);
            subjects.insert_full(Subject { state, action }).0
        };
        let mut log = StateLog::default();
        let mut left_out = 0;
        for (index, row) in self.rows.iter().enumerate() {
            let following = self.rows.get(index + 1).filter(|_| row.end.is_none());
            let (next, weight) = match (values, row.next_state, following) {
                (Values::States, ..) if row.end == Some(End::Terminal) => (None, row.weight),
                (Values::Actions, ..) if row.end == Some(End::Terminal) => (None, 1.0),
                (Values::States, Some(state), _) => (Some((state, 0)), row.weight),
                (Values::Actions, _, Some(next)) => (Some((next.state, next.action)), next.weight),
                _ => {
                    left_out += 1;
                    log.end_episode();
                    continue;
                }
            };
            let from = number(row.state, row.action);
            let next = next.map_or(Next::Terminal, |to| Next::State(number(to.0, to.1)));
            (log.push(from, row.reward, next, weight)).map_err(|error| file.error(error))?;
            if row.end.is_some() {
                log.end_episode();
            }
        }
        limits::STATES.check(subjects.len(), || file.clone())?;
        notes.extend((left_out > 0).then(|| Note::RowsLeftOut(left_out).to_string()));
        Ok((log, subjects.into_iter().collect()))
    }
}
