//! The key `features`, for labelled states: `"tabular"`, or a table with a row for each state.

use std::sync::Arc;

use surestep_sa::FeatureTable;

use super::section::Section;
use crate::error::{Error, Place};
use crate::labels::Labels;
use crate::limits;
use crate::quote::Quoted;
use crate::table::{Column, Header, Table};

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("the table has no column of features beside `state`")]
    NoFeatureColumns,
    #[error("`feature_columns` lists the column {0} twice")]
    ListedTwice(Quoted),
    #[error("state {state} is given twice, here and on line {first}")]
    RepeatedState { state: Quoted, first: u64 },
    #[error("state {state} has no row of features in {features}")]
    MissingFeatures { state: Quoted, features: String },
}

/// A row for each state, and a name for each column.
pub(super) struct Features {
    pub table: Arc<FeatureTable>,
    pub names: Vec<String>,
}

impl Features {
    /// `needed_at` gives the place that uses a state, or `None` if it needs no features.
    pub fn read(
        section: &Section<'_>,
        labels: &Labels,
        needed_at: impl Fn(usize) -> Option<Place>,
        notes: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let Section { document, keys, .. } = *section;
        let value = section.require("features", &keys.features)?;
        let path = value
            .as_text()
            .ok_or_else(|| document.wrong(value, "\"tabular\" or the path of a table"))?;
        if path.eq_ignore_ascii_case("tabular") {
            document.forbid(&keys.feature_columns, "to a table of features or a log")?;
            return Ok(Self {
                table: Arc::new(FeatureTable::one_hot(labels.len())),
                names: labels.to_vec(),
            });
        }
        let input = document.open_or_hint(value, &["tabular"])?;
        let mut table = Table::open(input, &["state"])?;
        let (state_column, place) = (table.header.require("state")?, table.header.place.clone());
        let columns = match &keys.feature_columns {
            Some(names) => named_columns(&mut table.header, names)?,
            None => {
                let columns = table.numeric_columns();
                for &column in &columns {
                    table.header.take(column);
                }
                notes.extend(table.header.note());
                columns
            }
        };
        let names: Vec<String> = columns
            .iter()
            .map(|&column| table.header.name(column).to_owned())
            .collect();
        let dimension = columns.len();
        if dimension == 0 {
            return Err(place.error(Cause::NoFeatureColumns));
        }
        limits::DIMENSION.check(dimension, || place.clone())?;
        limits::ENTRIES.check(dimension * labels.len(), || place.clone())?;
        let mut entries = vec![0.0; dimension * labels.len()];
        let (mut lines, mut strangers) = (vec![None; labels.len()], 0usize);
        while let Some(row) = table.next_row()? {
            let label = row.label(state_column)?;
            let Some(state) = labels.find(label) else {
                strangers += 1;
                continue;
            };
            if let Some(first) = lines[state].replace(row.line()) {
                return Err(row.place().error(Cause::RepeatedState {
                    state: Quoted::new(label),
                    first,
                }));
            }
            for (entry, &column) in entries[state * dimension..].iter_mut().zip(&columns) {
                *entry = row.feature(column)?;
            }
        }
        let mut missing = (0..labels.len()).filter(|&state| lines[state].is_none());
        if let Some((state, used_at)) = missing.find_map(|state| Some((state, needed_at(state)?))) {
            return Err(used_at.error(Cause::MissingFeatures {
                state: labels.quoted(state),
                features: place.file,
            }));
        }
        if strangers > 0 {
            notes.push(format!(
                "Rows of {} for states that never occur are not used: {strangers}.",
                place.file
            ));
        }
        let table =
            FeatureTable::from_rows(dimension, entries).map_err(|error| place.error(error))?;
        Ok(Self {
            table: Arc::new(table),
            names,
        })
    }
}

/// The columns that `feature_columns` lists, each once.
pub(super) fn named_columns(
    header: &mut Header,
    names: &[impl AsRef<str>],
) -> Result<Vec<Column>, Error> {
    limits::DIMENSION.check(names.len(), || header.place.clone())?;
    let mut columns = Vec::new();
    for name in names.iter().map(AsRef::as_ref) {
        let column = header.require(name)?;
        if columns.contains(&column) {
            return Err(header.place.error(Cause::ListedTwice(Quoted::new(name))));
        }
        columns.push(column);
    }
    Ok(columns)
}
