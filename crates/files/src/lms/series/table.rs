//! Series as the columns of a table.

use itertools::Itertools;
use npyz::num_complex::Complex;
use surestep_formats::{
    Column, Domain, Error, Input, Key, Row, Table, Text, Value, Width, is_among, list,
};

use super::columns::{Cause, Choice, Series};
use super::dates;
use crate::limits;
use crate::lms::keys::Part;

#[derive(Debug, thiserror::Error)]
#[error(
    "this 0 could be a sample, or the name that pandas gives a column; \
     write it as 0.0 if it is a sample, or else remove it"
)]
struct ZeroOrName;

pub(super) fn read(file: Input, choice: &Choice<'_>) -> Result<Vec<Series>, Error> {
    let (mut table, columns) = open(Text::new(file)?, choice)?;
    let header = table.header.clone();
    let named = |&column: &Column| Series::new(&header.place.file, header.name(column).to_owned());
    let mut found: Vec<Series> = columns.iter().map(named).collect();
    let order = dates::Order::of(&table, &columns);
    // A blank row may be a missing sample, unless another column such as the time would show that.
    let hides_gaps = header.columns().all(|column| columns.contains(&column));
    let header_line = header.place.line.filter(|_| header.is_named);
    let first_line = header_line.map_or(1, |line| line + 1);
    let mut empty_row = None;
    let mut rows = 0;
    while let Some(row) = table.next_row()? {
        if rows == 0 && !header.is_named && row.counts(header.columns()) {
            return Err(row.place().error(ZeroOrName));
        }
        if rows == 0 && hides_gaps && row.line() > first_line {
            empty_row = Some(first_line);
        }
        let blanks = row.blanks_above.filter(|_| hides_gaps);
        empty_row = empty_row.or(blanks.map(|blanks| blanks.first_line));
        rows += 1 + blanks.map_or(0, |blanks| blanks.count as usize);
        limits::SAMPLES.check(rows, || row.place())?;
        limits::ENTRIES.check(rows * columns.len(), || row.place())?;
        for (&column, series) in columns.iter().zip(&mut found) {
            series.samples.resize(rows - 1, f64::NAN);
            let Some(complex) = complex_sample(row.text(column)) else {
                series.samples.push(sample(&row, column)?);
                continue;
            };
            series.samples.push(complex.re);
            let parts = series.imaginary.get_or_insert_default();
            parts.resize(rows - 1, 0.0);
            parts.push(complex.im);
        }
    }
    for parts in found.iter_mut().flat_map(|series| &mut series.imaginary) {
        parts.resize(rows, 0.0);
    }
    found[0].empty_row = empty_row;
    if let Some(order) = order {
        follow_dates(&order, &mut found);
    }
    Ok(found)
}

/// Puts the oldest samples first, and tells of dates that are out of order.
fn follow_dates(order: &dates::Order, found: &mut [Series]) {
    let file = found[0].file.clone();
    if order.is_shuffled() {
        found[0].unsorted_row = order.first_exception();
    } else if let Some(line) = order.first_exception() {
        found[0].notes.push(format!(
            "The date on line {line} of {file} is out of order. The rows are not sorted."
        ));
    }
    if order.runs_backwards() {
        found[0].notes.push(format!(
            "The dates in {file} run from new to old, so it is read from its last row."
        ));
        for series in found {
            for parts in series.imaginary.iter_mut().chain([&mut series.samples]) {
                parts.reverse();
            }
        }
    }
}

/// The table, and the chosen columns in it.
fn open(text: Text, choice: &Choice<'_>) -> Result<(Table, Vec<Column>), Error> {
    let is_number = |key: &&Key<Value<Part>>| matches!(key.value, Value::Number(_));
    let (mut table, columns) = match choice {
        Choice::Listed(keys) if !keys.iter().all(is_number) => {
            let names: Vec<&str> = keys.iter().map(|key| key.text()).try_collect()?;
            let mut table = text.with_columns(&names)?;
            let require = |name| table.header.require(name);
            let columns = names.into_iter().map(require).try_collect()?;
            (table, columns)
        }
        Choice::Only {
            asker,
            remedy,
            or_matrix,
        } => {
            let table = text.with_numbers(Width::One)?;
            let mut columns = table.numeric_columns();
            if columns.len() > 1 {
                columns = dates::undated(&table, &columns);
            }
            let header = &table.header;
            let is_numbered = |(&column, number): (&Column, usize)| {
                column.index() == number + 1 && header.name(column) == number.to_string()
            };
            let is_matrix = *or_matrix && columns.iter().zip(0..).all(is_numbered);
            if columns.is_empty() || columns.len() > 1 && !is_matrix {
                let names = list(header.unused_names(), 6);
                let choices = if header.is_named {
                    format!("the columns that the first row names: {names}")
                } else {
                    "the file's columns, which are counted from 0".to_owned()
                };
                let remedy = remedy.clone();
                return Err(asker.error(Cause::WhichColumn { remedy, choices }));
            }
            (table, columns)
        }
        Choice::Listed(_) | Choice::All => {
            let table = text.with_numbers(Width::Any)?;
            let all: Vec<Column> = table.header.columns().collect();
            let indices = choice.indices(all.len(), "column")?;
            (table, indices.into_iter().map(|index| all[index]).collect())
        }
    };
    let columns = table.header.take_all(columns);
    Ok((table, columns))
}

/// A complex number as NumPy writes it, `(1-2j)`, or as MATLAB does, `1-2i`.
pub(in crate::lms) fn complex_sample(cell: &str) -> Option<Complex<f64>> {
    let bare = cell.trim_start_matches('(').trim_end_matches(')').trim();
    let size = bare.strip_suffix(['i', 'j'])?;
    // A lone letter is more likely a typing error than the imaginary unit.
    size.ends_with(|c: char| c.is_ascii_digit() || ".nN".contains(c))
        .then_some(())?;
    let number: Complex<f64> = bare.replace(',', ".").parse().ok()?;
    (!number.re.is_infinite() && !number.im.is_infinite()).then_some(number)
}

/// The number in a cell, or NaN where it is missing. A flag, as in an indicator column, is 0 or 1.
fn sample(row: &Row<'_>, column: Column) -> Result<f64, Error> {
    let number = row.try_number(column);
    if let Some(number) = number.filter(|&number| Domain::FEATURE.check(number).is_ok()) {
        return Ok(number);
    }
    let cell = row.text(column);
    match number {
        _ if row.is_missing(column) => Ok(f64::NAN),
        None if is_among(cell, &["true", "false"]) => row.feature(column),
        _ => row.number(column, Domain::FEATURE),
    }
}
