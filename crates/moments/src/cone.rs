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
    Cholesky::new(MatRef::from_column_major_slice(matrix, order, order)).is_ok()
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
