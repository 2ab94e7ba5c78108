//! The step sizes of a stretch of steps, without a power for each.

use std::ops::Range;

use bytemuck::Pod;
use surestep_sa::{Schedule, ScheduleShape};
use surestep_simd::Aligned;

/// The steps whose sizes are tabulated once for all replicas.
const TABULATED: u64 = 4096;

/// Later polynomial steps are expanded around the last multiple of this.
const ANCHOR_EVERY: u64 = 64;

/// Terms of the binomial series. The next is below `(ANCHOR_EVERY/TABULATED)^9 = 2^−54`.
const TERMS: usize = 9;

/// The zeros after the sizes of one step, so that a kernel can load whole vectors.
const PADDING: usize = 16;

/// Consecutive steps, with the size of each under every schedule.
#[derive(Clone, Copy)]
pub struct Stretch<'a> {
    /// The number of steps before it.
    pub done: u64,
    /// The number of its steps.
    pub len: usize,
    sizes: &'a [f64],
    stride: usize,
}

impl<'a> Stretch<'a> {
    /// By schedule, the size of the step at this index within the stretch. More numbers follow,
    /// and the index after the last may be read too.
    #[inline(always)]
    pub fn sizes(&self, index: usize) -> &'a [f64] {
        &self.sizes[index * self.stride..]
    }

    /// The sizes under the schedules from `first` on that fill a `V`, by the index of the step. The
    /// index after the last may be given too.
    #[inline(always)]
    pub(crate) fn sizes_from<V: Pod>(&self, first: usize) -> impl Fn(usize) -> V + use<'a, V> {
        let Self { len, stride, .. } = *self;
        let sizes = &self.sizes[first..];
        let last = len.checked_mul(stride).and_then(|at| sizes.get(at..));
        assert!(last.is_some_and(|rest| size_of_val(rest) >= size_of::<V>()));
        #[inline(always)]
        move |index| {
            assert!(index <= len);
            // SAFETY: a `V` fits at the last index, and so at this one.
            unsafe {
                sizes
                    .as_ptr()
                    .add(index * stride)
                    .cast::<V>()
                    .read_unaligned()
            }
        }
    }

    /// The numbers of steps before its first step, and after its last.
    pub fn steps(&self) -> Range<u64> {
        self.done..self.done + self.len as u64
    }

    /// The number of steps of the run before the one at this index.
    #[inline(always)]
    pub fn steps_before(&self, index: usize) -> f64 {
        // A signed number is converted in one instruction.
        (self.done as i64 + index as i64) as f64
    }

    /// Whether the sizes may differ from step to step.
    #[inline(always)]
    pub fn varies(&self) -> bool {
        self.stride > 0
    }

    /// Whether the step at this index is an even one of the run, counting from 1.
    #[inline(always)]
    pub fn is_even(&self, index: usize) -> bool {
        (self.done + index as u64) % 2 == 1
    }
}

/// The sizes of all the steps of a run, under every schedule.
pub struct StepSizes<'a> {
    schedules: &'a [Schedule],
    /// Zero if no size ever changes.
    stride: usize,
    table: Aligned,
}

impl<'a> StepSizes<'a> {
    /// For a run of this many steps.
    pub fn new(schedules: &'a [Schedule], steps: u64) -> Self {
        let constant = schedules
            .iter()
            .all(|schedule| schedule.as_constant().is_some());
        let rows = if constant { 1 } else { steps.min(TABULATED) };
        let mut table = Aligned::zeros((rows as usize + 1) * schedules.len() + PADDING);
        for (row, n) in table.chunks_mut(schedules.len()).zip(1..=rows) {
            row.iter_mut()
                .zip(schedules)
                .for_each(|(size, schedule)| *size = schedule.step(n));
        }
        Self {
            schedules,
            stride: if constant { 0 } else { schedules.len() },
            table,
        }
    }

    /// The `len` steps after `done`, which do not straddle a multiple of 4,096.
    pub(crate) fn stretch<'b>(
        &'b self,
        done: u64,
        len: usize,
        scratch: &'b mut Vec<f64>,
    ) -> Stretch<'b> {
        let stride = self.stride;
        if stride == 0 || done < TABULATED {
            let sizes = &self.table[done.min(TABULATED) as usize * stride..];
            return Stretch {
                done,
                len,
                sizes,
                stride,
            };
        }
        scratch.resize((len + 1) * stride + PADDING, 0.0);
        for (index, schedule) in self.schedules.iter().enumerate() {
            let mut sizes = scratch[index..].iter_mut().step_by(stride).take(len);
            let mut n = done;
            while n < done + len as u64 {
                let skipped = n % ANCHOR_EVERY;
                let block = expand(schedule, n - skipped + 1);
                block[skipped as usize..]
                    .iter()
                    .zip(&mut sizes)
                    .for_each(|(x, size)| *size = *x);
                n += ANCHOR_EVERY - skipped;
            }
        }
        Stretch {
            done,
            len,
            sizes: scratch,
            stride,
        }
    }
}

/// The sizes of the steps from `first` on.
fn expand(schedule: &Schedule, first: u64) -> [f64; ANCHOR_EVERY as usize] {
    let ScheduleShape::Polynomial { offset, power, .. } = *schedule.shape() else {
        return std::array::from_fn(|k| schedule.step(first + k as u64));
    };
    let mut coefficients = [schedule.step(first); TERMS];
    let inverse = (first as f64 + offset).recip();
    for k in 1..TERMS {
        coefficients[k] = coefficients[k - 1] * (inverse * (1.0 - power - k as f64) / k as f64);
    }
    let mut sizes = [0.0; ANCHOR_EVERY as usize];
    for (size, k) in sizes.iter_mut().zip(0..ANCHOR_EVERY as i32) {
        *size = coefficients
            .iter()
            .rev()
            .fold(0.0, |sum, term| sum * f64::from(k) + term);
    }
    sizes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expanded_steps_equal_the_schedules_to_rounding() {
        let schedules = [
            Schedule::polynomial(3.0, -0.9, 1.0).unwrap(),
            Schedule::polynomial(0.1, 500.0, 0.37).unwrap(),
            Schedule::constant(0.2).unwrap(),
            Schedule::listed((1..4200).map(f64::from).collect()).unwrap(),
        ];
        let sizes = StepSizes::new(&schedules, u64::MAX);
        let mut scratch = Vec::new();
        for (done, len) in [(0, 7), (4000, 96), (4096, 128), (4111, 200), (1 << 40, 65)] {
            let stretch = sizes.stretch(done, len, &mut scratch);
            for index in 0..len {
                for (found, schedule) in stretch.sizes(index).iter().zip(&schedules) {
                    let expected = schedule.step(done + index as u64 + 1);
                    assert!(
                        (found / expected - 1.0).abs() < 1e-15,
                        "{found} for {expected}"
                    );
                }
            }
        }
    }
}
