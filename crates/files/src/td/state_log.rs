//! A log of labelled states, whose model is the empirical reward process.

use surestep_td::{Next, StateLog};

use super::features::Features;
use super::log::{LogColumns, Step};
use super::{Settings, assemble, explain};
use crate::document::Value;
use crate::labels::{Labels, Mark, Pending};
use crate::table::{Rows, Table};
use crate::{Cause, Error, Place, limits, start};
use surestep_problem::Problem;

pub(super) fn load(value: Value<'_>, settings: &Settings<'_>) -> Result<Problem, Error> {
    let section = settings.section;
    let table = Table::open(value.open()?, &["state", "reward", "next_state"])?;
    let (file, mut notes) = (table.header.place.file.clone(), Vec::new());
    let (log, labels, first_lines) = count(table, &mut notes)?;
    let mut fitted = log
        .finish()
        .map_err(|error| explain(error, section, &labels, Place::file(&file)))?;
    let first_lines: Vec<u64> = fitted.ids().iter().map(|&id| first_lines[id]).collect();
    let labels = labels.reordered(fitted.ids().iter().copied());
    let explain = |error| explain(error, section, &labels, Place::file(&file));
    if let Some(start) =
        section.optional("start", |value| start::read(value, &labels, &mut notes))?
    {
        fitted = fitted.with_start(start).map_err(explain)?;
    }
    let needed_at = |state: usize| Some(Place::line(&file, first_lines[state]));
    let features = Features::read(section, &labels, needed_at, &mut notes)?;
    let td = settings.td(features.names.len())?;
    let problem = Problem::from_state_log(td, fitted, features.table).map_err(explain)?;
    Ok(assemble(problem, features.names, &labels, notes))
}

/// The state that each row of a batch leaves, and the one that it reaches unless it is terminal.
#[derive(Default)]
struct States {
    pending: Pending,
    left: Vec<Mark>,
    reached: Vec<Mark>,
}

/// Counts the transitions. Also gives the labels, and the line on which each first appears.
fn count(mut table: Table, notes: &mut Vec<String>) -> Result<(StateLog, Labels, Vec<u64>), Error> {
    let (state, next_state) = (
        table.header.require("state")?,
        table.header.require("next_state")?,
    );
    let columns = LogColumns::find(&mut table.header)?;
    notes.extend(table.header.note());
    let file = table.header.place.file.clone();
    let parse = |rows: &mut Rows<'_>, steps: &[Step], states: &mut States| {
        rows.mark(state, |_| false, &mut states.pending, &mut states.left)?;
        rows.mark(
            next_state,
            |index| steps[index].terminal,
            &mut states.pending,
            &mut states.reached,
        )
    };
    let (mut log, mut labels, mut first_lines) =
        (StateLog::default(), Labels::default(), Vec::new());
    let mut numbers = Vec::new();
    columns.read(table, parse, |steps, states| {
        numbers.resize(steps.len(), [0; 2]);
        // A row mostly starts where the one before ended.
        let (mut last, mut to) = (Mark::default(), 0);
        let marks = states.left.iter().zip(&states.reached);
        for ((step, (&left, &reached)), numbers) in steps.iter().zip(marks).zip(&mut numbers) {
            let place = || Place::line(&file, step.line);
            let from = if left == last {
                to
            } else {
                labels.insert_marked(left, &states.pending, place)?
            };
            if !step.terminal {
                (last, to) = (
                    reached,
                    labels.insert_marked(reached, &states.pending, place)?,
                );
            }
            *numbers = [from, to];
            if first_lines.len() < labels.len() {
                first_lines.resize(labels.len(), step.line);
            }
        }
        for (step, &[from, to]) in steps.iter().zip(&numbers) {
            if step.new_episode {
                log.end_episode();
            }
            let next = match (step.terminal, step.truncated) {
                (true, _) => Next::Terminal,
                (_, true) => Next::Cut(to),
                _ => Next::State(to),
            };
            log.push(from, step.reward, next, step.weight)
                .map_err(|error| Place::line(&file, step.line).error(Cause::td(error, &labels)))?;
        }
        states.pending.clear();
        states.left.clear();
        states.reached.clear();
        limits::TRANSITIONS.check(log.distinct(), || Place::file(&file))
    })?;
    Ok((log, labels, first_lines))
}
