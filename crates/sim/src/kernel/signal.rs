//! LMS and NLMS on a Gaussian autoregression. Replicas fill the lanes, up to three vectors to a block.

use std::ops::Range;

use bytemuck::Pod;
use surestep_markov::stream;
use surestep_simd::{Aligned, Arithmetic, Bits, Isa, Several, Vectorised, unrolled, vectors};

use super::pass::{alternate, pass, steps_of_pass};
use super::resident::{self, Resident};
use super::{Batch, Kernel};
use crate::job::Job;
use crate::memory::{Column, Iterates, Place, array_unchecked};
use crate::random::{Generators, fill_normals};
use crate::step_sizes::Stretch;
use surestep_sa::source::SignalModel;

/// The samples drawn at a time: first their innovations, then any noise on the system's output.
pub(super) const DRAWN: usize = 128;

/// The blocks that move together, to hide a step's latency.
const BLOCKS: usize = 2;

pub(super) struct Signal<'a> {
    job: &'a Job<'a>,
    signal: &'a SignalModel,
    /// The replicas in a block.
    lanes: usize,
    /// Whether the taps stay in registers.
    resident: bool,
    /// The distance between the taps of one iterate. In registers each vector moves alone, and in
    /// memory the block moves as one.
    stride: usize,
}

impl<'a> Signal<'a> {
    pub(super) fn new(job: &'a Job<'a>, signal: &'a SignalModel) -> Self {
        let (width, registers) = (
            job.plan.instructions.width(),
            job.plan.instructions.registers(),
        );
        let resident = resident::fits(signal.taps(), width);
        let vectors = match resident {
            true if job.plan.replicas.len() <= width => 1,
            true => resident::together(signal.taps(), registers),
            false => 2,
        };
        Self {
            job,
            signal,
            lanes: width * vectors,
            resident,
            stride: if resident { width } else { 2 * width },
        }
    }

    #[inline(always)]
    fn place(&self, lane: usize, schedule: usize) -> Place {
        let stride = self.stride;
        // The stride is a power of two.
        let (run, lane) = (schedule * self.lanes + lane, lane & (stride - 1));
        Place {
            first: (run - lane) * self.signal.taps() + lane,
            stride,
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
                .zip(signal.draw_past(rng).samples)
                .for_each(|(x, y)| *x = y);
        }
        let places = (0..schedules * lanes).map(|run| self.place(run % lanes, run / lanes));
        Block {
            generators,
            series,
            outputs: Aligned::zeros(DRAWN * lanes),
            weights: Aligned::zeros(signal.epsilon().map_or(0, |_| DRAWN * lanes)),
            iterates: Iterates::new(
                schedules * self.signal.taps() * lanes,
                &self.job.start,
                places,
            ),
        }
    }
}

impl Kernel for Signal<'_> {
    fn batch_size(&self) -> usize {
        // A long filter hides its own latency, and two blocks would crowd the cache.
        self.lanes
            * if !self.resident && self.signal.taps() <= 48 {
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
            sizes: Aligned::zeros(DRAWN * self.lanes),
        })
    }
}

/// Every array is newest first, as a filter's input is.
struct Block {
    generators: Generators,
    /// The samples drawn last, the signal's memory before them, and a zero for the step before
    /// the first.
    series: Aligned,
    /// The system's output at each of them, if there is a system.
    outputs: Aligned,
    /// The normalisation at each of them, for NLMS.
    weights: Aligned,
    iterates: Iterates,
}

impl Block {
    #[inline(always)]
    fn split<V: Pod>(&mut self, signal: &SignalModel) -> (Samples<'_, V>, &mut Iterates) {
        let (series, weights) = (&*vectors(&mut self.series), &*vectors(&mut self.weights));
        let samples = Samples {
            inputs: &series[signal.window_delay()..],
            desired: vectors(&mut self.outputs),
            weights,
        };
        (samples, &mut self.iterates)
    }

    #[inline(always)]
    fn draw<A: Bits>(&mut self, simd: A, signal: &SignalModel) {
        let (series, outputs) = (
            vectors::<A::V>(&mut self.series),
            vectors::<A::V>(&mut self.outputs),
        );
        let Some(input) = signal.autoregression() else {
            return;
        };
        series.copy_within(..signal.memory(), DRAWN);
        // The newest sample stays in a register, and enters last.
        let (first, older) = input.coefficients().split_first().unwrap_or((&0.0, &[]));
        let (first, mut newest) = (simd.splat(*first), series[DRAWN]);
        fill_normals(
            simd,
            &mut self.generators,
            input.variance(),
            (series, DRAWN),
            #[inline(always)]
            |innovation, _, past| {
                newest =
                    simd.add_product(first, newest, convolve(simd, older, &past[1..], innovation));
                newest
            },
        );
        let system = signal.desired();
        if system.noise_variance == 0.0 {
            for (at, output) in outputs.iter_mut().enumerate() {
                *output = convolve(
                    simd,
                    &system.response,
                    &series[at + system.delay..],
                    simd.splat(0.0),
                );
            }
        } else {
            fill_normals(
                simd,
                &mut self.generators,
                system.noise_variance,
                (outputs, DRAWN),
                #[inline(always)]
                |noise, at, _| {
                    convolve(simd, &system.response, &series[at + system.delay..], noise)
                },
            );
        }
        let inputs = series[signal.window_delay()..].windows(signal.taps());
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
    /// Room for the size of each step of a stretch, in each lane.
    sizes: Aligned,
}

impl Batch for Replicas<'_> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        let instructions = self.kernel.job.plan.instructions;
        if stretch.done.is_multiple_of(DRAWN as u64) {
            for block in &mut self.blocks {
                instructions.run(Draw(block, self.kernel));
            }
        }
        if self.kernel.resident {
            resident::run(
                instructions,
                self.kernel.signal.taps(),
                Steps(self, stretch),
            );
        } else {
            instructions.run(Steps(self, stretch));
        }
    }

    #[inline(always)]
    fn read(&self, replica: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>) {
        let (kernel, block) = (
            self.kernel,
            &self.blocks[usize::from(replica >= self.kernel.lanes)],
        );
        let lane = replica - usize::from(replica >= kernel.lanes) * kernel.lanes;
        block.iterates.read_from(
            kernel.job.origin.as_slice(),
            kernel.place(lane, schedule),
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

struct Draw<'a>(&'a mut Block, &'a Signal<'a>);

impl Vectorised for Draw<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let Draw(block, Signal { signal, lanes, .. }) = self;
        if *lanes == S::WIDTH {
            block.draw(simd, signal);
        } else if const { S::REGISTER_COUNT > 16 } && *lanes == 3 * S::WIDTH {
            block.draw(Several::<_, 3>(simd), signal);
        } else {
            block.draw(Several::<_, 2>(simd), signal);
        }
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
        if self.0.kernel.lanes == S::WIDTH {
            self.in_registers::<S, D, 1>(simd);
        } else if const { resident::together(D, S::REGISTER_COUNT) == 3 } {
            self.in_registers::<S, D, 3>(simd);
        } else {
            self.in_registers::<S, D, 2>(simd);
        }
    }
}

impl Steps<'_, '_> {
    /// The `N` vectors of a block take turns.
    #[inline(always)]
    fn in_registers<S: Isa, const D: usize, const N: usize>(self, simd: S)
    where
        [S::f64s; N]: Pod,
    {
        let Steps(
            Replicas {
                kernel,
                blocks,
                sizes,
            },
            stretch,
        ) = self;
        let sizes = vectors::<[S::f64s; N]>(sizes);
        let (first, zero) = (first_sample(&stretch), simd.splat(0.0));
        for block in blocks {
            let (samples, iterates) = block.split::<[S::f64s; N]>(kernel.signal);
            assert!(first + D < samples.inputs.len() && first < samples.desired.len());
            assert!(stretch.len <= first + 1);
            let (thetas, totals) = iterates.split::<S::f64s>();
            let (thetas, totals) = (thetas.as_chunks_mut::<D>().0, totals.as_chunks_mut::<D>().0);
            let runs = thetas
                .as_chunks_mut::<N>()
                .0
                .iter_mut()
                .zip(totals.as_chunks_mut::<N>().0);
            for (schedule, (stored, totals)) in runs.enumerate() {
                let stride = usize::from(stretch.varies() || !samples.weights.is_empty());
                for (index, sizes) in sizes[..1 + (stretch.len - 1) * stride]
                    .iter_mut()
                    .enumerate()
                {
                    *sizes = samples.size(
                        Several::<_, N>(simd),
                        stretch.sizes(index)[schedule],
                        first - index,
                    );
                }
                let (mut thetas, mut gains) = (*stored, [zero; N]);
                alternate(
                    &stretch,
                    #[inline(always)]
                    |index, even| {
                        let at = first - index;
                        // SAFETY: as asserted above, and there is a run for each schedule.
                        let (inputs, sample, desired, sizes) = unsafe {
                            (
                                array_unchecked::<_, D>(samples.inputs, at),
                                samples.inputs.get_unchecked(at + D),
                                samples.desired.get_unchecked(at),
                                sizes.get_unchecked(index * stride),
                            )
                        };
                        unrolled!(i < N => {
                            // The last step's input is this one's, shifted by a sample.
                            let mut older = sample[i];
                            let (theta, total) = (&mut thetas[i], even.then_some(&mut totals[i]));
                            let error = resident::pass(simd, theta, total, gains[i], desired[i], #[inline(always)] |j| {
                                (std::mem::replace(&mut older, inputs[j][i]), inputs[j][i])
                            });
                            gains[i] = simd.mul(sizes[i], error);
                            simd.finish(gains[i]);
                        });
                    },
                );
                let (inputs, even) = (
                    &samples.inputs[first + 1 - stretch.len..][..D],
                    stretch.is_even(stretch.len - 1),
                );
                *stored = thetas;
                for i in 0..N {
                    let (theta, total) = (&mut stored[i], even.then_some(&mut totals[i]));
                    resident::pass(
                        simd,
                        theta,
                        total,
                        gains[i],
                        zero,
                        #[inline(always)]
                        |j| (inputs[j][i], zero),
                    );
                }
            }
        }
    }
}

impl Vectorised for Steps<'_, '_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let (simd, Steps(Replicas { kernel, blocks, .. }, stretch)) = (Several::<_, 2>(simd), self);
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
