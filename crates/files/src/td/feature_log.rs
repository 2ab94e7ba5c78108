//! A log with columns of features, whose model is the log resampled by episodes or blocks.

use surestep_td::{Episodes, FeatureLog, NextFeatures};

use super::Settings;
use super::features::named_columns;
use super::log::{LogColumns, Step};
use crate::document::{Domain, Value};
use crate::labels::Labels;
use crate::table::{Column, Header, Rows, Table};
use crate::{Cause, Error, Place, limits};
use surestep_problem::Problem;

pub(super) fn load(value: Value<'_>, settings: &Settings<'_>) -> Result<Problem, Error> {
    let section = settings.section;
    let mut notes = Vec::new();
    let names = section.one_of(&["features", "feature_columns"])?.names()?;
    section.forbid(&["start"], "where states have labels")?;
    let given_block = section.optional("block", |value| value.number(Domain::BLOCK))?;
    let td = settings.td(names.len())?;
    let table = Table::open(value.open()?, &[&["reward"], &names[..]].concat())?;
    let episodes = read(table, &names, &mut notes)?;
    let names = names.into_iter().map(str::to_owned).collect();
    Ok(Problem::from_feature_log(td, episodes)
        .with_block(given_block)
        .described(names, notes))
}

/// The features of a batch of rows. A row that gives its next features has them after its own.
#[derive(Default)]
struct Batch {
    entries: Vec<f64>,
    gives_next: Vec<bool>,
}

fn read(mut table: Table, names: &[&str], notes: &mut Vec<String>) -> Result<Episodes, Error> {
    let columns = named_columns(&mut table.header, names)?;
    let next_columns = next_columns(&mut table.header, names)?;
    let shared = LogColumns::find(&mut table.header)?;
    notes.extend(table.header.note());
    let whole = Place::file(&table.header.place.file);
    let cause = |error| Cause::td(error, &Labels::default());
    let mut log = FeatureLog::new(names.len()).map_err(|error| whole.error(cause(error)))?;
    let parse = |rows: &mut Rows<'_>, steps: &[Step], batch: &mut Batch| {
        for (index, step) in steps.iter().enumerate() {
            let mut row = rows.row(index);
            let gives_next =
                !step.terminal && next_columns.iter().any(|&column| !row.is_missing(column));
            for &column in columns
                .iter()
                .chain(if gives_next { &next_columns[..] } else { &[] })
            {
                batch.entries.push(row.feature(column)?);
            }
            batch.gives_next.push(gives_next);
        }
        Ok(())
    };
    let (mut count, mut entries) = (0, 0);
    shared.read(table, parse, |steps, batch| {
        let mut rows = batch.entries.chunks(names.len());
        for (step, gives_next) in steps.iter().zip(batch.gives_next.drain(..)) {
            let place = || Place::line(&whole.file, step.line);
            entries += names.len() * (1 + usize::from(gives_next));
            count += 1;
            limits::ENTRIES.check(entries, place)?;
            limits::FEATURE_ROWS.check(count, place)?;
            if step.new_episode {
                log.end_episode();
            }
            let features = rows.next().unwrap_or_default();
            let next = match (step.terminal, gives_next) {
                (true, _) => NextFeatures::Terminal,
                (_, true) => NextFeatures::Given(rows.next().unwrap_or_default()),
                _ => NextFeatures::NextRow,
            };
            log.push(features, step.reward, next, step.weight)
                .map_err(|error| place().error(cause(error)))?;
            if step.truncated {
                log.end_episode();
            }
        }
        batch.entries.clear();
        Ok(())
    })?;
    log.finish().map_err(|error| whole.error(cause(error)))
}

/// The columns `next_…` or `…_next`: one for each feature, or none.
fn next_columns(header: &mut Header, names: &[&str]) -> Result<Vec<Column>, Error> {
    for (before, after) in [("next_", ""), ("", "_next")] {
        let spelt = || names.iter().map(|name| format!("{before}{name}{after}"));
        for name in spelt() {
            if header.lookup(&name)?.is_some() {
                return spelt().map(|name| header.require(&name)).collect();
            }
        }
    }
    Ok(Vec::new())
}
