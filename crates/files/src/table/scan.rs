//! Telling rows of data from the rest, and the checks that need the whole table.

use super::cells::Numbers;
use super::chunks::Chunk;
use super::records::{Record, Records, Run};
use super::{Header, Row, Rows};
use crate::{Cause, Error, Place, Quoted};

/// What a run of rows shows about its table.
#[derive(Default)]
pub(super) struct Findings {
    numbers: Numbers,
    last_row: Option<u64>,
    /// The first blank row that could stand for missing samples.
    blank: Option<u64>,
    /// The first such row after a row of data.
    blank_after_data: Option<u64>,
    /// The line and label of the last row that looks like a summary.
    summary: Option<(u64, Quoted)>,
}

impl Findings {
    fn add_blank(&mut self, line: Option<u64>) {
        self.blank = self.blank.or(line);
        self.blank_after_data = self.blank_after_data.or(self.last_row.and(line));
    }

    pub fn append(&mut self, later: Self) {
        self.add_blank(later.blank);
        self.blank_after_data = self.blank_after_data.or(later.blank_after_data);
        self.last_row = later.last_row.or(self.last_row);
        self.summary = later.summary.or(self.summary.take());
        self.numbers.append(later.numbers);
    }

    pub fn conclude(self, header: &Header) -> Result<(), Error> {
        let last = self
            .last_row
            .ok_or_else(|| header.place.error(Cause::EmptyTable))?;
        let (line, cause) = match (self.blank_after_data, self.summary) {
            (Some(line), _) if line < last => (line, Cause::Gap),
            (_, Some((line, label))) if line == last => (line, Cause::SummaryRow(label)),
            _ => return self.numbers.finish(&header.place.file),
        };
        Err(Place::line(&header.place.file, line).error(cause))
    }
}

/// Calls `visit` with the rows of data in `chunk`, as many at a time as are alike.
pub(super) fn scan(
    chunk: &Chunk,
    header: &Header,
    mut visit: impl FnMut(&mut Rows<'_>) -> Result<(), Error>,
) -> Result<Findings, Error> {
    let width = header.names.len();
    // An unnamed first column is the index that pandas writes.
    let unnamed: Vec<usize> = (1..width).filter(|&i| header.names[i].is_empty()).collect();
    let unread: Vec<usize> = (0..width).filter(|&i| !header.used[i]).collect();
    // A blank row may be a missing sample, unless another column such as the time would show that.
    let hides_gaps = header.is_series && unread.is_empty();
    let mut records = Records::new(
        chunk.text(&header.place.file)?,
        chunk.first_line,
        header.separator,
    );
    let mut findings = Findings::default();
    let mut take = |run: Run<'_>, findings: &mut Findings| {
        visit(&mut Rows::new(run, header, &mut findings.numbers))?;
        let last = run.record(run.rows - 1);
        findings.last_row = Some(last.line);
        if let Some(label) = unread
            .iter()
            .map(|&i| last.cell(i))
            .find(|cell| is_summary(cell))
        {
            findings.summary = Some((last.line, Quoted::new(label)));
        }
        Ok(())
    };
    loop {
        if unnamed.is_empty()
            && records.line() >= header.first_data_line
            && let Some(run) = records.next_plain(width)
        {
            take(run, &mut findings)?;
            continue;
        }
        let Some(record) = records.next() else {
            return Ok(findings);
        };
        if record.line < header.first_data_line {
            continue;
        }
        let blank = record.iter().all(str::is_empty);
        if hides_gaps {
            findings.add_blank(record.empty_line.filter(|_| width == 1));
            findings.add_blank((blank && record.len() >= width).then_some(record.line));
        }
        if blank || is_comment(record, width) {
            continue;
        }
        if record.multiline || record.len() > width || !unnamed.is_empty() {
            Row::new(record, header, &mut findings.numbers).check_shape(&unnamed)?;
        }
        take(record.into(), &mut findings)?;
    }
}

/// A comment or a code fence. A lone cell such as `#N/A` is a value, and a wrong one.
fn is_comment(record: Record<'_>, width: usize) -> bool {
    let first = record.cell(0);
    first.starts_with("```")
        || (first == "#" || first.starts_with("# ")) && record.len() < width.max(2)
}

#[inline]
fn is_summary(cell: &str) -> bool {
    const WORDS: [&str; 6] = ["total", "totals", "grand total", "sum", "mean", "average"];
    cell.as_bytes().first().is_some_and(u8::is_ascii_alphabetic)
        && WORDS
            .iter()
            .any(|word| cell.trim_end_matches(':').eq_ignore_ascii_case(word))
}
