//! Text cut into runs of whole rows, which can be parsed side by side.

use crate::files::Input;
use crate::{Cause, Error, Place, limits};

/// A chunk and what is parsed from it should fit a core's cache.
const USUAL_BYTES: usize = 1 << 16;

/// Whole rows, each ending in `\n`.
#[derive(Default)]
pub(super) struct Chunk {
    bytes: Vec<u8>,
    pub first_line: u64,
}

impl Chunk {
    pub fn text(&self, file: &str) -> Result<&str, Error> {
        simdutf8::compat::from_utf8(&self.bytes).map_err(|error| {
            let line = self.first_line + count(&self.bytes[..error.valid_up_to()], b'\n');
            Place::line(file, line).error(Cause::NotUtf8)
        })
    }
}

/// Reads a file a chunk at a time. The first is large, so that it holds the header.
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

    /// Fills `chunk` with the next rows, and says whether there were any. An error ends the file.
    pub fn read(&mut self, chunk: &mut Chunk) -> Result<bool, Error> {
        if std::mem::replace(&mut self.finished, true) {
            return Ok(false);
        }
        let (bytes, longest) = (&mut chunk.bytes, limits::LINE_BYTES.most);
        bytes.clear();
        bytes.append(&mut self.rest);
        let mut size = if self.line == 1 {
            longest
        } else {
            longest.min(bytes.len() + USUAL_BYTES)
        };
        loop {
            bytes.reserve_exact(size - bytes.len());
            self.input.read_up_to(size, bytes)?;
            let at_end = bytes.len() < size;
            if at_end && !bytes.ends_with(b"\n") {
                bytes.push(b'\n');
            }
            end_lines_at_lone_returns(bytes);
            if at_end {
                break;
            }
            // After a stray quote no line ends outside quotes, and any line end must serve.
            let any_end = || {
                bytes
                    .iter()
                    .rposition(|&byte| byte == b'\n')
                    .filter(|_| size == longest)
            };
            if let Some(end) = last_end_outside_quotes(bytes).or_else(any_end) {
                self.rest.extend(bytes.drain(end + 1..));
                self.finished = false;
                break;
            }
            limits::LINE_BYTES.check(size + 1, || Place::line(&self.input.name, self.line))?;
            size = longest;
        }
        chunk.first_line = self.line;
        self.line += count(bytes, b'\n');
        Ok(true)
    }
}

fn count(bytes: &[u8], sought: u8) -> u64 {
    memchr::memchr_iter(sought, bytes).count() as u64
}

/// Turns each `\r` that no `\n` follows into one. A last `\r` waits for the next chunk.
fn end_lines_at_lone_returns(bytes: &mut [u8]) {
    let lone = |byte: u8, next: u8| (byte == b'\r') & (next != b'\n');
    if memchr::memchr(b'\r', bytes).is_some()
        && bytes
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

fn last_end_outside_quotes(bytes: &[u8]) -> Option<usize> {
    let mut quotes_before = count(bytes, b'"');
    bytes.iter().rposition(|&byte| {
        quotes_before -= u64::from(byte == b'"');
        byte == b'\n' && quotes_before.is_multiple_of(2)
    })
}
