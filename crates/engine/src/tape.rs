//! The data of a few steps, written out in the order in which a code reads them.

use indexmap::IndexSet;
use surestep_rule::Input;

use crate::data::{Paths, Sizes};
use crate::row_sum::{RowSum, Summer};
use crate::table::Table;

/// What one step reads. Each entry is called a slot.
#[derive(Clone, Debug, Default)]
pub(crate) struct Inputs {
    /// Each datum that is a number, and how many steps old it is.
    pub(crate) numbers: Vec<(Input, usize)>,
    pub(crate) rows: Vec<RowSum>,
}

/// The numbers and the rows of a [`Record`](crate::Record).
const NUMBERS: usize = 4;
const ROWS: usize = 2;

/// A *track* is one field of every path at one step.
#[derive(Clone, Debug)]
pub(crate) struct TapeWriter {
    paths: usize,
    len: usize,
    /// Those of which the whole record is written.
    lags: IndexSet<usize>,
    summers: Vec<Summer>,
    /// By slot, where its track begins within a step.
    number_slots: Vec<usize>,
    row_slots: Vec<usize>,
    /// The entries of one step.
    number_stride: usize,
    row_stride: usize,
    numbers: Vec<f64>,
    rows: Vec<u32>,
}

impl TapeWriter {
    /// For tapes of up to this many steps.
    pub(crate) fn new(inputs: &Inputs, dimension: usize, paths: usize, steps: usize) -> Self {
        let plain = inputs.rows.iter().filter_map(RowSum::as_row);
        let lags: IndexSet<usize> = inputs
            .numbers
            .iter()
            .copied()
            .chain(plain)
            .map(|own| own.1)
            .collect();
        let first = |lag: usize| lags.get_index_of(&lag).unwrap_or(0);
        let number_slot = |&(input, lag): &(Input, usize)| {
            let field = match input {
                Input::Reward => 0,
                Input::ImaginaryReward => 1,
                Input::Rho => 2,
                _ => 3,
            };
            (NUMBERS * first(lag) + field) * paths
        };
        let mut summers = Vec::new();
        let row_slot = |sum: &RowSum| match sum.as_row() {
            Some((input, lag)) => (ROWS * first(lag) + usize::from(input == Input::Next)) * paths,
            None => {
                summers.push(Summer::new(sum, dimension, paths, steps));
                (ROWS * lags.len() + summers.len() - 1) * paths
            }
        };
        let row_slots = inputs.rows.iter().map(row_slot).collect();
        let number_stride = NUMBERS * lags.len() * paths;
        let row_stride = (ROWS * lags.len() + summers.len()) * paths;
        Self {
            paths,
            len: 0,
            number_slots: inputs.numbers.iter().map(number_slot).collect(),
            row_slots,
            number_stride,
            row_stride,
            numbers: vec![0.0; steps * number_stride + Sizes::PADDING],
            rows: vec![0; steps * row_stride],
            lags,
            summers,
        }
    }

    /// Adds the present step of the data, which follows this many.
    #[inline(always)]
    pub(crate) fn push(&mut self, data: &impl Paths, steps: u64) {
        let paths = self.paths;
        let mut numbers = &mut self.numbers[self.len * self.number_stride..];
        let mut rows = &mut self.rows[self.len * self.row_stride..];
        for &lag in &self.lags {
            let [real, imaginary, weight, continues] =
                [(); NUMBERS].map(|()| track(&mut numbers, paths));
            let [features, next] = [(); ROWS].map(|()| track(&mut rows, paths));
            let record = data.records(lag);
            for path in 0..paths {
                let record = record(path);
                [real[path], imaginary[path]] = record.reward;
                weight[path] = record.weight;
                continues[path] = record.continues;
                features[path] = record.features;
                next[path] = record.next;
            }
        }
        for summer in &mut self.summers {
            summer.step(data, steps, track(&mut rows, paths));
        }
        self.len += 1;
    }

    /// Takes this much from each path's desired output at the first step.
    pub(crate) fn subtract_from_reward(&mut self, parts: &[f64]) {
        if let Some(index) = self.lags.get_index_of(&0) {
            let rewards = &mut self.numbers[NUMBERS * index * self.paths..][..self.paths];
            rewards
                .iter_mut()
                .zip(parts)
                .for_each(|(reward, part)| *reward -= part);
        }
    }

    /// The steps so far. `table` has the data's rows.
    pub(crate) fn tape<'a>(&'a self, table: Table<'a>, sizes: Sizes<'a>) -> Tape<'a> {
        Tape {
            len: self.len,
            sizes,
            writer: self,
            table,
        }
    }

    pub(crate) fn clear(&mut self) {
        self.len = 0;
        self.summers.iter_mut().for_each(Summer::rewind);
    }
}

/// Cuts the next track off these entries.
#[inline(always)]
fn track<'a, T>(entries: &mut &'a mut [T], paths: usize) -> &'a mut [T] {
    let (track, rest) = std::mem::take(entries).split_at_mut(paths);
    *entries = rest;
    track
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tape<'a> {
    /// The number of steps.
    pub(crate) len: usize,
    pub(crate) sizes: Sizes<'a>,
    writer: &'a TapeWriter,
    table: Table<'a>,
}

impl<'a> Tape<'a> {
    /// Each path's number, and then at least [`Sizes::PADDING`] more.
    #[inline(always)]
    pub(crate) fn numbers(&self, step: usize, slot: usize) -> &'a [f64] {
        let writer = self.writer;
        &writer.numbers[step * writer.number_stride + writer.number_slots[slot]..]
    }

    /// The index of each path's row in the slot's [`table`](Self::table), and then others.
    #[inline(always)]
    pub(crate) fn rows(&self, step: usize, slot: usize) -> &'a [u32] {
        let writer = self.writer;
        &writer.rows[step * writer.row_stride + writer.row_slots[slot]..]
    }

    pub(crate) fn table(&self, slot: usize) -> Table<'a> {
        let writer = self.writer;
        match (writer.row_slots[slot] / writer.paths).checked_sub(ROWS * writer.lags.len()) {
            Some(index) => Table::Dense(&writer.summers[index].rows),
            None => self.table,
        }
    }
}
