//! The data of the steps that are prepared, checked so that compiled code can read them unchecked.

use indexmap::IndexSet;
use surestep_rule::Input;
use surestep_simd::{LINE, vectorised};

use crate::catalogue::{Listed, Packed, Packing};
use crate::data::Paths;
use crate::row_sum::{RowSum, Summer};
use crate::table::{NO_ROW, Table};

/// The most steps on a tape.
pub(crate) const MOST_STEPS: usize = 256;

/// The records that a tape should copy at most, and the numbers that its sums may fill.
const RECORDS_ROOM: usize = 1 << 11;
const SUMS_ROOM: usize = 1 << 17;

/// The most bytes of records and rows that can be counted on to stay in a near cache.
const CACHED: usize = 1 << 19;

/// What one step reads.
#[derive(Clone, Debug, Default)]
pub(crate) struct Inputs {
    /// How many steps old each record is.
    pub(crate) lags: IndexSet<usize>,
    /// The vectors of data. An index into this list is called a *slot*.
    pub(crate) rows: Vec<RowSum>,
    pub(crate) is_complex: bool,
}

impl Inputs {
    pub(crate) fn note(&mut self, input: Input, lag: usize) {
        self.lags.insert(lag);
        self.is_complex |= input == Input::ImaginaryReward;
    }

    /// The slots whose rows a [`Summer`] writes out.
    pub(crate) fn summed(&self, rows: RowKind) -> Vec<usize> {
        let is_summed =
            |&slot: &usize| rows == RowKind::Copied || self.rows[slot].as_row().is_none();
        (0..self.rows.len()).filter(is_summed).collect()
    }
}

/// How the code gets at the data's rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum RowKind {
    /// In their table, where zeros fill the last vector of each.
    Padded,
    /// As for `Padded`, in a table so large that the code asks the cache for rows ahead of time.
    Distant,
    /// In their table, where each runs into the next.
    Overlapping,
    /// Through a dense copy for each step.
    Copied,
    /// Not at all, since the store of a sparse layout reads them.
    Unread,
}

/// A *track* has an index for each path at each step. There is one for the records of each lag, and
/// then one for the rows of each sum.
#[derive(Clone, Debug)]
pub(crate) struct TapeWriter<'a> {
    inputs: &'a Inputs,
    packing: Packing,
    dimension: usize,
    paths: usize,
    /// The most steps that it takes.
    pub(crate) capacity: usize,
    rows: RowKind,
    summers: Vec<Summer>,
    /// Unless the data are listed: by track, by step and by path, and an index for each.
    records: Vec<Packed>,
    indices: Vec<u32>,
}

impl<'a> TapeWriter<'a> {
    pub(crate) fn new(
        inputs: &'a Inputs,
        packing: Packing,
        dimension: usize,
        paths: usize,
        data: &impl Paths,
    ) -> Self {
        let listed = data
            .listed()
            .map(|own| size_of_val(&own.catalogue.records[..]));
        let rows = match packing.table(data.table()) {
            Some(table) if !table.is_padded() => RowKind::Overlapping,
            Some(table)
                if listed
                    .is_some_and(|bytes| bytes + size_of_val(table.numbers_from(0)) > CACHED) =>
            {
                RowKind::Distant
            }
            Some(_) => RowKind::Padded,
            None if packing.reads_rows => RowKind::Copied,
            None => RowKind::Unread,
        };
        let summed = inputs.summed(rows);
        let copied = if listed.is_some() {
            0
        } else {
            paths * inputs.lags.len()
        };
        let fit = (RECORDS_ROOM / copied.max(1))
            .min(SUMS_ROOM / (summed.len() * paths * dimension).max(1));
        let capacity = fit.clamp(8, MOST_STEPS);
        let summer = |slot: usize| Summer::new(&inputs.rows[slot], dimension, paths, capacity);
        Self {
            inputs,
            packing,
            dimension,
            paths,
            capacity,
            rows,
            summers: summed.into_iter().map(summer).collect(),
            records: vec![Packed::default(); capacity * copied],
            indices: (0..(capacity * copied) as u32).collect(),
        }
    }

    /// The `steps` that are prepared, which follow `done` others. Each path's desired output is taken
    /// without its entry in `noise`, if that has one, at the first step.
    pub(crate) fn write<'b>(
        &'b mut self,
        data: &'b impl Paths,
        done: u64,
        steps: usize,
        noise: &[f64],
    ) -> Tape<'b> {
        assert!((1..=self.capacity).contains(&steps));
        let paths = self.paths;
        let table = self.packing.table(data.table());
        let lags = self.inputs.lags.iter().copied();
        let mut tracks: Vec<&[u32]> = Vec::new();
        let (records, last_row) = if let Some(listed) = data.listed() {
            let catalogue = listed.catalogue;
            let indices = &listed.indices[..(listed.past + steps + Listed::LOOKAHEAD) * paths];
            let largest = vectorised(
                #[inline(always)]
                || indices.iter().fold(0, |most, &own| own.max(most)),
            );
            assert!((largest as usize) < catalogue.records.len() && noise.is_empty());
            let first = |lag: usize| listed.past.checked_sub(lag).expect("the past is listed");
            tracks.extend(lags.map(|lag| &indices[first(lag) * paths..]));
            (&catalogue.records, catalogue.last_row as usize)
        } else {
            let track_len = self.capacity * paths;
            assert!(self.rows != RowKind::Distant && self.records.len() == track_len * lags.len());
            for (track, lag) in self.records.chunks_mut(track_len).zip(lags) {
                for (step, records) in track.chunks_mut(paths).take(steps).enumerate() {
                    for (path, out) in records.iter_mut().enumerate() {
                        *out = self.packing.pack(data.record(step, path, lag), table);
                    }
                }
                for (record, part) in track.iter_mut().zip(noise).filter(|_| lag == 0) {
                    record.numbers[0] -= part;
                }
            }
            tracks.extend(self.indices.chunks(track_len));
            (&self.records, table.map_or(0, |table| table.start(NO_ROW)))
        };
        let rows = table.map_or(&[][..], |table| table.numbers_from(0));
        let is_unread = matches!(self.rows, RowKind::Copied | RowKind::Unread);
        assert!(is_unread || last_row + self.dimension.next_multiple_of(LINE) <= rows.len());
        let mut tables = vec![rows];
        for summer in &mut self.summers {
            summer.write(data, done, steps);
            tracks.push(&summer.starts);
            tables.push(summer.rows.numbers_from(0));
        }
        Tape {
            steps,
            paths,
            kind: self.rows,
            table: data.table(),
            records,
            tracks,
            tables,
        }
    }
}

/// Each index on a track of records is that of a record. Each row that is not `Copied` or `Unread`, and
/// each row on a track of sums, can be read in whole vectors.
#[derive(Debug)]
pub(crate) struct Tape<'a> {
    pub(crate) steps: usize,
    pub(crate) paths: usize,
    pub(crate) kind: RowKind,
    pub(crate) table: Table<'a>,
    records: &'a [Packed],
    tracks: Vec<&'a [u32]>,
    /// The data's rows, and then those of each sum.
    tables: Vec<&'a [f64]>,
}

impl Tape<'_> {
    /// The records on a track from one step and one path on.
    #[inline(always)]
    pub(crate) fn records(
        &self,
        track: usize,
        step: usize,
        path: usize,
    ) -> impl Iterator<Item = &Packed> {
        let indices = self.tracks[track][step * self.paths + path..].iter();
        indices.map(|&index| &self.records[index as usize])
    }

    /// Adds the addresses of the records, of each track from a step and a path on, and of each table.
    #[inline(always)]
    pub(crate) fn add_addresses(&self, step: usize, path: usize, out: &mut Vec<usize>) {
        out.push(self.records.as_ptr() as usize);
        let first = step * self.paths + path;
        out.extend(self.tracks.iter().map(|own| own[first..].as_ptr() as usize));
        out.extend(self.tables.iter().map(|own| own.as_ptr() as usize));
    }
}
