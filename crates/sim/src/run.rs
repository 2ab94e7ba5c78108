//! Takes batches of replicas through a simulation, whichever kernel moves them.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;
use surestep_kernels::{Choice as Tuned, Driver, Job, Plan, StepKernel, StepSizes, is_addressable};
use surestep_sa::rule::Unsupported;
use surestep_sa::{Error, Source};

use crate::backend::{Backend, Obstacle};
use crate::checked::Checked;
use crate::choice::Choice;
use crate::episodes::{Episodes, episode_length};
use crate::measure::{Meter, Recorder};
use crate::samples::Samples;
use crate::simulation::Simulation;

/// Batches are rounded up to a multiple of this, which most kernels' groups of replicas divide.
const GROUP: usize = 24;

/// About the seconds of work between two reports of progress from one thread.
const REPORT_EVERY: f64 = 0.01;

/// The most episodes between two looks for a cancellation.
const MOST_EPISODES: u64 = 32;

/// Times are estimated for vectors of this width, whatever the processor has.
const ESTIMATED_WIDTH: usize = 8;

impl Simulation<'_> {
    /// Roughly the seconds that one replica takes on one core of a recent processor, when dozens
    /// run together.
    ///
    /// It follows from the problem's sizes and not from a clock, so a number of replicas chosen
    /// from it is the same on every machine.
    pub fn seconds_per_replica(&self) -> f64 {
        let (_, step) = Choice::fastest(&self.plan_in_updates(), ESTIMATED_WIDTH);
        self.seconds_at(step)
    }

    /// The same, where an update of one replica among dozens takes this many nanoseconds.
    fn seconds_at(&self, step: f64) -> f64 {
        // Episodes end at a different step on each path, so their replicas run alone.
        let step = if self.in_episodes {
            20.0 + 2.0 * step
        } else {
            step
        };
        let updates = self.plan_in_updates().steps as f64;
        1e-9 * (updates * step + Meter::nanoseconds_per_replica(self))
    }

    /// The plan as a kernel sees it. Episodes count as the updates that they take on average.
    fn plan_in_updates(&self) -> Plan<'_> {
        let length = self.in_episodes.then(|| episode_length(self.source));
        Plan {
            steps: (length.flatten())
                .map_or(self.steps, |length| (self.steps as f64 * length) as u64),
            ..self.plan()
        }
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
        let plan = checked.plan;
        let job = Job {
            plan: plan.plan_in_updates(),
            ..checked.job.clone()
        };
        let (choice, step) = Choice::fastest(&job.plan, plan.instructions.width());
        let episodes = match (plan.source.data(), &choice) {
            _ if !plan.in_episodes => None,
            (_, Choice::Tuned(Tuned::General)) => return Err(Unsupported::HugeEpisodes.into()),
            (Source::RankOne(data), _) if is_addressable(data) => Some(Episodes::new(data.chain())),
            _ => return Err(Unsupported::HugeEpisodes.into()),
        };
        let kernel = choice.build(&job);
        let (size, most_updates) = match episodes {
            Some(_) => (1, u64::MAX),
            None => (
                batch_size(plan.replicas.len(), kernel.batch_size()),
                plan.steps,
            ),
        };
        let runner = Runner {
            checked,
            kernel: &*kernel,
            episodes,
            sizes: StepSizes::new(&plan.schedules, most_updates),
            meter: Meter::new(checked),
            report_every: (REPORT_EVERY * plan.steps as f64 / plan.seconds_at(step)) as u64,
            progress,
            stopped: AtomicBool::new(false),
        };
        let batches = records.par_chunks_mut(checked.header.values_of(size));
        (batches.enumerate().with_max_len(1)).try_for_each(|(index, records)| {
            let first = plan.replicas.start + index * size;
            let count = records.len() / checked.header.values_of(1);
            runner.run(first..first + count, records)
        })
    }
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
    /// If the steps and the checkpoints count episodes.
    episodes: Option<Episodes<'a>>,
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
        let longest = match self.episodes {
            Some(_) => MOST_EPISODES,
            None => self.kernel.longest_stretch() as u64,
        };
        let pause_every = longest.min(peak_every.unwrap_or(u64::MAX));
        let mut scout = (self.episodes.as_ref()).map(|own| own.scout(plan.plan(), replicas.start));
        let mut driver = Driver::new(self.kernel, &self.sizes, self.checked.dimension(), replicas);
        let mut recorder = Recorder::new(&self.meter, records);
        let mut done: u64 = 0;
        let mut unreported = 0;
        for (index, &checkpoint) in plan.checkpoints.iter().enumerate() {
            while done < checkpoint {
                if peak_every.is_some_and(|every| done.is_multiple_of(every)) {
                    recorder.look_for_peaks(&*driver.batch);
                }
                let mut stop = checkpoint.min((done + 1).next_multiple_of(pause_every));
                if done < plan.average_from {
                    stop = stop.min(plan.average_from);
                }
                let len = stop - done;
                driver.advance(scout.as_mut().map_or(len, |steps_in| steps_in(len)));
                done = stop;
                if done == plan.average_from {
                    driver.batch.complete_averages();
                    recorder.begin_averages(&*driver.batch);
                }
                unreported += len * count;
                if unreported >= self.report_every || done == plan.steps {
                    (self.progress)(std::mem::take(&mut unreported));
                    self.check_cancelled()?;
                }
            }
            recorder.record_checkpoint(&*driver.batch, index)?;
        }
        driver.batch.complete_averages();
        recorder.record_end(&*driver.batch)
    }
}
