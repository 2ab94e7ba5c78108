//! The one reader of tables. It streams rows, and takes files as people and their tools save them.

mod cells;
mod chunks;
mod decimal;
mod header;
mod records;
mod row;
mod rows;
mod scan;

use rayon::prelude::*;

pub(super) use self::cells::{canonical, trim};
use self::chunks::{Chunk, Chunks};
pub(super) use self::header::{Column, Header};
pub(super) use self::row::Row;
pub(super) use self::rows::Rows;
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
        let mut first = Chunk::default();
        later.read(&mut first)?;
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
        scan(&self.first, &self.header, |rows| {
            rows.each(|row| {
                for (index, &column) in columns.iter().enumerate() {
                    let cell = row.text(column);
                    numbers[index] = numbers[index] || cells::is_like_a_number(cell);
                    words[index] =
                        words[index] || !cells::is_missing(cell) && !cell.starts_with('#');
                }
                Ok(())
            })
        })?;
        let kept = (0..columns.len()).filter(|&index| numbers[index] || !words[index]);
        Ok(kept.map(|index| self.header.take(columns[index])).collect())
    }

    /// Calls `visit` with each row of data.
    pub fn for_each(
        mut self,
        mut visit: impl FnMut(&mut Row<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut findings = scan(&self.first, &self.header, |rows| rows.each(&mut visit))?;
        while self.later.read(&mut self.first)? {
            findings.append(scan(&self.first, &self.header, |rows| {
                rows.each(&mut visit)
            })?);
        }
        findings.conclude(&self.header)
    }

    /// Has `parse` add rows to batches on all threads, and gives the batches to `take` in order.
    ///
    /// `parse` may read [by columns](Rows::by_columns). `take` must leave a batch empty, to be filled again. Reading, parsing and taking overlap,
    /// each on its own round of chunks.
    pub fn in_batches<B: Default + Send>(
        self,
        parse: impl Fn(&mut Rows<'_>, &mut B) -> Result<(), Error> + Sync,
        mut take: impl FnMut(&mut B) -> Result<(), Error> + Send,
    ) -> Result<(), Error> {
        let Self {
            header,
            first,
            mut later,
        } = self;
        // One thread has no loads to balance, and keeps single chunks in its cache.
        let size = match rayon::current_num_threads() {
            1 => 1,
            threads => 8 * threads.min(16),
        };
        let [mut reading, mut parsing, mut taking] =
            [(); 3].map(|()| (0..size).map(|_| Slot::default()).collect::<Vec<Slot<B>>>());
        (parsing[0].chunk, parsing[0].outcome) = (first, Some(Ok(Findings::default())));
        let mut findings = Findings::default();
        while parsing[0].outcome.is_some() || taking[0].outcome.is_some() {
            let read_round = || {
                for Slot { chunk, outcome, .. } in &mut reading {
                    *outcome = later
                        .read(chunk)
                        .map(|more| more.then(Findings::default))
                        .transpose();
                }
            };
            let parse_round = || {
                parsing.par_iter_mut().with_max_len(1).for_each(
                    |Slot {
                         chunk,
                         batch,
                         outcome,
                     }| {
                        if let Some(Ok(_)) = outcome {
                            *outcome = Some(scan(chunk, &header, |rows| {
                                rows.by_columns(|rows| parse(rows, batch))
                            }));
                        }
                    },
                );
            };
            let take_round = || {
                for Slot { batch, outcome, .. } in &mut taking {
                    let Some(found) = outcome.take() else { break };
                    findings.append(found?);
                    take(batch)?;
                }
                Ok(())
            };
            rayon::join(take_round, || rayon::join(read_round, parse_round)).0?;
            (reading, parsing, taking) = (taking, reading, parsing);
        }
        findings.conclude(&header)
    }
}

/// A chunk on its way through [`Table::in_batches`]. Its memory is used again, as fresh pages are slow.
#[derive(Default)]
struct Slot<B> {
    chunk: Chunk,
    batch: B,
    /// `None` past the end of the file.
    outcome: Option<Result<Findings, Error>>,
}
