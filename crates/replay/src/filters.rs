//! The block form for any number of long filters, with consecutive taps in the lanes.
//!
//! Both of its products are correlations, so each vector of samples that is loaded serves several sums.

use std::ops::Range;

use surestep_simd::{
    Aligned, Arithmetic, Bits, FourSums, Isa, LINE, Single, as_vectors, unrolled, vectors,
};

use crate::block::{Block, Overlaps, each_window};

/// The windows of a block: two of the widest vectors.
const BLOCK: usize = 16;

/// LMS filters that learn from the same windows, each with step sizes of its own.
#[derive(Clone, Debug)]
pub struct Filters {
    /// Where each input's weights lie among a filter's, oldest first. Zeros fill a block on each side.
    inputs: Vec<Range<usize>>,
    /// The numbers that a filter takes.
    stride: usize,
    weights: Aligned,
    /// `Σ (n − 1)·(θ_n − θ_{n−1})`, by which the sum of the iterates lags behind `n·θ_n`, if it is kept.
    lags: Option<Aligned>,
    steps: u64,
    overlaps: Overlaps<BLOCK>,
}

impl Filters {
    /// The most windows that are learned at a time.
    pub const BLOCK: usize = BLOCK;

    /// `count` filters with these `taps` on each input. They start from `theta0`, which lists one
    /// input after another, each with its newest sample first.
    pub fn new(taps: &[usize], theta0: &[f64], count: usize) -> Self {
        let mut stride = BLOCK;
        let mut inputs = Vec::new();
        for &taps in taps {
            inputs.push(stride..stride + taps);
            stride += taps.next_multiple_of(LINE) + BLOCK;
        }
        let mut weights = Aligned::zeros(count * stride);
        for filter in weights.chunks_mut(stride) {
            for (place, &weight) in places(&inputs).zip(theta0) {
                filter[place] = weight;
            }
        }
        Self {
            inputs,
            stride,
            weights,
            lags: None,
            steps: 0,
            overlaps: Overlaps::new(taps),
        }
    }

    /// The same filters, which also keep the [average](Self::average) of their iterates.
    #[must_use]
    pub fn averaged(self) -> Self {
        Self {
            lags: Some(Aligned::zeros(self.weights.len())),
            ..self
        }
    }

    /// Roughly the nanoseconds in which `count` filters learn from a window, with vectors of this width.
    pub fn nanoseconds(taps: &[usize], count: usize, averaged: bool, width: usize) -> f64 {
        let vectors: usize = taps.iter().map(|taps| taps.div_ceil(width) + 1).sum();
        let per_vector = if averaged { 0.42 } else { 0.3 };
        let shared = 2.0 * taps.len() as f64;
        shared + count as f64 * (3.0 + per_vector * vectors as f64)
    }

    /// The weights of the filter with this index, in the order of `theta0`.
    pub fn weights(&self, filter: usize) -> impl Iterator<Item = f64> {
        let weights = &self.weights[filter * self.stride..];
        places(&self.inputs).map(|place| weights[place])
    }

    /// The mean of a filter's weights after each step, if the filters are [`averaged`](Self::averaged).
    pub fn average(&self, filter: usize) -> Option<impl Iterator<Item = f64>> {
        let lags = &self.lags.as_ref()?[filter * self.stride..];
        let steps = self.steps.max(1) as f64;
        let pairs = self.weights(filter).zip(places(&self.inputs));
        Some(pairs.map(move |(weight, place)| weight - lags[place] / steps))
    }

    /// The squared distance of a filter's weights from those of the first of the `others`, which have
    /// the same taps.
    #[inline(always)]
    pub fn squared_distance<S: Isa>(&self, simd: S, filter: usize, others: &Self) -> f64 {
        let own = as_vectors::<S::f64s>(&self.weights[filter * self.stride..][..self.stride]);
        let mut sum = simd.splat(0.0);
        for (&own, &other) in own.iter().zip(as_vectors(&others.weights)) {
            let difference = simd.sub(own, other);
            sum = simd.add(sum, simd.mul(difference, difference));
        }
        simd.sum(sum)
    }

    /// Zeroes the weights that are on their way to becoming subnormal.
    pub fn flush_negligible(&mut self) {
        self.weights.flush_negligible();
    }

    /// Learns from a block. `sizes` gives the step size of each window for a filter's index, and `seen`
    /// is told each filter's a priori errors. Past the block's last window, both may be any finite number.
    ///
    /// # Panics
    /// If an input lacks the samples of a window, or the padding after them.
    #[inline(always)]
    pub fn learn<S: Isa>(
        &mut self,
        simd: S,
        block: &Block<'_, BLOCK>,
        sizes: impl Fn(usize) -> [f64; BLOCK],
        mut seen: impl FnMut(usize, &[f64; BLOCK]),
    ) {
        let overlaps = self.overlaps.of(simd, block);
        for (filter, weights) in self.weights.chunks_exact_mut(self.stride).enumerate() {
            let mut errors = block.desired;
            for (taps, samples) in self.inputs.iter().zip(block.inputs) {
                subtract_outputs(simd, weights, taps, &samples[block.first..], &mut errors);
            }
            let mut gains = block.weights;
            for (gain, size) in gains.iter_mut().zip(sizes(filter)) {
                *gain *= size;
            }
            correct(Single(simd), overlaps, &mut errors, &mut gains);
            seen(filter, &errors);
            let mut lagged = gains;
            for (window, gain) in lagged.iter_mut().enumerate() {
                *gain *= self.steps as f64 + window as f64;
            }
            for (taps, samples) in self.inputs.iter().zip(block.inputs) {
                let whole = taps.start..taps.end.next_multiple_of(S::WIDTH);
                let samples = &samples[block.first..];
                let weights = vectors(&mut weights[whole.clone()]);
                if let Some(lags) = &mut self.lags {
                    let lags = vectors(&mut lags[filter * self.stride..][whole.clone()]);
                    add_updates::<S, 2, 4>(simd, [weights, lags], samples, [&gains, &lagged]);
                } else {
                    add_updates::<S, 1, 8>(simd, [weights], samples, [&gains]);
                }
                if let Some(last) = weights.last_mut() {
                    *last = simd.and(*last, simd.mask_of_last(taps.len()));
                }
            }
        }
        self.steps += block.len as u64;
    }
}

/// Where each weight lies, in the user's order.
fn places(inputs: &[Range<usize>]) -> impl Iterator<Item = usize> {
    inputs.iter().flat_map(|taps| taps.clone().rev())
}

/// Subtracts from each of a block's `errors` the output of the weights at these `taps`.
#[inline(always)]
fn subtract_outputs<S: Isa>(
    simd: S,
    weights: &[f64],
    taps: &Range<usize>,
    samples: &[f64],
    errors: &mut [f64; BLOCK],
) {
    let together = BLOCK.min(S::REGISTER_COUNT / 2);
    let margin = together - S::WIDTH;
    let weights = &weights[taps.start - margin..taps.end.next_multiple_of(S::WIDTH) + margin];
    let weights = as_vectors::<S::f64s>(weights);
    let reuses = together / S::WIDTH;
    for (part, errors) in errors.chunks_exact_mut(together).enumerate() {
        let mut sums = [simd.splat(0.0); BLOCK];
        let mut samples = &samples[part * together..];
        for group in weights.windows(reuses) {
            let span = &samples[..2 * S::WIDTH - 1];
            unrolled!(shift < S::WIDTH => {
                let shifted = simd.load(span, shift);
                for reuse in 0..reuses {
                    let sum = &mut sums[shift + reuse * S::WIDTH];
                    *sum = simd.add_product(group[reuses - 1 - reuse], shifted, *sum);
                }
            });
            samples = &samples[S::WIDTH..];
        }
        unrolled!(four < 4 => {
            if 4 * four < together {
                let mut outputs = FourSums::default();
                simd.sum_four(sums.as_chunks().0[four], simd.splat(1.0), &mut outputs);
                for index in 0..4 {
                    let output = [simd.splat_sum(&outputs, index)];
                    errors[4 * four + index] -= bytemuck::cast_slice::<_, f64>(&output)[0];
                }
            }
        });
    }
}

/// Corrects each error for the updates before it in the block, and multiplies each gain by its error.
#[inline(always)]
#[expect(
    clippy::reversed_empty_ranges,
    reason = "the last windows have no later ones"
)]
fn correct<S: Isa>(
    one: Single<S>,
    overlaps: &[[f64; BLOCK]; BLOCK],
    errors: &mut [f64; BLOCK],
    gains: &mut [f64; BLOCK],
) {
    each_window!(window < BLOCK => {
        // The next error need not wait for the gain.
        if let Some(next) = errors.get(window + 1) {
            let share = overlaps[window][1] * gains[window];
            errors[window + 1] = one.sub_product(share, errors[window], *next);
        }
        gains[window] *= errors[window];
        for later in window + 2..BLOCK {
            let overlap = overlaps[window][later - window];
            errors[later] = one.sub_product(overlap, gains[window], errors[later]);
        }
    });
}

/// Adds each of a block's windows, times its gain, to each of the `targets`, `TILE` vectors at a time.
#[inline(always)]
fn add_updates<S: Isa, const TARGETS: usize, const TILE: usize>(
    simd: S,
    mut targets: [&mut [S::f64s]; TARGETS],
    samples: &[f64],
    gains: [&[f64; BLOCK]; TARGETS],
) {
    let len = targets[0].len();
    for tile in 0..len / TILE {
        add_to_tile::<S, TARGETS, TILE>(simd, &mut targets, tile * TILE, samples, gains);
    }
    for first in len - len % TILE..len {
        add_to_tile::<S, TARGETS, 1>(simd, &mut targets, first, samples, gains);
    }
}

#[inline(always)]
fn add_to_tile<S: Isa, const TARGETS: usize, const TILE: usize>(
    simd: S,
    targets: &mut [&mut [S::f64s]; TARGETS],
    first: usize,
    samples: &[f64],
    gains: [&[f64; BLOCK]; TARGETS],
) {
    let span = &samples[first * S::WIDTH..][..TILE * S::WIDTH + BLOCK - 1];
    let mut sums = [[simd.splat(0.0); TILE]; TARGETS];
    for (sums, target) in sums.iter_mut().zip(&*targets) {
        sums.copy_from_slice(&target[first..][..TILE]);
    }
    for shift in 0..S::WIDTH {
        unrolled!(part < BLOCK / S::WIDTH => {
            let window = shift + part * S::WIDTH;
            for (sums, gains) in sums.iter_mut().zip(gains) {
                let gain = simd.splat(gains[window]);
                for (index, sum) in sums.iter_mut().enumerate() {
                    let shifted = simd.load(span, shift + (part + index) * S::WIDTH);
                    *sum = simd.add_product(gain, shifted, *sum);
                }
            }
        });
    }
    for (sums, target) in sums.iter().zip(targets) {
        target[first..][..TILE].copy_from_slice(sums);
    }
}
