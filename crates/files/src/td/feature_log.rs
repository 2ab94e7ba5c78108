//! A log with columns of features, whose model is the log resampled by episodes or blocks.

use surestep_problem::Problem;
use surestep_td::{Episodes, FeatureLog, NextFeatures};

use super::features::named_columns;
use super::log::LogColumns;
use super::section::Section;
use crate::error::{Error, Place};
use crate::keys::{Key, Value};
use crate::limits;
use crate::table::{Column, Header, Row, Table};

pub(super) fn load(section: &Section<'_>, log: &Key<Value>) -> Result<Problem, Error> {
    let Section { document, keys, .. } = *section;
    let mut notes = Vec::new();
    let Some(listed) = &keys.feature_columns else {
        return Err(
            document.not_exactly_one(keys, &[("features", None), ("feature_columns", None)])
        );
    };
    if listed.is_empty() {
        return Err(document.wrong(listed, "a list of names"));
    }
    let names: Vec<&str> = listed.iter().map(String::as_str).collect();
    document.forbid(&keys.start, "where states have labels")?;
    let td = section.td(names.len())?;
    let table = Table::open(document.open(log)?, &[&["reward"], &names[..]].concat())?;
    let episodes = read(table, &names, &mut notes)?;
    Ok(Problem::from_feature_log(td, episodes)
        .with_block(keys.block.as_ref().map(|block| block.0))
        .described(listed.to_vec(), notes))
}

fn read(mut table: Table, names: &[&str], notes: &mut Vec<String>) -> Result<Episodes, Error> {
    let columns = named_columns(&mut table.header, names)?;
    let next_columns = next_columns(&mut table.header, names)?;
    let mut shared = LogColumns::find(&mut table.header)?;
    notes.extend(table.header.note());
    let whole = Place::file(&table.header.place.file);
    let mut log = FeatureLog::new(names.len()).map_err(|error| whole.error(error))?;
    let mut features = vec![0.0; names.len()];
    let mut next_features = features.clone();
    let mut rows = 0;
    let mut entries = 0;
    while let Some(row) = table.next_row()? {
        let step = shared.read(&row)?;
        let gives_next =
            !step.terminal && next_columns.iter().any(|&column| !row.is_missing(column));
        rows += 1;
        entries += names.len() * (1 + usize::from(gives_next));
        limits::ENTRIES.check(entries, || row.place())?;
        limits::FEATURE_ROWS.check(rows, || row.place())?;
        read_features(&row, &columns, &mut features)?;
        let next = if step.terminal {
            NextFeatures::Terminal
        } else if gives_next {
            read_features(&row, &next_columns, &mut next_features)?;
            NextFeatures::Given(&next_features)
        } else {
            NextFeatures::NextRow
        };
        if step.new_episode {
            log.end_episode();
        }
        log.push(&features, step.reward, next, step.weight)
            .map_err(|error| row.place().error(error))?;
        if step.truncated {
            log.end_episode();
        }
    }
    log.finish().map_err(|error| whole.error(error))
}

fn read_features(row: &Row<'_>, columns: &[Column], features: &mut [f64]) -> Result<(), Error> {
    for (feature, &column) in features.iter_mut().zip(columns) {
        *feature = row.feature(column)?;
    }
    Ok(())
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
