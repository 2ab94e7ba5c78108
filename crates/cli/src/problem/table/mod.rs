//! The one reader of tables. It streams rows, and takes files as people and their tools save them.

mod cells;
mod header;
mod records;

use std::io::{Cursor, Read};

use csv::StringRecord;

use self::cells::Numbers;
pub(super) use self::cells::canonical;
pub(super) use self::header::{Column, Header};
use self::records::Records;
use super::document::Domain;
use super::files::Input;
use super::labels::Labels;
use super::{Cause, Error, Place, Quoted, limits};

/// A table whose header has been read.
pub(super) struct Table {
    pub header: Header,
    records: Records<Box<dyn Read + Send>>,
}

impl Table {
    /// Opens the table at the row that names the `required` columns.
    pub fn open(input: Input, required: &[&str]) -> Result<Self, Error> {
        let mut input = input.into_text();
        let head = input.take(2 * limits::LINE_BYTES.most)?;
        let header = Header::find(&head, &input.name, required)?;
        let text: Box<dyn Read + Send> = Box::new(Cursor::new(head).chain(input.bytes));
        let mut records = Records::new(text, &input.name, header.separator);
        let mut skipped = StringRecord::new();
        while Some(records.line) < header.place.line && records.read(&mut skipped)? {}
        Ok(Self { header, records })
    }

    /// Calls `visit` with each row of data, of which there must be one.
    pub fn for_each(
        self,
        mut visit: impl FnMut(&mut Row<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Self {
            header,
            mut records,
        } = self;
        let (mut record, mut last) = (StringRecord::new(), StringRecord::new());
        let (mut numbers, mut last_line, mut gap) = (Numbers::default(), None, None);
        let width = header.names.len();
        // An unnamed first column is the index that pandas writes.
        let unnamed: Vec<usize> = (1..width).filter(|&i| header.names[i].is_empty()).collect();
        // A blank row may be a missing sample unless another column, such as the time, would show it.
        let all_used = header.used.iter().all(|&used| used);
        while records.read(&mut record)? {
            let line = records.line;
            let blank = record.iter().all(|cell| cells::trim(cell).is_empty());
            if all_used && last_line.is_some() {
                let empty_cells = blank && record.len() >= width;
                gap = gap
                    .or(records.empty_line.filter(|_| width == 1))
                    .or(empty_cells.then_some(line));
            }
            if blank || is_comment(&record, width) {
                continue;
            }
            let mut row = Row {
                record: &record,
                header: &header,
                numbers: &mut numbers,
                line,
                gap,
            };
            if records.multiline || record.len() > width || !unnamed.is_empty() {
                row.check_shape(&unnamed)?;
            }
            visit(&mut row)?;
            std::mem::swap(&mut record, &mut last);
            (last_line, gap) = (Some(line), None);
        }
        let line = last_line.ok_or_else(|| header.place.error(Cause::EmptyTable))?;
        let mut unread = last.iter().zip(&header.used).filter(|(_, used)| !**used);
        if let Some((label, _)) = unread.find(|(cell, _)| is_summary(cell)) {
            return Err(
                Place::line(&records.file, line).error(Cause::SummaryRow(Quoted::new(label)))
            );
        }
        numbers.finish(&records.file)
    }
}

/// A comment or a code fence. A lone cell such as `#N/A` is a value, and a wrong one.
#[inline]
fn is_comment(record: &StringRecord, width: usize) -> bool {
    let text = record.as_slice();
    text.starts_with(['#', '`'])
        && (text.starts_with("```") || text.starts_with("# ") && record.len() < width.max(2))
}

fn is_summary(cell: &str) -> bool {
    let word = cell.trim().trim_end_matches(':').to_lowercase();
    matches!(
        word.as_str(),
        "total" | "totals" | "grand total" | "sum" | "mean" | "average"
    )
}

/// One row of data.
pub(super) struct Row<'a> {
    record: &'a StringRecord,
    header: &'a Header,
    numbers: &'a mut Numbers,
    pub line: u64,
    /// The line of a blank row just above, if it could stand for missing values.
    pub gap: Option<u64>,
}

impl<'a> Row<'a> {
    pub fn place(&self) -> Place {
        Place::line(&self.header.place.file, self.line)
    }

    #[inline]
    pub fn text(&self, column: Column) -> &'a str {
        cells::trim(self.record.get(column.0).unwrap_or(""))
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

    /// The number of the state in this cell.
    #[inline]
    pub fn state(&self, column: Column, labels: &mut Labels) -> Result<usize, Error> {
        labels.insert(self.label(column)?, || self.place())
    }

    #[inline]
    pub fn number(&mut self, column: Column, domain: Domain) -> Result<f64, Error> {
        match self.numbers.read(self.text(column), self.line) {
            Some(number) if (domain.contains)(number) => Ok(number),
            _ => Err(self.wrong(column, domain.words)),
        }
    }

    /// Fills `out` with the finite numbers in `columns`.
    #[inline]
    pub fn numbers(&mut self, columns: &[Column], out: &mut [f64]) -> Result<(), Error> {
        for (entry, &column) in out.iter_mut().zip(columns) {
            *entry = self.number(column, Domain::FINITE)?;
        }
        Ok(())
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
    #[inline]
    pub fn flag(&self, column: Option<Column>) -> Result<bool, Error> {
        column.map_or(Ok(false), |column| {
            cells::flag(self.text(column)).ok_or_else(|| self.wrong(column, "0, 1, true or false"))
        })
    }

    /// An importance ratio, which is 1 where the table has no such column.
    #[inline]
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
    fn check_shape(&self, unnamed: &[usize]) -> Result<(), Error> {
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
        let cause = if self.record.iter().enumerate().any(swallows) {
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
