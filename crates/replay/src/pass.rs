//! One pass through a recording's windows, a block at a time, under a few schedules.

use surestep_sa::Schedule;
use surestep_simd::{Arithmetic, Isa, Vectorised};

use crate::block::{Block, PADDING};
use crate::filters::Filters;
use crate::in_lanes::{self, InLanes};
use crate::passage::{Passage, Replayed};

/// The windows whose samples are copied at a time, so that they can be padded.
const CHUNK: usize = 8192;

pub(crate) struct Pass<'a> {
    pub passages: &'a [Passage<'a>],
    /// Those of each input.
    pub taps: &'a [usize],
    pub theta0: &'a [f64],
    pub windows: usize,
    pub stretch: usize,
    /// At most one for each lane.
    pub schedules: &'a [Schedule],
    pub cancelled: &'a (dyn Fn() -> bool + Sync),
}

impl Vectorised<Vec<Replayed>> for Pass<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) -> Vec<Replayed> {
        let apart = Filters::nanoseconds(self.taps, self.schedules.len(), false, S::WIDTH);
        if apart < InLanes::nanoseconds(self.taps) {
            self.with_taps_in_lanes(simd)
        } else {
            self.with_schedules_in_lanes(simd)
        }
    }
}

impl Pass<'_> {
    #[inline(always)]
    fn with_schedules_in_lanes<S: Isa>(&self, simd: S) -> Vec<Replayed> {
        let mut filters = InLanes::new(self.taps, self.theta0, S::WIDTH);
        let mut energies = vec![simd.splat(0.0); self.windows.div_ceil(self.stretch)];
        let mut peak = simd.splat(0.0);
        self.for_each_block(
            #[inline(always)]
            |block, sizes, done| {
                let errors = filters.learn(simd, block, sizes);
                let energy = &mut energies[done / self.stretch];
                for (window, &error) in errors.iter().enumerate() {
                    let square = simd.mul(error, error);
                    if window < block.len {
                        *energy = simd.add(*energy, square);
                        peak = simd.max(peak, square);
                    }
                }
            },
        );
        let read = |lane: usize| {
            let of_lane = |vector| bytemuck::cast_slice::<S::f64s, f64>(&[vector])[lane];
            let energies = energies.iter().copied().map(of_lane).collect();
            Replayed::new(energies, of_lane(peak), self.windows, filters.weights(lane))
        };
        (0..self.schedules.len()).map(read).collect()
    }

    #[inline(always)]
    fn with_taps_in_lanes<S: Isa>(&self, simd: S) -> Vec<Replayed> {
        const PART: usize = in_lanes::BLOCK;
        let count = self.schedules.len();
        let mut filters = Filters::new(self.taps, self.theta0, count);
        let mut energies = vec![vec![0.0; self.windows.div_ceil(self.stretch)]; count];
        let mut peaks = vec![0.0; count];
        self.for_each_block(
            #[inline(always)]
            |block, sizes, done| {
                let size = |filter: usize| std::array::from_fn(|window| sizes[window][filter]);
                let seen = |filter: usize, errors: &[f64; Filters::BLOCK]| {
                    for (index, errors) in errors[..block.len].chunks(PART).enumerate() {
                        let mut energy = 0.0;
                        let mut peak: f64 = peaks[filter];
                        for square in errors.iter().map(|error| error * error) {
                            energy += square;
                            peak = if square > peak { square } else { peak };
                        }
                        energies[filter][(done + index * PART) / self.stretch] += energy;
                        peaks[filter] = peak;
                    }
                };
                filters.learn(simd, block, size, seen);
            },
        );
        let read = |(filter, energies)| {
            let weights = filters.weights(filter).collect();
            Replayed::new(energies, peaks[filter], self.windows, weights)
        };
        energies.into_iter().enumerate().map(read).collect()
    }

    /// Hands on each block, its step sizes by window and schedule, and the number of windows before it.
    #[inline(always)]
    fn for_each_block<const N: usize>(
        &self,
        mut learn: impl FnMut(&Block<'_, N>, &[in_lanes::Sizes; N], usize),
    ) {
        let is_constant = |schedule: &Schedule| schedule.as_constant().is_some();
        let varies = !self.schedules.iter().all(is_constant);
        let mut sizes = [in_lanes::Sizes::default(); N];
        let mut inputs = vec![Vec::new(); self.taps.len()];
        let mut done = 0;
        for passage in self.passages {
            let length = passage.desired.len().min(self.windows - done);
            for start in (0..length)
                .step_by(CHUNK)
                .take_while(|_| !(self.cancelled)())
            {
                let windows = CHUNK.min(length - start);
                for ((copy, input), taps) in inputs.iter_mut().zip(&passage.inputs).zip(self.taps) {
                    copy.clear();
                    copy.extend_from_slice(&input[start..][..windows + taps - 1]);
                    copy.extend([0.0; PADDING]);
                }
                for first in (0..windows).step_by(N) {
                    if varies || done == 0 {
                        for (row, n) in sizes.iter_mut().zip(done as u64 + 1..) {
                            for (size, schedule) in row.iter_mut().zip(self.schedules) {
                                *size = schedule.step(n);
                            }
                        }
                    }
                    let len = N.min(windows - first);
                    let at = start + first;
                    let block = Block {
                        inputs: &inputs,
                        first,
                        len,
                        desired: padded(&passage.desired[at..][..len]),
                        weights: match passage.weights {
                            Some(weights) => padded(&weights[at..][..len]),
                            None => padded(&[1.0; N][..len]),
                        },
                    };
                    learn(&block, &sizes, done);
                    done += len;
                }
            }
        }
    }
}

#[inline(always)]
fn padded<const N: usize>(values: &[f64]) -> [f64; N] {
    if let Some(whole) = values.first_chunk() {
        return *whole;
    }
    let mut padded = [0.0; N];
    padded[..values.len()].copy_from_slice(values);
    padded
}
