//! One pass over `θ` that ends a step and starts the next.
//!
//! A stretch of `n` steps takes `n + 1` passes: the first has no gain, and the last one's error
//! is not used.

use crate::simulate::simd::Arithmetic;
use crate::simulate::step_sizes::Stretch;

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
