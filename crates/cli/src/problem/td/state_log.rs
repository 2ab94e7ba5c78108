//! A log of labelled states, whose model is the empirical reward process.

use surestep_td::{Next, StateLog};

use super::features::Features;
use super::log::LogColumns;
use super::{Settings, assemble, explain};
use crate::problem::document::Value;
use crate::problem::labels::Labels;
use crate::problem::table::Table;
use crate::problem::{Cause, Error, Fitted, Place, Problem, start};

pub(super) fn load(value: Value<'_>, settings: &Settings<'_>) -> Result<Problem, Error> {
    let section = settings.section;
    let mut table = Table::open(value.open()?, &["state", "reward", "next_state"])?;
    let (state, next_state) = (
        table.header.require("state")?,
        table.header.require("next_state")?,
    );
    let mut columns = LogColumns::find(&mut table.header)?;
    let mut notes = Vec::from_iter(table.header.note());
    let file = table.header.place.file.clone();
    let (mut log, mut labels, mut first_lines) =
        (StateLog::default(), Labels::default(), Vec::new());
    table.for_each(|row| {
        let step = columns.read(row)?;
        if step.new_episode {
            log.end_episode();
        }
        let from = row.state(state, &mut labels)?;
        let next = match (step.terminal, step.truncated) {
            (true, _) => Next::Terminal,
            (_, true) => Next::Cut(row.state(next_state, &mut labels)?),
            _ => Next::State(row.state(next_state, &mut labels)?),
        };
        first_lines.resize(labels.len(), row.line);
        log.push(from, step.reward, next, step.weight)
            .map_err(|error| row.place().error(Cause::td(error, &labels)))
    })?;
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
    let built = td
        .on_process(fitted.process(), features.table.clone())
        .map_err(explain)?;
    notes.push(format!(
        "The results are about the empirical model of the {} logged transitions, not the process behind them.",
        fitted.rows()
    ));
    let fitted = Fitted::new(&file, fitted.rows(), move |rng| {
        let resampled = fitted
            .resample(rng)
            .and_then(|process| td.on_process(&process, features.table.clone()));
        resampled
            .map(|built| built.lsa)
            .map_err(|error| Cause::td(error, &Labels::default()))
    });
    Ok(Problem {
        fitted: Some(fitted),
        ..assemble(built, features.names, &labels, notes)
    })
}
