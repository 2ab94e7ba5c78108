//! The Polyak average of steps along feature rows, with no pass over `θ`.
//!
//! The average is `θ_n − lag/n`, where `lag = Σ (k − 1)·gain_k·ψ(x_k)`. A run adds each
//! `(k − 1)·gain_k` to its row's entry in a table, and the rows are seldom summed.

use std::ops::Range;

use super::BATCH_ROOM;
use super::edges::DenseRows;
use crate::memory::{Column, Place};
use crate::simulation::Simulation;
use surestep_sa::source::RankOneChain;
use surestep_simd::{Aligned, Arithmetic, InstructionSet, Isa, Vectorised, vectors};

/// The `f64` of feature rows that are summed for every run before the next are read.
const CACHED: usize = 1 << 11;

/// The steps between two folds. An entry grows with its row's mean error, and only the sum over
/// rows cancels that, so on a long run its rounding would swamp the average.
const FOLD_EVERY: u64 = 1 << 20;

/// The vectors of a lag that are summed together.
const TOGETHER: usize = 4;

/// Whether tables of at most `most_rows` save more than their sum costs, and stay small.
pub(super) fn pay(chain: &RankOneChain, plan: &Simulation<'_>, most_rows: usize) -> bool {
    let rows = chain.features().rows();
    rows <= most_rows && 2 * rows as u64 <= plan.steps && rows * plan.schedules.len() <= BATCH_ROOM
}

pub(super) struct Lags<'a> {
    /// They do not overlap.
    rows: &'a DenseRows,
    /// The runs that share a table, side by side.
    lanes: usize,
    tables: Aligned,
    /// Each run's lag, up to the last fold.
    sums: Aligned,
}

impl<'a> Lags<'a> {
    pub(super) fn new(rows: &'a DenseRows, runs: usize, lanes: usize) -> Self {
        Self {
            rows,
            lanes,
            tables: Aligned::zeros(runs * rows.count()),
            sums: Aligned::zeros(runs * rows.padded),
        }
    }

    /// The tables of these runs.
    #[inline(always)]
    pub(super) fn tables(&mut self, runs: Range<usize>) -> &mut [f64] {
        &mut self.tables[runs.start * self.rows.count()..runs.end * self.rows.count()]
    }

    /// Moves the tables into the sums, if it is time to after this many steps.
    pub(super) fn fold_if_due(&mut self, instructions: InstructionSet, done: u64) {
        if done > 0 && done.is_multiple_of(FOLD_EVERY) {
            self.fold(instructions);
            self.tables.fill(0.0);
        }
    }

    /// Adds the tables to the sums, as the last step leaves them.
    pub(super) fn fold(&mut self, instructions: InstructionSet) {
        instructions.run(self);
    }

    /// Writes a run's iterate, or once the tables are folded its average over the steps taken.
    #[inline(always)]
    pub(super) fn read(
        &self,
        run: usize,
        (thetas, place): (&[f64], Place),
        average_over: Option<u64>,
        out: Column<'_>,
    ) {
        match average_over {
            None => out.fill(|j| thetas[place.at(j)]),
            Some(steps) => {
                let lags = &self.sums[run * self.rows.padded..];
                out.fill(|j| thetas[place.at(j)] - lags[j] / steps as f64);
            }
        }
    }
}

impl Vectorised for &mut Lags<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let (count, width, lanes) = (self.rows.count(), self.rows.padded / S::WIDTH, self.lanes);
        let rows: &[S::f64s] = bytemuck::cast_slice(&self.rows.values[..count * self.rows.padded]);
        let chunk = (CACHED / self.rows.padded).max(16);
        for (index, rows) in rows.chunks(chunk * width).enumerate() {
            for (run, sum) in vectors::<S::f64s>(&mut self.sums)
                .chunks_exact_mut(width)
                .enumerate()
            {
                let table = &self.tables
                    [(run - run % lanes) * count + index * chunk * lanes + run % lanes..];
                let (whole, rest) = sum.as_chunks_mut::<TOGETHER>();
                for (part, sum) in whole.iter_mut().enumerate() {
                    add_rows(simd, sum, (&rows[part * TOGETHER..], width), (table, lanes));
                }
                for (part, sum) in rest.as_chunks_mut::<1>().0.iter_mut().enumerate() {
                    add_rows(
                        simd,
                        sum,
                        (&rows[whole.len() * TOGETHER + part..], width),
                        (table, lanes),
                    );
                }
            }
        }
    }
}

/// Adds the start of each row, times its weight. Each slice comes with the distance between its items.
#[inline(always)]
fn add_rows<S: Isa, const N: usize>(
    simd: S,
    out: &mut [S::f64s; N],
    (rows, width): (&[S::f64s], usize),
    (weights, lanes): (&[f64], usize),
) {
    let mut sum = *out;
    for (row, &weight) in rows.chunks(width).zip(weights.iter().step_by(lanes)) {
        for (sum, &entries) in sum.iter_mut().zip(&row[..N]) {
            *sum = simd.add_product(simd.splat(weight), entries, *sum);
        }
    }
    *out = sum;
}
