//! The output errors of long filters over a window of steps.

use surestep_simd::{Aligned, Arithmetic, Isa, Vectorised, as_vectors, vectors};

use super::blocks::{Draw, Drift, Filters, block_after};
use super::draws::{BLOCK, filtered, outputs};
use crate::job::Job;
use crate::smoothing::Smoothing;

/// A window is scored by a copy of the run, which is taken at a multiple of this many steps.
pub(super) const COPIED_EVERY: u64 = 32;

/// The number of steps after which the copy is taken.
pub(super) fn copied_at(window: &Smoothing) -> u64 {
    window.first() / COPIED_EVERY * COPIED_EVERY
}

/// The steps that the copy takes.
pub(super) fn copied_steps(window: &Smoothing) -> u64 {
    window.checkpoint + window.side + 1 - copied_at(window)
}

/// The mean squared output errors over a window, lane by lane, without the independent noise.
pub(super) struct Scores {
    pub(super) window: Smoothing,
    pub(super) noise_variance: f64,
    pub(super) of_origin: Aligned,
    /// By schedule.
    pub(super) of_last: Aligned,
    /// By schedule, at the last checkpoint.
    pub(super) of_average: Aligned,
}

/// Takes a copy of the filters through a window.
pub(super) struct Score<'a> {
    pub(super) filters: Filters<'a>,
    pub(super) job: &'a Job<'a>,
    pub(super) window: Smoothing,
}

impl Vectorised<Scores> for Score<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) -> Scores {
        let Self {
            mut filters,
            job,
            window,
        } = self;
        let instructions = job.plan.instructions;
        let taps = job.dimension();
        let mut scores = Scores {
            window,
            noise_variance: 0.0,
            of_origin: Aligned::zeros(S::WIDTH),
            of_last: Aligned::zeros(job.schedules() * S::WIDTH),
            of_average: Aligned::zeros(job.schedules() * S::WIDTH),
        };
        for _ in 0..copied_steps(&window).div_ceil(BLOCK as u64) {
            let before = filters.draws.done;
            let least = block_after(before);
            let (noise, variance) = filters.draws.independent_noise(simd, least);
            scores.noise_variance = variance;
            let block = Scored {
                window,
                before,
                noise,
            };
            let data = filters.draws.data::<S::f64s>();
            let mut errors = filtered(simd, &job.origin, &data.inputs[least..]);
            for (error, &desired) in errors.iter_mut().zip(&data.desired[least..]) {
                *error = simd.sub(desired, *error);
            }
            block.add_squares(simd, &errors, &mut vectors(&mut scores.of_origin)[0]);

            instructions.run(Drift(&mut filters.draws, BLOCK));
            for (index, schedule) in job.plan.schedules.iter().enumerate() {
                let sum = &as_vectors::<S::f64s>(&filters.sums)[index * taps..][..taps];
                let averaged = if window.checkpoint == job.plan.steps {
                    sum
                } else {
                    &[]
                };
                let earlier = outputs(
                    simd,
                    averaged.iter().copied(),
                    &filters.draws.data().inputs[least..],
                );
                let taken = filters.take(simd, index, before..before + BLOCK as u64, |done| {
                    schedule.step(done + 1)
                });
                block.add_squares(
                    simd,
                    &taken.errors,
                    &mut vectors(&mut scores.of_last)[index],
                );

                let mut errors = filters.summed_outputs(simd, earlier, &taken);
                let desired = &filters.draws.data::<S::f64s>().desired[least..];
                for (place, error) in errors.iter_mut().enumerate() {
                    let share = simd.splat(
                        (block.done_at(place) as f64 - job.plan.average_from as f64).recip(),
                    );
                    *error = simd.sub_product(share, *error, desired[place]);
                }
                block.add_squares(simd, &errors, &mut vectors(&mut scores.of_average)[index]);
            }
            if filters.draws.used_up_after(BLOCK) {
                instructions.run(Draw(&mut filters));
            }
        }
        scores
    }
}

/// A block of steps that may lie in a window.
struct Scored<V> {
    window: Smoothing,
    /// The steps before it.
    before: u64,
    /// The independent noise on each desired output.
    noise: [V; BLOCK],
}

impl<V: Copy> Scored<V> {
    /// The steps before the one at this place.
    fn done_at(&self, place: usize) -> u64 {
        self.before + (BLOCK - 1 - place) as u64
    }

    #[inline(always)]
    fn add_squares<A: Arithmetic<V = V>>(&self, simd: A, errors: &[V; BLOCK], mean: &mut V) {
        for (place, (&error, &noise)) in errors.iter().zip(&self.noise).enumerate() {
            if let Some(share) = self.window.share(self.done_at(place)) {
                let error = simd.sub(error, noise);
                *mean = simd.add_product(simd.mul(simd.splat(share), error), error, *mean);
            }
        }
    }
}
