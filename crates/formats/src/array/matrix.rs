//! A table that holds a bare matrix, with or without the names of its rows and columns.

use itertools::Itertools;

use super::cause::Cause;
use crate::domain::Domain;
use crate::error::{Error, Place};
use crate::limits;
use crate::table::{Column, Table, Text, Width, fraction, is_value, plain};

/// The headings of a first column that holds the names or numbers of the rows.
const ROW_HEADINGS: &[&str] = &[
    "",
    "state",
    "states",
    "from",
    "from/to",
    "from\\to",
    "index",
    "unnamed:0",
    "...1",
];

/// What is known of an array beforehand. It tells the names `0,1,2` that pandas writes above a
/// matrix from a row of numbers, and the commas of decimals from those between columns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// Any number of rows and columns.
    Any,
    /// A list of numbers, of this length if it is known.
    Vector(Option<usize>),
    /// As many rows as columns.
    Square,
    /// The first axis has this length.
    Rows(usize),
    /// The first axis has this length or more.
    AtLeast(usize),
}

/// A matrix as a table holds it.
pub(super) struct Matrix {
    pub width: usize,
    pub entries: Vec<f64>,
    pub row_names: Option<Vec<String>>,
    pub column_names: Option<Vec<String>>,
    /// The line of each row.
    pub lines: Vec<u64>,
}

impl Matrix {
    pub fn read(text: Text, domain: Domain, shape: Shape) -> Result<Self, Error> {
        let mut table = text.with_numbers(match shape {
            Shape::Vector(_) => Width::One,
            Shape::Square => Width::Several,
            Shape::Any | Shape::Rows(_) | Shape::AtLeast(_) => Width::Any,
        })?;
        let mut columns: Vec<Column> = table.header.columns().collect();
        let names_column = has_row_names(&table, shape).then(|| columns.remove(0));
        // Columns of remarks may stand beside a square matrix, whose shape shows that nothing is lost.
        if shape == Shape::Square && table.header.is_named {
            let numeric = table.numeric_columns();
            let unused = table.header.unused().collect_vec();
            columns.retain(|column| numeric.contains(column) || !unused.contains(column));
        }
        let columns = table.header.take_all(columns);
        let header = &table.header;
        let mut matrix = Self {
            width: columns.len(),
            entries: Vec::new(),
            row_names: names_column.map(|_| Vec::new()),
            column_names: header.is_named.then(|| header.names_of(&columns)),
            lines: Vec::new(),
        };
        let file = header.place.file.clone();
        let mut counts_columns = false;
        // The first row's fault waits until it is known not to be a header.
        let mut first_fault = None;
        while let Some(row) = table.next_row()? {
            let is_first = matrix.lines.is_empty();
            if is_first && matrix.column_names.is_none() {
                counts_columns = row.counts(columns.iter().copied());
            }
            limits::ENTRIES.check(matrix.entries.len() + columns.len(), || row.place())?;
            for &column in &columns {
                let number = row
                    .try_number(column)
                    .or_else(|| fraction(row.text(column)));
                let number = number.or_else(|| row.flag(Some(column)).ok().map(f64::from));
                match number.map_or(Err(domain.words), |number| domain.check(number)) {
                    Ok(_) => {}
                    Err(expected) if is_first && counts_columns => {
                        first_fault = Some(row.wrong(column, expected))
                    }
                    Err(expected) => return Err(row.wrong(column, expected)),
                }
                matrix.entries.extend(number);
            }
            if let (Some(names), Some(column)) = (&mut matrix.row_names, names_column) {
                names.push(row.label(column)?.to_owned());
            }
            matrix.lines.push(row.line());
        }
        if counts_columns && matrix.starts_with_header(shape, &file)? {
            matrix.entries.drain(..matrix.width);
            matrix.lines.remove(0);
        } else if let Some(fault) = first_fault {
            return Err(fault);
        }
        Ok(matrix)
    }

    /// Whether a first row `0,1,2,…` is the header that pandas writes with `index=False`.
    fn starts_with_header(&self, shape: Shape, file: &str) -> Result<bool, Error> {
        let rows = self.lines.len();
        match shape {
            _ if rows == 1 || self.row_names.is_some() => Ok(false),
            Shape::Square => Ok(rows == self.width + 1),
            Shape::Vector(Some(count)) if self.width == count && rows == 2 => Ok(true),
            Shape::Rows(count) | Shape::Vector(Some(count)) => Ok(rows == count + 1),
            Shape::AtLeast(count) if rows <= count => Ok(false),
            Shape::Any | Shape::Vector(None) | Shape::AtLeast(_) => {
                Err(Place::line(file, self.lines[0]).error(Cause::NumbersOrNames))
            }
        }
    }
}

/// Whether the first column names the rows: it is headed so, holds no numbers, or repeats the header.
fn has_row_names(table: &Table, shape: Shape) -> bool {
    let header = &table.header;
    let columns: Vec<Column> = header.columns().collect();
    let [first, others @ ..] = &columns[..] else {
        return false;
    };
    let mut cells = Vec::new();
    table.preview(|row| cells.push(row.text(*first).to_owned()));
    let is_headed_so = ROW_HEADINGS.contains(&plain(header.name(*first)).as_str());
    let repeats_header = cells == header.names_of(others);
    // R heads them `X` once it has read a file and saved it again.
    let counts = (1..).zip(&cells).all(|(row, cell)| cell.parse() == Ok(row));
    let has_row_numbers = shape == Shape::Square && header.name(*first) == "X" && counts;
    let is_name = |cell: &String| !cell.is_empty() && !is_value(cell);
    !others.is_empty()
        && (header.is_named && (is_headed_so || repeats_header || has_row_numbers)
            || cells.iter().all(is_name))
}
