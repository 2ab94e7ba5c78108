//! Takes batches of replicas through a simulation, whichever kernel moves them.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;
use surestep_kernels::{StepKernel, StepSizes};
use surestep_sa::Error;

use crate::backend::{Backend, Obstacle};
use crate::checked::Checked;
use crate::kernel::Choice;
use crate::measure::{Meter, Recorder};
use crate::samples::Samples;
use crate::simulation::Simulation;

/// Batches are rounded up to a multiple of this, which most kernels' groups of replicas divide.
const GROUP: usize = 24;

/// About the seconds of work between two reports of progress from one thread.
const REPORT_EVERY: f64 = 0.01;

/// Times are estimated for vectors of this width, whatever the processor has.
const ESTIMATED_WIDTH: usize = 8;

impl Simulation<'_> {
    /// Roughly the seconds that one replica takes on one core of a recent processor, when dozens
    /// run together.
    ///
    /// It follows from the problem's sizes and not from a clock, so a number of replicas chosen
    /// from it is the same on every machine.
    pub fn seconds_per_replica(&self) -> f64 {
        let (_, step) = Choice::fastest(self, ESTIMATED_WIDTH);
        self.seconds_at(step)
    }

    /// The same, where a step of one replica takes this many nanoseconds.
    fn seconds_at(&self, step: f64) -> f64 {
        1e-9 * (self.steps as f64 * step + Meter::nanoseconds_per_replica(self))
    }

    /// Runs on rayon's current pool.
    pub fn run(&self) -> Result<Samples, Error> {
        self.run_with_progress(&|_| {})
    }

    /// Runs, and tells `progress` of each batch of steps as it is done, from any thread. The
    /// batches add up to replicas × steps.
    pub fn run_with_progress(&self, progress: &(dyn Fn(u64) + Sync)) -> Result<Samples, Error> {
        self.run_on(&Processor, progress)
    }

    /// The same on another back end, or on the processor where that has an
    /// [obstacle](Self::obstacle_on).
    pub fn run_on(
        &self,
        backend: &dyn Backend,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<Samples, Error> {
        let checked = Checked::new(self)?;
        let backend = match backend.obstacle(&checked) {
            Some(_) => &Processor,
            None => backend,
        };
        let mut values = vec![0.0; checked.header.values_of(self.replicas.len())];
        backend.run(&checked, &mut values, progress)?;
        Ok(Samples::new(checked.header, self.replicas.clone(), values))
    }

    /// Why a back end cannot take this simulation, if it cannot.
    pub fn obstacle_on(&self, backend: &dyn Backend) -> Result<Option<Obstacle>, Error> {
        Ok(backend.obstacle(&Checked::new(self)?))
    }
}

/// The back end that takes every simulation, on rayon's current pool.
#[derive(Clone, Copy, Debug)]
pub struct Processor;

impl Backend for Processor {
    fn obstacle(&self, _: &Checked<'_>) -> Option<Obstacle> {
        None
    }

    fn run(
        &self,
        checked: &Checked<'_>,
        records: &mut [f64],
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<(), Error> {
        let (choice, step) = Choice::fastest(checked.plan, checked.plan.instructions.width());
        run(
            checked,
            &*choice.build(&checked.job),
            step,
            records,
            progress,
        )
    }
}

/// Runs every replica of the job on this kernel, whose step takes about so many nanoseconds.
pub(crate) fn run(
    checked: &Checked<'_>,
    kernel: &dyn StepKernel,
    step_nanoseconds: f64,
    values: &mut [f64],
    progress: &(dyn Fn(u64) + Sync),
) -> Result<(), Error> {
    let plan = checked.plan;
    let runner = Runner {
        checked,
        kernel,
        sizes: StepSizes::new(&plan.schedules, plan.steps),
        meter: Meter::new(checked),
        report_every: (REPORT_EVERY * plan.steps as f64 / plan.seconds_at(step_nanoseconds)) as u64,
        progress,
        stopped: AtomicBool::new(false),
    };
    let size = batch_size(plan.replicas.len(), kernel.batch_size());
    let batches = values
        .par_chunks_mut(checked.header.values_of(size))
        .enumerate();
    batches.with_max_len(1).try_for_each(|(index, records)| {
        let first = plan.replicas.start + index * size;
        let count = records.len() / checked.header.values_of(1);
        runner.run(first..first + count, records)
    })
}

/// A size of at most `largest` that gives every thread as many batches. It changes no result.
fn batch_size(replicas: usize, largest: usize) -> usize {
    let threads = rayon::current_num_threads();
    let batches = replicas.div_ceil(largest).next_multiple_of(threads);
    match replicas.div_ceil(batches) {
        few @ ..GROUP => few,
        size => size.next_multiple_of(GROUP).min(largest),
    }
}

struct Runner<'a> {
    checked: &'a Checked<'a>,
    kernel: &'a dyn StepKernel,
    sizes: StepSizes<'a>,
    meter: Meter<'a>,
    /// The steps, summed over a batch's replicas, between two reports.
    report_every: u64,
    progress: &'a (dyn Fn(u64) + Sync),
    /// Whether any thread has been told to stop.
    stopped: AtomicBool,
}

impl Runner<'_> {
    fn check_cancelled(&self) -> Result<(), Error> {
        if self.stopped.load(Ordering::Relaxed) || self.checked.is_cancelled() {
            self.stopped.store(true, Ordering::Relaxed);
            return Err(Error::Cancelled);
        }
        Ok(())
    }

    fn run(&self, replicas: Range<usize>, records: &mut [f64]) -> Result<(), Error> {
        self.check_cancelled()?;
        let plan = self.checked.plan;
        let count = replicas.len() as u64;
        let peak_every = plan.peak_interval();
        let longest = (self.kernel.longest_stretch() as u64).min(peak_every.unwrap_or(u64::MAX));
        // A flush passes over all of θ, which a sparse step does not, so it is rarer for a long θ.
        let flush_every = (64 * self.checked.dimension() as u64)
            .next_power_of_two()
            .max(2048);

        let mut batch = self.kernel.start(replicas);
        let mut recorder = Recorder::new(&self.meter, records);
        let mut scratch = Vec::new();
        let mut done: u64 = 0;
        let mut unreported = 0;
        for (index, &checkpoint) in plan.checkpoints.iter().enumerate() {
            while done < checkpoint {
                if peak_every.is_some_and(|every| done.is_multiple_of(every)) {
                    recorder.look_for_peaks(&*batch);
                }
                let mut stop = checkpoint;
                if done < plan.average_from {
                    stop = stop.min(plan.average_from);
                }
                let len = match done % 2 {
                    0 => (longest - done % longest).min(stop - done),
                    _ => 1,
                };
                batch.advance(self.sizes.stretch(done, len as usize, &mut scratch));
                done += len;
                if done.is_multiple_of(flush_every) {
                    batch.flush_negligible();
                }
                if done == plan.average_from {
                    batch.complete_averages();
                    recorder.begin_averages(&*batch);
                }
                unreported += len * count;
                if unreported >= self.report_every || done == plan.steps {
                    (self.progress)(std::mem::take(&mut unreported));
                    self.check_cancelled()?;
                }
            }
            recorder.record_checkpoint(&*batch, index)?;
        }
        batch.complete_averages();
        recorder.record_end(&*batch)
    }
}
