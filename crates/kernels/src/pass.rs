//! One pass over `θ` that ends a step and starts the next.
//!
//! A stretch of `n` steps takes `n + 1` passes: the first has no gain, and the last one's error
//! is not used.

use surestep_simd::Arithmetic;

use crate::step_sizes::Stretch;

/// Calls `pass` with the index of each step, and whether the step before it in the stretch, which
/// the pass ends, adds to the sum of the iterates. That is a constant in each inlined copy.
#[inline(always)]
pub(crate) fn alternate(stretch: &Stretch<'_>, mut pass: impl FnMut(usize, bool)) {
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
pub(crate) fn update<A: Arithmetic>(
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

/// Calls `pass` for each pass of a stretch, with the indices of the steps that it ends and starts,
/// and whether it adds to the sum of the iterates. The last pass starts the step after the stretch.
#[inline(always)]
pub(crate) fn passes(stretch: &Stretch<'_>, mut pass: impl FnMut(Option<usize>, usize, bool)) {
    pass(None, 0, false);
    // With no branch between these two, the iterates keep their registers.
    for pair in 0..stretch.len / 2 {
        pass(Some(2 * pair), 2 * pair + 1, false);
        pass(Some(2 * pair + 1), 2 * pair + 2, true);
    }
    if stretch.len % 2 == 1 {
        // A stretch that begins with an even step of the run has only that step.
        pass(Some(stretch.len - 1), stretch.len, stretch.is_even(0));
    }
}
