//! The [lag](Average::Lag) of runs without a trace, at one multiply-add a step.
//!
//! Such a step moves `θ` along one row of features. So a run adds `(k − 1)·gain_k` to that row's
//! coefficient in a table of its own, and the rows are seldom summed.

use surestep_sa::source::RankOneChain;
use surestep_simd::{Aligned, Arithmetic, Isa, Vectorised, as_vectors, vectors};

use crate::batch::BATCH_ROOM;
use crate::dense_edges::{DenseEdges, rows_overlap};
use crate::job::Plan;
#[cfg(doc)]
use crate::memory::Average;
use crate::runs::Runs;

/// The steps between two sums of the rows. A coefficient grows with its row's mean error, and only
/// the sum over rows cancels that, so on a long run its rounding would swamp the average.
const SUM_EVERY: u64 = 1 << 20;

/// The `f64` of feature rows that are summed for every run before the next are read.
const SUMMED_TOGETHER: usize = 1 << 11;

/// The most rows, each of which has a coefficient in every run's table.
const MOST_ROWS: usize = 1 << 14;

/// Whether the tables serve this chain, and save more than their sum costs.
pub(crate) fn pay(chain: &RankOneChain, plan: &Plan<'_>) -> bool {
    let rows = chain.features().rows();
    chain.trace().is_none()
        && !rows_overlap(chain)
        && rows <= MOST_ROWS
        && 2 * rows as u64 <= plan.steps
        && rows * plan.schedules.len() <= BATCH_ROOM
}

/// The part of a batch's lags that has not been summed.
pub(crate) struct Lags<'a> {
    edges: &'a DenseEdges<'a>,
    /// By run, and then by row.
    pub(crate) coefficients: Aligned,
}

impl<'a> Lags<'a> {
    pub(crate) fn new(edges: &'a DenseEdges<'a>, runs: &Runs<'_>) -> Self {
        let layout = runs.arrangement;
        let count = layout.blocks * layout.replicas * edges.rows();
        Self {
            edges,
            coefficients: Aligned::zeros(count),
        }
    }

    /// It comes before each stretch, which follows `done` steps.
    pub(crate) fn sum_if_due(&mut self, runs: &mut Runs<'_>, done: u64) {
        if done > 0 && done.is_multiple_of(SUM_EVERY) {
            self.sum(runs);
        }
    }

    /// Adds each row, times its coefficient, to every run's lag.
    pub(crate) fn sum(&mut self, runs: &mut Runs<'_>) {
        runs.job.plan.instructions.run(SumRows(self, runs));
        self.coefficients.fill(0.0);
    }
}

struct SumRows<'a, 'b>(&'a Lags<'a>, &'a mut Runs<'b>);

impl Vectorised for SumRows<'_, '_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let SumRows(
            Lags {
                edges,
                coefficients,
            },
            runs,
        ) = self;
        let padded = edges.padded();
        let rows = &edges.values()[..edges.rows() * padded];
        let (_, lags) = runs.iterates.split::<f64>();
        let lags = vectors::<S::f64s>(lags);
        let count = padded / S::WIDTH;
        let together = (SUMMED_TOGETHER / padded).max(16);
        for (index, rows) in as_vectors(rows).chunks(together * count).enumerate() {
            let tables = coefficients.chunks_exact(edges.rows());
            for (lag, coefficients) in lags.chunks_exact_mut(count).zip(tables) {
                let coefficients = &coefficients[index * together..];
                let (whole, rest) = lag.as_chunks_mut::<8>();
                for (part, sums) in whole.iter_mut().enumerate() {
                    add_rows(simd, sums, &rows[8 * part..], count, coefficients);
                }
                for (j, sum) in (8 * whole.len()..).zip(rest.as_chunks_mut::<1>().0) {
                    add_rows(simd, sum, &rows[j..], count, coefficients);
                }
            }
        }
    }
}

/// Adds the first `N` vectors of each row, times its coefficient. Rows start `stride` apart.
#[inline(always)]
fn add_rows<S: Isa, const N: usize>(
    simd: S,
    out: &mut [S::f64s; N],
    rows: &[S::f64s],
    stride: usize,
    coefficients: &[f64],
) {
    let mut sums = *out;
    for (row, &coefficient) in rows.chunks(stride).zip(coefficients) {
        for (sum, &entries) in sums.iter_mut().zip(&row[..N]) {
            *sum = simd.add_product(simd.splat(coefficient), entries, *sum);
        }
    }
    *out = sums;
}
