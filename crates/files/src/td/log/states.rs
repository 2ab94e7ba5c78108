//! A log of labelled states, whose model is the empirical reward process.

use surestep_formats::{Column, Error, Header, Labels, Place, forbid, list};
use surestep_problem::Problem;
use surestep_td::{Next, Note, StateLog, Subject, Values};

use super::actions::Decisions;
use super::names::{ACTION, NEXT_STATE, REWARD, STATE, take_given};
use super::record::{Log, Record};
use super::steps::{Step, Steps};
use crate::td::features::Features;
use crate::td::log_keys::{Columns, End};
use crate::td::section::{Section, assemble};
use crate::td::state_weights;
use crate::td::subjects::Subjects;
use crate::td::twins::Uses;
use crate::{limits, start};

/// How many columns a row lacks to be the header.
pub(super) fn lacking(header: &Header, columns: &Columns) -> usize {
    let roles = [STATE, REWARD, NEXT_STATE];
    (roles.iter().filter(|role| !role.is_in(header, columns))).count()
}

pub(super) fn load(
    section: &Section,
    log: &mut dyn Log,
    columns: &Columns,
) -> Result<Problem, Error> {
    forbid(&section.block, "to a log of features or observations")?;
    forbid(&section.active_columns, "in place of `features`")?;
    if section.target_policy.is_none() {
        forbid(&section.policy, "to a log that has a `target_policy`")?;
    }
    if section.values() == Values::Actions {
        forbid(&section.start, "to a log whose values are those of states")?;
    }
    let (steps, mut counts, mut decisions) = read(section, log, columns)?;
    let states = counts.labels;
    let mut notes = Vec::from_iter(steps.header.note());
    let first_place = |state: usize| Place {
        line: counts.first_lines[state],
        ..steps.file()
    };
    notes.extend(counts.uses.check(&states, first_place)?);
    let explain = |error, labels: &Labels| section.explain_with(error, labels, steps.file());
    let fitted = counts.log.with_end_states(steps.end_states()).finish();
    let mut fitted = fitted.map_err(|error| explain(error, &states))?;
    if fitted.absorbing().is_empty() {
        steps.check_statuses()?;
    } else {
        let names = list(fitted.absorbing().iter().map(|&id| states.name(id)), 5);
        notes.push(format!(
            "The log never gets out of {names}, so arriving there is taken to end the episode."
        ));
    }

    let members: Vec<Subject> = match &mut decisions {
        Some(decisions) => {
            decisions.link(states.len(), fitted.absorbing());
            decisions.weigh(section, &states, &mut notes)?;
            let (log, subjects) = decisions.count(section.values(), &steps.file(), &mut notes)?;
            fitted = log.finish().map_err(|error| steps.file().error(error))?;
            fitted.ids().iter().map(|&id| subjects[id]).collect()
        }
        None => {
            let left_out = counts.left_out + usize::from(counts.waiting.is_some());
            notes.extend((left_out > 0).then(|| Note::RowsLeftOut(left_out).to_string()));
            let subject = |&state: &usize| Subject {
                state,
                action: None,
            };
            fitted.ids().iter().map(subject).collect()
        }
    };
    let actions = decisions.as_ref().map(|decisions| &decisions.actions);
    let subjects = Subjects::new(&states, actions, &members);
    let labels = &subjects.labels;
    if let Some(start) = &section.start {
        let start = start::read(start, labels, &mut notes)?;
        fitted = (fitted.with_start(start)).map_err(|error| explain(error, labels))?;
    }
    let needed_at = |number: usize| Some(first_place(members[number].state));
    let features = Features::read(section, &subjects, needed_at, &mut notes)?;
    let td = section.td(features.names.len())?;
    let td = td.with_state_weights(state_weights::read(section, &subjects)?);
    let problem = Problem::from_state_log(td, fitted, features.table)
        .map_err(|error| explain(error, labels))?;
    Ok(assemble(problem, features.names, labels, notes))
}

/// Counts the transitions between states. The rows are kept only where their actions matter.
fn read(
    section: &Section,
    log: &mut dyn Log,
    columns: &Columns,
) -> Result<(Steps, Counts, Option<Decisions>), Error> {
    let header = log.header();
    take_given(header, columns)?;
    let state = STATE.require(header, columns)?;
    let mut next_state = NEXT_STATE.find(header, columns)?;
    if next_state.is_none() {
        next_state = header.lookup(&format!("next_{}", header.name(state)))?;
    }
    let mut decisions = None;
    if section.target_policy.is_some() || section.values() == Values::Actions {
        decisions = Some(Decisions::new(ACTION.require(header, columns)?));
    }
    let given_end = section.episode_ends.as_deref().copied();
    let mut steps = Steps::find(log, columns, given_end, next_state.is_some())?;
    // The next states could stand under a name that is not known, in rows that are not in order.
    if next_state.is_none() && steps.has_spare_columns() {
        return Err(NEXT_STATE.missing(log.header()));
    }
    if steps.weight.is_some() {
        forbid(&section.target_policy, "to a log with no column of weights")?;
    }
    log.expect_labels(&Vec::from_iter(next_state.into_iter().chain([state])));
    let mut counts = Counts::default();
    let mut led_to = None;
    log.read(&mut |record| {
        let step = steps.read(record)?;
        counts.end(step.before)?;
        let from = counts.number(record, state)?;
        let ahead = next_state.filter(|&column| {
            let may_lack = given_end == Some(End::Terminal) && record.is_missing(column);
            step.after != Some(End::Terminal) && !may_lack
        });
        let to = (ahead.map(|column| counts.number(record, column))).transpose()?;
        let missed = std::mem::replace(&mut led_to, to).filter(|&state| state != from);
        steps.follow_chain(missed.is_some());
        counts.uses.add(from, to);
        if let Some(expected) = missed.filter(|_| step.before.is_none()) {
            counts.uses.add_break(expected, from);
        }
        led_to = led_to.filter(|_| step.after.is_none());
        if let Some(decisions) = &mut decisions {
            decisions.add(record, from, to, &step)?;
        }
        counts.add(record, from, to, step)
    })?;
    let last_end = steps.finish()?;
    counts.end(last_end)?;
    if let Some(decisions) = &mut decisions {
        decisions.end(last_end);
    }
    Ok((steps, counts, decisions))
}

/// The transitions so far.
#[derive(Default)]
struct Counts {
    log: StateLog,
    labels: Labels,
    uses: Uses,
    /// The line on which each label first appears.
    first_lines: Vec<Option<u64>>,
    /// A row that gave no next state, which is that of the row after it.
    waiting: Option<(usize, Step, Place)>,
    left_out: usize,
}

impl Counts {
    fn number(&mut self, record: &dyn Record, column: Column) -> Result<usize, Error> {
        let number = (self.labels).insert(&record.label(column)?, || record.place())?;
        if number == self.first_lines.len() {
            self.first_lines.push(record.place().line);
        }
        Ok(number)
    }

    fn add(
        &mut self,
        record: &dyn Record,
        from: usize,
        to: Option<usize>,
        step: Step,
    ) -> Result<(), Error> {
        self.release(Next::State(from))?;
        let after = step.after;
        match to {
            Some(to) => {
                let pushed = self
                    .log
                    .push(from, step.reward, Next::State(to), step.weight);
                pushed.map_err(|error| record.place().error(error))?;
            }
            None => self.waiting = Some((from, step, record.place())),
        }
        limits::TRANSITIONS.check(self.log.distinct(), || record.place())?;
        self.end(after)
    }

    /// Counts the waiting row, if there is one, now that it is known where it leads.
    fn release(&mut self, next: Next) -> Result<(), Error> {
        self.waiting.take().map_or(Ok(()), |(from, step, place)| {
            let pushed = self.log.push(from, step.reward, next, step.weight);
            pushed.map_err(|error| place.error(error))
        })
    }

    fn end(&mut self, end: Option<End>) -> Result<(), Error> {
        match end {
            Some(End::Terminal) => {
                self.release(Next::Terminal)?;
                self.log.terminate();
            }
            Some(End::Truncated) => {
                self.left_out += usize::from(self.waiting.take().is_some());
                self.log.end_episode();
            }
            None => {}
        }
        Ok(())
    }
}
