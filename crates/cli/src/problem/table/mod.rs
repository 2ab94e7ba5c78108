//! The one reader of tables. It streams rows, and takes files as people and their tools save them.

mod cells;
mod chunks;
mod header;
mod records;
mod row;
mod scan;

use std::iter::once;

use rayon::prelude::*;

pub(super) use self::cells::canonical;
use self::chunks::{Chunk, Chunks};
pub(super) use self::header::{Column, Header};
pub(super) use self::row::Row;
use self::scan::{Findings, scan};
use super::Error;
use super::files::Input;

/// A table whose header has been read. It must have a row of data.
pub(super) struct Table {
    pub header: Header,
    first: Chunk,
    later: Chunks,
}

impl Table {
    /// Opens the table at the row that names the `required` columns.
    ///
    /// If none is required, a single column of numbers needs no header.
    pub fn open(input: Input, required: &[&str]) -> Result<Self, Error> {
        let file = input.name.clone();
        let mut later = Chunks::new(input);
        let first = later.read()?;
        let header = Header::find(first.text(&file)?, &file, required)?;
        Ok(Self {
            header,
            first,
            later,
        })
    }

    /// Takes the columns that nothing has asked for, but for remarks: those that hold words, and
    /// nothing like a number or a flag, all through the first chunk.
    pub fn numeric_columns(&mut self) -> Result<Vec<Column>, Error> {
        let columns: Vec<Column> = self.header.unused().collect();
        let (mut words, mut numbers) = (vec![false; columns.len()], vec![false; columns.len()]);
        scan(&self.first, &self.header, |row| {
            for (index, &column) in columns.iter().enumerate() {
                let cell = row.text(column);
                numbers[index] = numbers[index] || cells::is_like_a_number(cell);
                words[index] = words[index] || !cells::is_missing(cell) && !cell.starts_with('#');
            }
            Ok(())
        })?;
        let kept = (0..columns.len()).filter(|&index| numbers[index] || !words[index]);
        Ok(kept.map(|index| self.header.take(columns[index])).collect())
    }

    /// Calls `visit` with each row of data.
    pub fn for_each(
        self,
        mut visit: impl FnMut(&mut Row<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut findings = Findings::default();
        for chunk in once(Ok(self.first)).chain(self.later) {
            findings.append(scan(&chunk?, &self.header, &mut visit)?);
        }
        findings.conclude(&self.header)
    }

    /// Has `parse` add rows to batches on all threads, and gives the batches to `take` in order.
    ///
    /// Reading, parsing and taking overlap, with a few chunks of each in memory.
    pub fn in_batches<B: Default + Send>(
        self,
        parse: impl Fn(&mut Row<'_>, &mut B) -> Result<(), Error> + Sync,
        mut take: impl FnMut(B) -> Result<(), Error> + Send,
    ) -> Result<(), Error> {
        let (header, mut chunks) = (self.header, once(Ok(self.first)).chain(self.later));
        let parse_chunk = |chunk: Result<Chunk, Error>| {
            let mut batch = B::default();
            let findings = scan(&chunk?, &header, |row| parse(row, &mut batch))?;
            Ok((batch, findings))
        };
        let round = 4 * rayon::current_num_threads().min(16);
        let mut read_round = || chunks.by_ref().take(round).collect::<Vec<_>>();
        let (mut unparsed, mut parsed, mut findings) =
            (read_round(), Vec::new(), Findings::default());
        while !(unparsed.is_empty() && parsed.is_empty()) {
            let take_round = || {
                parsed
                    .into_iter()
                    .try_for_each(|outcome: Result<(B, Findings), Error>| {
                        let (batch, found) = outcome?;
                        findings.append(found);
                        take(batch)
                    })
            };
            let parse_round = || {
                unparsed
                    .into_par_iter()
                    .with_max_len(1)
                    .map(parse_chunk)
                    .collect()
            };
            let taken;
            (taken, (unparsed, parsed)) =
                rayon::join(take_round, || rayon::join(&mut read_round, parse_round));
            taken?;
        }
        findings.conclude(&header)
    }
}
