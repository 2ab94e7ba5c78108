//! A table, read a row at a time.

use std::io::{Cursor, Read};
use std::sync::Arc;

use super::cause::Cause;
use super::cells::{self, Numbers};
use super::header::{Column, Header};
use super::layout::{Layout, Width};
use super::records::{Record, Records};
use super::row::{Blanks, Row};
use crate::error::{Error, Place};
use crate::input::Input;
use crate::limits;
use crate::quote::Quoted;

/// A file of text whose header has not been sought yet.
pub(crate) struct Text {
    input: Input,
    /// The whole lines among the first bytes.
    head: Arc<[u8]>,
    /// The rest of those bytes.
    rest: Vec<u8>,
}

impl Text {
    pub fn new(input: Input) -> Result<Self, Error> {
        let mut input = input.into_text("a table")?;
        let mut head = input.read_up_to(limits::LINE_BYTES.most + 1)?;
        let is_cut = head.len() > limits::LINE_BYTES.most;
        let last_end = head.iter().rposition(|byte| b"\r\n".contains(byte));
        let rest = head.split_off(last_end.filter(|_| is_cut).unwrap_or(head.len()));
        let head = head.into();
        Ok(Self { input, head, rest })
    }

    pub fn file(&self) -> &str {
        &self.input.name
    }

    /// Whether it has anything but blank lines.
    pub fn has_rows(&self) -> bool {
        !self.head.trim_ascii().is_empty()
    }

    /// Whether a row among the first names all these columns.
    pub fn names(&self, columns: &[&str]) -> bool {
        self.fewest_lacking(|header| lacking(header, columns)) == 0
    }

    /// The fewest columns that a row among the first lacks, if it is taken as the header.
    pub fn fewest_lacking(&self, lacking: impl Fn(&Header) -> usize) -> usize {
        let none = || Header::new(Vec::new(), self.input.place());
        let layout = Layout::named(&self.head, &self.input.name, &lacking);
        lacking(&layout.map_or_else(|_| none(), |layout| layout.header))
    }

    /// Opens the table at the first row that lacks no column, or else at the row that lacks fewest.
    pub fn with_header(self, lacking: impl Fn(&Header) -> usize) -> Result<Table, Error> {
        let layout = Layout::named(&self.head, &self.input.name, &lacking)?;
        Ok(self.into_table(layout))
    }

    /// Opens the table at the first row that names the `required` columns.
    pub fn with_columns(self, required: &[&str]) -> Result<Table, Error> {
        self.with_header(|header| lacking(header, required))
    }

    /// Opens a table of numbers, whose columns have any names or none.
    pub fn with_numbers(self, width: Width) -> Result<Table, Error> {
        let layout = Layout::of_numbers(&self.head, &self.input.name, width)?;
        Ok(self.into_table(layout))
    }

    fn into_table(self, layout: Layout) -> Table {
        let rest = Cursor::new(self.rest).chain(self.input.bytes);
        Table::new(layout, self.head, rest)
    }
}

/// A few names are enough to tell the header, and thousands would be slow to seek in every row.
fn lacking(header: &Header, required: &[&str]) -> usize {
    required
        .iter()
        .take(8)
        .filter(|name| !header.has(name))
        .count()
}

/// A table whose header has been read. Take the columns from `header`, and then read the rows.
pub(crate) struct Table {
    pub header: Header,
    separator: u8,
    first_line: u64,
    head: Arc<[u8]>,
    records: Records,
    numbers: Numbers,
    /// The columns with no name. A first one is left out, as it holds the rows' names or numbers.
    unnamed: Vec<usize>,
    has_data: bool,
    /// The line and label of the latest row, if it looks like a summary.
    summary: Option<(u64, Quoted)>,
}

impl Table {
    fn new(layout: Layout, head: Arc<[u8]>, rest: impl Read + 'static) -> Self {
        let header = layout.header;
        let text = Cursor::new(head.clone()).chain(rest);
        Self {
            records: Records::new(text, &header.place.file, layout.separator),
            unnamed: (1..header.names.len())
                .filter(|&index| header.names[index].is_empty())
                .collect(),
            header,
            separator: layout.separator,
            first_line: layout.first_line,
            head,
            numbers: Numbers::default(),
            has_data: false,
            summary: None,
        }
    }

    /// Shows `visit` the rows of the first megabyte, and leaves them to be read again.
    ///
    /// A fault ends the preview, and is reported when the rows are read.
    pub fn preview(&self, mut visit: impl FnMut(&Row<'_>)) {
        let layout = Layout {
            separator: self.separator,
            header: self.header.clone(),
            first_line: self.first_line,
        };
        let mut start = Self::new(layout, self.head.clone(), std::io::empty());
        while let Ok(Some(row)) = start.next_row() {
            visit(&row);
        }
    }

    /// The columns that nothing has asked for, but for remarks: those that hold words, and nothing
    /// like a number or a flag, all through the [preview](Self::preview).
    pub fn numeric_columns(&self) -> Vec<Column> {
        let columns: Vec<Column> = self.header.unused().collect();
        let mut words = vec![false; columns.len()];
        let mut numbers = vec![false; columns.len()];
        self.preview(|row| {
            for (index, &column) in columns.iter().enumerate() {
                let cell = row.text(column);
                numbers[index] = numbers[index] || cells::is_like_a_number(cell);
                words[index] = words[index] || !cells::is_missing(cell) && !cell.starts_with('#');
            }
        });
        let kept = (0..columns.len()).filter(|&index| numbers[index] || !words[index]);
        kept.map(|index| columns[index]).collect()
    }

    /// Marks as used the row numbers that R leaves when a file is read and saved again: a column `X`
    /// or `...1` that stands before the column `before`, if given, and counts from 1.
    pub fn take_row_numbers(&mut self, before: Option<Column>) {
        let is_candidate = |&column: &Column| {
            matches!(self.header.name(column), "X" | "...1")
                && before.is_none_or(|before| column < before)
        };
        let mut columns: Vec<Column> = self.header.unused().filter(is_candidate).collect();
        if !columns.is_empty() {
            let mut number = 0.0;
            self.preview(|row| {
                number += 1.0;
                columns.retain(|&column| row.try_number(column) == Some(number));
            });
        }
        for column in columns {
            self.header.take(column);
        }
    }

    /// The next row of data. Read on to the end, where the checks of the whole table are made.
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>, Error> {
        let width = self.header.names.len();
        let mut blanks: Option<Blanks> = None;
        loop {
            if !self.records.advance()? {
                return self.finish().map(|()| None);
            }
            let record = &self.records.current;
            if record.line < self.first_line {
                continue;
            }
            let is_blank = record.iter().all(str::is_empty);
            let empty_lines = if width == 1 { record.empty_lines } else { 0 };
            let count = empty_lines + u64::from(is_blank && record.len() >= width);
            if count > 0 && self.has_data {
                let first_line = record.line - empty_lines;
                blanks
                    .get_or_insert(Blanks {
                        first_line,
                        count: 0,
                    })
                    .count += count;
            }
            if !is_blank && !self.is_comment(record) {
                break;
            }
        }
        let record = &self.records.current;
        self.check_shape(record)?;
        let unread = (0..width).filter(|&index| !self.header.used[index]);
        let label = unread
            .map(|index| record.cell(index))
            .find(|cell| is_summary(cell));
        self.summary = label.map(|label| (record.line, Quoted::new(label)));
        self.has_data = true;
        Ok(Some(Row {
            record,
            header: &self.header,
            numbers: &self.numbers,
            blanks_above: blanks,
        }))
    }

    /// A row as long as the header is data, whose first label starts with `#`.
    fn is_comment(&self, record: &Record) -> bool {
        let is_short = || record.filled_len() < self.header.names.len().max(2);
        record.starts_as_comment()
            && (is_short() || !record.iter().any(cells::is_value) || self.separator == b' ')
    }

    /// Refuses values that belong to no column, and a stray quote that has taken in later rows.
    fn check_shape(&self, record: &Record) -> Result<(), Error> {
        let expected = self.header.names.len();
        let is_filled = |index: &&usize| !record.cell(**index).is_empty();
        let cause = if record.breaks > 0 && self.holds_several_rows(record) {
            Cause::OpenQuote
        } else if record.len() > expected && record.filled_len() > expected {
            let found = record.filled_len();
            Cause::LongRow { found, expected }
        } else if let Some(index) = self.unnamed.iter().find(is_filled) {
            Cause::UnnamedColumn(index + 1)
        } else {
            return Ok(());
        };
        Err(Place::line(&self.header.place.file, record.line).error(cause))
    }

    /// Whether two lines of a record would each be a row: as long as the header, and with numbers
    /// where the record has them. The lines of a remark in quotes are not.
    fn holds_several_rows(&self, record: &Record) -> bool {
        let width = self.header.names.len();
        let is_row = |line: &&str| {
            let cells: Vec<&str> = line
                .split(char::from(self.separator))
                .map(cells::trim)
                .collect();
            let mut numeric = (0..width).filter(|&index| cells::is_value(record.cell(index)));
            cells.len() >= width && numeric.all(|index| cells::is_value(cells[index]))
        };
        record
            .unquoted(self.separator)
            .lines()
            .filter(is_row)
            .count()
            > 1
    }

    fn finish(&self) -> Result<(), Error> {
        let place = &self.header.place;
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
        && WORDS
            .iter()
            .any(|word| cell.trim_end_matches(':').eq_ignore_ascii_case(word))
}
