//! Series as the columns of a table.

use npyz::num_complex::Complex;

use super::columns::{Cause, Choice, Series};
use super::dates;
use crate::limits;
use surestep_formats::domain::Domain;
use surestep_formats::error::Error;
use surestep_formats::input::Input;
use surestep_formats::keys::{Document, Value};
use surestep_formats::quote::list;
use surestep_formats::table::{Column, Row, Table, Text, Width};

#[derive(Debug, thiserror::Error)]
#[error(
    "this 0 could be a sample, or the name that pandas gives a column; \
     write it as 0.0 if it is a sample, or else remove it"
)]
struct ZeroOrName;

pub(super) fn read(
    document: &Document,
    file: Input,
    choice: &Choice<'_>,
) -> Result<Vec<Series>, Error> {
    let (mut table, columns) = open(document, Text::new(file)?, choice)?;
    let header = table.header.clone();
    let named = |&column: &Column| Series::new(&header.place.file, header.name(column).to_owned());
    let mut found: Vec<Series> = columns.iter().map(named).collect();
    let order = dates::Order::of(&table, &columns);
    // A blank row may be a missing sample, unless another column such as the time would show that.
    let hides_gaps = header.columns().all(|column| columns.contains(&column));
    let first_line = if header.is_named {
        header.place.line.unwrap_or(0) + 1
    } else {
        1
    };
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
    for parts in found
        .iter_mut()
        .filter_map(|series| series.imaginary.as_mut())
    {
        parts.resize(rows, 0.0);
    }
    found[0].empty_row = empty_row;
    match order
        .as_ref()
        .map(|order| (order.is_shuffled(), order.first_exception()))
    {
        Some((true, line)) => found[0].unsorted_row = line,
        Some((false, Some(line))) => found[0].notes.push(format!(
            "The date on line {line} of {} is out of order. The rows are not sorted.",
            header.place.file
        )),
        _ => {}
    }
    if order.is_some_and(|order| order.runs_backwards()) {
        for series in &mut found {
            series.samples.reverse();
            series
                .imaginary
                .iter_mut()
                .for_each(|parts| parts.reverse());
        }
        found[0].notes.push(format!(
            "The dates in {} run from new to old, so it is read from its last row.",
            header.place.file
        ));
    }
    Ok(found)
}

/// The table, and the chosen columns in it.
fn open(
    document: &Document,
    text: Text,
    choice: &Choice<'_>,
) -> Result<(Table, Vec<Column>), Error> {
    let (mut table, columns) = match choice {
        Choice::Listed(keys)
            if keys
                .iter()
                .any(|key| !matches!(key.value, Value::Number(_))) =>
        {
            let names: Vec<&str> = keys
                .iter()
                .map(|key| document.text(key))
                .collect::<Result<_, _>>()?;
            let mut table = text.with_columns(&names)?;
            let columns = names
                .iter()
                .map(|name| table.header.require(name))
                .collect::<Result<_, _>>()?;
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
                let names = list(
                    table
                        .header
                        .unused()
                        .map(|column| table.header.name(column)),
                    6,
                );
                let choices = match table.header.is_named {
                    true => format!("the columns that the first row names: {names}"),
                    false => "the file's columns, which are counted from 0".to_owned(),
                };
                return Err(asker.error(Cause::WhichColumn {
                    remedy: remedy.clone(),
                    choices,
                }));
            }
            (table, columns)
        }
        Choice::Listed(_) | Choice::All => {
            let table = text.with_numbers(Width::Any)?;
            let all: Vec<Column> = table.header.columns().collect();
            let indices = choice.indices(document, all.len(), "column")?;
            (table, indices.into_iter().map(|index| all[index]).collect())
        }
    };
    for &column in &columns {
        table.header.take(column);
    }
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
        None if cell.eq_ignore_ascii_case("true") || cell.eq_ignore_ascii_case("false") => {
            row.feature(column)
        }
        _ => row.number(column, Domain::FEATURE),
    }
}
