//! The records of a chunk, each with its true line.

use std::ops::Range;

use csv::{Reader, ReaderBuilder, StringRecord, Terminator};

use super::cells::trim;

/// The cells of one row.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    text: &'a str,
    cells: &'a [Range<usize>],
    /// The line on which it starts.
    pub line: u64,
    /// Whether it covers several lines.
    pub multiline: bool,
    /// The first of the empty lines that were passed over just before it.
    pub empty_line: Option<u64>,
}

impl<'a> Record<'a> {
    pub fn len(self) -> usize {
        self.cells.len()
    }

    /// A cell without its padding. Past the end of the row it is empty.
    #[inline(always)]
    pub fn cell(self, index: usize) -> &'a str {
        self.cells
            .get(index)
            .map_or("", |cell| trim(&self.text[cell.clone()]))
    }

    /// A cell with any padding, for the quick readers of its usual forms.
    #[inline(always)]
    pub fn bytes(self, index: usize) -> &'a [u8] {
        self.cells
            .get(index)
            .map_or(&[], |cell| &self.text.as_bytes()[cell.clone()])
    }

    pub fn iter(self) -> impl Iterator<Item = &'a str> {
        (0..self.len()).map(move |index| self.cell(index))
    }

    /// The cells as they are, with any line ends.
    pub fn untrimmed(self) -> impl Iterator<Item = &'a str> {
        self.cells.iter().map(|cell| &self.text[cell.clone()])
    }
}

/// Splits text that ends in `\n`. Where the separator is a space, a run of them counts as one.
pub(super) struct Records<'a> {
    text: &'a str,
    separator: u8,
    /// Text with quotes needs the full parser. Other text is split several times faster without it.
    parser: Option<(Reader<&'a [u8]>, StringRecord)>,
    cells: Vec<Range<usize>>,
    position: usize,
    /// The line at `position`.
    line: u64,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, first_line: u64, separator: u8) -> Self {
        let parser = text.contains('"').then(|| {
            let mut builder = ReaderBuilder::new();
            builder
                .delimiter(separator)
                .terminator(Terminator::Any(b'\n'))
                .has_headers(false)
                .flexible(true);
            (builder.from_reader(text.as_bytes()), StringRecord::new())
        });
        Self {
            text,
            separator,
            parser,
            cells: Vec::new(),
            position: 0,
            line: first_line,
        }
    }

    #[inline(always)]
    pub fn next(&mut self) -> Option<Record<'_>> {
        if self.position >= self.text.len() {
            return None;
        }
        self.cells.clear();
        let (mut text, mut line, mut multiline, mut empty_line) =
            (self.text, self.line, false, None);
        if let Some((reader, record)) = &mut self.parser {
            let skipped = text[self.position..]
                .bytes()
                .take_while(|&byte| byte == b'\n')
                .count() as u64;
            (empty_line, line) = ((skipped > 0).then_some(line), line + skipped);
            let before = reader.position().line();
            // Valid text in memory cannot fail. After the last record the row is empty.
            let found = reader.read_record(record).unwrap_or(false);
            self.position = if found {
                reader.position().byte() as usize
            } else {
                text.len()
            };
            self.line += reader.position().line() - before;
            self.cells
                .extend((0..record.len()).filter_map(|index| record.range(index)));
            text = record.as_slice();
            multiline = text.contains('\n');
        } else {
            self.position = split_line(
                text.as_bytes(),
                self.position,
                self.separator,
                &mut self.cells,
            );
            self.line += 1;
        }
        if let Some(last) = self
            .cells
            .last_mut()
            .filter(|last| text.as_bytes()[last.start..last.end].ends_with(b"\r"))
        {
            last.end -= 1;
        }
        if self.separator == b' ' {
            self.cells.retain(|cell| !cell.is_empty());
        }
        Some(Record {
            text,
            cells: &self.cells,
            line,
            multiline,
            empty_line,
        })
    }
}

/// Finds the cells of the line at `start`, eight bytes at a time, and returns the next line's start.
#[inline(always)]
fn split_line(
    bytes: &[u8],
    mut start: usize,
    separator: u8,
    cells: &mut Vec<Range<usize>>,
) -> usize {
    const LOW: u64 = u64::from_le_bytes([0x7f; 8]);
    // The top bit of each byte of `word` that equals `sought`.
    let find = |word: u64, sought: u8| {
        let difference = word ^ u64::from_le_bytes([sought; 8]);
        !(((difference & LOW) + LOW) | difference | LOW)
    };
    let mut offset = start;
    loop {
        let rest = &bytes[offset..];
        let padded = || std::array::from_fn(|index| rest.get(index).copied().unwrap_or(b'\n'));
        let word = u64::from_le_bytes(rest.first_chunk().copied().unwrap_or_else(padded));
        let line_ends = find(word, b'\n');
        let mut ends = line_ends | find(word, separator);
        while ends != 0 {
            let bit = ends.trailing_zeros();
            let end = offset + bit as usize / 8;
            cells.push(start..end);
            start = end + 1;
            if line_ends >> bit & 1 == 1 {
                return start;
            }
            ends &= ends - 1;
        }
        offset += 8;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn filled_rows(text: &str) -> Vec<(u64, Vec<String>)> {
        let (mut records, mut rows) = (Records::new(text, 1, b','), Vec::new());
        while let Some(record) = records.next() {
            if record.iter().any(|cell| !cell.is_empty()) {
                rows.push((record.line, record.iter().map(str::to_owned).collect()));
            }
        }
        rows
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_quick_split_agrees_with_the_full_parser(text in "([a1 é¬\u{10a},\n-]|\r\n){0,60}\n") {
            prop_assert_eq!(filled_rows(&text), filled_rows(&format!("{text}\"\"\n")));
        }
    }
}
