//! One row of a table, read cell by cell.

use super::cause::Cause;
use super::cells::{self, Numbers};
use super::frame::FrameRows;
use super::header::{Column, Header};
use super::records::Record;
use crate::domain::Domain;
use crate::error::{Error, Place};
use crate::quote::Quoted;

/// Rows with no value in them, between two rows of data. In a series they may be missing samples.
#[derive(Clone, Copy, Debug)]
pub struct Blanks {
    /// The line of the first.
    pub first_line: u64,
    /// How many there are.
    pub count: u64,
}

/// Where the cells of a row are.
#[derive(Clone, Copy)]
pub(super) enum Cells<'a> {
    Text(&'a Record),
    Frame(&'a FrameRows),
}

/// One row of data.
pub struct Row<'a> {
    pub(super) cells: Cells<'a>,
    pub(super) header: &'a Header,
    pub(super) numbers: &'a Numbers,
    /// The blank rows just above: empty lines in a single column, or else rows of empty cells.
    pub blanks_above: Option<Blanks>,
}

impl<'a> Row<'a> {
    /// The current row of a frame.
    pub(super) fn of_frame(frame: &'a FrameRows, header: &'a Header) -> Self {
        Self {
            cells: Cells::Frame(frame),
            header,
            numbers: &frame.numbers,
            blanks_above: None,
        }
    }

    /// The line on which the row starts.
    pub fn line(&self) -> u64 {
        match self.cells {
            Cells::Text(record) => record.line,
            Cells::Frame(frame) => frame.row as u64,
        }
    }

    /// The row's file and line.
    pub fn place(&self) -> Place {
        Place::line(&self.header.place.file, self.line())
    }

    /// The cell without its padding and quotes.
    #[inline]
    pub fn text(&self, column: Column) -> &'a str {
        match self.cells {
            Cells::Text(record) => record.cell(column.0),
            Cells::Frame(frame) => frame.text(column.0),
        }
    }

    /// The number in a cell of a frame that holds it as one, and not as text.
    #[inline]
    pub fn binary(&self, column: Column) -> Option<f64> {
        match self.cells {
            Cells::Text(_) => None,
            Cells::Frame(frame) => frame.number(column.0),
        }
    }

    /// Whether the cell is empty, or says `NA`, `NaN`, `None` or the like.
    pub fn is_missing(&self, column: Column) -> bool {
        self.binary(column)
            .map_or_else(|| cells::is_missing(self.text(column)), f64::is_nan)
    }

    /// Whether these cells are `0,1,2,…`, as pandas names the columns of an array.
    pub fn counts(&self, columns: impl Iterator<Item = Column>) -> bool {
        let mut numbered = columns.enumerate();
        numbered.all(|(number, column)| self.text(column) == number.to_string())
    }

    /// The label of a state, an action or an episode, as it is spelt.
    #[inline]
    pub fn label(&self, column: Column) -> Result<&'a str, Error> {
        match self.text(column) {
            "" => Err(self.wrong(column, "a label")),
            text if cells::is_missing_label(text) => Err(self.place().error(Cause::MissingLabel {
                column: Quoted::new(self.header.name(column)),
                found: Quoted::new(text),
            })),
            text if self.header.decimal_labels.contains(&column) => {
                Ok(text.strip_suffix(",0").unwrap_or(text))
            }
            text => Ok(text),
        }
    }

    /// The number in the cell, if it holds one. It may be infinite or NaN.
    #[inline]
    pub fn try_number(&self, column: Column) -> Option<f64> {
        self.binary(column)
            .or_else(|| self.numbers.read(self.text(column), self.line()))
    }

    #[inline]
    fn within(&self, column: Column, number: Option<f64>, domain: Domain) -> Result<f64, Error> {
        let checked = number.map_or(Err(domain.words), |number| domain.check(number));
        checked.map_err(|expected| self.wrong(column, expected))
    }

    /// A cell's number, which must lie in the `domain`.
    #[inline]
    pub fn number(&self, column: Column, domain: Domain) -> Result<f64, Error> {
        self.within(column, self.try_number(column), domain)
    }

    /// A feature, which may be a flag, as in the indicator columns of pandas.
    #[inline]
    pub fn feature(&self, column: Column) -> Result<f64, Error> {
        let flag = || cells::flag(self.text(column)).map(f64::from);
        let number = self.try_number(column).or_else(flag);
        self.within(column, number, Domain::FEATURE)
    }

    /// A probability, which may be typed as a fraction such as `1/3`.
    pub fn probability(&self, column: Column) -> Result<f64, Error> {
        let fraction = || cells::fraction(self.text(column));
        let number = self.try_number(column).or_else(fraction);
        self.within(column, number, Domain::PROBABILITY)
    }

    /// False where the table has no such column.
    #[inline]
    pub fn flag(&self, column: Option<Column>) -> Result<bool, Error> {
        let Some(column) = column else {
            return Ok(false);
        };
        let flag = match self.binary(column) {
            Some(number) => cells::as_flag(number),
            None => cells::flag(self.text(column)),
        };
        flag.ok_or_else(|| self.wrong(column, "0, 1, true or false"))
    }

    /// An importance ratio, which is 1 where the table has no such column.
    pub fn weight(&self, column: Option<Column>) -> Result<f64, Error> {
        column.map_or(Ok(1.0), |column| self.number(column, Domain::NOT_NEGATIVE))
    }

    /// Says that the cell must be as `expected`, and quotes it.
    #[cold]
    pub fn wrong(&self, column: Column, expected: &'static str) -> Error {
        let text = self.text(column);
        let found = Quoted::new(text);
        let column = Quoted::new(self.header.name(column));
        self.place().error(match text {
            "" => Cause::EmptyCell { column, expected },
            _ if text.starts_with('[') && text.ends_with(']') => {
                Cause::VectorCell { column, found }
            }
            _ => Cause::WrongCell {
                column,
                expected,
                found,
            },
        })
    }
}
