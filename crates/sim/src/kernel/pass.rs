//! One pass over `θ` that ends a step and starts the next.
//!
//! A stretch of `n` steps takes `n + 1` passes: the first has no gain, and the last one's error
//! is not used.

use surestep_simd::Arithmetic;

use crate::step_sizes::Stretch;

/// The steps, as indices in the stretch, that pass `k` ends and starts, and whether it adds to the
/// sum of the iterates.
#[inline(always)]
pub(super) fn steps_of_pass(stretch: &Stretch<'_>, k: usize) -> (usize, usize, bool) {
    (
        k.saturating_sub(1),
        k.min(stretch.len - 1),
        k > 0 && stretch.is_even(k - 1),
    )
}

/// Adds `gain·z` to `theta`, and returns `error − v·theta` lane by lane. `entries` gives the
/// entries of `z` and `v` at each index in turn.
#[inline(always)]
pub(super) fn pass<A: Arithmetic>(
    simd: A,
    theta: &mut [A::V],
    total: Option<&mut [A::V]>,
    gain: A::V,
    mut error: A::V,
    mut entries: impl FnMut(usize) -> (A::V, A::V),
) -> A::V {
    if let Some(total) = total {
        for (j, (theta, total)) in theta.iter_mut().zip(total).enumerate() {
            let ((direction, regressor), before) = (entries(j), *theta);
            *theta = simd.add_product(gain, direction, before);
            error = simd.sub_product(regressor, *theta, error);
            *total = simd.add(*total, simd.add(before, *theta));
        }
    } else {
        for (j, theta) in theta.iter_mut().enumerate() {
            let (direction, regressor) = entries(j);
            *theta = simd.add_product(gain, direction, *theta);
            error = simd.sub_product(regressor, *theta, error);
        }
    }
    error
}

/// Calls `pass` with the index of each step, and whether the step before it in the stretch, which
/// the pass ends, adds to the sum of the iterates. That is a constant in each inlined copy.
#[inline(always)]
pub(super) fn alternate(stretch: &Stretch<'_>, mut pass: impl FnMut(usize, bool)) {
    debug_assert!(stretch.len == 1 || !stretch.is_even(0));
    pass(0, false);
    let mut index = 1;
    while index < stretch.len {
        pass(index, false);
        if index + 1 == stretch.len {
            break;
        }
        pass(index + 1, true);
        index += 2;
    }
}

/// `theta += gain·direction`. With a `total`, both the old and the new `theta` are added to it.
#[inline(always)]
pub(super) fn update<A: Arithmetic>(
    simd: A,
    theta: &mut A::V,
    total: Option<&mut A::V>,
    gain: A::V,
    direction: A::V,
) {
    if let Some(total) = total {
        let sum = simd.add(*total, *theta);
        *theta = simd.add_product(gain, direction, *theta);
        *total = simd.add(sum, *theta);
    } else {
        *theta = simd.add_product(gain, direction, *theta);
    }
}

/// Calls `pass` for each pass of a stretch, with what [`steps_of_pass`] returns. Whether the pass
/// adds to the sum of the iterates is a constant in each inlined copy.
#[inline(always)]
pub(super) fn passes(stretch: &Stretch<'_>, mut pass: impl FnMut(usize, usize, bool)) {
    for k in 0..stretch.len + 1 {
        match steps_of_pass(stretch, k) {
            (ended, started, true) => pass(ended, started, true),
            (ended, started, false) => pass(ended, started, false),
        }
    }
}
