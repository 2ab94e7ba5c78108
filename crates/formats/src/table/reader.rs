//! A table, read a row at a time.

use std::io::{Cursor, Read};
use std::sync::Arc;

use super::cells;
use super::frame::FrameRows;
use super::header::{Column, Header};
use super::layout::{TableShape, Width};
use super::row::Row;
use super::text::TextRows;
use crate::error::Error;
use crate::input::{Format, Input};
use crate::limits;

/// A table whose header has not been sought yet.
pub enum Text {
    /// Lines of text.
    Lines {
        /// The whole lines among the first bytes.
        head: Arc<[u8]>,
        /// The rest of the file.
        input: Input,
    },
    /// A data frame, whose header is in no doubt.
    Frame(Box<Table>),
}

impl Text {
    /// Reads the first lines of the file.
    pub fn new(input: Input) -> Result<Self, Error> {
        if input.format == Format::Frame {
            let (header, rows) = FrameRows::open(input)?;
            let rows = Rows::Frame(rows);
            return Ok(Self::Frame(Box::new(Table { header, rows })));
        }
        let mut input = input.into_text("a table")?;
        let mut head = input.read_up_to(limits::LINE_BYTES.most + 1)?;
        let is_cut = head.len() > limits::LINE_BYTES.most;
        let last_end = head.iter().rposition(|byte| b"\r\n".contains(byte));
        let rest = head.split_off(last_end.filter(|_| is_cut).unwrap_or(head.len()));
        input.bytes = Box::new(Cursor::new(rest).chain(input.bytes));
        let head = head.into();
        Ok(Self::Lines { head, input })
    }

    /// The file's name in messages.
    pub fn file(&self) -> &str {
        match self {
            Self::Lines { input, .. } => &input.name,
            Self::Frame(table) => &table.header.place.file,
        }
    }

    /// Whether it has anything but blank lines.
    pub fn has_rows(&self) -> bool {
        !matches!(self, Self::Lines { head, .. } if head.trim_ascii().is_empty())
    }

    /// Whether a row among the first names all these columns.
    pub fn names(&self, columns: &[&str]) -> bool {
        self.fewest_lacking(|header| lacking(header, columns)) == 0
    }

    /// The fewest columns that a row among the first lacks, if it is taken as the header.
    pub fn fewest_lacking(&self, lacking: impl Fn(&Header) -> usize) -> usize {
        match self {
            Self::Lines { input, head } => {
                let none = || Header::new(Vec::new(), input.place());
                let layout = TableShape::named(head, &input.name, &lacking);
                lacking(&layout.map_or_else(|_| none(), |layout| layout.header))
            }
            Self::Frame(table) => lacking(&table.header),
        }
    }

    /// Opens the table at the first row that lacks no column, or else at the row that lacks fewest.
    pub fn with_header(self, lacking: impl Fn(&Header) -> usize) -> Result<Table, Error> {
        self.into_table(|head, file| TableShape::named(head, file, &lacking))
    }

    /// Opens the table at the first row that names the `required` columns.
    pub fn with_columns(self, required: &[&str]) -> Result<Table, Error> {
        self.with_header(|header| lacking(header, required))
    }

    /// Opens a table of numbers, whose columns have any names or none.
    pub fn with_numbers(self, width: Width) -> Result<Table, Error> {
        self.into_table(|head, file| TableShape::of_numbers(head, file, width))
    }

    fn into_table(
        self,
        find: impl FnOnce(&Arc<[u8]>, &str) -> Result<TableShape, Error>,
    ) -> Result<Table, Error> {
        match self {
            Self::Lines { input, head } => {
                let layout = find(&head, &input.name)?;
                let header = layout.header.clone();
                let rows = Rows::Text(Box::new(TextRows::new(layout, head, input.bytes)));
                Ok(Table { header, rows })
            }
            Self::Frame(table) => Ok(*table),
        }
    }
}

/// A few names are enough to tell the header, and thousands would be slow to seek in every row.
fn lacking(header: &Header, required: &[&str]) -> usize {
    let sought = required.iter().take(8);
    sought.filter(|name| !header.has(name)).count()
}

/// A table whose header has been read. Take the columns from `header`, and then read the rows.
pub struct Table {
    /// The names of the columns.
    pub header: Header,
    rows: Rows,
}

impl Table {
    /// Shows `visit` the rows of the first megabyte, and leaves them to be read again.
    ///
    /// A fault ends the preview, and is reported when the rows are read.
    pub fn preview(&self, mut visit: impl FnMut(&Row<'_>)) {
        let mut start = match &self.rows {
            Rows::Text(rows) => Rows::Text(Box::new(rows.start())),
            Rows::Frame(rows) => Rows::Frame(rows.start()),
        };
        while let Ok(Some(row)) = start.next_row(&self.header) {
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

    /// Marks as used the row numbers that R leaves when a file is read and saved again: a column `X`,
    /// `X.1` or `...1` that stands before the column `before`, if given, and counts from 1.
    pub fn take_row_numbers(&mut self, before: Option<Column>) {
        let is_candidate = |&column: &Column| {
            matches!(
                self.header.name(column),
                "X" | "X.1" | "X.2" | "X.3" | "...1" | "...2"
            ) && before.is_none_or(|before| column < before)
        };
        let mut columns: Vec<Column> = self.header.unused().filter(is_candidate).collect();
        if !columns.is_empty() {
            let mut number = 0.0;
            self.preview(|row| {
                number += 1.0;
                columns.retain(|&column| row.try_number(column) == Some(number));
            });
        }
        self.header.take_all(columns);
    }

    /// Reads the label `3,0` in these `columns` as `3`, if they hold only whole numbers and the table
    /// has a plain one among them or a decimal comma elsewhere. Otherwise it may be a cell of a grid.
    pub fn read_decimal_labels(&mut self, columns: &[Column]) {
        let is_whole = |cell: &str| cell.parse::<i64>().is_ok();
        let is_decimal = |cell: &str| cell.contains(',') && cells::is_value(cell);
        let mut are_whole = true;
        let mut has_comma = false;
        let mut is_shown = false;
        if matches!(self.rows, Rows::Frame(_)) {
            return;
        }
        self.preview(|row| {
            for &column in columns {
                let cell = row.text(column);
                let whole = cell.strip_suffix(",0");
                are_whole &= is_whole(whole.unwrap_or(cell)) || cells::is_missing(cell);
                has_comma |= whole.is_some();
                is_shown |= is_whole(cell);
            }
            let mut others = self.header.columns().filter(|one| !columns.contains(one));
            is_shown = is_shown || has_comma && others.any(|one| is_decimal(row.text(one)));
        });
        if are_whole && has_comma && is_shown {
            self.header.decimal_labels.extend(columns);
        }
    }

    /// The next row of data. Read on to the end, where the checks of the whole table are made.
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>, Error> {
        self.rows.next_row(&self.header)
    }
}

enum Rows {
    Text(Box<TextRows>),
    Frame(FrameRows),
}

impl Rows {
    fn next_row<'a>(&'a mut self, header: &'a Header) -> Result<Option<Row<'a>>, Error> {
        match self {
            Self::Text(rows) => rows.next_row(header),
            Self::Frame(rows) => {
                let frame = rows.advance(header)?;
                Ok(frame.map(|frame| Row::of_frame(frame, header)))
            }
        }
    }
}
