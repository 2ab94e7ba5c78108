//! The signals of several replicas, one in each lane, drawn some steps ahead.

use std::ops::Range;

use bytemuck::Pod;
use surestep_linalg::dot;
use surestep_markov::{Rng, stream};
use surestep_sa::source::{Autoregression, Channel, SignalInput, SignalModel};
use surestep_simd::{Aligned, Arithmetic, Bits, as_vectors, vectors};

use crate::job::Job;
use crate::output::{OutputError, by_replica};
use surestep_draws::{Generators, fill_normals};

/// The samples drawn at a time: first the input's, then any noise on the desired output.
pub const DRAWN: usize = 128;

/// The consecutive windows that one pass over a vector of weights serves.
pub(super) const BLOCK: usize = 8;

/// Every array is newest first, as a filter's window is. A step's *place* is its index in them.
#[derive(Clone)]
pub(super) struct Draws<'a> {
    pub(super) signal: &'a SignalModel,
    lanes: usize,
    /// The steps taken. The next one's data have always been drawn.
    pub(super) done: u64,
    generators: Generators,
    /// For a channel, each replica's generator of symbols.
    streams: Vec<Rng>,
    /// The input that was drawn last, the signal's memory before it, and a block of zeros.
    samples: Aligned,
    /// The same for a channel's symbols.
    symbols: Aligned,
    /// The desired outputs, unless they are samples or symbols as they stand.
    desired: Aligned,
    /// The factors of NLMS.
    weights: Aligned,
    /// How far the response has drifted, as weights of the filter.
    drift: Aligned,
    /// Room for one step of the drift.
    drift_step: Aligned,
}

/// The data of the steps that were drawn last, by their places.
#[derive(Clone, Copy)]
pub(super) struct Data<'a, V> {
    /// The window at a place starts at the same index here.
    pub(super) inputs: &'a [V],
    pub(super) desired: &'a [V],
    pub(super) weights: &'a [V],
}

impl<V: Copy> Data<'_, V> {
    pub(super) fn is_normalised(&self) -> bool {
        !self.weights.is_empty()
    }

    /// A step size, times the factor of NLMS at this place.
    #[inline(always)]
    pub(super) fn size<A: Arithmetic<V = V>>(&self, simd: A, size: f64, place: usize) -> V {
        match self.weights.get(place) {
            Some(&weight) => simd.mul(simd.splat(size), weight),
            None => simd.splat(size),
        }
    }
}

/// The place of the step that follows `done` others.
#[inline(always)]
pub(super) fn place_after(done: u64) -> usize {
    DRAWN - 1 - (done % DRAWN as u64) as usize
}

impl<'a> Draws<'a> {
    /// The past of these replicas. Every method that takes a `simd` needs one of `lanes` lanes, and the
    /// first to be called is [`draw`](Self::draw).
    pub(super) fn new(
        signal: &'a SignalModel,
        seed: u64,
        replicas: Range<usize>,
        lanes: usize,
    ) -> Self {
        let desired = signal.desired();
        let drifts = desired.drift_variance > 0.0;
        let stands = desired.response == [1.0] && desired.noise_variance == 0.0 && !drifts;
        let history = DRAWN + signal.memory() + BLOCK;
        let room = |needed: bool, count: usize| Aligned::zeros(usize::from(needed) * count * lanes);
        let mut draws = Self {
            signal,
            lanes,
            done: 0,
            generators: Generators::default(),
            streams: Vec::new(),
            samples: room(true, history),
            symbols: room(signal.channel().is_some(), history),
            desired: room(!stands, DRAWN),
            weights: room(signal.epsilon().is_some(), DRAWN),
            drift: room(drifts, signal.taps()),
            drift_step: room(drifts, desired.response.len().next_multiple_of(4)),
        };
        for (lane, replica) in replicas.enumerate() {
            let mut rng = stream(seed, replica as u64);
            draws.generators.seed(lane, &mut rng);
            let past = signal.draw_past(&mut rng);
            for (all, own) in [
                (&mut draws.samples, past.samples),
                (&mut draws.symbols, past.symbols),
            ] {
                all.iter_mut()
                    .skip(lane)
                    .step_by(lanes)
                    .zip(own)
                    .for_each(|(slot, value)| *slot = value);
            }
            draws.streams.extend(signal.channel().map(|_| rng));
        }
        draws
    }

    /// The series that the response reads, from the sample that it reads first at the place 0.
    fn behind_desired(&self) -> &[f64] {
        let series = if self.symbols.is_empty() {
            &self.samples
        } else {
            &self.symbols
        };
        &series[self.signal.desired().delay * self.lanes..]
    }

    #[inline(always)]
    pub(super) fn data<V: Pod>(&self) -> Data<'_, V> {
        Data {
            inputs: as_vectors(&self.samples[self.signal.window_delay() * self.lanes..]),
            desired: as_vectors(if self.desired.is_empty() {
                self.behind_desired()
            } else {
                &self.desired
            }),
            weights: as_vectors(&self.weights),
        }
    }

    /// How far each weight of `θ*` has drifted, lane by lane. It is empty if the response stays put.
    pub(super) fn drift(&self) -> &[f64] {
        &self.drift
    }

    /// One entry of the [`drift`](Self::drift).
    #[inline]
    pub(super) fn drift_of(&self, lane: usize, tap: usize) -> f64 {
        self.drift
            .get(tap * self.lanes + lane)
            .copied()
            .unwrap_or(0.0)
    }

    /// Counts steps as taken, which do not straddle a multiple of [`DRAWN`]. Returns whether they were
    /// the last that had been drawn.
    pub(super) fn used_up_after(&mut self, steps: usize) -> bool {
        self.done += steps as u64;
        self.done.is_multiple_of(DRAWN as u64)
    }

    /// Draws the data of the next [`DRAWN`] steps, but for the drift.
    #[inline(always)]
    pub(super) fn draw<A: Bits>(&mut self, simd: A) {
        let signal = self.signal;
        vectors::<A::V>(&mut self.samples).copy_within(..signal.memory(), DRAWN);
        match signal.input() {
            SignalInput::Autoregression(input) => self.draw_autoregression(simd, input),
            SignalInput::Channel(channel) => self.draw_channel(simd, channel),
        }
        if !self.desired.is_empty() {
            let law = signal.desired();
            fill_noise(
                simd,
                &mut self.generators,
                law.noise_variance,
                vectors(&mut self.desired),
            );
            let series = if self.symbols.is_empty() {
                &self.samples
            } else {
                &self.symbols
            };
            add_filtered(
                simd,
                &law.response,
                &as_vectors(series)[law.delay..],
                vectors(&mut self.desired),
            );
        }
        if let Some(epsilon) = signal.epsilon() {
            let inputs = &as_vectors(&self.samples)[signal.window_delay()..];
            normalise(
                simd,
                epsilon,
                signal.taps(),
                inputs,
                vectors(&mut self.weights),
            );
        }
    }

    #[inline(always)]
    fn draw_autoregression<A: Bits>(&mut self, simd: A, input: &Autoregression) {
        let samples = vectors::<A::V>(&mut self.samples);
        // The newest sample stays in a register, and enters last.
        let (first, older) = input.coefficients().split_first().unwrap_or((&0.0, &[]));
        let first = simd.splat(*first);
        let mut newest = samples[DRAWN];
        fill_normals(
            simd,
            &mut self.generators,
            input.variance(),
            (samples, DRAWN),
            #[inline(always)]
            |mut sum, _, past| {
                for (&coefficient, &sample) in older.iter().zip(&past[1..]).rev() {
                    sum = simd.add_product(simd.splat(coefficient), sample, sum);
                }
                newest = simd.add_product(first, newest, sum);
                newest
            },
        );
    }

    #[inline(always)]
    fn draw_channel<A: Bits>(&mut self, simd: A, channel: &Channel) {
        vectors::<A::V>(&mut self.symbols).copy_within(..self.signal.memory(), DRAWN);
        for symbols in self.symbols[..DRAWN * self.lanes].chunks_mut(self.lanes) {
            for (symbol, rng) in symbols.iter_mut().zip(&mut self.streams) {
                *symbol = channel.draw_symbol(rng);
            }
        }
        let samples = &mut vectors(&mut self.samples)[..DRAWN];
        fill_noise(
            simd,
            &mut self.generators,
            channel.noise_variance(),
            samples,
        );
        add_filtered(simd, channel.response(), as_vectors(&self.symbols), samples);
    }

    /// Moves the response through the next `steps`, and adds what it has drifted to their desired outputs.
    #[inline(always)]
    pub(super) fn drift_through<A: Bits>(&mut self, simd: A, steps: usize) {
        if self.drift.is_empty() {
            return;
        }
        let law = self.signal.desired();
        let drift = &mut vectors::<A::V>(&mut self.drift)[law.delay..][..law.response.len()];
        let step = vectors::<A::V>(&mut self.drift_step);
        let samples = &as_vectors::<A::V>(&self.samples)[law.delay..];
        let first = place_after(self.done);
        for place in (first + 1 - steps..=first).rev() {
            fill_noise(simd, &mut self.generators, law.drift_variance, step);
            let desired = &mut vectors::<A::V>(&mut self.desired)[place];
            let mut sum = *desired;
            for ((entry, &change), &sample) in drift.iter_mut().zip(&*step).zip(&samples[place..]) {
                sum = simd.add_product(*entry, sample, sum);
                *entry = simd.add(*entry, change);
            }
            *desired = sum;
        }
    }

    /// The weight of the newest innovation in the desired output, and whether the window holds it too.
    fn innovation_reach(&self) -> (f64, bool) {
        let law = self.signal.desired();
        let first = law.response.first().filter(|_| law.delay == 0);
        (
            first.copied().unwrap_or(0.0),
            self.signal.window_delay() == 0,
        )
    }

    /// The part of each desired output in the block from this place that is independent of its window
    /// and of the past, with its variance. It is to be asked before the drift is added.
    #[inline(always)]
    pub(super) fn independent_noise<A: Arithmetic>(
        &self,
        simd: A,
        place: usize,
    ) -> ([A::V; BLOCK], f64) {
        let law = self.signal.desired();
        let mut noise = filtered(
            simd,
            &law.response,
            &as_vectors(self.behind_desired())[place..],
        );
        for (noise, &desired) in noise.iter_mut().zip(&self.data::<A::V>().desired[place..]) {
            *noise = simd.sub(desired, *noise);
        }
        let (Some(input), (weight, false)) =
            (self.signal.autoregression(), self.innovation_reach())
        else {
            return (noise, law.noise_variance);
        };
        let samples = &as_vectors::<A::V>(&self.samples)[place..];
        let predictions = filtered(simd, input.coefficients(), &samples[1..]);
        for ((noise, &sample), prediction) in noise.iter_mut().zip(samples).zip(predictions) {
            *noise = simd.add_product(simd.splat(weight), simd.sub(sample, prediction), *noise);
        }
        (
            noise,
            law.noise_variance + weight * weight * input.variance(),
        )
    }

    /// Scores runs with these `errors` on their next window. The mean over the noise on the desired output,
    /// and over the newest innovation of a Gaussian input, is taken exactly.
    pub(super) fn output_errors(&self, job: &Job<'_>, errors: &[f64]) -> Vec<OutputError> {
        let origin = &job.origin;
        let signal = self.signal;
        let law = signal.desired();
        let place = place_after(self.done);
        let (in_desired, in_window) = self.innovation_reach();
        let in_window = f64::from(in_window);
        let in_residual = in_desired - in_window * origin[0];
        let variance = signal
            .autoregression()
            .map_or(0.0, Autoregression::variance);
        let inputs = &self.samples[signal.window_delay() * self.lanes..];
        by_replica(job, errors, |lane| {
            let at = |delay: usize| (place + delay) * self.lanes + lane;
            let filter = |weights: &[f64], series: &[f64], first: usize| -> f64 {
                let terms = weights.iter().zip(first..);
                terms
                    .map(|(weight, delay)| weight * series[at(delay)])
                    .sum()
            };
            let innovation = signal.autoregression().map_or(0.0, |input| {
                self.samples[at(0)] - filter(input.coefficients(), &self.samples, 1)
            });
            // The window and the origin's error on it, both without the innovation.
            let mut window: Vec<f64> = (0..signal.taps()).map(|tap| inputs[at(tap)]).collect();
            window[0] -= in_window * innovation;
            let desired = filter(&law.response, self.behind_desired(), 0) - in_desired * innovation;
            let residual = desired - dot(origin, &window);
            move |error: &[f64]| {
                let shift = dot(error, &window);
                let in_shift = in_window * error[0];
                OutputError {
                    at_origin: residual * residual
                        + variance * in_residual * in_residual
                        + law.noise_variance,
                    excess: shift * (shift - 2.0 * residual)
                        + variance * in_shift * (in_shift - 2.0 * in_residual),
                }
            }
        })
    }
}

/// White Gaussian noise. Its length is a multiple of four.
#[inline(always)]
fn fill_noise<A: Bits>(simd: A, generators: &mut Generators, variance: f64, out: &mut [A::V]) {
    if variance == 0.0 {
        out.fill(simd.splat(0.0));
    } else {
        let count = out.len();
        fill_normals(
            simd,
            generators,
            variance,
            (out, count),
            #[inline(always)]
            |normal, _, _| normal,
        );
    }
}

/// `Σ_j weights[j]·series[k + j]` for each `k` in a block.
#[inline(always)]
pub(super) fn outputs<A: Arithmetic>(
    simd: A,
    weights: impl Iterator<Item = A::V>,
    series: &[A::V],
) -> [A::V; BLOCK] {
    let mut sums = [simd.splat(0.0); BLOCK];
    for (weight, samples) in weights.zip(series.windows(BLOCK)) {
        for k in 0..BLOCK {
            sums[k] = simd.add_product(weight, samples[k], sums[k]);
        }
    }
    sums
}

/// The same, for weights that all lanes share.
#[inline(always)]
pub(super) fn filtered<A: Arithmetic>(simd: A, response: &[f64], series: &[A::V]) -> [A::V; BLOCK] {
    let weights = response.iter().map(
        #[inline(always)]
        |&entry| simd.splat(entry),
    );
    outputs(simd, weights, series)
}

#[inline(always)]
fn add_filtered<A: Arithmetic>(simd: A, response: &[f64], series: &[A::V], out: &mut [A::V]) {
    for (index, block) in out.as_chunks_mut::<BLOCK>().0.iter_mut().enumerate() {
        for (sum, term) in block
            .iter_mut()
            .zip(filtered(simd, response, &series[index * BLOCK..]))
        {
            *sum = simd.add(*sum, term);
        }
    }
}

/// Writes `1/(epsilon + ‖u‖²)` for each window, or 0 for a silent one.
///
/// The input is cut into runs of `taps` samples, so that a window is the end of one run and the start of
/// the next. Nothing is subtracted, so a quiet window after a loud one keeps its digits.
#[inline(always)]
fn normalise<A: Arithmetic>(
    simd: A,
    epsilon: f64,
    taps: usize,
    inputs: &[A::V],
    weights: &mut [A::V],
) {
    let zero = simd.splat(0.0);
    for (index, powers) in weights.chunks_mut(taps).enumerate() {
        let (run, after) = inputs[index * taps..].split_at(taps);
        let mut sum = zero;
        for &sample in &run[powers.len()..] {
            sum = simd.add_product(sample, sample, sum);
        }
        for (power, &sample) in powers.iter_mut().zip(run).rev() {
            sum = simd.add_product(sample, sample, sum);
            *power = sum;
        }
        sum = zero;
        for (power, &sample) in powers[1..].iter_mut().zip(after) {
            sum = simd.add_product(sample, sample, sum);
            *power = simd.add(*power, sum);
        }
    }
    let least = simd.splat(f64::MIN_POSITIVE);
    for weight in weights {
        // This is −1, but for a power of 0.
        let sign = simd.max(simd.mul(*weight, simd.splat(-f64::MAX)), simd.splat(-1.0));
        let divisor = simd.max(simd.add(*weight, simd.splat(epsilon)), least);
        *weight = simd.div(simd.abs(sign), divisor);
    }
}
