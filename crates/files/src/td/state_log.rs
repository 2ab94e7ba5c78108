//! A log of labelled states, whose model is the empirical reward process.

use surestep_problem::Problem;
use surestep_td::{Next, StateLog};

use super::features::Features;
use super::log::LogColumns;
use super::section::{Section, assemble};
use crate::error::{Error, Place};
use crate::keys::{Key, Value};
use crate::labels::Labels;
use crate::table::Table;
use crate::{limits, start};

pub(super) fn load(section: &Section<'_>, log: &Key<Value>) -> Result<Problem, Error> {
    let Section { document, keys, .. } = *section;
    let table = Table::open(document.open(log)?, &["state", "reward", "next_state"])?;
    let file = table.header.place.file.clone();
    let mut notes = Vec::new();
    let (log, labels, first_lines) = count(table, &mut notes)?;
    let mut fitted = log
        .finish()
        .map_err(|error| section.explain(error, &labels, Place::file(&file)))?;
    let first_lines: Vec<u64> = fitted.ids().iter().map(|&id| first_lines[id]).collect();
    let labels = labels.reordered(fitted.ids().iter().copied());
    let explain = |error| section.explain(error, &labels, Place::file(&file));
    if let Some(start) = &keys.start {
        let start = start::read(document, start, &labels, &mut notes)?;
        fitted = fitted.with_start(start).map_err(explain)?;
    }
    let needed_at = |state: usize| Some(Place::line(&file, first_lines[state]));
    let features = Features::read(section, &labels, needed_at, &mut notes)?;
    let td = section.td(features.names.len())?;
    let problem = Problem::from_state_log(td, fitted, features.table).map_err(explain)?;
    Ok(assemble(problem, features.names, &labels, notes))
}

/// Counts the transitions. Also gives the labels, and the line on which each first appears.
fn count(mut table: Table, notes: &mut Vec<String>) -> Result<(StateLog, Labels, Vec<u64>), Error> {
    let state = table.header.require("state")?;
    let next_state = table.header.require("next_state")?;
    let mut columns = LogColumns::find(&mut table.header)?;
    notes.extend(table.header.note());
    let mut log = StateLog::default();
    let mut labels = Labels::default();
    let mut first_lines = Vec::new();
    while let Some(row) = table.next_row()? {
        let step = columns.read(&row)?;
        let from = labels.read(&row, state)?;
        let next = match (step.terminal, step.truncated) {
            (true, _) => Next::Terminal,
            (_, true) => Next::Cut(labels.read(&row, next_state)?),
            _ => Next::State(labels.read(&row, next_state)?),
        };
        first_lines.resize(labels.len(), row.line());
        if step.new_episode {
            log.end_episode();
        }
        log.push(from, step.reward, next, step.weight)
            .map_err(|error| row.place().error(error))?;
        limits::TRANSITIONS.check(log.distinct(), || row.place())?;
    }
    Ok((log, labels, first_lines))
}
