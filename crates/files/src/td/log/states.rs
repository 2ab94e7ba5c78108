//! A log of labelled states, whose model is the empirical reward process.

use surestep_problem::Problem;
use surestep_td::{EndStates, Next, Note, StateLog};

use super::names::{NEXT_STATE, REWARD, STATE, take_given};
use super::record::{Log, Record};
use super::steps::{Step, Steps};
use crate::error::{Error, Place};
use crate::labels::Labels;
use crate::quote::list;
use crate::table::{Column, Header};
use crate::td::features::Features;
use crate::td::log_keys::{Columns, End};
use crate::td::section::{Section, assemble};
use crate::{limits, start};

/// How many columns a row lacks to be the header.
pub(super) fn lacking(header: &Header, columns: &Columns) -> usize {
    let roles = [STATE, REWARD, NEXT_STATE];
    (roles.iter().filter(|role| !role.is_in(header, columns))).count()
}

pub(super) fn load(
    section: &Section<'_>,
    log: &mut dyn Log,
    columns: &Columns,
) -> Result<Problem, Error> {
    let Section { document, keys, .. } = *section;
    document.forbid(&keys.block, "to a log of features or observations")?;
    document.forbid(&keys.active_columns, "in place of `features`")?;
    take_given(log.header(), columns)?;
    let state = STATE.require(log.header(), columns)?;
    let mut next_state = NEXT_STATE.find(log.header(), columns)?;
    if next_state.is_none() {
        let name = format!("next_{}", log.header().name(state));
        next_state = log.header().lookup(&name)?;
    }
    let given_end = keys.episode_ends.as_deref().copied();
    let mut steps = Steps::find(log, columns, given_end, next_state.is_some())?;
    // The next states could stand under a name that is not known, in rows that are not in order.
    if next_state.is_none() && steps.has_spare_columns() {
        return Err(NEXT_STATE.missing(log.header()));
    }
    let mut counts = Counts::default();
    log.read(&mut |record| {
        let step = steps.read(record)?;
        counts.end(step.before)?;
        let from = counts.number(record, state)?;
        let ahead = next_state.filter(|&column| {
            let may_lack = given_end == Some(End::Terminal) && record.is_missing(column);
            step.after != Some(End::Terminal) && !may_lack
        });
        let to = ahead
            .map(|column| counts.number(record, column))
            .transpose()?;
        counts.add(record, from, to, step)
    })?;
    counts.end(steps.finish()?)?;

    let mut notes = Vec::from_iter(steps.note());
    let left_out = counts.left_out + usize::from(counts.waiting.is_some());
    notes.extend((left_out > 0).then(|| Note::RowsLeftOut(left_out).to_string()));
    let explain = |error, labels: &Labels| section.explain(error, labels, steps.file());
    let end_states = match (steps.knows_terminal_rows(), steps.has_truncated()) {
        (true, _) => EndStates::None,
        (false, true) => EndStates::Loops,
        (false, false) => EndStates::LoopsAndDeadEnds,
    };
    let mut fitted = (counts.log.with_end_states(end_states).finish())
        .map_err(|error| explain(error, &counts.labels))?;
    if !fitted.absorbing().is_empty() {
        let names = list(
            fitted.absorbing().iter().map(|&id| counts.labels.name(id)),
            5,
        );
        notes.push(format!(
            "The log never gets out of {names}, so arriving there is taken to end the episode."
        ));
    }
    let ids = fitted.ids().to_vec();
    let labels = counts.labels.reordered(ids.iter().copied());
    if let Some(start) = &keys.start {
        let start = start::read(document, start, &labels, &mut notes)?;
        fitted = (fitted.with_start(start)).map_err(|error| explain(error, &labels))?;
    }
    let needed_at = |state: usize| {
        Some(Place {
            line: counts.first_lines[ids[state]],
            ..steps.file()
        })
    };
    let features = Features::read(section, &labels, needed_at, &mut notes)?;
    let td = section.td(features.names.len())?;
    let problem = Problem::from_state_log(td, fitted, features.table)
        .map_err(|error| explain(error, &labels))?;
    Ok(assemble(problem, features.names, &labels, notes))
}

/// The transitions so far.
#[derive(Default)]
struct Counts {
    log: StateLog,
    labels: Labels,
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
            Some(to) => (self
                .log
                .push(from, step.reward, Next::State(to), step.weight))
            .map_err(|error| record.place().error(error))?,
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
