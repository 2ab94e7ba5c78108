//! Positive definiteness, state by state.

use std::ops::Range;

use rayon::prelude::*;
use surestep_linalg::{Cholesky, MatRef};
use surestep_simd::{InstructionSet, Isa, Vectorised};

use crate::operator::Operator;

/// The states in one task. It is fixed, so that results do not depend on the threads.
const STATES_PER_TASK: usize = 128;

/// Whether the symmetric `matrix` surely exceeds `margin·I`. It is overwritten.
///
/// A floating-point Cholesky factorisation that completes is exact for a matrix within
/// `(n + 1)·ε·trace` of the one given, so twice that is taken off first.
pub(crate) fn exceeds(matrix: &mut [f64], order: usize, margin: f64) -> bool {
    let diagonal = matrix.iter().step_by(order + 1);
    let trace: f64 = diagonal.map(|entry| entry.abs()).sum();
    for entry in matrix.iter_mut().step_by(order + 1) {
        *entry -= margin + 2.0 * (order + 1) as f64 * f64::EPSILON * trace;
    }
    // At small orders the library's loops and allocation cost more than the arithmetic.
    match order {
        ..=4 => Small::<4>(matrix, order).factors(),
        5..=8 => InstructionSet::best().run(Small::<8>(matrix, order)),
        9..=16 => InstructionSet::best().run(Small::<16>(matrix, order)),
        _ => Cholesky::new(MatRef::from_column_major_slice(matrix, order, order)).is_ok(),
    }
}

/// A symmetric matrix, and its order of at most `N`.
struct Small<'a, const N: usize>(&'a [f64], usize);

impl<const N: usize> Small<'_, N> {
    /// Whether the factorisation without square roots completes. It has the same bound on its
    /// rounding, and a NaN or an infinity ends up in a pivot.
    #[inline(always)]
    fn factors(self) -> bool {
        let Self(matrix, order) = self;
        let mut rows = [[0.0; N]; N];
        for (row, entries) in rows.iter_mut().zip(matrix.chunks_exact(order.max(1))) {
            for (j, entry) in row.iter_mut().enumerate() {
                *entry = entries.get(j).copied().unwrap_or(0.0);
            }
        }
        let mut positive = true;
        for k in 0..order.min(N) {
            let (done, rest) = rows[..order].split_at_mut(k + 1);
            let mut scaled = done[k];
            scaled.iter_mut().for_each(|entry| *entry /= done[k][k]);
            positive &= done[k][k] > 0.0 && done[k][k].is_normal();
            // Whole rows are quicker, and the entries left of the diagonal are never used.
            for (row, &multiplier) in rest.iter_mut().zip(&done[k][k + 1..]) {
                (0..N).for_each(|i| row[i] -= multiplier * scaled[i]);
            }
        }
        positive
    }
}

impl<const N: usize> Vectorised<bool> for Small<'_, N> {
    #[inline(always)]
    fn run<S: Isa>(self, _: S) -> bool {
        self.factors()
    }
}

/// The states, in groups that can be tested in parallel.
pub(crate) fn tasks(operator: &Operator) -> impl ParallelIterator<Item = Range<usize>> {
    let states = operator.states();
    let firsts = (0..states).into_par_iter().step_by(STATES_PER_TASK);
    firsts.map(move |first| first..states.min(first + STATES_PER_TASK))
}

/// Whether `test(state, scratch)` holds at every state.
pub(crate) fn at_all_states(
    operator: &Operator,
    test: impl Fn(usize, &mut [Vec<f64>; 2]) -> bool + Sync,
) -> bool {
    tasks(operator).all(|mut states| {
        let mut scratch = Default::default();
        states.all(|state| test(state, &mut scratch))
    })
}

/// Whether every one of the `blocks` is surely inside its cone.
pub(crate) fn is_positive(operator: &Operator, blocks: &[f64]) -> bool {
    at_all_states(operator, |state, [scratch, _]| {
        let order = operator.gram(blocks, state, scratch);
        exceeds(scratch, order, 0.0)
    })
}

#[cfg(test)]
mod tests {
    use super::exceeds;

    #[test]
    fn the_margin_is_judged_against_the_least_eigenvalue() {
        // The second-difference matrix has the least eigenvalue 2 − 2·cos(π/(n + 1)).
        for order in 1..=18usize {
            let entry = |at: usize| [2.0, -1.0, 0.0][(at / order).abs_diff(at % order).min(2)];
            let matrix: Vec<f64> = (0..order * order).map(entry).collect();
            let least = 2.0 - 2.0 * (std::f64::consts::PI / (order + 1) as f64).cos();
            assert!(exceeds(&mut matrix.clone(), order, least - 1e-12));
            assert!(!exceeds(&mut matrix.clone(), order, least));
            for bad in [f64::NAN, f64::INFINITY] {
                let mut spoilt = matrix.clone();
                spoilt[order - 1] = bad;
                spoilt[order * (order - 1)] = bad;
                assert!(!exceeds(&mut spoilt, order, 0.0));
            }
        }
    }
}
