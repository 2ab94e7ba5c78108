//! The rows of data in a table of text, without its titles, comments and blank rows.

use std::io::{self, Cursor, Read};
use std::sync::Arc;

use super::cause::Cause;
use super::cells::{self, Numbers};
use super::header::Header;
use super::layout::TableShape;
use super::records::{Record, Records};
use super::row::{Blanks, Cells, Row};
use crate::error::{Error, Place};
use crate::quote::Quoted;

pub(super) struct TextRows {
    layout: TableShape,
    head: Arc<[u8]>,
    records: Records,
    numbers: Numbers,
    /// The columns with no name. A first one is left out, as it holds the rows' names or numbers.
    unnamed: Vec<usize>,
    has_data: bool,
    /// The line and label of the latest row, if it looks like a summary.
    summary: Option<(u64, Quoted)>,
}

impl TextRows {
    /// The rows of the text that starts with the whole lines `head`, and goes on with `rest`.
    pub fn new(layout: TableShape, head: Arc<[u8]>, rest: impl Read + 'static) -> Self {
        let header = &layout.header;
        let text = Cursor::new(head.clone()).chain(rest);
        Self {
            records: Records::new(text, &header.place.file, layout.separator),
            unnamed: (1..header.names.len())
                .filter(|&index| header.names[index].is_empty())
                .collect(),
            layout,
            head,
            numbers: Numbers::default(),
            has_data: false,
            summary: None,
        }
    }

    /// The rows of the head alone.
    pub fn start(&self) -> Self {
        Self::new(self.layout.clone(), self.head.clone(), io::empty())
    }

    pub fn next_row<'a>(&'a mut self, header: &'a Header) -> Result<Option<Row<'a>>, Error> {
        let width = header.names.len();
        let mut blanks: Option<Blanks> = None;
        loop {
            if !self.records.advance()? {
                return self.finish(&header.place).map(|()| None);
            }
            let record = &self.records.current;
            if record.line < self.layout.first_line {
                continue;
            }
            let is_blank = record.iter().all(str::is_empty);
            let empty_lines = if width == 1 { record.empty_lines } else { 0 };
            let count = empty_lines + u64::from(is_blank && record.len() >= width);
            if count > 0 && self.has_data {
                let first_line = record.line - empty_lines;
                let none = Blanks {
                    first_line,
                    count: 0,
                };
                blanks.get_or_insert(none).count += count;
            }
            if !is_blank && !self.is_comment(record, width) {
                break;
            }
        }
        let record = &self.records.current;
        self.check_shape(record, header)?;
        let unread = (0..width).filter(|&index| !header.used[index]);
        let label = unread
            .map(|index| record.cell(index))
            .find(|cell| is_summary(cell));
        self.summary = label.map(|label| (record.line, Quoted::new(label)));
        self.has_data = true;
        Ok(Some(Row {
            cells: Cells::Text(record),
            header,
            numbers: &self.numbers,
            blanks_above: blanks,
        }))
    }

    /// A row as long as the header is data, whose first label starts with `#`.
    fn is_comment(&self, record: &Record, width: usize) -> bool {
        let is_data = || record.filled_len() >= width.max(2) && record.iter().any(cells::is_value);
        record.starts_as_comment() && (self.layout.separator == b' ' || !is_data())
    }

    /// Refuses values that belong to no column, and a stray quote that has taken in later rows.
    fn check_shape(&self, record: &Record, header: &Header) -> Result<(), Error> {
        let expected = header.names.len();
        let is_filled = |index: &&usize| !record.cell(**index).is_empty();
        let cause = if record.breaks > 0 && self.holds_several_rows(record, expected) {
            Cause::OpenQuote
        } else if record.len() > expected && record.filled_len() > expected {
            let found = record.filled_len();
            Cause::LongRow { found, expected }
        } else if let Some(index) = self.unnamed.iter().find(is_filled) {
            Cause::UnnamedColumn(index + 1)
        } else {
            return Ok(());
        };
        Err(Place::line(&header.place.file, record.line).error(cause))
    }

    /// Whether two lines of a record would each be a row: as long as the header, and with numbers
    /// where the record has them. The lines of a remark in quotes are not.
    fn holds_several_rows(&self, record: &Record, width: usize) -> bool {
        let separator = char::from(self.layout.separator);
        let is_row = |line: &&str| {
            let cells: Vec<&str> = line.split(separator).map(cells::trim).collect();
            let mut numeric = (0..width).filter(|&index| cells::is_value(record.cell(index)));
            cells.len() >= width && numeric.all(|index| cells::is_value(cells[index]))
        };
        record.unquoted(separator).lines().filter(is_row).count() > 1
    }

    fn finish(&self, place: &Place) -> Result<(), Error> {
        match &self.summary {
            _ if !self.has_data => Err(place.error(Cause::EmptyTable)),
            Some((line, label)) => {
                Err(Place::line(&place.file, *line).error(Cause::SummaryRow(label.clone())))
            }
            None => self.numbers.finish(&place.file),
        }
    }
}

fn is_summary(cell: &str) -> bool {
    const WORDS: [&str; 6] = ["total", "totals", "grand total", "sum", "mean", "average"];
    cell.starts_with(|first: char| first.is_ascii_alphabetic())
        && cells::is_among(cell.trim_end_matches(':'), &WORDS)
}
