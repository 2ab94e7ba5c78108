//! The records of a separated file, each with its true line.

use std::io::{self, Read};

use csv::{ErrorKind, ReaderBuilder, StringRecord, Terminator};

use crate::problem::{Cause, Error, Place, limits};

/// Turns every line end into `\n` and ends the last line, so that the parser counts lines rightly.
/// It also stops at a line that is past the limit, before the parser has stored it.
struct Lines<R> {
    inner: R,
    last: u8,
    line_bytes: usize,
}

impl<R: Read> Read for Lines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.line_bytes > limits::LINE_BYTES.most {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let mut count = 0;
        while count == 0 {
            count = self.inner.read(buffer)?;
            if count == 0 {
                let open = !matches!(std::mem::replace(&mut self.last, b'\n'), b'\n' | b'\r');
                return (if open { &b"\n"[..] } else { &[] }).read(buffer);
            }
            let mut previous = std::mem::replace(&mut self.last, buffer[count - 1]);
            if previous == b'\r' || buffer[..count].contains(&b'\r') {
                for index in 0..std::mem::take(&mut count) {
                    let byte = buffer[index];
                    buffer[count] = if byte == b'\r' { b'\n' } else { byte };
                    count += usize::from((previous, byte) != (b'\r', b'\n'));
                    previous = byte;
                }
            }
        }
        let after_last_end = buffer[..count].iter().rev().position(|&byte| byte == b'\n');
        self.line_bytes = after_last_end.unwrap_or(self.line_bytes + count);
        Ok(count)
    }
}

/// Splits text at one separator. Runs of spaces count as one, where the separator is a space.
pub(super) struct Records<R> {
    reader: csv::Reader<Lines<R>>,
    pub file: String,
    spaced: bool,
    /// The line on which the latest record starts.
    pub line: u64,
    /// Whether the latest record covers several lines.
    pub multiline: bool,
    /// The first of the empty lines just before the latest record.
    pub empty_line: Option<u64>,
}

impl<R: Read> Records<R> {
    pub fn new(text: R, file: &str, separator: u8) -> Self {
        let reader = ReaderBuilder::new()
            .delimiter(separator)
            .terminator(Terminator::Any(b'\n'))
            .has_headers(false)
            .flexible(true)
            .buffer_capacity(1 << 16)
            .from_reader(Lines {
                inner: text,
                last: b'\n',
                line_bytes: 0,
            });
        let spaced = separator == b' ';
        Self {
            reader,
            file: file.to_owned(),
            spaced,
            line: 0,
            multiline: false,
            empty_line: None,
        }
    }

    /// Reads the next record, and says whether there was one.
    #[inline]
    pub fn read(&mut self, record: &mut StringRecord) -> Result<bool, Error> {
        let first = self.reader.position().line();
        match self.reader.read_record(record) {
            Ok(true) => {}
            Ok(false) => return Ok(false),
            Err(error) => return Err(self.explain(error)),
        }
        self.line = self.reader.position().line() - 1;
        (self.multiline, self.empty_line) = (false, None);
        // Only a quote that never closes ends a record without a line end of its own.
        if self.line != first || record.as_slice().ends_with('\n') {
            let breaks = record.as_slice().matches('\n').count() as u64;
            self.line = self.line.saturating_sub(breaks).max(first);
            (self.multiline, self.empty_line) = (breaks > 0, (self.line > first).then_some(first));
        }
        if self.spaced {
            *record = record.iter().filter(|cell| !cell.is_empty()).collect();
        }
        Ok(true)
    }

    #[cold]
    fn explain(&self, error: csv::Error) -> Error {
        let line = self.reader.position().line();
        match error.into_kind() {
            ErrorKind::Io(error) if error.kind() == io::ErrorKind::FileTooLarge => {
                Place::line(&self.file, line).error(limits::LINE_BYTES.cause())
            }
            ErrorKind::Io(error) => Place::file(&self.file).error(Cause::Read(error)),
            _ => Place::line(&self.file, line - 1).error(Cause::NotUtf8),
        }
    }
}
