//! Eight steps of a filter in two passes over its weights.
//!
//! The first pass gives the outputs of the weights on all eight windows. A step that adds `gain·u` to
//! the weights changes a later output by `gain` times the product of the two windows, and the schedules
//! share those products. The second pass adds all eight steps. That is the plain recursion but for
//! rounding (Benesty and Duhamel, 1992).

use std::ops::Range;

use surestep_simd::{Aligned, Arithmetic, Isa, Vectorised, as_vectors, unrolled, vectors};

use super::draws::{BLOCK, DRAWN, Draws, outputs, place_after};
use crate::step_sizes::Stretch;

/// One vector of replicas under every schedule. Within a block, arrays are indexed by place.
#[derive(Clone)]
pub(super) struct Filters<'a> {
    pub(super) draws: Draws<'a>,
    /// For each place, the products of its window with itself and with the seven before it.
    products: Aligned,
    /// By schedule, the weights after the last whole block.
    pub(super) thetas: Aligned,
    /// By schedule, the sum of the weights after each step up to there.
    pub(super) sums: Aligned,
    /// By schedule, the multiple of its window that each step since then adds. The others are 0.
    gains: Aligned,
}

/// What one schedule found on the steps of a block.
pub(super) struct Taken<V> {
    /// Those of the weights before the block.
    outputs: [V; BLOCK],
    pub(super) errors: [V; BLOCK],
    gains: [V; BLOCK],
}

/// The least place in the block of the step that follows `done` others.
#[inline(always)]
pub(super) fn block_after(done: u64) -> usize {
    place_after(done) / BLOCK * BLOCK
}

impl<'a> Filters<'a> {
    /// They need a first [`Draw`] before any step.
    pub(super) fn new(draws: Draws<'a>, start: &[f64], schedules: usize, lanes: usize) -> Self {
        let start: Vec<f64> = start
            .iter()
            .flat_map(|&weight| std::iter::repeat_n(weight, lanes))
            .collect();
        Self {
            draws,
            products: Aligned::zeros(DRAWN * BLOCK * lanes),
            thetas: Aligned::from_slice(&start.repeat(schedules)),
            sums: Aligned::zeros(start.len() * schedules),
            gains: Aligned::zeros(BLOCK * lanes * schedules),
        }
    }

    /// The weight and the sum at this index of their arrays, with the steps since the last whole block.
    #[inline(always)]
    pub(super) fn current(&self, index: usize, lanes: usize) -> (f64, f64) {
        let mut weight = self.thetas[index];
        let mut sum = self.sums[index];
        let pending = (self.draws.done % BLOCK as u64) as usize;
        if pending > 0 {
            let per_schedule = self.draws.signal.taps() * lanes;
            let gains = &self.gains[index / per_schedule * BLOCK * lanes + index % lanes..];
            let inputs = &self.draws.data::<f64>().inputs
                [block_after(self.draws.done) * lanes + index % per_schedule..];
            for place in (BLOCK - pending..BLOCK).rev() {
                weight += gains[place * lanes] * inputs[place * lanes];
                sum += weight;
            }
        }
        (weight, sum)
    }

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
                let change = simd.sub_product(
                    leaving[0],
                    leaving[lag],
                    simd.mul(entering[0], entering[lag]),
                );
                running[lag] = simd.add(running[lag], change);
            }
            products[place] = running;
        }
    }

    /// Takes one schedule through `steps`, which lie in one block. `size` gives the size of each.
    #[inline(always)]
    pub(super) fn take<S: Isa>(
        &mut self,
        simd: S,
        schedule: usize,
        steps: Range<u64>,
        size: impl Fn(u64) -> f64,
    ) -> Taken<S::f64s> {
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
        Taken {
            outputs,
            errors,
            gains,
        }
    }

    /// The outputs of the sum of the weights after each step of a block, on the window that follows it.
    /// `earlier` are those of the sum before the block.
    #[inline(always)]
    pub(super) fn summed_outputs<S: Isa>(
        &self,
        simd: S,
        mut earlier: [S::f64s; BLOCK],
        taken: &Taken<S::f64s>,
    ) -> [S::f64s; BLOCK] {
        let products =
            &as_vectors::<[S::f64s; BLOCK]>(&self.products)[block_after(self.draws.done)..];
        for (place, sum) in earlier.iter_mut().enumerate() {
            *sum = simd.add_product(
                simd.splat((BLOCK - 1 - place) as f64),
                taken.outputs[place],
                *sum,
            );
            for (lag, &product) in products[place][..BLOCK - place].iter().enumerate().skip(1) {
                let gain = simd.mul(simd.splat(lag as f64), taken.gains[place + lag]);
                *sum = simd.add_product(gain, product, *sum);
            }
        }
        earlier
    }
}

/// Adds the steps of a block to `theta`, and the weights after each of them to `sum`.
#[inline(always)]
fn add_block<A: Arithmetic>(
    simd: A,
    gains: &[A::V; BLOCK],
    inputs: &[A::V],
    theta: &mut [A::V],
    sum: &mut [A::V],
) {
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

pub(super) struct Draw<'a, 'b>(pub(super) &'a mut Filters<'b>);

impl Vectorised for Draw<'_, '_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        self.0.draw(simd);
    }
}

/// Moves the response through this many steps.
pub(super) struct Drift<'a, 'b>(pub(super) &'a mut Draws<'b>, pub(super) usize);

impl Vectorised for Drift<'_, '_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        self.0.drift_through(simd, self.1);
    }
}

pub(super) struct Steps<'a, 'b> {
    pub(super) filters: &'a mut Filters<'b>,
    pub(super) stretch: Stretch<'a>,
    pub(super) schedules: usize,
}

impl Vectorised for Steps<'_, '_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let Self {
            filters,
            stretch,
            schedules,
        } = self;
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
