//! Filters whose weights stay in registers. Up to three vectors of replicas take turns, so that each
//! hides the latency of the others.

use std::ops::Range;

use bytemuck::Pod;
use surestep_sa::source::SignalModel;
use surestep_simd::{Aligned, Arithmetic, Bits, Isa, Several, Vectorised, unrolled, vectors};

use super::draws::{DRAWN, Draws, place_after};
use super::errors::SquaredErrors;
use crate::batch::{Batch, StepKernel};
use crate::job::Job;
use crate::memory::{Average, Column, Iterates, Place, array_unchecked};
use crate::output::OutputError;
use crate::pass::alternate;
use crate::resident::{self, Resident};
use crate::step_sizes::Stretch;

pub(super) struct Short<'a> {
    job: &'a Job<'a>,
    signal: &'a SignalModel,
    /// The replicas in a batch.
    lanes: usize,
    width: usize,
}

impl<'a> Short<'a> {
    pub(super) fn new(job: &'a Job<'a>, signal: &'a SignalModel) -> Self {
        let instructions = job.plan.instructions;
        let width = instructions.width();
        let together = resident::together(signal.taps(), instructions.registers());
        let vectors = if job.plan.replicas <= width {
            1
        } else {
            together
        };
        Self {
            job,
            signal,
            lanes: width * vectors,
            width,
        }
    }

    /// Each vector of replicas has its weights side by side.
    #[inline(always)]
    fn place(&self, replica: usize, schedule: usize) -> Place {
        // The width is a power of two.
        let lane = replica & (self.width - 1);
        let first_run = schedule * self.lanes + replica - lane;
        Place {
            first: first_run * self.signal.taps() + lane,
            stride: self.width,
        }
    }
}

impl StepKernel for Short<'_> {
    fn batch_size(&self) -> usize {
        self.lanes
    }

    fn longest_stretch(&self) -> usize {
        DRAWN
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let job = self.job;
        let runs = job.schedules() * self.lanes;
        let places = (0..runs).map(|run| self.place(run % self.lanes, run / self.lanes));
        let mut batch = Replicas {
            kernel: self,
            draws: Draws::new(self.signal, job.plan.seed, replicas, self.lanes),
            iterates: Iterates::new(runs * self.signal.taps(), &job.start, places, Average::Sum),
            sizes: Aligned::zeros(DRAWN * self.lanes),
        };
        batch.prepare(Preparation::Draw);
        Box::new(batch)
    }
}

struct Replicas<'a> {
    kernel: &'a Short<'a>,
    draws: Draws<'a>,
    iterates: Iterates,
    /// Room for the size of each step of a stretch, in each lane.
    sizes: Aligned,
}

impl Replicas<'_> {
    fn prepare(&mut self, preparation: Preparation) {
        let work = Prepare {
            draws: &mut self.draws,
            lanes: self.kernel.lanes,
            preparation,
        };
        self.kernel.job.plan.instructions.run(work);
    }
}

impl Batch for Replicas<'_> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        let kernel = self.kernel;
        if !self.draws.drift().is_empty() {
            self.prepare(Preparation::Drift(stretch.len));
        }
        resident::run(
            kernel.job.plan.instructions,
            kernel.signal.taps(),
            Steps(self, stretch),
        );
        if self.draws.used_up_after(stretch.len) {
            self.prepare(Preparation::Draw);
        }
    }

    #[inline(always)]
    fn read(&self, replica: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>) {
        let kernel = self.kernel;
        let origin = &kernel.job.origin;
        let place = kernel.place(replica, schedule);
        let drift = self.draws.drift().get(replica..).unwrap_or_default();
        let drifted = |tap: usize| origin[tap] + drift.get(tap * kernel.lanes).unwrap_or(&0.0);
        self.iterates.read(place, average_over, out, drifted);
    }

    fn drift(&self, replica: usize, coordinate: usize) -> f64 {
        self.draws.drift_of(replica, coordinate)
    }

    fn squared_errors(&self, out: &mut [f64]) -> bool {
        let job = self.kernel.job;
        job.plan.instructions.run(SquaredErrors {
            thetas: self.iterates.thetas(),
            origin: &job.origin,
            drift: self.draws.drift(),
            schedules: job.schedules(),
            out,
        });
        true
    }

    fn output_errors(&self, errors: &[f64], _: bool) -> Option<Vec<OutputError>> {
        Some(self.draws.output_errors(self.kernel.job, errors))
    }

    fn flush_negligible(&mut self) {
        self.iterates.flush_negligible();
    }
}

/// Work on the data alone.
#[derive(Clone, Copy)]
enum Preparation {
    Draw,
    /// Through this many steps.
    Drift(usize),
}

struct Prepare<'a, 'b> {
    draws: &'a mut Draws<'b>,
    lanes: usize,
    preparation: Preparation,
}

impl Prepare<'_, '_> {
    #[inline(always)]
    fn on<A: Bits>(self, simd: A) {
        match self.preparation {
            Preparation::Draw => self.draws.draw(simd),
            Preparation::Drift(steps) => self.draws.drift_through(simd, steps),
        }
    }
}

impl Vectorised for Prepare<'_, '_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        if self.lanes == S::WIDTH {
            self.on(simd);
        } else if const { S::REGISTER_COUNT > 16 } && self.lanes == 3 * S::WIDTH {
            self.on(Several::<_, 3>(simd));
        } else {
            self.on(Several::<_, 2>(simd));
        }
    }
}

struct Steps<'a, 'b>(&'a mut Replicas<'b>, Stretch<'a>);

impl Resident for Steps<'_, '_> {
    #[inline(always)]
    fn run<S: Isa, const D: usize>(self, simd: S) {
        if self.0.kernel.lanes == S::WIDTH {
            self.in_turns::<S, D, 1>(simd);
        } else if const { resident::together(D, S::REGISTER_COUNT) == 3 } {
            self.in_turns::<S, D, 3>(simd);
        } else {
            self.in_turns::<S, D, 2>(simd);
        }
    }
}

impl Steps<'_, '_> {
    /// Moves `N` vectors of replicas with `D` taps. One pass over the weights ends a step and starts the next.
    #[inline(always)]
    fn in_turns<S: Isa, const D: usize, const N: usize>(self, simd: S)
    where
        [S::f64s; N]: Pod,
    {
        let Steps(
            Replicas {
                draws,
                iterates,
                sizes,
                ..
            },
            stretch,
        ) = self;
        let sizes = vectors::<[S::f64s; N]>(sizes);
        let data = draws.data::<[S::f64s; N]>();
        let first = place_after(stretch.done);
        let zero = simd.splat(0.0);
        assert!(first + D < data.inputs.len() && first < data.desired.len());
        assert!(stretch.len <= first + 1 && first < sizes.len());
        let (thetas, totals) = iterates.split::<S::f64s>();
        let thetas = thetas.as_chunks_mut::<D>().0.as_chunks_mut::<N>().0;
        let totals = totals.as_chunks_mut::<D>().0.as_chunks_mut::<N>().0;
        for (schedule, (stored, totals)) in thetas.iter_mut().zip(totals).enumerate() {
            let stride = usize::from(stretch.varies() || data.is_normalised());
            for (index, size) in sizes[..1 + (stretch.len - 1) * stride]
                .iter_mut()
                .enumerate()
            {
                *size = data.size(
                    Several::<_, N>(simd),
                    stretch.sizes(index)[schedule],
                    first - index,
                );
            }
            let mut thetas = *stored;
            let mut gains = [zero; N];
            alternate(
                &stretch,
                #[inline(always)]
                |index, even| {
                    let at = first - index;
                    // SAFETY: the index is below the stretch's length, so the assertions above cover these.
                    let (inputs, sample, desired, sizes) = unsafe {
                        (
                            array_unchecked::<_, D>(data.inputs, at),
                            data.inputs.get_unchecked(at + D),
                            data.desired.get_unchecked(at),
                            sizes.get_unchecked(index * stride),
                        )
                    };
                    unrolled!(i < N => {
                        // The last step's input is this one's, shifted by a sample.
                        let mut older = sample[i];
                        let total = even.then_some(&mut totals[i]);
                        let error = resident::pass(simd, &mut thetas[i], total, gains[i], desired[i], #[inline(always)] |j| {
                            (std::mem::replace(&mut older, inputs[j][i]), inputs[j][i])
                        });
                        gains[i] = simd.mul(sizes[i], error);
                        simd.finish(gains[i]);
                    });
                },
            );
            let inputs = &data.inputs[first + 1 - stretch.len..][..D];
            let even = stretch.is_even(stretch.len - 1);
            *stored = thetas;
            for i in 0..N {
                let total = even.then_some(&mut totals[i]);
                resident::pass(
                    simd,
                    &mut stored[i],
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
