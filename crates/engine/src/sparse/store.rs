//! The cells of a group of runs.

use std::ops::RangeInclusive;

use surestep_simd::{Aligned, Arithmetic, Isa, Single, Vectorised};

use super::compile::SparsePlan;
use crate::builder::Register;
use crate::numbers::{Members, Numbers, flush};
use crate::table::Table;
use crate::tape::Tape;

/// An epoch ends when an entry on the diagonal of `C` leaves this range, so a step loses at most 16 bits.
const WELL_SCALED: RangeInclusive<f64> = 1.0 / 4096.0..=16.0;

/// The most vectors that fit a cell of four numbers.
const FEW_VECTORS: usize = 3;

/// A cell has `N` numbers. The last holds the bits of its epoch, and takes no part in arithmetic.
/// A matrix is `N` columns, of which the last is not used.
#[derive(Clone, Debug)]
pub(crate) struct SparseStore {
    /// By run and by coordinate.
    cells: Aligned,
    /// By run and by epoch, the matrix that carries a cell to the start of the present one.
    carries: Aligned,
    /// By run, the present epoch.
    epochs: Vec<usize>,
    /// After this many epochs every cell is brought up to date. The root of the dimension makes
    /// that cost as much as keeping the matrices.
    most_epochs: usize,
    dimension: usize,
    cell_len: usize,
}

impl SparseStore {
    pub(crate) fn new(plan: &SparsePlan, start: &[f64], runs: usize) -> Self {
        let cell_len = if plan.vectors <= FEW_VECTORS { 4 } else { 8 };
        let most_epochs = start.len().isqrt().max(2);
        let mut store = Self {
            cells: Aligned::zeros(runs * start.len() * cell_len),
            carries: Aligned::zeros(runs * most_epochs * cell_len * cell_len),
            epochs: vec![0; runs],
            most_epochs,
            dimension: start.len(),
            cell_len,
        };
        for (cell, &weight) in store.cells.chunks_mut(cell_len).zip(start.iter().cycle()) {
            cell[plan.theta] = weight;
        }
        for matrix in store.carries.chunks_mut(cell_len * cell_len) {
            matrix
                .iter_mut()
                .step_by(cell_len + 1)
                .for_each(|x| *x = 1.0);
        }
        store
    }

    /// Writes `θ`, or its sum over the steps.
    pub(crate) fn read(
        &self,
        plan: &SparsePlan,
        numbers: &Numbers,
        run: usize,
        is_sum: bool,
        out: &mut [f64],
    ) {
        let row = if is_sum { plan.vectors - 1 } else { plan.theta };
        let mut weights = [0.0; 8];
        weights[row] = 1.0;
        for entry in plan.entries.iter().filter(|entry| entry.row == row) {
            weights[entry.column] = numbers.get(entry.before)[run];
        }
        match self.cell_len {
            4 => self.read_through::<4>(&weights, run, out),
            _ => self.read_through::<8>(&weights, run, out),
        }
    }

    /// Writes the product of one row of `C` with every cell, once that is up to date.
    fn read_through<const N: usize>(&self, row: &[f64], run: usize, out: &mut [f64]) {
        let dot = |u: &[f64], v: &[f64; N]| (0..N - 1).map(|k| u[k] * v[k]).sum::<f64>();
        let carries = &self.carries.as_chunks::<N>().0.as_chunks::<N>().0[run * self.most_epochs..];
        let by_epoch: Vec<[f64; N]> = (carries[..=self.epochs[run]].iter())
            .map(|carry| carry.each_ref().map(|column| dot(row, column)))
            .collect();
        let cells = &self.cells.as_chunks::<N>().0[run * self.dimension..][..self.dimension];
        for (out, cell) in out.iter_mut().zip(cells) {
            *out = dot(&by_epoch[epoch_of(cell)], cell);
        }
    }

    /// Takes each step of a tape.
    pub(crate) fn work<'a>(
        &'a mut self,
        plan: &'a SparsePlan,
        numbers: &'a mut Numbers,
        members: &'a Members,
        tape: &'a Tape<'a>,
    ) -> impl Vectorised + 'a {
        Work {
            store: self,
            plan,
            numbers,
            members,
            tape,
        }
    }

    #[inline(always)]
    fn run<const N: usize>(&mut self, run: usize) -> Run<'_, N> {
        let cells = self.cells.as_chunks_mut().0;
        let carries = self.carries.as_chunks_mut().0.as_chunks_mut().0;
        Run {
            cells: &mut cells[run * self.dimension..][..self.dimension],
            carries: &mut carries[run * self.most_epochs..][..self.most_epochs],
            epoch: &mut self.epochs[run],
        }
    }
}

#[inline(always)]
fn epoch_of<const N: usize>(cell: &[f64; N]) -> usize {
    cell[N - 1].to_bits() as usize
}

#[inline(always)]
fn identity<const N: usize>() -> [[f64; N]; N] {
    std::array::from_fn(|column| std::array::from_fn(|row| f64::from(row == column)))
}

/// `sum + factor·cell`.
#[inline(always)]
fn add_multiple<S: Isa, const N: usize>(
    simd: S,
    mut sum: [f64; N],
    factor: f64,
    cell: &[f64; N],
) -> [f64; N] {
    for k in 0..N {
        sum[k] = Single(simd).add_product(factor, cell[k], sum[k]);
    }
    sum
}

/// `sum + matrix·cell`.
#[inline(always)]
fn add_image<S: Isa, const N: usize>(
    simd: S,
    mut sum: [f64; N],
    matrix: &[[f64; N]; N],
    cell: &[f64; N],
) -> [f64; N] {
    for k in 0..N - 1 {
        sum = add_multiple(simd, sum, cell[k], &matrix[k]);
    }
    sum
}

struct Run<'a, const N: usize> {
    cells: &'a mut [[f64; N]],
    carries: &'a mut [[[f64; N]; N]],
    epoch: &'a mut usize,
}

impl<const N: usize> Run<'_, N> {
    /// `Σ x_i·b_i` over a row.
    #[inline(always)]
    fn gather<S: Isa>(&self, simd: S, table: Table<'_>, row: u32) -> [f64; N] {
        let mut sum = [0.0; N];
        table.for_each(
            row,
            self.cells.len(),
            #[inline(always)]
            |index, value| {
                let cell = &self.cells[index];
                let present = add_image(simd, [0.0; N], &self.carries[epoch_of(cell)], cell);
                sum = add_multiple(simd, sum, value, &present);
            },
        );
        sum
    }

    /// `b_i += x_i·change` over a row.
    #[inline(always)]
    fn scatter<S: Isa>(&mut self, simd: S, table: Table<'_>, row: u32, change: [f64; N]) {
        let epoch = f64::from_bits(*self.epoch as u64);
        table.for_each(
            row,
            self.cells.len(),
            #[inline(always)]
            |index, value| {
                let cell = &mut self.cells[index];
                let added = add_multiple(simd, [0.0; N], value, &change);
                let mut present = add_image(simd, added, &self.carries[epoch_of(cell)], cell);
                present[N - 1] = epoch;
                *cell = present;
            },
        );
    }

    /// Ends the epoch whose steps multiplied to this matrix.
    #[inline(always)]
    fn end_epoch<S: Isa>(&mut self, simd: S, matrix: &[[f64; N]; N]) {
        for carry in &mut self.carries[..=*self.epoch] {
            for column in &mut carry[..N - 1] {
                *column = add_image(simd, [0.0; N], matrix, column);
                column.iter_mut().for_each(flush);
            }
        }
        *self.epoch += 1;
        if *self.epoch == self.carries.len() {
            for cell in &mut *self.cells {
                let mut present = add_image(simd, [0.0; N], &self.carries[epoch_of(cell)], cell);
                present.iter_mut().for_each(flush);
                present[N - 1] = 0.0;
                *cell = present;
            }
            *self.epoch = 0;
        }
        self.carries[*self.epoch] = identity();
    }
}

struct Work<'a> {
    store: &'a mut SparseStore,
    plan: &'a SparsePlan,
    numbers: &'a mut Numbers,
    members: &'a Members,
    tape: &'a Tape<'a>,
}

impl Vectorised for Work<'_> {
    #[inline(always)]
    fn run<S: Isa>(mut self, simd: S) {
        for step in 0..self.tape.len {
            match self.store.cell_len {
                4 => self.step::<S, 4>(simd, step),
                _ => self.step::<S, 8>(simd, step),
            }
        }
    }
}

impl Work<'_> {
    #[inline(always)]
    fn step<S: Isa, const N: usize>(&mut self, simd: S, step: usize) {
        let Self {
            plan,
            members,
            tape,
            ..
        } = *self;
        let numbers = &mut *self.numbers;
        let paths = &members.path_of[..members.runs];
        let first = |registers: &[Register]| std::array::from_fn(|k| registers[k.min(N - 2)]);
        numbers.begin(simd, &plan.numbers, members, tape, step);
        for (slot, registers) in &plan.gathers {
            let rows = members.rows(tape, step, *slot);
            let outs = numbers.several::<N>(first(registers));
            for (run, &path) in paths.iter().enumerate() {
                let sum = (self.store.run::<N>(run)).gather(simd, tape.tables[*slot], rows[path]);
                (0..N - 1).for_each(|k| outs[k].set(run, sum[k]));
            }
        }
        for &(slots, out) in &plan.overlaps {
            for share in &members.shares {
                let rows = slots.map(|slot| members.rows(tape, step, slot)[share.path]);
                let product = overlap(tape.tables[slots[0]], rows, self.store.dimension);
                numbers.get_mut(out)[share.lanes.clone()].fill(product);
            }
        }
        for (phase, instructions) in plan.instructions.iter().enumerate() {
            numbers.run(simd, instructions);
            if phase == 0 {
                end_epochs::<S, N>(simd, self.store, plan, numbers);
            }
        }
        for (slot, registers) in &plan.scatters {
            let rows = members.rows(tape, step, *slot);
            let changes: [&[f64]; N] = first(registers).map(|register| numbers.get(register));
            for (run, &path) in paths.iter().enumerate() {
                let mut change = [0.0; N];
                (0..N - 1).for_each(|k| change[k] = changes[k][run]);
                (self.store.run::<N>(run)).scatter(simd, tape.tables[*slot], rows[path], change);
            }
        }
        numbers.end(simd, &plan.numbers);
    }
}

/// Ends the epoch of each run whose new `C` is badly scaled, and makes that the identity.
#[inline(always)]
fn end_epochs<S: Isa, const N: usize>(
    simd: S,
    store: &mut SparseStore,
    plan: &SparsePlan,
    numbers: &mut Numbers,
) {
    for diagonal in plan
        .entries
        .iter()
        .filter(|entry| entry.row == entry.column)
    {
        for run in 0..store.epochs.len() {
            let size = numbers.get(diagonal.after)[run].abs();
            // A run that has overflowed is left alone.
            if size < *WELL_SCALED.start() || size > *WELL_SCALED.end() {
                let mut matrix = identity::<N>();
                for entry in &plan.entries {
                    let value = &mut numbers.get_mut(entry.after)[run];
                    std::mem::swap(&mut matrix[entry.column][entry.row], value);
                }
                store.run::<N>(run).end_epoch(simd, &matrix);
            }
        }
    }
}

/// The inner product of two rows.
fn overlap(table: Table<'_>, rows: [u32; 2], dimension: usize) -> f64 {
    let mut sum = 0.0;
    if rows[0] == rows[1] {
        table.for_each(rows[0], dimension, |_, value| sum += value * value);
    } else {
        table.for_each(rows[0], dimension, |at, value| {
            sum += value * table.entry(rows[1], at)
        });
    }
    sum
}
