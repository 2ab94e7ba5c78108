//! Consecutive rows, read a column at a time. The processor overlaps the rounds of such short loops,
//! as it cannot those of one long loop over rows.

use super::cells::Numbers;
use super::records::{Run, Window};
use super::{Column, Header, Row};
use crate::Error;
use crate::document::Domain;
use crate::labels::{Mark, Pending};

/// One or more rows of data, on consecutive lines.
pub(crate) struct Rows<'a> {
    run: Run<'a>,
    header: &'a Header,
    numbers: &'a mut Numbers,
}

impl<'a> Rows<'a> {
    pub(super) fn new(run: Run<'a>, header: &'a Header, numbers: &'a mut Numbers) -> Self {
        Self {
            run,
            header,
            numbers,
        }
    }

    pub fn len(&self) -> usize {
        self.run.rows
    }

    #[inline(always)]
    pub fn row(&mut self, index: usize) -> Row<'_> {
        Row::new(self.run.record(index), self.header, self.numbers)
    }

    #[inline(always)]
    pub fn each(
        &mut self,
        mut visit: impl FnMut(&mut Row<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        (0..self.len()).try_for_each(|index| visit(&mut self.row(index)))
    }

    /// Has `read` take the rows by columns. If that fails, it is tried on each row alone, so that
    /// the error is that of the earliest line.
    pub fn by_columns(
        &mut self,
        mut read: impl FnMut(&mut Rows<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        read(self).or_else(|error| {
            for index in 0..self.len() {
                read(&mut Rows::new(
                    self.run.record(index).into(),
                    self.header,
                    self.numbers,
                ))?;
            }
            Err(error)
        })
    }

    /// Writes the number in each row's cell, as [`Row::number`] reads it.
    #[inline(always)]
    pub fn numbers<'o>(
        &mut self,
        column: Column,
        domain: Domain,
        out: impl Iterator<Item = &'o mut f64>,
    ) -> Result<(), Error> {
        let run = self.run;
        for (index, (out, cell)) in out.zip(run.windows(column.0)).enumerate() {
            *out = match self.numbers.read_plain(cell, run.first.line + index as u64) {
                Some(number) if (domain.contains)(number) => number,
                _ => self.unusual_number(index, column, domain)?,
            };
        }
        Ok(())
    }

    #[inline(never)]
    fn unusual_number(
        &mut self,
        index: usize,
        column: Column,
        domain: Domain,
    ) -> Result<f64, Error> {
        self.row(index).number(column, domain)
    }

    /// Sets the label of each row aside, unless the row with that index is `skipped`.
    #[inline(always)]
    pub fn mark(
        &mut self,
        column: Column,
        skipped: impl Fn(usize) -> bool,
        pending: &mut Pending,
        marks: &mut Vec<Mark>,
    ) -> Result<(), Error> {
        let (run, first) = (self.run, marks.len());
        marks.resize(first + self.len(), Mark::default());
        for (index, (out, cell)) in marks[first..]
            .iter_mut()
            .zip(run.windows(column.0))
            .enumerate()
        {
            match cell.and_then(plain_mark) {
                Some(mark) => *out = mark,
                None if skipped(index) => {}
                None => *out = self.unusual_mark(index, column, pending)?,
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn unusual_mark(
        &mut self,
        index: usize,
        column: Column,
        pending: &mut Pending,
    ) -> Result<Mark, Error> {
        Ok(pending.push(self.row(index).label(column)?))
    }
}

/// The mark of a short cell that starts neither with padding nor like a missing label.
#[inline(always)]
fn plain_mark(Window { bytes, length }: Window<'_>) -> Option<Mark> {
    let lower_case =
        u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]) << 8 | 0x2020_2000;
    let plain = (b'$'..=b'~').contains(&bytes[0]) && lower_case != u32::from_le_bytes(*b"\0nan");
    Mark::short(bytes, length).filter(|_| plain)
}
