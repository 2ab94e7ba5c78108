//! The last features of a row that is just longer than a vector. Those of four replicas share one
//! vector, laid out as their gains are, so they cost far less than a second vector each.

use surestep_simd::{Aligned, Arithmetic, Isa, unrolled, vectors};

use crate::job::Job;
use crate::memory::Column;
use crate::random::{LANES, Outcome};

/// Whether a row of this dimension is a vector and a tail.
pub(super) fn has_tail(dimension: usize, width: usize) -> bool {
    (width + 1..=width + width / 4).contains(&dimension)
}

/// For each quad of runs, a vector of their iterates' tails and one of the sums of those.
pub(super) struct Tails {
    values: Aligned,
    width: usize,
}

impl Tails {
    pub(super) fn new(job: &Job<'_>) -> Self {
        let (width, runs) = (job.plan.instructions.width(), job.schedules() * LANES);
        let mut tails = Self {
            values: Aligned::zeros(runs / 2 * width),
            width,
        };
        for (run, (index, &error)) in (0..runs).flat_map(|run| {
            job.initial_error[width..]
                .iter()
                .enumerate()
                .map(move |entry| (run, entry))
        }) {
            let at = tails.at(run, index);
            tails.values[at] = error;
        }
        tails
    }

    /// Where a coordinate of a run's tail lies. Each half of a vector holds two runs.
    fn at(&self, run: usize, index: usize) -> usize {
        run / 4 * 2 * self.width + run % 4 / 2 * self.width / 2 + 2 * index + run % 2
    }

    pub(super) fn read(&self, run: usize, average_over: Option<u64>, out: Column<'_>) {
        out.fill(|index| match average_over {
            None => self.values[self.at(run, index)],
            Some(steps) => self.values[self.at(run, index) + self.width] / steps as f64,
        });
    }

    /// Those of the quads from this run on.
    #[inline(always)]
    pub(super) fn quads<S: Isa>(&mut self, run: usize) -> &mut [[S::f64s; 2]] {
        &mut vectors(&mut self.values)[run / 4..]
    }

    pub(super) fn flush_negligible(&mut self) {
        self.values.flush_negligible();
    }
}

/// Takes a quad's step on its tails. `rows` has half a vector for each outcome, in which the
/// entries of `v` and of `z` alternate. `gains` is given `size·(1 + vᵀθ̃)` over the tails alone.
///
/// # Safety
/// The outcomes are those of `rows`.
#[inline(always)]
pub(super) unsafe fn step<S: Isa>(
    simd: S,
    (rows, outcomes): (&[f64], [Outcome; 4]),
    [theta, total]: &mut [S::f64s; 2],
    size: S::f64s,
    gains: impl FnOnce(S::f64s) -> S::f64s,
) {
    let (half, mut four) = (S::WIDTH / 2, [rows; 4]);
    unrolled!(i < 4 => {
        let at = outcomes[i].index() * half;
        // SAFETY: as the caller vouches.
        four[i] = unsafe { rows.get_unchecked(at..at + half) };
    });
    let [regressors, directions] = simd.interleave_four(four);
    let products = simd.sum_interleaved(simd.mul(regressors, *theta));
    *theta = simd.add_product(
        gains(simd.add_product(products, size, size)),
        directions,
        *theta,
    );
    *total = simd.add(*total, *theta);
}
