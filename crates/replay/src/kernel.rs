//! The block form of LMS that gives the same numbers as the plain one (Benesty and Duhamel, 1992).
//!
//! Within a block, the weights stay as they were. Each output is then corrected for the block's earlier
//! updates through the inner products of the windows, which every step size shares. What is left is two
//! matrix products, with a step size in each lane.

use surestep_sa::Schedule;
use surestep_simd::{Aligned, Arithmetic, Isa, Vectorised, vectors};

use crate::passage::{Passage, Replayed};

/// The windows of a block. Eight sums hide the latency of a multiply-add and fit in AVX2's registers.
pub(crate) const BLOCK: usize = 8;
/// The taps that are taken together, so that each sample is loaded once for all of them.
const TAPS_AT_ONCE: usize = 4;
/// The fewest windows whose inner products are prepared at a time.
const SHORTEST_CHUNK: usize = 512;

/// The inner products of a window with itself and with the next seven.
type Overlaps = [f64; BLOCK];

pub(crate) struct Pass<'a> {
    pub passages: &'a [Passage<'a>],
    pub theta0: &'a [f64],
    pub windows: usize,
    pub stretch: usize,
    /// At most one for each lane.
    pub schedules: &'a [Schedule],
    pub cancelled: &'a (dyn Fn() -> bool + Sync),
}

/// Consecutive windows, followed by zeros so that the last block is whole.
struct Chunk {
    inputs: Vec<Vec<f64>>,
    desired: Vec<f64>,
    weights: Vec<f64>,
    overlaps: Vec<Overlaps>,
}

impl Chunk {
    #[inline(always)]
    fn fill(&mut self, passage: &Passage<'_>, first: usize, windows: usize) {
        let padded = windows.next_multiple_of(BLOCK);
        let copy = |from: &[f64], to: &mut Vec<f64>, len: usize| {
            to.clear();
            to.extend_from_slice(from);
            to.resize(len, 0.0);
        };
        copy(
            &passage.desired[first..][..windows],
            &mut self.desired,
            padded,
        );
        match passage.weights {
            Some(weights) => copy(&weights[first..][..windows], &mut self.weights, padded),
            None => self
                .weights
                .splice(.., (0..padded).map(|n| f64::from(n < windows)))
                .for_each(drop),
        }
        self.overlaps.clear();
        self.overlaps.resize(padded, [0.0; BLOCK]);
        for ((samples, input), taps) in self
            .inputs
            .iter_mut()
            .zip(&passage.inputs)
            .zip(passage.taps())
        {
            copy(
                &input[first..][..windows + taps - 1],
                samples,
                padded + 2 * taps + BLOCK,
            );
            add_overlaps(samples, taps, &mut self.overlaps);
        }
    }
}

/// Adds the inner products of each window with the next ones, in `O(1)` a window.
///
/// Each is a sum up to a multiple of `taps` and a sum from there on. Nothing is subtracted, so a loud
/// passage leaves no rounding in a quiet one.
#[inline(always)]
fn add_overlaps(samples: &[f64], taps: usize, overlaps: &mut [Overlaps]) {
    #[inline(always)]
    fn add(sum: &mut Overlaps, scale: f64, terms: &[f64]) {
        let terms = &terms[..BLOCK];
        for lag in 0..BLOCK {
            sum[lag] += scale * terms[lag];
        }
    }
    for (index, windows) in overlaps.chunks_mut(taps).enumerate() {
        let samples = &samples[index * taps..];
        let mut head = [0.0; BLOCK];
        for at in (0..taps).rev() {
            add(&mut head, samples[at], &samples[at..]);
            if let Some(window) = windows.get_mut(at) {
                add(window, 1.0, &head);
            }
        }
        let mut tail = [0.0; BLOCK];
        for (window, at) in windows.iter_mut().zip(taps..) {
            add(window, 1.0, &tail);
            add(&mut tail, samples[at], &samples[at..]);
        }
    }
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

impl Vectorised<Vec<Replayed>> for Pass<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) -> Vec<Replayed> {
        let Self {
            schedules,
            cancelled,
            stretch,
            ..
        } = self;
        let taps: Vec<usize> = self.passages[0].taps().collect();
        let order = oldest_first(&taps);
        let mut theta = Aligned::zeros(order.len() * S::WIDTH);
        for (weight, &index) in vectors(&mut theta).iter_mut().zip(&order) {
            *weight = simd.splat(self.theta0[index]);
        }
        let mut energies = Aligned::zeros(self.windows.div_ceil(stretch) * S::WIDTH);
        let mut peak = simd.splat(0.0);
        let varies = schedules
            .iter()
            .any(|schedule| schedule.as_constant().is_none());
        let mut sizes = Aligned::zeros(BLOCK * S::WIDTH);
        let longest = order.len().max(SHORTEST_CHUNK).next_multiple_of(BLOCK);
        let mut chunk = Chunk {
            inputs: vec![Vec::new(); taps.len()],
            desired: Vec::new(),
            weights: Vec::new(),
            overlaps: Vec::new(),
        };
        let mut done = 0;
        for passage in self.passages {
            let length = passage.desired.len().min(self.windows - done);
            for first in (0..length).step_by(longest).take_while(|_| !cancelled()) {
                let windows = longest.min(length - first);
                chunk.fill(passage, first, windows);
                for at in (0..windows).step_by(BLOCK) {
                    if varies || done == 0 {
                        write_sizes(schedules, done, &mut sizes, S::WIDTH);
                    }
                    let mut errors = [simd.splat(0.0); BLOCK];
                    for (error, &desired) in errors.iter_mut().zip(&chunk.desired[at..at + BLOCK]) {
                        *error = simd.splat(desired);
                    }
                    let mut start = 0;
                    for (samples, &taps) in chunk.inputs.iter().zip(&taps) {
                        subtract_outputs(
                            simd,
                            &vectors(&mut theta)[start..start + taps],
                            &samples[at..],
                            &mut errors,
                        );
                        start += taps;
                    }
                    let weights = &chunk.weights[at..at + BLOCK];
                    let overlaps = &chunk.overlaps[at..at + BLOCK];
                    let mut gains = errors;
                    for window in 0..BLOCK {
                        let size = simd.mul(
                            simd.load(&sizes, window * S::WIDTH),
                            simd.splat(weights[window]),
                        );
                        gains[window] = simd.mul(size, errors[window]);
                        for later in 0..BLOCK {
                            if later > window {
                                let overlap = simd.splat(overlaps[window][later - window]);
                                errors[later] =
                                    simd.sub_product(overlap, gains[window], errors[later]);
                            }
                        }
                    }
                    let mut start = 0;
                    for (samples, &taps) in chunk.inputs.iter().zip(&taps) {
                        add_updates(
                            simd,
                            &mut vectors(&mut theta)[start..start + taps],
                            &samples[at..],
                            &gains,
                        );
                        start += taps;
                    }
                    let real = BLOCK.min(windows - at);
                    let energy = &mut vectors(&mut energies)[done / stretch];
                    for (window, &error) in errors.iter().enumerate() {
                        let square = simd.mul(error, error);
                        if window < real {
                            *energy = simd.add(*energy, square);
                            peak = simd.max(peak, square);
                        }
                    }
                    done += real;
                }
            }
        }
        let mut peaks = Aligned::zeros(S::WIDTH);
        vectors(&mut peaks)[0] = peak;
        let read = |lane: usize| {
            let of_lane = |values: &[f64]| -> Vec<f64> {
                values
                    .iter()
                    .skip(lane)
                    .step_by(S::WIDTH)
                    .copied()
                    .collect()
            };
            let energies = of_lane(&energies);
            let total: f64 = energies.iter().sum();
            let theta = of_lane(&theta);
            let or_overflow = |value: f64| {
                if total.is_finite() {
                    value
                } else {
                    f64::INFINITY
                }
            };
            Replayed {
                mean_squared_error: or_overflow(total / self.windows as f64),
                largest_error: or_overflow(peaks[lane].sqrt()),
                energies,
                // Reversing each input's taps is its own inverse.
                weights: order.iter().map(|&index| theta[index]).collect(),
            }
        };
        (0..schedules.len()).map(read).collect()
    }
}

/// The user's index of each weight, when each input's taps are listed oldest first.
fn oldest_first(taps: &[usize]) -> Vec<usize> {
    let mut order = Vec::new();
    for &taps in taps {
        order.extend((order.len()..order.len() + taps).rev());
    }
    order
}

/// The step sizes of the block that follows `done` windows, with a schedule in each lane.
fn write_sizes(schedules: &[Schedule], done: usize, sizes: &mut [f64], lanes: usize) {
    for (row, n) in sizes.chunks_mut(lanes).zip(done as u64 + 1..) {
        for (size, schedule) in row.iter_mut().zip(schedules) {
            *size = schedule.step(n);
        }
    }
}
