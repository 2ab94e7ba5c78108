//! Positive definiteness, state by state.

use rayon::prelude::*;
use surestep_linalg::{Cholesky, MatRef};

use crate::operator::Operator;

/// The states in one task. It is fixed, so that results do not depend on the threads.
pub(crate) const STATES_PER_TASK: usize = 128;

/// Whether the symmetric `matrix` surely exceeds `margin·I`. It is overwritten.
///
/// A floating-point Cholesky factorisation that completes is exact for a matrix within
/// `(n + 1)·ε·trace` of the one given, so twice that is taken off first.
pub(crate) fn exceeds(matrix: &mut [f64], order: usize, margin: f64) -> bool {
    let trace: f64 = matrix
        .iter()
        .step_by(order + 1)
        .map(|entry| entry.abs())
        .sum();
    let shift = margin + 2.0 * (order + 1) as f64 * f64::EPSILON * trace;
    matrix
        .iter_mut()
        .step_by(order + 1)
        .for_each(|entry| *entry -= shift);
    // At small orders the loops and the factor's allocation cost more than the arithmetic.
    match order {
        ..=4 => factors::<4>(matrix, order),
        5..=8 => factors::<8>(matrix, order),
        _ => Cholesky::new(MatRef::from_column_major_slice(matrix, order, order)).is_ok(),
    }
}

/// Whether the factorisation without square roots completes, for an `order` of at most `N`. It has
/// the same bound on its rounding, and a NaN or an infinity ends up in a pivot.
fn factors<const N: usize>(matrix: &[f64], order: usize) -> bool {
    let entry = |i: usize, j: usize| {
        if i.max(j) < order {
            matrix[j * order + i]
        } else {
            f64::from(i == j)
        }
    };
    let mut columns = [[0.0; N]; N];
    for (j, column) in columns.iter_mut().enumerate() {
        (j..N).for_each(|i| column[i] = entry(i, j));
    }
    let mut positive = true;
    for k in 0..N {
        let column = columns[k];
        positive &= column[k] > 0.0 && column[k].is_normal();
        for j in k + 1..N {
            let multiplier = column[j] / column[k];
            (j..N).for_each(|i| columns[j][i] -= column[i] * multiplier);
        }
    }
    positive
}

/// Whether `test(state, scratch)` holds at every state.
pub(crate) fn at_all_states(
    operator: &Operator,
    test: impl Fn(usize, &mut [Vec<f64>; 2]) -> bool + Sync,
) -> bool {
    let states = operator.states();
    (0..states.div_ceil(STATES_PER_TASK))
        .into_par_iter()
        .all(|task| {
            let mut scratch = Default::default();
            (task * STATES_PER_TASK..states)
                .take(STATES_PER_TASK)
                .all(|state| test(state, &mut scratch))
        })
}

/// Whether every block of `family` exceeds `margin·I`.
pub(crate) fn is_positive(operator: &Operator, family: &[f64], margin: f64) -> bool {
    at_all_states(operator, |state, [scratch, _]| {
        let order = operator.gram(family, state, scratch);
        exceeds(scratch, order, margin)
    })
}

#[cfg(test)]
mod tests {
    use super::exceeds;

    #[test]
    fn the_margin_is_judged_against_the_least_eigenvalue() {
        // The second-difference matrix has the least eigenvalue 2 − 2·cos(π/(n + 1)).
        for order in 1..=10usize {
            let entry = |at: usize| [2.0, -1.0, 0.0][(at / order).abs_diff(at % order).min(2)];
            let matrix: Vec<f64> = (0..order * order).map(entry).collect();
            let least = 2.0 - 2.0 * (std::f64::consts::PI / (order + 1) as f64).cos();
            assert!(exceeds(&mut matrix.clone(), order, least - 1e-12));
            assert!(!exceeds(&mut matrix.clone(), order, least));
            for bad in [f64::NAN, f64::INFINITY] {
                let mut spoilt = matrix.clone();
                (spoilt[order - 1], spoilt[order * (order - 1)]) = (bad, bad);
                assert!(!exceeds(&mut spoilt, order, 0.0));
            }
        }
    }
}
