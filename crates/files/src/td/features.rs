//! The key `features`, where states have labels: `"tabular"`, a table with a row for each state, or
//! an array.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use surestep_formats::{
    Array, ArrayOrTable, Domain, Error, Header, Labels, Place, Quoted, Shape, Text, Value, forbid,
};
use surestep_sa::FeatureTable;
use surestep_td::Subject;

use super::patterns::named_columns;
use super::section::Section;
use super::subjects::Subjects;
use crate::limits;
use crate::model_error::model_error;

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("the table has no column of features beside `state`")]
    NoFeatureColumns,
    #[error("state {state} is given twice, here and on line {first}")]
    RepeatedState { state: Quoted, first: u64 },
    #[error("state {state} has no row of features in {features}")]
    MissingFeatures { state: Quoted, features: String },
    #[error(
        "the column {0} holds the labels of the states; name it `state`, \
         or list it in `feature_columns` if it is a feature"
    )]
    LabelsAsFeature(Quoted),
}

/// A row for each state, and a name for each column.
pub(super) struct Features {
    pub table: Arc<FeatureTable>,
    pub names: Vec<String>,
}

/// The features of the subjects, as a file gives them.
struct Rows {
    names: Vec<String>,
    /// For each subject that has a row, the features that are not zero, in ascending order.
    given: Vec<Option<Vec<(u32, f64)>>>,
    entries: usize,
    place: Place,
}

impl Features {
    /// `needed_at` gives the place that uses the subject with a number, or `None` if it needs no features.
    pub fn read(
        section: &Section,
        subjects: &Subjects<'_>,
        needed_at: impl Fn(usize) -> Option<Place>,
        notes: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let key = section.require("features", &section.features)?;
        let domain = Domain::FEATURE;
        let count = subjects.states.len() * subjects.actions.map_or(1, Labels::len);
        // A log may not have seen every state that the array has a row for.
        let shape = match section.log {
            Some(_) => Shape::AtLeast(count),
            None => Shape::Rows(count),
        };
        let rows = match &key.value {
            _ if key.is_word("tabular") => {
                forbid(&section.feature_columns, "to a table of features or a log")?;
                return Ok(Self {
                    table: Arc::new(FeatureTable::one_hot(subjects.labels.len())),
                    names: subjects.labels.to_vec(),
                });
            }
            Value::Text(_) | Value::List(_) => {
                key.check_spelling(&["tabular"])?;
                let is_table = |text: &Text| text.names(&["state"]);
                match Array::read_or_table(key, domain, shape, is_table)? {
                    ArrayOrTable::Array(array) => Rows::from_array(section, subjects, array)?,
                    ArrayOrTable::Table(text) => Rows::from_table(section, subjects, text, notes)?,
                }
            }
            _ => return Err(key.wrong("\"tabular\", an array, or the path of a table")),
        };
        let mut missing = rows.given.iter().positions(Option::is_none);
        if let Some((number, used_at)) = missing.find_map(|one| Some((one, needed_at(one)?))) {
            return Err(used_at.error(Cause::MissingFeatures {
                state: subjects.labels.quoted(number),
                features: rows.place.file,
            }));
        }
        let table = rows.to_table();
        Ok(Self {
            table: Arc::new(table.map_err(|error| model_error(&rows.place, error))?),
            names: rows.names,
        })
    }
}

impl Rows {
    fn new(names: Vec<String>, subjects: &Subjects<'_>, place: Place) -> Result<Self, Error> {
        if names.is_empty() {
            return Err(place.error(Cause::NoFeatureColumns));
        }
        limits::DIMENSION.check(names.len(), || place.clone())?;
        Ok(Self {
            given: vec![None; subjects.members.len()],
            entries: 0,
            names,
            place,
        })
    }

    /// Gives a subject its row, as pairs of a feature's index and its value.
    fn give(
        &mut self,
        number: usize,
        row: impl Iterator<Item = (usize, f64)>,
    ) -> Result<(), Error> {
        let non_zeros = row.filter(|&(_, value)| value != 0.0);
        let mut row = non_zeros
            .map(|(at, value)| (at as u32, value))
            .collect_vec();
        row.sort_by_key(|&(index, _)| index);
        self.entries += row.len();
        self.given[number] = Some(row);
        limits::ENTRIES.check(self.entries, || self.place.clone())
    }

    fn to_table(&self) -> Result<FeatureTable, surestep_sa::Error> {
        let ends = self.given.iter().scan(0, |end, row| {
            *end += row.as_ref().map_or(0, Vec::len);
            Some(*end)
        });
        let starts = std::iter::once(0).chain(ends).collect();
        let (indices, values) = self.given.iter().flatten().flatten().copied().unzip();
        FeatureTable::from_sparse_rows(self.names.len(), starts, indices, values)
    }

    /// A table with the column `state`, and `action` if the subjects are pairs.
    fn from_table(
        section: &Section,
        subjects: &Subjects<'_>,
        text: Text,
        notes: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let mut table = text.with_columns(&["state"])?;
        let state_column = table.header.require("state")?;
        let action_column = subjects.actions.map(|_| table.header.require("action"));
        let action_column = action_column.transpose()?;
        table.take_row_numbers(Some(state_column));
        let columns = match &section.feature_columns {
            Some(names) => named_columns(&mut table.header, names, |_| false)?,
            None => {
                let columns = table.header.take_all(table.numeric_columns());
                notes.extend(table.header.note());
                columns
            }
        };
        let names = table.header.names_of(&columns);
        let mut rows = Self::new(names, subjects, table.header.place.clone())?;
        let numbers: HashMap<Subject, usize> = subjects.members.iter().copied().zip(0..).collect();
        let mut lines = vec![None; numbers.len()];
        let mut strangers = 0_usize;
        while let Some(row) = table.next_row()? {
            let state = subjects.states.find(row.label(state_column)?);
            let action = action_column.map(|column| row.label(column)).transpose()?;
            let action = action.and_then(|label| subjects.actions?.find(label));
            let Some(&number) = state.and_then(|state| numbers.get(&Subject { state, action }))
            else {
                strangers += usize::from(state.is_none());
                continue;
            };
            if let Some(first) = lines[number].replace(row.line()) {
                let state = subjects.labels.quoted(number);
                return Err(row.place().error(Cause::RepeatedState { state, first }));
            }
            let values = columns.iter().map(|&column| row.feature(column));
            let values: Vec<f64> = values.try_collect()?;
            rows.give(number, values.into_iter().enumerate())?;
        }
        if strangers > 0 {
            let file = &rows.place.file;
            notes.push(format!(
                "Rows of {file} for states that never occur are not used: {strangers}."
            ));
        }
        Ok(rows)
    }

    /// An array `[state, feature]`, or for pairs `[state, action, feature]`.
    fn from_array(
        section: &Section,
        subjects: &Subjects<'_>,
        mut array: Array,
    ) -> Result<Self, Error> {
        let states = subjects.states.len();
        let actions = subjects.actions.map(Labels::len);
        let width = match (&array.shape[..], actions) {
            (&[_], None) => 1,
            (&[_, width], None) | (&[_, _, width], Some(_)) => width,
            (&[rows, width], Some(actions)) if rows == states * actions => {
                array.shape = vec![states, actions, width];
                array.row_names = None;
                width
            }
            (_, None) => {
                return Err(array.wrong_shape(format!("[{states}, d], a row for each state")));
            }
            (_, Some(actions)) => {
                return Err(array.wrong_shape(format!(
                    "[{states}, {actions}, d], a row for each state and action"
                )));
            }
        };
        limits::DIMENSION.check(width, || array.file_place())?;
        let (names, columns) = choose_columns(section, subjects, &mut array, width)?;
        let mut rows = Self::new(names, subjects, array.file_place())?;
        let mut feature_in = vec![None; width];
        for (feature, &column) in columns.iter().enumerate() {
            feature_in[column] = Some(feature);
        }
        let state_rows = array.find_labels(0, subjects.states)?;
        let (rows_per_state, action_rows) = match subjects.actions {
            Some(actions) => (array.shape[1], array.indices(1, actions)?),
            None => (1, vec![0]),
        };
        for (number, member) in subjects.members.iter().enumerate() {
            let Some(state_row) = state_rows[member.state] else {
                continue;
            };
            let row = state_row * rows_per_state + action_rows[member.action.unwrap_or(0)];
            let entries = array.non_zeros(row, width);
            let entries = entries.filter_map(|(column, value)| Some((feature_in[column]?, value)));
            rows.give(number, entries)?;
        }
        Ok(rows)
    }
}

/// The names and indices of the columns of an array that are features.
fn choose_columns(
    section: &Section,
    subjects: &Subjects<'_>,
    array: &mut Array,
    width: usize,
) -> Result<(Vec<String>, Vec<usize>), Error> {
    let listed = &section.feature_columns;
    let Some(names) = array.column_names.take() else {
        forbid(listed, "to a log, or to a table of features with a header")?;
        return Ok((0..width).map(|index| (format!("f{index}"), index)).unzip());
    };
    if let Some(listed) = listed {
        let mut header = Header::new(names, array.file_place());
        let columns = named_columns(&mut header, listed, |_| false)?;
        let indices = columns.iter().map(|column| column.index()).collect();
        return Ok((header.names_of(&columns), indices));
    }
    let firsts = array.entries.iter().step_by(width.max(1));
    let firsts: Labels = firsts.map(f64::to_string).collect();
    let holds_labels = subjects.states.iter().all(|one| firsts.find(one).is_some());
    // With two states, a column of 0 and 1 is an indicator feature, and not their labels.
    if array.row_names.is_none() && width > 1 && subjects.states.len() > 2 && holds_labels {
        let cause = Cause::LabelsAsFeature(Quoted::new(&names[0]));
        return Err(array.file_place().error(cause));
    }
    Ok((names, (0..width).collect()))
}
