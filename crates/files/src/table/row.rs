//! One row of a table, read cell by cell.

use super::cells::{self, Numbers};
use super::records::Record;
use super::{Column, Header};
use crate::document::Domain;
use crate::labels::Labels;
use crate::{Cause, Error, Place, Quoted};

/// One row of data.
pub(crate) struct Row<'a> {
    record: Record<'a>,
    header: &'a Header,
    numbers: &'a mut Numbers,
}

impl<'a> Row<'a> {
    #[inline(always)]
    pub(super) fn new(record: Record<'a>, header: &'a Header, numbers: &'a mut Numbers) -> Self {
        Self {
            record,
            header,
            numbers,
        }
    }

    pub fn line(&self) -> u64 {
        self.record.line
    }

    pub fn place(&self) -> Place {
        Place::line(&self.header.place.file, self.record.line)
    }

    #[inline]
    pub fn text(&self, column: Column) -> &'a str {
        self.record.cell(column.0)
    }

    pub fn is_missing(&self, column: Column) -> bool {
        cells::is_missing(self.text(column))
    }

    /// A state's label, as it is spelt.
    #[inline]
    pub fn label(&self, column: Column) -> Result<&'a str, Error> {
        let text = self.text(column);
        let missing =
            text.is_empty() || text.eq_ignore_ascii_case("nan") || text.starts_with("#N/A");
        if missing {
            Err(self.wrong(column, "a label"))
        } else {
            Ok(text)
        }
    }

    /// Whether the cell is spelt exactly so.
    #[inline(always)]
    pub fn repeats(&self, column: Column, label: &str) -> bool {
        // A label is too short to be worth a call to `memcmp`.
        !label.is_empty() && self.record.bytes(column.0).iter().eq(label.as_bytes())
    }

    /// The number of the state in this cell.
    #[inline]
    pub fn state(&self, column: Column, labels: &mut Labels) -> Result<usize, Error> {
        labels.insert(self.label(column)?, || self.place())
    }

    #[inline(always)]
    fn read(&mut self, column: Column) -> Option<f64> {
        let line = self.record.line;
        if let Some(number) = self.numbers.read_plain(self.record.window(column.0), line) {
            return Some(number);
        }
        self.numbers.read(self.record.cell(column.0), line)
    }

    #[inline(always)]
    pub fn number(&mut self, column: Column, domain: Domain) -> Result<f64, Error> {
        match self.read(column) {
            Some(number) if (domain.contains)(number) => Ok(number),
            _ => Err(self.wrong(column, domain.words)),
        }
    }

    /// A feature, which may be a flag, as in the indicator columns of pandas.
    #[inline]
    pub fn feature(&mut self, column: Column) -> Result<f64, Error> {
        match self.read(column) {
            Some(number) if number.is_finite() => Ok(number),
            _ => cells::flag(self.text(column))
                .map(f64::from)
                .ok_or_else(|| self.wrong(column, Domain::FINITE.words)),
        }
    }

    /// A probability, which may be typed as a fraction such as `1/3`.
    pub fn probability(&mut self, column: Column) -> Result<f64, Error> {
        let fraction = self
            .text(column)
            .split_once('/')
            .and_then(|(above, below)| {
                Some(
                    f64::from(above.trim().parse::<u32>().ok()?)
                        / f64::from(below.trim().parse::<u32>().ok()?),
                )
            });
        fraction
            .filter(|&share| share <= 1.0)
            .map_or_else(|| self.number(column, Domain::PROBABILITY), Ok)
    }

    /// False where the table has no such column.
    #[inline(always)]
    pub fn flag(&self, column: Option<Column>) -> Result<bool, Error> {
        let Some(column) = column else {
            return Ok(false);
        };
        match self.record.bytes(column.0) {
            b"0" | b"False" | b"false" => Ok(false),
            _ => cells::flag(self.text(column))
                .ok_or_else(|| self.wrong(column, "0, 1, true or false")),
        }
    }

    /// An importance ratio, which is 1 where the table has no such column.
    pub fn weight(&mut self, column: Option<Column>) -> Result<f64, Error> {
        column.map_or(Ok(1.0), |column| self.number(column, Domain::NOT_NEGATIVE))
    }

    #[cold]
    fn wrong(&self, column: Column, expected: &'static str) -> Error {
        let (found, column) = (self.text(column), Quoted::new(self.header.name(column)));
        self.place().error(match found {
            "" => Cause::EmptyCell { column, expected },
            _ => Cause::WrongCell {
                column,
                expected,
                found: Quoted::new(found),
            },
        })
    }

    /// Refuses values that belong to no column, and a stray quote that has swallowed later rows.
    pub(super) fn check_shape(&self, unnamed: &[usize]) -> Result<(), Error> {
        let (expected, filled) = (self.header.names.len(), |&i: &usize| {
            !self.text(Column(i)).is_empty()
        });
        let swallows = |(i, cell): (usize, &str)| {
            let separators = || {
                cell.bytes()
                    .filter(|&byte| byte == self.header.separator)
                    .count()
            };
            cell.contains('\n')
                && (self.header.used.get(i) == Some(&true) || separators() + 1 >= expected)
        };
        let cause = if self.record.untrimmed().enumerate().any(swallows) {
            Cause::OpenQuote
        } else if let Some(last) = (expected..self.record.len()).rfind(filled) {
            Cause::LongRow {
                found: last + 1,
                expected,
            }
        } else if let Some(index) = unnamed.iter().copied().find(filled) {
            Cause::UnnamedColumn(index + 1)
        } else {
            return Ok(());
        };
        Err(self.place().error(cause))
    }
}
