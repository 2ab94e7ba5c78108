//! Text cut into runs of whole rows, which can be parsed side by side.

use crate::problem::files::Input;
use crate::problem::{Cause, Error, Place, limits};

/// Whole rows, each ending in `\n`.
pub(super) struct Chunk {
    bytes: Vec<u8>,
    pub first_line: u64,
}

impl Chunk {
    pub fn text(&self, file: &str) -> Result<&str, Error> {
        str::from_utf8(&self.bytes).map_err(|error| {
            let line = self.first_line + count(&self.bytes[..error.valid_up_to()], b'\n');
            Place::line(file, line).error(Cause::NotUtf8)
        })
    }
}

/// Reads a file a chunk at a time, and stops at its first error.
pub(super) struct Chunks {
    input: Input,
    /// The start of a row that the last chunk did not finish.
    rest: Vec<u8>,
    line: u64,
    finished: bool,
}

impl Chunks {
    pub fn new(input: Input) -> Self {
        Self {
            input: input.into_text(),
            rest: Vec::new(),
            line: 1,
            finished: false,
        }
    }

    pub fn read(&mut self) -> Result<Chunk, Error> {
        let (mut bytes, full) = (std::mem::take(&mut self.rest), limits::LINE_BYTES.most);
        bytes.reserve_exact(full - bytes.len());
        self.input.read_up_to(full, &mut bytes)?;
        self.finished = bytes.len() < full;
        if self.finished && !bytes.ends_with(b"\n") {
            bytes.push(b'\n');
        }
        end_lines_at_lone_returns(&mut bytes);
        if !self.finished {
            let too_long =
                || Place::line(&self.input.name, self.line).error(limits::LINE_BYTES.cause());
            self.rest = bytes.split_off(last_row_end(&bytes).ok_or_else(too_long)? + 1);
        }
        let first_line = self.line;
        self.line += count(&bytes, b'\n');
        Ok(Chunk { bytes, first_line })
    }
}

impl Iterator for Chunks {
    type Item = Result<Chunk, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.finished).then(|| self.read().inspect_err(|_| self.finished = true))
    }
}

/// Counts in bytes, which vectorises eight times as well as counting in words.
fn count(bytes: &[u8], sought: u8) -> u64 {
    let in_run = |run: &[u8]| {
        run.iter().fold(0, |sum: u8, &byte| {
            sum.wrapping_add(u8::from(byte == sought))
        })
    };
    bytes.chunks(128).map(|run| u64::from(in_run(run))).sum()
}

/// Turns each `\r` that no `\n` follows into one. A last `\r` waits for the next chunk.
fn end_lines_at_lone_returns(bytes: &mut [u8]) {
    let lone = |byte: u8, next: u8| (byte == b'\r') & (next != b'\n');
    if bytes
        .iter()
        .zip(&bytes[1..])
        .fold(false, |found, (&byte, &next)| found | lone(byte, next))
    {
        for index in 1..bytes.len() {
            if lone(bytes[index - 1], bytes[index]) {
                bytes[index - 1] = b'\n';
            }
        }
    }
}

/// The last line end outside quotes. After a stray quote there is none, and the last of all serves.
fn last_row_end(bytes: &[u8]) -> Option<usize> {
    let mut quotes_before = count(bytes, b'"');
    let outside = bytes.iter().rposition(|&byte| {
        quotes_before -= u64::from(byte == b'"');
        byte == b'\n' && quotes_before.is_multiple_of(2)
    });
    outside.or_else(|| bytes.iter().rposition(|&byte| byte == b'\n'))
}
