//! The block form for as many filters as a vector has lanes, with one in each.

use surestep_simd::{Aligned, Arithmetic, Isa, LINE, vectors};

use crate::block::{Block, Overlaps};

/// The windows of a block. Eight sums hide the latency of a multiply-add and fit in AVX2's registers.
pub(crate) const BLOCK: usize = 8;
/// The taps that are taken together, so that each sample is loaded once for all of them.
const TAPS_AT_ONCE: usize = 4;

/// The step size of each lane.
pub(crate) type Sizes = [f64; LINE];

pub(crate) struct InLanes<'a> {
    taps: &'a [usize],
    lanes: usize,
    /// A vector for each tap of each input, oldest first.
    weights: Aligned,
    overlaps: Overlaps<BLOCK>,
}

impl<'a> InLanes<'a> {
    pub(crate) fn new(taps: &'a [usize], theta0: &[f64], lanes: usize) -> Self {
        let mut weights = Aligned::zeros(theta0.len() * lanes);
        for (weight, index) in weights.chunks_mut(lanes).zip(reversed(taps)) {
            weight.fill(theta0[index]);
        }
        Self {
            taps,
            lanes,
            weights,
            overlaps: Overlaps::new(taps),
        }
    }

    /// Roughly the nanoseconds in which all lanes learn from a window.
    pub(crate) fn nanoseconds(taps: &[usize]) -> f64 {
        3.0 + taps
            .iter()
            .map(|&taps| 1.0 + 0.28 * taps as f64)
            .sum::<f64>()
    }

    /// The weights of a lane, in the order of `theta0`.
    pub(crate) fn weights(&self, lane: usize) -> Vec<f64> {
        let weight = |index: usize| self.weights[index * self.lanes + lane];
        reversed(self.taps).map(weight).collect()
    }

    /// Learns from a block, and returns the a priori errors.
    #[inline(always)]
    pub(crate) fn learn<S: Isa>(
        &mut self,
        simd: S,
        block: &Block<'_, BLOCK>,
        sizes: &[Sizes; BLOCK],
    ) -> [S::f64s; BLOCK] {
        let overlaps = self.overlaps.of(simd, block);
        let weights = vectors(&mut self.weights);
        let mut errors = [simd.splat(0.0); BLOCK];
        for (error, desired) in errors.iter_mut().zip(block.desired) {
            *error = simd.splat(desired);
        }
        let mut start = 0;
        for (samples, &taps) in block.inputs.iter().zip(self.taps) {
            let samples = &samples[block.first..];
            subtract_outputs(simd, &weights[start..][..taps], samples, &mut errors);
            start += taps;
        }
        let mut gains = errors;
        for window in 0..BLOCK {
            let weight = simd.splat(block.weights[window]);
            let size = simd.mul(simd.load(&sizes[window], 0), weight);
            gains[window] = simd.mul(size, errors[window]);
            for later in 0..BLOCK {
                if later > window {
                    let overlap = simd.splat(overlaps[window][later - window]);
                    errors[later] = simd.sub_product(overlap, gains[window], errors[later]);
                }
            }
        }
        let mut start = 0;
        for (samples, &taps) in block.inputs.iter().zip(self.taps) {
            let samples = &samples[block.first..];
            add_updates(simd, &mut weights[start..][..taps], samples, &gains);
            start += taps;
        }
        errors
    }
}

/// The indices of the weights with each input's taps reversed, which is its own inverse.
fn reversed(taps: &[usize]) -> impl Iterator<Item = usize> {
    let mut end = 0;
    taps.iter().flat_map(move |taps| {
        end += taps;
        (end - taps..end).rev()
    })
}

/// Subtracts from each of a block's `errors` the output of these weights, oldest sample first.
#[inline(always)]
fn subtract_outputs<S: Isa>(
    simd: S,
    theta: &[S::f64s],
    samples: &[f64],
    errors: &mut [S::f64s; BLOCK],
) {
    let (groups, rest) = theta.as_chunks::<TAPS_AT_ONCE>();
    let spans = samples
        .windows(BLOCK + TAPS_AT_ONCE - 1)
        .step_by(TAPS_AT_ONCE);
    for (group, span) in groups.iter().zip(spans) {
        for tap in 0..TAPS_AT_ONCE {
            for window in 0..BLOCK {
                errors[window] =
                    simd.sub_product(simd.splat(span[tap + window]), group[tap], errors[window]);
            }
        }
    }
    for (&weight, span) in rest
        .iter()
        .zip(samples[theta.len() - rest.len()..].windows(BLOCK))
    {
        for window in 0..BLOCK {
            errors[window] = simd.sub_product(simd.splat(span[window]), weight, errors[window]);
        }
    }
}

/// Adds each of a block's windows, times its gain, to the weights.
#[inline(always)]
fn add_updates<S: Isa>(simd: S, theta: &mut [S::f64s], samples: &[f64], gains: &[S::f64s; BLOCK]) {
    let whole = theta.len() - theta.len() % TAPS_AT_ONCE;
    let (groups, rest) = theta.as_chunks_mut::<TAPS_AT_ONCE>();
    let spans = samples
        .windows(BLOCK + TAPS_AT_ONCE - 1)
        .step_by(TAPS_AT_ONCE);
    for (group, span) in groups.iter_mut().zip(spans) {
        let mut sums = *group;
        for window in 0..BLOCK {
            for tap in 0..TAPS_AT_ONCE {
                sums[tap] =
                    simd.add_product(simd.splat(span[tap + window]), gains[window], sums[tap]);
            }
        }
        *group = sums;
    }
    for (weight, span) in rest.iter_mut().zip(samples[whole..].windows(BLOCK)) {
        for window in 0..BLOCK {
            *weight = simd.add_product(simd.splat(span[window]), gains[window], *weight);
        }
    }
}
