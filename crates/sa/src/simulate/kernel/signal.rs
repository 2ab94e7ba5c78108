//! LMS and NLMS on a Gaussian autoregression. Replicas fill the lanes, two vectors to a block.

use std::hint::black_box;
use std::ops::Range;

use bytemuck::Pod;
use surestep_markov::stream;

use super::pass::{pass, steps_of_pass};
use super::resident::{self, Resident, Step};
use super::{Batch, Kernel};
use crate::lms::GaussianSignal;
use crate::simulate::job::Job;
use crate::simulate::memory::{Aligned, Column, Iterates, Place, array_unchecked, vectors};
use crate::simulate::random::{Generators, fill_normals};
use crate::simulate::simd::{Arithmetic, Bits, Isa, Pair, Vectorised};
use crate::simulate::step_sizes::Stretch;

/// The samples drawn at a time: first their innovations, then any noise on the system's output.
pub(super) const DRAWN: usize = 64;

/// The blocks that move together, to hide a step's latency.
const BLOCKS: usize = 2;

pub(super) struct Signal<'a> {
    job: &'a Job<'a>,
    signal: &'a GaussianSignal,
    /// The replicas in a block.
    lanes: usize,
    /// The taps with their padding, if they stay in registers.
    resident: Option<usize>,
}

impl<'a> Signal<'a> {
    pub(super) fn new(job: &'a Job<'a>, signal: &'a GaussianSignal) -> Self {
        let width = job.plan.instructions.width();
        Self {
            job,
            signal,
            lanes: 2 * width,
            resident: resident::stored(signal.taps(), width),
        }
    }

    fn stored(&self) -> usize {
        self.resident.unwrap_or(self.signal.taps())
    }

    fn place(&self, replica: usize, schedule: usize) -> Place {
        let first = schedule * self.stored() * self.lanes + replica % self.lanes;
        Place {
            first,
            stride: self.lanes,
        }
    }

    fn block(&self, replicas: Range<usize>) -> Block {
        let (signal, lanes, schedules) = (self.signal, self.lanes, self.job.schedules());
        let mut generators = Generators::default();
        let mut series = Aligned::zeros((DRAWN + signal.memory() + 1) * lanes);
        for (lane, replica) in replicas.enumerate() {
            let rng = &mut stream(self.job.plan.seed, replica as u64);
            generators.seed(lane, rng);
            series[lane..]
                .iter_mut()
                .step_by(lanes)
                .zip(signal.draw_past(rng))
                .for_each(|(x, y)| *x = y);
        }
        let places = (0..schedules * lanes).map(|run| self.place(run % lanes, run / lanes));
        Block {
            generators,
            series,
            outputs: Aligned::zeros(signal.system().map_or(0, |_| DRAWN * lanes)),
            weights: Aligned::zeros(signal.epsilon().map_or(0, |_| DRAWN * lanes)),
            iterates: Iterates::new(
                schedules * self.stored() * lanes,
                self.job.plan.lsa.theta0(),
                places,
            ),
        }
    }
}

impl Kernel for Signal<'_> {
    fn batch_size(&self) -> usize {
        // A long filter hides its own latency, and two blocks would crowd the cache.
        self.lanes
            * if self.resident.is_none() && self.signal.taps() <= 48 {
                BLOCKS
            } else {
                1
            }
    }

    fn longest_stretch(&self) -> usize {
        DRAWN
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let block = |first: usize| self.block(first..replicas.end.min(first + self.lanes));
        Box::new(Replicas {
            kernel: self,
            blocks: replicas.clone().step_by(self.lanes).map(block).collect(),
        })
    }
}

/// Every array is newest first, as a filter's input is.
struct Block {
    generators: Generators,
    /// The samples drawn last, the signal's memory before them, and a zero for a padded tap.
    series: Aligned,
    /// The system's output at each of them, if there is a system.
    outputs: Aligned,
    /// The normalisation at each of them, for NLMS.
    weights: Aligned,
    iterates: Iterates,
}

impl Block {
    #[inline(always)]
    fn split<V: Pod>(&mut self, signal: &GaussianSignal) -> (Samples<'_, V>, &mut Iterates) {
        let (series, weights) = (&*vectors(&mut self.series), &*vectors(&mut self.weights));
        let samples = match signal.system() {
            None => Samples {
                inputs: &series[1..],
                desired: series,
                weights,
            },
            Some(_) => Samples {
                inputs: series,
                desired: vectors(&mut self.outputs),
                weights,
            },
        };
        (samples, &mut self.iterates)
    }

    #[inline(always)]
    fn draw<A: Bits>(&mut self, simd: A, signal: &GaussianSignal) {
        let (series, outputs) = (
            vectors::<A::V>(&mut self.series),
            vectors::<A::V>(&mut self.outputs),
        );
        series.copy_within(..signal.memory(), DRAWN);
        for noise in [&mut series[..DRAWN], &mut *outputs] {
            fill_normals(simd, &mut self.generators, noise);
        }
        // The newest sample stays in a register, and enters last.
        let (first, older) = signal.ar().split_first().unwrap_or((&0.0, &[]));
        let (first, spread) = (simd.splat(*first), simd.splat(signal.variance().sqrt()));
        let mut newest = series[DRAWN];
        for at in (0..DRAWN).rev() {
            let rest = convolve(simd, older, &series[at + 2..], simd.mul(spread, series[at]));
            newest = simd.add_product(first, newest, rest);
            series[at] = newest;
        }
        if let Some(system) = signal.system() {
            let spread = simd.splat(system.noise_variance.sqrt());
            for (at, output) in outputs.iter_mut().enumerate() {
                *output = convolve(
                    simd,
                    &system.response,
                    &series[at..],
                    simd.mul(spread, *output),
                );
            }
        }
        let inputs = series[usize::from(signal.system().is_none())..].windows(signal.taps());
        for (weight, input) in vectors(&mut self.weights).iter_mut().zip(inputs) {
            let mut energy = simd.splat(signal.epsilon().unwrap_or(0.0));
            for &sample in input {
                energy = simd.add_product(sample, sample, energy);
            }
            *weight = simd.div(simd.splat(1.0), energy);
        }
    }
}

/// `sum + Σ coefficients[k]·samples[k]`, oldest first.
#[inline(always)]
fn convolve<A: Arithmetic>(simd: A, coefficients: &[f64], samples: &[A::V], mut sum: A::V) -> A::V {
    for (&coefficient, &sample) in coefficients.iter().zip(samples).rev() {
        sum = simd.add_product(simd.splat(coefficient), sample, sum);
    }
    sum
}

struct Replicas<'a> {
    kernel: &'a Signal<'a>,
    blocks: Vec<Block>,
}

impl Batch for Replicas<'_> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        let instructions = self.kernel.job.plan.instructions;
        if stretch.done.is_multiple_of(DRAWN as u64) {
            self.blocks
                .iter_mut()
                .for_each(|block| instructions.run(Draw(block, self.kernel.signal)));
        }
        match self.kernel.resident {
            Some(stored) => resident::run(instructions, stored, Steps(self, stretch)),
            None => instructions.run(Steps(self, stretch)),
        }
    }

    fn read(&self, replica: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>) {
        let (kernel, block) = (self.kernel, &self.blocks[replica / self.kernel.lanes]);
        block.iterates.read_from(
            kernel.job.theta_star,
            kernel.place(replica, schedule),
            average_over,
            out,
        );
    }

    fn flush_negligible(&mut self) {
        self.blocks
            .iter_mut()
            .for_each(|block| block.iterates.flush_negligible());
    }
}

struct Draw<'a>(&'a mut Block, &'a GaussianSignal);

impl Vectorised for Draw<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        self.0.draw(Pair(simd), self.1);
    }
}

/// A block's data, each indexed by the step's place among the samples drawn last.
#[derive(Clone, Copy)]
struct Samples<'a, V> {
    inputs: &'a [V],
    desired: &'a [V],
    weights: &'a [V],
}

impl<V: Copy> Samples<'_, V> {
    #[inline(always)]
    fn size<A: Arithmetic<V = V>>(&self, simd: A, size: f64, at: usize) -> V {
        match self.weights.get(at) {
            Some(&weight) => simd.mul(simd.splat(size), weight),
            None => simd.splat(size),
        }
    }
}

/// The place of a stretch's first step among the samples drawn last.
fn first_sample(stretch: &Stretch<'_>) -> usize {
    DRAWN - 1 - (stretch.done % DRAWN as u64) as usize
}

/// One block under one schedule.
struct Filter<'a, V> {
    samples: Samples<'a, V>,
    theta: &'a mut [V],
    total: &'a mut [V],
    gain: V,
}

struct Steps<'a, 'b>(&'a mut Replicas<'b>, Stretch<'a>);

impl Resident for Steps<'_, '_> {
    #[inline(always)]
    fn run<S: Isa, const D: usize>(self, simd: S) {
        let (simd, Steps(Replicas { kernel, blocks }, stretch)) = (Pair(simd), self);
        let (first, odd) = (first_sample(&stretch), kernel.signal.taps() < D);
        for block in blocks {
            let (samples, iterates) = block.split::<[S::f64s; 2]>(kernel.signal);
            // Seeing two windows, the compiler reads the samples again and does not spill them.
            let (inputs, again) = (samples.inputs, black_box(samples.inputs));
            assert!(first + D <= inputs.len().min(again.len()) && first < samples.desired.len());
            assert!(stretch.len <= first + 1);
            let (thetas, totals) = iterates.split();
            let runs = thetas
                .as_chunks_mut::<D>()
                .0
                .iter_mut()
                .zip(totals.as_chunks_mut().0);
            for (schedule, (theta, total)) in runs.enumerate() {
                resident::take_steps(
                    simd,
                    theta,
                    total,
                    odd,
                    &stretch,
                    #[inline(always)]
                    |x| x,
                    #[inline(always)]
                    |index| {
                        let at = first - index;
                        // SAFETY: as asserted above, and there is a run for each schedule.
                        unsafe {
                            Step {
                                direction: array_unchecked(again, at),
                                regressor: array_unchecked(inputs, at),
                                target: *samples.desired.get_unchecked(at),
                                size: samples.size(simd, stretch.load(index, schedule), at),
                            }
                        }
                    },
                );
            }
        }
    }
}

impl Vectorised for Steps<'_, '_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let (simd, Steps(Replicas { kernel, blocks }, stretch)) = (Pair(simd), self);
        let (taps, first) = (kernel.signal.taps(), first_sample(&stretch));
        for schedule in 0..kernel.job.schedules() {
            let mut filters: [Option<Filter<'_, [S::f64s; 2]>>; BLOCKS] = Default::default();
            for (filter, block) in filters.iter_mut().zip(blocks.iter_mut()) {
                let (samples, iterates) = block.split(kernel.signal);
                let (thetas, totals) = iterates.split();
                *filter = Some(Filter {
                    samples,
                    theta: &mut thetas[schedule * taps..][..taps],
                    total: &mut totals[schedule * taps..][..taps],
                    gain: simd.splat(0.0),
                });
            }
            for k in 0..=stretch.len {
                let (ending, starting, even) = steps_of_pass(&stretch, k);
                let (size, at) = (stretch.sizes(starting)[schedule], first - starting);
                for filter in filters.iter_mut().flatten() {
                    let (before, now) = (
                        &filter.samples.inputs[first - ending..][..taps],
                        &filter.samples.inputs[at..][..taps],
                    );
                    let (theta, total) = (
                        &mut filter.theta[..taps],
                        even.then_some(&mut filter.total[..taps]),
                    );
                    let error = pass(
                        simd,
                        theta,
                        total,
                        filter.gain,
                        filter.samples.desired[at],
                        #[inline(always)]
                        |j| (before[j], now[j]),
                    );
                    filter.gain = simd.mul(filter.samples.size(simd, size, at), error);
                }
            }
        }
    }
}
