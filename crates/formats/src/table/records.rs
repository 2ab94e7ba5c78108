//! Text split into records by the `csv` crate, each with its true line.

use std::io::{self, Read};

use csv::{ErrorKind, Reader, ReaderBuilder, StringRecord, Terminator};

use super::cause::Cause;
use super::cells::trim;
use crate::error::{Error, Place};
use crate::{input, limits};

const BUFFER_BYTES: usize = 1 << 16;

/// The cells of one row.
#[derive(Clone, Default)]
pub(super) struct Record {
    cells: StringRecord,
    /// The line on which it starts.
    pub line: u64,
    /// How many line breaks its quoted cells hold.
    pub breaks: u64,
    /// How many empty lines stand just before it.
    pub empty_lines: u64,
}

impl Record {
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// A cell without its padding. Past the end of the row it is empty.
    #[inline]
    pub fn cell(&self, index: usize) -> &str {
        self.cells.get(index).map_or("", trim)
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(trim)
    }

    /// The number of cells up to the last that is filled.
    pub fn filled_len(&self) -> usize {
        (0..self.len())
            .rfind(|&index| !self.cell(index).is_empty())
            .map_or(0, |last| last + 1)
    }

    /// The row as it would read if its quotes had no meaning.
    pub fn unquoted(&self, separator: char) -> String {
        itertools::join(&self.cells, &separator.to_string())
    }

    /// Whether it starts as a comment or a code fence does. A cell such as `#N/A` or `#3` does not.
    pub fn starts_as_comment(&self) -> bool {
        let first = self.cell(0);
        first == "#" || first.starts_with("# ") || first.starts_with("```")
    }
}

/// Reads one record at a time. Where the separator is a space, a run of them counts as one.
pub(super) struct Records {
    reader: Reader<Lines>,
    file: String,
    pub current: Record,
}

impl Records {
    pub fn new(text: impl Read + 'static, file: &str, separator: u8) -> Self {
        let lines = Lines {
            text: Box::new(text.chain(&b"\n"[..])),
            spaced: separator == b' ',
            previous: b'\n',
            quoted: false,
            allowance: 0,
            ended: false,
        };
        let reader = ReaderBuilder::new()
            .delimiter(separator)
            .terminator(Terminator::Any(b'\n'))
            // R's write.table puts a backslash before a quote within a cell.
            .escape(lines.spaced.then_some(b'\\'))
            .has_headers(false)
            .flexible(true)
            .buffer_capacity(BUFFER_BYTES)
            .from_reader(lines);
        Self {
            reader,
            file: file.to_owned(),
            current: Record::default(),
        }
    }

    /// Reads the next record into `current`, and says whether there was one.
    pub fn advance(&mut self) -> Result<bool, Error> {
        let first_line = self.reader.position().line();
        self.reader.get_mut().allowance = limits::LINE_BYTES.most + BUFFER_BYTES;
        let record = &mut self.current;
        let found = self.reader.read_record(&mut record.cells);
        let next_line = self.reader.position().line();
        let at = |line| Place::line(&self.file, line);
        match found.map_err(csv::Error::into_kind) {
            Ok(true) => {}
            Ok(false) => return Ok(false),
            Err(ErrorKind::Io(_)) if self.reader.get_ref().allowance == 0 => {
                return Err(at(first_line).error(limits::LINE_BYTES));
            }
            Err(ErrorKind::Io(error)) => {
                return Err(Place::file(&self.file).error(input::Cause::Read(error)));
            }
            Err(_) => return Err(at(next_line - 1).error(input::Cause::NotUtf8)),
        }
        // The text ends in a line break, so only a quote that never closes reads on to its very end.
        let is_open = self.reader.get_ref().ended;
        let text = record.cells.as_slice();
        record.breaks = match next_line - first_line {
            1 if !is_open => 0,
            _ => text.matches('\n').count() as u64,
        };
        record.line = next_line - record.breaks - u64::from(!is_open);
        record.empty_lines = record.line - first_line;
        if is_open {
            return Err(at(record.line).error(Cause::OpenQuote));
        }
        limits::LINE_BYTES.check(text.len(), || at(record.line))?;
        Ok(true)
    }
}

/// Gives the parser `\n` for every kind of line end, as it counts no other, and only a row's worth
/// of bytes at a time.
struct Lines {
    text: Box<dyn Read>,
    /// Whether to drop the spaces that follow a separating one, or start a line.
    spaced: bool,
    previous: u8,
    quoted: bool,
    /// How many more bytes the current row may take.
    allowance: usize,
    ended: bool,
}

impl Lines {
    /// Rewrites `bytes` in place, and returns their new length.
    fn tidy(&mut self, bytes: &mut [u8]) -> usize {
        if !self.spaced && self.previous != b'\r' && !bytes.contains(&b'\r') {
            return bytes.len();
        }
        let mut length = 0;
        for index in 0..bytes.len() {
            let byte = bytes[index];
            let previous = std::mem::replace(&mut self.previous, byte);
            let starts_cell = matches!(previous, b' ' | b'\n' | b'\r');
            if byte == b'"' && previous != b'\\' {
                self.quoted = !self.quoted && (starts_cell || previous == b'"');
            }
            let is_padding = byte == b' ' && self.spaced && starts_cell && !self.quoted;
            if !is_padding && (previous, byte) != (b'\r', b'\n') {
                bytes[length] = if byte == b'\r' { b'\n' } else { byte };
                length += 1;
            }
        }
        length
    }
}

impl Read for Lines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if self.allowance == 0 {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            let count = self.text.read(buffer)?;
            self.allowance = self.allowance.saturating_sub(count);
            self.ended = count == 0;
            let length = self.tidy(&mut buffer[..count]);
            if length > 0 || self.ended {
                return Ok(length);
            }
        }
    }
}
