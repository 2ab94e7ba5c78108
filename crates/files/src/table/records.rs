//! The records of a chunk, each with its true line.

use std::ops::Range;

use csv::{Reader, ReaderBuilder, StringRecord, Terminator};
use wide::u8x16;

use super::cells::trim;

/// The bytes that the quick readers of a cell may look at.
const WINDOW: usize = 40;

/// Text is searched for the ends of cells about this many bytes at a time.
const STRETCH: usize = 4096;

/// A cell with any padding, and what follows it, so that it can be read in whole words.
#[derive(Clone, Copy)]
pub(super) struct Window<'a> {
    pub bytes: &'a [u8; WINDOW],
    /// The length of the cell, which may be more.
    pub length: usize,
}

impl<'a> Window<'a> {
    #[inline(always)]
    fn of(text: &'a str, cell: &Range<usize>) -> Option<Self> {
        Some(Self {
            bytes: text.as_bytes().get(cell.start..)?.first_chunk()?,
            length: cell.end - cell.start,
        })
    }
}

/// Records of one length on consecutive lines.
#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    pub first: Record<'a>,
    pub rows: usize,
    cells: &'a [Range<usize>],
}

impl<'a> From<Record<'a>> for Run<'a> {
    fn from(first: Record<'a>) -> Self {
        Self {
            first,
            rows: 1,
            cells: first.cells,
        }
    }
}

impl<'a> Run<'a> {
    #[inline(always)]
    pub fn record(self, index: usize) -> Record<'a> {
        let width = self.first.len();
        Record {
            cells: &self.cells[index * width..][..width],
            line: self.first.line + index as u64,
            ..self.first
        }
    }

    /// Each record's [`window`](Record::window) on one column.
    #[inline(always)]
    pub fn windows(self, column: usize) -> impl Iterator<Item = Option<Window<'a>>> {
        let width = self.first.len();
        // Only a record that is alone can be too short, so this never reaches into the next.
        (0..self.rows)
            .map(move |index| Window::of(self.first.text, self.cells.get(index * width + column)?))
    }
}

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

    /// `None` past the end of the row, and near the end of the text.
    #[inline(always)]
    pub fn window(self, index: usize) -> Option<Window<'a>> {
        Window::of(self.text, self.cells.get(index)?)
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
    /// The cells of one record from the parser, or else of a stretch of text.
    cells: Vec<Range<usize>>,
    /// The part of `cells` that no record has taken.
    waiting: Range<usize>,
    /// How much of the text has been split.
    position: usize,
    /// The line of the next record.
    line: u64,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, first_line: u64, separator: u8) -> Self {
        let parser = memchr::memchr(b'"', text.as_bytes()).map(|_| {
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
            waiting: 0..0,
            position: 0,
            line: first_line,
        }
    }

    /// The next records, as long as they have this many cells and start like a number or a word.
    /// It may stop early, and [`next`](Self::next) gives whatever record it will not.
    pub fn next_plain(&mut self, width: usize) -> Option<Run<'_>> {
        if self.parser.is_some() || self.separator == b' ' || width == 0 {
            return None;
        }
        if self.waiting.is_empty() && self.position < self.text.len() {
            self.split();
        }
        let (bytes, waiting, mut rows) = (
            self.text.as_bytes(),
            &mut self.cells[self.waiting.clone()],
            0,
        );
        for row in waiting.chunks_exact_mut(width) {
            let ends_line = |cell: &Range<usize>| bytes[cell.end] == b'\n';
            if !matches!(bytes[row[0].start], b'-'..=b':' | b'A'..=b'Z' | b'a'..=b'z')
                || row.iter().position(ends_line) != Some(width - 1)
            {
                break;
            }
            tidy(row, bytes, self.separator);
            rows += 1;
        }
        let (cells, line) = (&waiting[..rows * width], self.line);
        self.waiting.start += cells.len();
        self.line += rows as u64;
        let first = Record {
            text: self.text,
            cells: cells.get(..width)?,
            line,
            multiline: false,
            empty_line: None,
        };
        Some(Run { first, rows, cells })
    }

    /// The line of the next record, or of empty lines before it.
    pub fn line(&self) -> u64 {
        self.line
    }

    #[inline(always)]
    pub fn next(&mut self) -> Option<Record<'_>> {
        if self.waiting.is_empty() {
            if self.position >= self.text.len() {
                return None;
            } else if self.parser.is_some() {
                return self.parse();
            }
            self.split();
        }
        let (bytes, waiting) = (self.text.as_bytes(), &mut self.cells[self.waiting.clone()]);
        let count = 1 + waiting.iter().position(|cell| bytes[cell.end] == b'\n')?;
        self.waiting.start += count;
        self.line += 1;
        Some(Record {
            text: self.text,
            cells: tidy(&mut waiting[..count], bytes, self.separator),
            line: self.line - 1,
            multiline: false,
            empty_line: None,
        })
    }

    #[inline(never)]
    fn parse(&mut self) -> Option<Record<'_>> {
        let (reader, record) = self.parser.as_mut()?;
        let rest = self.text[self.position..].bytes();
        let (first, skipped) = (
            self.line,
            rest.take_while(|&byte| byte == b'\n').count() as u64,
        );
        let before = reader.position().line();
        // Valid text in memory cannot fail. After the last record the row is empty.
        let found = reader.read_record(record).unwrap_or(false);
        self.position = if found {
            reader.position().byte() as usize
        } else {
            self.text.len()
        };
        self.line += reader.position().line() - before;
        self.cells.clear();
        self.cells
            .extend((0..record.len()).filter_map(|index| record.range(index)));
        let multiline = record.as_slice().contains('\n');
        // This gives every cell a window.
        record.push_field(",,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,");
        let text = record.as_slice();
        Some(Record {
            text,
            cells: tidy(&mut self.cells, text.as_bytes(), self.separator),
            line: first + skipped,
            multiline,
            empty_line: (skipped > 0).then_some(first),
        })
    }

    /// Finds the cells of the next lines, 64 bytes at a time and with few branches that depend on them.
    #[inline(never)]
    fn split(&mut self) {
        const AT_ONCE: usize = 4;
        let (bytes, first) = (self.text.as_bytes(), self.position);
        let least = (first + STRETCH).min(bytes.len() - 1);
        self.position = least
            + 1
            + bytes[least..]
                .iter()
                .take_while(|&&byte| byte != b'\n')
                .count();
        let stretch = &bytes[first..self.position.min(bytes.len())];
        let (blocks, rest) = stretch.as_chunks::<64>();
        let mut last = [0; 64];
        last[..rest.len()].copy_from_slice(rest);
        self.cells
            .resize(self.cells.len().max(stretch.len() + 64 + AT_ONCE), 0..0);
        let (mut count, mut start) = (0, first);
        for (block, offset) in blocks.iter().chain([&last]).zip((first..).step_by(64)) {
            let mut ends = 0;
            for (quarter, &bytes) in block.as_chunks::<16>().0.iter().enumerate() {
                let is = |sought: u8| u8x16::new(bytes).simd_eq(u8x16::splat(sought));
                ends |= u64::from((is(b'\n') | is(self.separator)).to_bitmask()) << (16 * quarter);
            }
            let (found, next) = (ends.count_ones() as usize, ends.checked_ilog2());
            let (groups, mut from) = (self.cells[count..].as_chunks_mut::<AT_ONCE>().0, start);
            // Cells that are written past the last are overwritten or never read.
            for group in &mut groups[..found.div_ceil(AT_ONCE)] {
                for cell in group {
                    *cell = from..offset + (ends | 1 << 63).trailing_zeros() as usize;
                    (from, ends) = (cell.end + 1, ends & ends.wrapping_sub(1));
                }
            }
            (count, start) = (
                count + found,
                next.map_or(start, |bit| offset + bit as usize + 1),
            );
        }
        self.waiting = 0..count;
    }
}

/// Drops a row's closing `\r`, and the empty cells between spaces that separate.
#[inline(always)]
fn tidy<'c>(cells: &'c mut [Range<usize>], text: &[u8], separator: u8) -> &'c [Range<usize>] {
    if let Some(last) = cells.last_mut()
        && last.start < last.end
        && text[last.end - 1] == b'\r'
    {
        last.end -= 1;
    }
    if separator != b' ' {
        return cells;
    }
    let mut kept = 0;
    for index in 0..cells.len() {
        cells[kept] = cells[index].clone();
        kept += usize::from(!cells[kept].is_empty());
    }
    &cells[..kept]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn filled_rows(text: &str) -> Vec<(u64, Vec<String>)> {
        let (mut records, mut rows) = (Records::new(text, 1, b','), Vec::new());
        let mut keep = |record: Record<'_>| {
            if record.iter().any(|cell| !cell.is_empty()) {
                rows.push((record.line, record.iter().map(str::to_owned).collect()));
            }
        };
        loop {
            if let Some(run) = records.next_plain(2) {
                (0..run.rows).for_each(|index| keep(run.record(index)));
            }
            let Some(record) = records.next() else { break };
            keep(record);
        }
        rows
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_quick_split_agrees_with_the_full_parser(copies in 1..200_usize, text in "([a1 é¬\u{10a},\n-]|\r\n){0,60}\n") {
            let text = text.repeat(copies);
            prop_assert_eq!(filled_rows(&text), filled_rows(&format!("{text}\"\"\n")));
        }
    }
}
