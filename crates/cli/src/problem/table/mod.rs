//! The one reader of tables. It streams rows, and takes files as people and their tools save them.

mod cells;
mod chunks;
mod header;
mod records;
mod row;
mod scan;

use std::iter::{Chain, Once, once};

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
    chunks: Chain<Once<Result<Chunk, Error>>, Chunks>,
}

impl Table {
    /// Opens the table at the row that names the `required` columns.
    ///
    /// If none is required, a single column of numbers needs no header.
    pub fn open(input: Input, required: &[&str]) -> Result<Self, Error> {
        let file = input.name.clone();
        let mut chunks = Chunks::new(input);
        let first = chunks.read()?;
        let header = Header::find(first.text(&file)?, &file, required)?;
        Ok(Self {
            header,
            chunks: once(Ok(first)).chain(chunks),
        })
    }

    /// Calls `visit` with each row of data.
    pub fn for_each(
        self,
        mut visit: impl FnMut(&mut Row<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut findings = Findings::default();
        for chunk in self.chunks {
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
        let Self { header, mut chunks } = self;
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
