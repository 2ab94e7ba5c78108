//! Filters whose weights stay in memory, and take eight steps in two passes over them.
//!
//! The first pass gives the outputs of the weights on all eight windows. A step that adds `gain·u` to
//! the weights changes a later output by `gain` times the product of the two windows, and the schedules
//! share those products. The second pass adds all eight steps. That is the plain recursion but for
//! rounding (Benesty and Duhamel, 1992).

use std::collections::VecDeque;
use std::iter::Peekable;
use std::ops::Range;

use surestep_sa::source::SignalModel;
use surestep_simd::{Aligned, Arithmetic, Isa, Vectorised, as_vectors, unrolled, vectors};

use super::draws::{BLOCK, DRAWN, Draws, filtered, outputs, place_after};
use super::smoothing::{COPIED_EVERY, Window};
use crate::job::Job;
use crate::kernel::{Batch, Kernel, OutputError, Scorer};
use crate::memory::Column;
use crate::step_sizes::Stretch;

pub(super) struct Long<'a> {
    job: &'a Job<'a>,
    signal: &'a SignalModel,
    windows: Vec<Window>,
}

impl<'a> Long<'a> {
    pub(super) fn new(job: &'a Job<'a>, signal: &'a SignalModel) -> Self {
        Self { job, signal, windows: Window::all(job.plan, signal).collect() }
    }
}

impl Kernel for Long<'_> {
    fn batch_size(&self) -> usize {
        self.job.plan.instructions.width()
    }

    fn longest_stretch(&self) -> usize {
        if self.windows.is_empty() { DRAWN } else { COPIED_EVERY as usize }
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let job = self.job;
        let lanes = self.batch_size();
        let start: Vec<f64> = job.start.iter().flat_map(|&weight| std::iter::repeat_n(weight, lanes)).collect();
        let mut filters = Filters {
            draws: Draws::new(self.signal, job.plan.seed, replicas.clone(), lanes),
            products: Aligned::zeros(DRAWN * BLOCK * lanes),
            thetas: Aligned::from_slice(&start.repeat(job.schedules())),
            sums: Aligned::zeros(start.len() * job.schedules()),
            gains: Aligned::zeros(BLOCK * lanes * job.schedules()),
        };
        job.plan.instructions.run(Draw(&mut filters));
        Box::new(Replicas { job, count: replicas.len(), filters, windows: self.windows.iter().peekable(), scores: VecDeque::new() })
    }
}

/// One vector of replicas under every schedule. Within a block, arrays are indexed by place.
#[derive(Clone)]
struct Filters<'a> {
    draws: Draws<'a>,
    /// For each place, the products of its window with itself and with the seven before it.
    products: Aligned,
    /// By schedule, the weights after the last whole block.
    thetas: Aligned,
    /// By schedule, the sum of the weights after each step up to there.
    sums: Aligned,
    /// By schedule, the multiple of its window that each step since then adds. The others are 0.
    gains: Aligned,
}

/// What one schedule found on the steps of a block.
struct Taken<V> {
    /// Those of the weights before the block.
    outputs: [V; BLOCK],
    errors: [V; BLOCK],
    gains: [V; BLOCK],
}

/// The least place in the block of the step that follows `done` others.
#[inline(always)]
fn block_after(done: u64) -> usize {
    place_after(done) / BLOCK * BLOCK
}

impl Filters<'_> {
    #[inline(always)]
    fn draw<S: Isa>(&mut self, simd: S) {
        self.draws.draw(simd);
        let taps = self.draws.signal.taps();
        let inputs = self.draws.data::<S::f64s>().inputs;
        let products = vectors::<[S::f64s; BLOCK]>(&mut self.products);
        let oldest = &inputs[DRAWN - 1..];
        let mut running = outputs(simd, oldest[..taps].iter().copied(), oldest);
        products[DRAWN - 1] = running;
        for place in (0..DRAWN - 1).rev() {
            let entering = &inputs[place..][..BLOCK];
            let leaving = &inputs[place + taps..][..BLOCK];
            for lag in 0..BLOCK {
                let change = simd.sub_product(leaving[0], leaving[lag], simd.mul(entering[0], entering[lag]));
                running[lag] = simd.add(running[lag], change);
            }
            products[place] = running;
        }
    }

    /// Takes one schedule through `steps`, which lie in one block. `size` gives the size of each.
    #[inline(always)]
    fn take<S: Isa>(&mut self, simd: S, schedule: usize, steps: Range<u64>, size: impl Fn(u64) -> f64) -> Taken<S::f64s> {
        let taps = self.draws.signal.taps();
        let data = self.draws.data::<S::f64s>();
        let least = block_after(steps.start);
        let inputs = &data.inputs[least..];
        let products = &as_vectors::<[S::f64s; BLOCK]>(&self.products)[least..][..BLOCK];
        let theta = &mut vectors::<S::f64s>(&mut self.thetas)[schedule * taps..][..taps];
        let pending = &mut vectors::<[S::f64s; BLOCK]>(&mut self.gains)[schedule];

        let outputs = outputs(simd, theta.iter().copied(), inputs);
        let mut errors = outputs;
        for (error, &desired) in errors.iter_mut().zip(&data.desired[least..][..BLOCK]) {
            *error = simd.sub(desired, *error);
        }
        let mut gains = *pending;
        let before = steps.start - steps.start % BLOCK as u64;
        unrolled!(index < BLOCK => {
            let place = BLOCK - 1 - index;
            let done = before + index as u64;
            if steps.contains(&done) {
                gains[place] = simd.mul(data.size(simd, size(done), least + place), errors[place]);
            }
            for later in 0..place {
                errors[later] = simd.sub_product(gains[place], products[later][place - later], errors[later]);
            }
        });
        if steps.end.is_multiple_of(BLOCK as u64) {
            let sum = &mut vectors::<S::f64s>(&mut self.sums)[schedule * taps..][..taps];
            add_block(simd, &gains, inputs, theta, sum);
            *pending = [simd.splat(0.0); BLOCK];
        } else {
            *pending = gains;
        }
        Taken { outputs, errors, gains }
    }

    /// The outputs of the sum of the weights after each step of a block, on the window that follows it.
    /// `earlier` are those of the sum before the block.
    #[inline(always)]
    fn summed_outputs<S: Isa>(&self, simd: S, mut earlier: [S::f64s; BLOCK], taken: &Taken<S::f64s>) -> [S::f64s; BLOCK] {
        let products = &as_vectors::<[S::f64s; BLOCK]>(&self.products)[block_after(self.draws.done)..];
        for (place, sum) in earlier.iter_mut().enumerate() {
            *sum = simd.add_product(simd.splat((BLOCK - 1 - place) as f64), taken.outputs[place], *sum);
            for lag in 1..BLOCK - place {
                let gain = simd.mul(simd.splat(lag as f64), taken.gains[place + lag]);
                *sum = simd.add_product(gain, products[place][lag], *sum);
            }
        }
        earlier
    }
}

/// Adds the steps of a block to `theta`, and the weights after each of them to `sum`.
#[inline(always)]
fn add_block<A: Arithmetic>(simd: A, gains: &[A::V; BLOCK], inputs: &[A::V], theta: &mut [A::V], sum: &mut [A::V]) {
    for ((theta, sum), samples) in theta.iter_mut().zip(sum).zip(inputs.windows(BLOCK)) {
        let mut weight = *theta;
        let mut total = *sum;
        for place in (0..BLOCK).rev() {
            weight = simd.add_product(gains[place], samples[place], weight);
            total = simd.add(total, weight);
        }
        *theta = weight;
        *sum = total;
    }
}

struct Draw<'a, 'b>(&'a mut Filters<'b>);

impl Vectorised for Draw<'_, '_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        self.0.draw(simd);
    }
}

struct Drift<'a, 'b>(&'a mut Draws<'b>, usize);

impl Vectorised for Drift<'_, '_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        self.0.drift_through(simd, self.1);
    }
}

struct Steps<'a, 'b> {
    filters: &'a mut Filters<'b>,
    stretch: Stretch<'a>,
    schedules: usize,
}

impl Vectorised for Steps<'_, '_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let Self { filters, stretch, schedules } = self;
        let end = stretch.done + stretch.len as u64;
        for schedule in 0..schedules {
            let mut done = stretch.done;
            while done < end {
                let next = end.min((done + 1).next_multiple_of(BLOCK as u64));
                filters.take(
                    simd,
                    schedule,
                    done..next,
                    #[inline(always)]
                    |done| stretch.sizes((done - stretch.done) as usize)[schedule],
                );
                done = next;
            }
        }
    }
}

/// The mean squared output errors over a window, lane by lane, without the independent noise.
struct Scores {
    checkpoint: u64,
    noise_variance: f64,
    of_origin: Aligned,
    /// By schedule.
    of_last: Aligned,
    /// By schedule, at the last checkpoint.
    of_average: Aligned,
}

/// Takes a copy of the filters through a window.
struct Score<'a> {
    filters: Filters<'a>,
    job: &'a Job<'a>,
    window: Window,
}

impl Vectorised<Scores> for Score<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) -> Scores {
        let Self { mut filters, job, window } = self;
        let instructions = job.plan.instructions;
        let taps = job.dimension();
        let mut scores = Scores {
            checkpoint: window.checkpoint,
            noise_variance: 0.0,
            of_origin: Aligned::zeros(S::WIDTH),
            of_last: Aligned::zeros(job.schedules() * S::WIDTH),
            of_average: Aligned::zeros(job.schedules() * S::WIDTH),
        };
        for _ in 0..window.steps().div_ceil(BLOCK as u64) {
            let before = filters.draws.done;
            let least = block_after(before);
            let (noise, variance) = filters.draws.independent_noise(simd, least);
            scores.noise_variance = variance;
            let block = Scored { window, before, noise };
            let data = filters.draws.data::<S::f64s>();
            let mut errors = filtered(simd, &job.origin, &data.inputs[least..]);
            for (error, &desired) in errors.iter_mut().zip(&data.desired[least..]) {
                *error = simd.sub(desired, *error);
            }
            block.add_squares(simd, &errors, &mut vectors(&mut scores.of_origin)[0]);

            instructions.run(Drift(&mut filters.draws, BLOCK));
            for (index, schedule) in job.plan.schedules.iter().enumerate() {
                let sum = &as_vectors::<S::f64s>(&filters.sums)[index * taps..][..taps];
                let averaged = if window.checkpoint == job.plan.steps { sum } else { &[] };
                let earlier = outputs(simd, averaged.iter().copied(), &filters.draws.data().inputs[least..]);
                let taken = filters.take(simd, index, before..before + BLOCK as u64, |done| schedule.step(done + 1));
                block.add_squares(simd, &taken.errors, &mut vectors(&mut scores.of_last)[index]);

                let mut errors = filters.summed_outputs(simd, earlier, &taken);
                let desired = &filters.draws.data::<S::f64s>().desired[least..];
                for (place, error) in errors.iter_mut().enumerate() {
                    let share = simd.splat((block.done_at(place) as f64).recip());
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
    window: Window,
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

/// Gives `‖θ − θ*‖²` of each schedule, lane by lane, after a whole block.
struct SquaredErrors<'a>(&'a Filters<'a>, &'a [f64]);

impl Vectorised<Aligned> for SquaredErrors<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) -> Aligned {
        let Self(filters, origin) = self;
        let drift = as_vectors::<S::f64s>(filters.draws.drift());
        let thetas = as_vectors::<S::f64s>(&filters.thetas).chunks(origin.len());
        let mut out = Aligned::zeros(thetas.len() * S::WIDTH);
        for (out, theta) in vectors::<S::f64s>(&mut out).iter_mut().zip(thetas) {
            // Two sums take turns, which halves the latency.
            let mut sums = [*out; 2];
            for (tap, (&weight, &origin)) in theta.iter().zip(origin).enumerate() {
                let mut error = simd.sub(weight, simd.splat(origin));
                if let Some(&drift) = drift.get(tap) {
                    error = simd.sub(error, drift);
                }
                sums = [sums[1], simd.add_product(error, error, sums[0])];
            }
            *out = simd.add(sums[0], sums[1]);
        }
        out
    }
}

struct Replicas<'a> {
    job: &'a Job<'a>,
    count: usize,
    filters: Filters<'a>,
    /// Those that have not been scored.
    windows: Peekable<std::slice::Iter<'a, Window>>,
    /// Those of the checkpoints that have not been passed.
    scores: VecDeque<Scores>,
}

impl Replicas<'_> {
    fn lanes(&self) -> usize {
        self.job.plan.instructions.width()
    }
}

impl Batch for Replicas<'_> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        let job = self.job;
        let instructions = job.plan.instructions;
        while self.scores.front().is_some_and(|scores| scores.checkpoint <= stretch.done) {
            self.scores.pop_front();
        }
        while let Some(&window) = self.windows.next_if(|window| window.start() == stretch.done) {
            self.scores.push_back(instructions.run(Score { filters: self.filters.clone(), job, window }));
        }
        let filters = &mut self.filters;
        instructions.run(Drift(&mut filters.draws, stretch.len));
        instructions.run(Steps { filters, stretch, schedules: job.schedules() });
        if filters.draws.used_up_after(stretch.len) {
            instructions.run(Draw(filters));
        }
    }

    fn read(&self, replica: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>) {
        let Filters { draws, thetas, sums, gains, .. } = &self.filters;
        let lanes = self.lanes();
        let origin = &self.job.origin;
        let pending = (draws.done % BLOCK as u64) as usize;
        let inputs = &draws.data::<f64>().inputs[block_after(draws.done) * lanes..];
        out.fill(|tap| {
            let at = (schedule * origin.len() + tap) * lanes + replica;
            let mut weight = thetas[at];
            let mut sum = sums[at];
            for place in (BLOCK - pending..BLOCK).rev() {
                weight += gains[(schedule * BLOCK + place) * lanes + replica] * inputs[(place + tap) * lanes + replica];
                sum += weight;
            }
            let drift = draws.drift().get(tap * lanes + replica).unwrap_or(&0.0);
            average_over.map_or(weight, |steps| sum / steps as f64) - origin[tap] - drift
        });
    }

    fn squared_errors(&self, out: &mut [f64]) -> bool {
        if !self.filters.draws.done.is_multiple_of(BLOCK as u64) {
            return false;
        }
        let job = self.job;
        let errors = job.plan.instructions.run(SquaredErrors(&self.filters, &job.origin));
        for (run, out) in out.iter_mut().enumerate() {
            *out = errors[run % job.schedules() * self.lanes() + run / job.schedules()];
        }
        true
    }

    fn output_error(&self) -> Option<Scorer<'_>> {
        Some(self.filters.draws.scorer(&self.job.origin, self.count))
    }

    fn smoothed_output_error(&self, replica: usize, schedule: usize, averaged: bool) -> Option<OutputError> {
        let scores = self.scores.front().filter(|scores| scores.checkpoint == self.filters.draws.done)?;
        let errors = if averaged { &scores.of_average } else { &scores.of_last };
        Window::suits(&self.job.plan.schedules[schedule]).then(|| OutputError {
            at_origin: scores.of_origin[replica] + scores.noise_variance,
            excess: errors[schedule * self.lanes() + replica] - scores.of_origin[replica],
        })
    }

    fn flush_negligible(&mut self) {
        self.filters.thetas.flush_negligible();
    }
}
