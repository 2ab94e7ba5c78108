//! The data of a few steps, written out in the order in which a code reads them.

use surestep_rule::Input;

use crate::data::{Paths, Record, Sizes};
use crate::row_sum::{RowSum, Summer};
use crate::table::Table;

/// What one step reads. Each entry is called a slot.
#[derive(Clone, Debug, Default)]
pub(crate) struct Inputs {
    /// Each datum that is a number, and how many steps old it is.
    pub(crate) numbers: Vec<(Input, usize)>,
    pub(crate) rows: Vec<RowSum>,
}

#[derive(Clone, Debug)]
pub(crate) struct Tape<'a> {
    /// The number of steps.
    pub(crate) len: usize,
    /// By step, by slot and by path, and then [`Sizes::PADDING`] more.
    pub(crate) numbers: &'a [f64],
    /// The index of each row in its slot's table, by step, by slot and by path.
    pub(crate) rows: &'a [u32],
    /// By slot.
    pub(crate) tables: Vec<Table<'a>>,
    pub(crate) sizes: Sizes<'a>,
}

#[derive(Clone, Debug)]
pub(crate) struct TapeWriter<'a> {
    inputs: &'a Inputs,
    paths: usize,
    len: usize,
    numbers: Vec<f64>,
    rows: Vec<u32>,
    /// By slot, unless that is one row as it stands.
    summers: Vec<Option<Summer>>,
}

impl<'a> TapeWriter<'a> {
    /// For tapes of up to this many steps.
    pub(crate) fn new(inputs: &'a Inputs, dimension: usize, paths: usize, steps: usize) -> Self {
        let summer = |sum: &RowSum| match sum.as_row() {
            Some(_) => None,
            None => Some(Summer::new(sum, dimension, paths, steps)),
        };
        Self {
            inputs,
            paths,
            len: 0,
            numbers: vec![0.0; steps * inputs.numbers.len() * paths + Sizes::PADDING],
            rows: vec![0; steps * inputs.rows.len() * paths],
            summers: inputs.rows.iter().map(summer).collect(),
        }
    }

    /// Adds the present step of the data, which follows this many.
    #[inline]
    pub(crate) fn push(&mut self, data: &impl Paths, steps: u64) {
        let paths = self.paths;
        let numbers = &mut self.numbers[self.len * self.inputs.numbers.len() * paths..];
        for (&(input, lag), out) in self.inputs.numbers.iter().zip(numbers.chunks_mut(paths)) {
            match input {
                Input::Reward => fill(out, data, lag, |record| record.reward[0]),
                Input::ImaginaryReward => fill(out, data, lag, |record| record.reward[1]),
                Input::Rho => fill(out, data, lag, |record| record.weight),
                _ => fill(out, data, lag, |record| record.continues),
            }
        }
        let rows = &mut self.rows[self.len * self.inputs.rows.len() * paths..];
        let slots = self.inputs.rows.iter().zip(&mut self.summers);
        for ((sum, summer), out) in slots.zip(rows.chunks_mut(paths)) {
            match (summer, sum.0[0]) {
                (Some(summer), _) => summer.step(data, steps, out),
                (None, only) if only.input == Input::Next => {
                    fill(out, data, only.lag, |record| record.next);
                }
                (None, only) => fill(out, data, only.lag, |record| record.features),
            }
        }
        self.len += 1;
    }

    /// Takes this much from each path's desired output at the first step.
    pub(crate) fn subtract_from_reward(&mut self, parts: &[f64]) {
        let slots = self
            .inputs
            .numbers
            .iter()
            .zip(self.numbers.chunks_mut(self.paths));
        for (_, rewards) in slots.filter(|slot| *slot.0 == (Input::Reward, 0)) {
            rewards
                .iter_mut()
                .zip(parts)
                .for_each(|(reward, part)| *reward -= part);
        }
    }

    /// The steps so far. `table` has the data's rows.
    pub(crate) fn tape<'b>(&'b self, table: Table<'b>, sizes: Sizes<'b>) -> Tape<'b> {
        let summers = self.summers.iter();
        Tape {
            len: self.len,
            numbers: &self.numbers,
            rows: &self.rows,
            tables: summers
                .map(|summer| summer.as_ref().map_or(table, |own| Table::Dense(&own.rows)))
                .collect(),
            sizes,
        }
    }

    pub(crate) fn clear(&mut self) {
        self.len = 0;
        self.summers.iter_mut().flatten().for_each(Summer::rewind);
    }
}

#[inline(always)]
fn fill<T>(out: &mut [T], data: &impl Paths, lag: usize, field: impl Fn(Record) -> T) {
    for (path, out) in out.iter_mut().enumerate() {
        *out = field(data.record(path, lag));
    }
}
