//! Finding a table's separator and header in its first rows.
//!
//! The header is the first row that names the columns sought. Where no name is sought, it is the
//! row of names just above the first numbers, if there is one.

use std::io::Cursor;
use std::sync::Arc;

use itertools::{Itertools, chain};

use super::cause::Cause;
use super::cells::{is_value, is_word};
use super::header::Header;
use super::records::{Record, Records};
use crate::error::{Error, Place};

/// The later ones are also found within cells: a comma in numbers, and a space in titles and dates.
const SEPARATORS: [u8; 5] = *b"\t;|, ";

/// A byte that no table holds, which leaves each line whole.
const NO_SEPARATOR: u8 = 0x1f;

/// How many rows of titles and comments may stand above the header.
const ROWS_SEARCHED: usize = 100;

/// How many rows below those are looked at.
const ROWS_SAMPLED: usize = 20;

/// How many columns of numbers a table is meant to have. It decides whether `0,5` under a single
/// word is one number under its name, or two under a title.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Width {
    /// A single column.
    One,
    /// Two or more.
    Several,
    /// One or more.
    Any,
}

/// Where a table's data are, and what its columns are called.
#[derive(Clone)]
pub(super) struct TableShape {
    pub separator: u8,
    pub header: Header,
    pub first_line: u64,
}

/// The first rows of a file, split by one separator.
struct Sample<'a> {
    head: &'a [u8],
    file: &'a str,
    separator: u8,
    rows: Vec<Record>,
    /// Why the rows end early, if they do.
    fault: Option<Error>,
}

impl<'a> Sample<'a> {
    fn new(head: &'a Arc<[u8]>, file: &'a str, separator: u8) -> Self {
        let mut records = Records::new(Cursor::new(head.clone()), file, separator);
        let mut rows = Vec::new();
        let fault = loop {
            match records.advance() {
                Ok(true) if rows.len() == ROWS_SEARCHED + ROWS_SAMPLED => break None,
                Ok(true) if records.current.filled_len() == 0 => {}
                Ok(true) => rows.push(records.current.clone()),
                other => break other.err(),
            }
        };
        Self {
            head,
            file,
            separator,
            rows,
            fault,
        }
    }

    /// The cells of a row as names. `numpy.savetxt` writes them as a comment.
    fn names(&self, row: &Record) -> Vec<String> {
        let filled = row.iter().take(row.filled_len());
        let mut names = filled.map(str::to_owned).collect_vec();
        match names[0].strip_prefix('#').map(str::trim_start) {
            Some("") if self.separator == b' ' => drop(names.remove(0)),
            Some(name) => names[0] = name.to_owned(),
            None => {}
        }
        names
    }

    /// The layout whose header is the row `index`.
    fn under(&self, index: usize) -> TableShape {
        let row = &self.rows[index];
        let mut names = self.names(row);
        if self.has_row_names(index) {
            names.insert(0, String::new());
        }
        TableShape {
            separator: self.separator,
            header: Header::new(names, Place::line(self.file, row.line)),
            first_line: row.line + row.breaks + 1,
        }
    }

    /// Whether the rows below `index` start with a name that has no column in the header, as R's
    /// `write.table` saves them. Such names are quoted, count from 1, or rise between spaces, which tells them from a
    /// header that is merely short, or from decimal commas that lack their quotes.
    fn has_row_names(&self, index: usize) -> bool {
        let width = self.names(&self.rows[index]).len() + 1;
        let data = &self.rows[index + 1..];
        let fits = |row: &Record| row.len() >= width && row.filled_len() <= width;
        if !data.iter().all(fits) || !data.iter().any(|row| row.filled_len() == width) {
            return false;
        }
        let text = String::from_utf8_lossy(self.head).replace("\r\n", "\n");
        let line = text.split(['\n', '\r']).nth(data[0].line as usize - 1);
        let numbers = data.iter().map(|row| row.cell(0).parse::<usize>().ok());
        let counts = numbers.clone().eq((1..=data.len()).map(Some));
        let rises = chain([Some(0)], numbers).is_sorted_by(|a, b| a < b);
        line.is_some_and(|line| line.starts_with('"'))
            || counts && self.separator != b','
            || rises && data.len() > 2 && self.separator == b' '
    }

    /// The layout of a table of numbers, and the share of its cells that are numbers, summed over rows.
    fn above_numbers(&self) -> Option<(TableShape, f64)> {
        let is_data = |row: &&Record| !row.starts_as_comment() && row.iter().any(is_value);
        let data = || self.rows.iter().filter(is_data);
        let counts = data().counts_by(Record::len);
        let usual = data().max_by_key(|row| counts[&row.len()])?.len();
        let regular = || data().filter(|row| row.len() == usual);
        let width = regular().map(Record::filled_len).max()?;
        let share =
            |row: &Record| row.iter().filter(|cell| is_value(cell)).count() as f64 / width as f64;

        let mut header: Option<usize> = None;
        let mut start = None;
        for (index, row) in self.rows.iter().enumerate() {
            let names = self.names(row);
            let filled = || names.iter().map(String::as_str).filter(|n| !n.is_empty());
            let fits =
                names.len() == width || names.len() + 1 == width && self.has_row_names(index);
            // A header that is no comment gives way only to a later row of words.
            let is_firm = header.is_some_and(|index| !self.rows[index].starts_as_comment());
            if row.starts_as_comment() {
                if !is_firm {
                    header = (fits && filled().all(is_word)).then_some(index);
                }
            } else if row.cell(0).starts_with('#') && row.iter().all(is_value) {
                start = Some(row);
            } else if filled().all(is_word) {
                header = fits.then_some(index);
            } else if !is_firm && fits && (!filled().any(is_value) || self.has_corner(index, width))
            {
                header = Some(index);
            } else if is_firm || names.len() == width || filled().all(is_value) {
                start = Some(row);
            }
            if start.is_some() {
                break;
            }
        }
        let layout = match header {
            Some(index) => self.under(index),
            None => TableShape {
                separator: self.separator,
                header: Header::unnamed(width, Place::line(self.file, start?.line)),
                first_line: start?.line,
            },
        };
        Some((layout, regular().map(share).sum()))
    }

    /// Whether a row that holds numbers is a header all the same, as `,0,1` and `state,0,1` are:
    /// the cell above the rows' names is absent, empty, or a word above numbers.
    fn has_corner(&self, index: usize, width: usize) -> bool {
        let row = &self.rows[index];
        let below = self.rows.get(index + 1).map_or("", |next| next.cell(0));
        let is_name = |cell: &str| !is_value(cell) || cell.parse::<i64>().is_ok();
        let is_corner =
            row.cell(0).is_empty() && !below.is_empty() || is_word(row.cell(0)) && is_value(below);
        row.filled_len() < width || is_corner && row.iter().skip(1).all(is_name)
    }
}

impl TableShape {
    /// Finds the first row that lacks no column. `lacking` counts the columns sought that a header lacks.
    ///
    /// Failing that it takes the row that lacks fewest, so that the message is about a missing column.
    pub fn named(
        head: &Arc<[u8]>,
        file: &str,
        lacking: &dyn Fn(&Header) -> usize,
    ) -> Result<Self, Error> {
        let samples = SEPARATORS.map(|separator| Sample::new(head, file, separator));
        let mut candidates = Vec::new();
        for sample in &samples {
            for (index, row) in sample.rows.iter().enumerate().take(ROWS_SEARCHED) {
                let header = Header::new(sample.names(row), Place::line(file, row.line));
                let lacking = lacking(&header);
                let words = header.names.iter().filter(|name| is_word(name)).count();
                let words = if sample.separator == b' ' { 0 } else { words };
                // A title split at its spaces may hold the names by chance.
                let rank = match lacking {
                    0 => (0, usize::from(sample.separator == b' '), row.line),
                    _ => (lacking, usize::MAX - words, row.line),
                };
                candidates.extend((!header.names.is_empty()).then_some((rank, sample, index)));
                if lacking == 0 {
                    break;
                }
            }
        }
        match candidates.into_iter().min_by_key(|candidate| candidate.0) {
            Some((_, sample, index)) => Ok(sample.under(index)),
            None => Err(nothing_found(samples, file)),
        }
    }

    /// Finds a table of numbers, which need not have a header.
    ///
    /// The separator is the one under which names stand above the columns, or else most cells are numbers.
    pub fn of_numbers(head: &Arc<[u8]>, file: &str, width: Width) -> Result<Self, Error> {
        let whole_lines = Sample::new(head, file, NO_SEPARATOR);
        let split = SEPARATORS
            .iter()
            .filter_map(|&separator| Sample::new(head, file, separator).above_numbers());
        let (split, narrow): (Vec<_>, Vec<_>) =
            split.partition(|(layout, _)| layout.header.names.len() > 1);
        // A single column may have a separator at the end of each line.
        let singles = whole_lines.above_numbers().into_iter().chain(narrow);
        let single = singles.reduce(|best, other| if other.1 > best.1 { other } else { best });
        let is_headed = |layout: &Self| layout.header.is_named && layout.separator != b' ';
        let rank = |found: &(Self, f64)| (is_headed(&found.0), found.1);
        let split = split
            .into_iter()
            .reduce(|a, b| if rank(&b) > rank(&a) { b } else { a });
        match (split, single) {
            (Some((split, _)), _) if is_headed(&split) => Ok(split),
            (Some((_, numbers)), Some((single, alone))) if alone > numbers => Ok(single),
            (Some((split, numbers)), Some((single, alone)))
                if alone == numbers && single.header.is_named =>
            {
                match width {
                    Width::One => Ok(single),
                    Width::Several => Ok(split),
                    Width::Any => Err(split.header.place.error(Cause::OneColumnOrTwo)),
                }
            }
            (Some((layout, _)), _) | (None, Some((layout, _))) => Ok(layout),
            // With no number anywhere, the first row is the header, and the second gets the message.
            (None, None) if whole_lines.rows.is_empty() => Err(nothing_found([whole_lines], file)),
            (None, None) => Self::named(head, file, &|_| 1),
        }
    }
}

fn nothing_found<'a>(samples: impl IntoIterator<Item = Sample<'a>>, file: &str) -> Error {
    let fault = samples.into_iter().find_map(|sample| sample.fault);
    fault.unwrap_or_else(|| Place::file(file).error(Cause::EmptyTable))
}
