//! Takes batches of replicas through a run, whichever kernel moves them.

use std::ops::Range;

use rayon::prelude::*;
use surestep_linalg::dot;

use super::Simulation;
use super::kernel::{Batch, Kernel};
use super::measure::{Meter, Tray};
use super::samples::Layout;
use super::step_sizes::StepSizes;
use surestep_sa::Error;

/// A replica has diverged once `‖θ − θ*‖` is a million times the largest of 1, `‖θ_0‖` and `‖θ*‖`.
const DIVERGENCE_FACTOR: f64 = 1e12;

/// Batches are rounded up to a multiple of this, which most kernels' groups of replicas divide.
const GROUP: usize = 24;

/// About the seconds of work between two reports of progress from one thread.
const REPORT_EVERY: f64 = 0.01;

/// A checked simulation, with what every kernel needs.
pub(super) struct Job<'a> {
    pub(super) plan: &'a Simulation<'a>,
    pub(super) theta_star: &'a [f64],
    /// `θ_0 − θ*`.
    pub(super) initial_error: Vec<f64>,
    pub(super) layout: Layout,
}

impl<'a> Job<'a> {
    pub(super) fn new(plan: &'a Simulation<'a>) -> Result<Self, Error> {
        let layout = Layout::new(plan.checkpoints.len(), plan.lsa.prediction_loss().is_some());
        let theta_star = plan.lsa.theta_star()?;
        let initial_error = plan
            .lsa
            .theta0()
            .iter()
            .zip(theta_star)
            .map(|(x, y)| x - y)
            .collect();
        Ok(Self {
            plan,
            theta_star,
            initial_error,
            layout,
        })
    }

    pub(super) fn dimension(&self) -> usize {
        self.theta_star.len()
    }

    pub(super) fn schedules(&self) -> usize {
        self.plan.schedules.len()
    }

    pub(super) fn values_per_replica(&self) -> usize {
        self.layout.len().saturating_mul(self.schedules())
    }

    /// The squared error past which a replica counts as diverged.
    pub(super) fn divergence_threshold(&self) -> f64 {
        let theta0 = self.plan.lsa.theta0();
        let scale = dot(theta0, theta0)
            .max(dot(self.theta_star, self.theta_star))
            .max(1.0);
        (DIVERGENCE_FACTOR * scale).min(f64::MAX)
    }

    /// Every replica's records, in order.
    pub(super) fn run(&self, kernel: &dyn Kernel, progress: &(dyn Fn(u64) + Sync)) -> Vec<f64> {
        let plan = self.plan;
        let runner = Runner {
            job: self,
            kernel,
            sizes: StepSizes::new(&plan.schedules, plan.steps),
            meter: Meter::new(plan.lsa, plan.instructions),
            report_every: (REPORT_EVERY * plan.steps as f64 / plan.seconds_per_replica()) as u64,
            progress,
        };
        // Batches are cut so that every thread gets as many, and leave the numbers as they are.
        let (replicas, threads) = (plan.replicas.len(), rayon::current_num_threads());
        let batches = replicas
            .div_ceil(kernel.batch_size())
            .next_multiple_of(threads);
        let size = match replicas.div_ceil(batches) {
            few @ ..GROUP => few,
            size => size.next_multiple_of(GROUP),
        }
        .min(kernel.batch_size());
        let mut values = vec![0.0; replicas * self.values_per_replica()];
        let batches = values
            .par_chunks_mut(size * self.values_per_replica())
            .enumerate();
        batches.with_max_len(1).for_each(|(index, records)| {
            let first = plan.replicas.start + index * size;
            runner.run(
                first..first + records.len() / self.values_per_replica(),
                records,
            );
        });
        values
    }
}

struct Runner<'a> {
    job: &'a Job<'a>,
    kernel: &'a dyn Kernel,
    sizes: StepSizes<'a>,
    meter: Meter<'a>,
    report_every: u64,
    progress: &'a (dyn Fn(u64) + Sync),
}

impl Runner<'_> {
    fn run(&self, replicas: Range<usize>, records: &mut [f64]) {
        let (plan, count) = (self.job.plan, replicas.len() as u64);
        let longest = self.kernel.longest_stretch() as u64;
        // A flush passes over θ, which a sparse step does not.
        let flush_every = (64 * self.job.dimension() as u64)
            .next_power_of_two()
            .max(2048);
        let mut batch = self.kernel.start(replicas);
        let (mut tray, mut scratch) = (self.meter.tray(), Vec::new());
        let (mut done, mut unreported) = (0, 0);
        for (mark, &checkpoint) in plan.checkpoints.iter().enumerate() {
            while done < checkpoint {
                let len = match done % 2 {
                    0 => (longest - done % longest).min(checkpoint - done),
                    _ => 1,
                };
                batch.advance(self.sizes.stretch(done, len as usize, &mut scratch));
                done += len;
                if done % flush_every == 0 {
                    batch.flush_negligible();
                }
                unreported += len * count;
                if unreported >= self.report_every || done == plan.steps {
                    (self.progress)(std::mem::take(&mut unreported));
                }
            }
            self.record(&*batch, &mut tray, mark, None, records);
        }
        batch.finish();
        self.record(
            &*batch,
            &mut tray,
            plan.checkpoints.len(),
            Some(done),
            records,
        );
    }

    fn record(
        &self,
        batch: &dyn Batch,
        tray: &mut Tray,
        mark: usize,
        average_over: Option<u64>,
        records: &mut [f64],
    ) {
        let (layout, schedules) = (self.job.layout, self.job.schedules());
        let lanes = tray.lanes();
        for (index, records) in records.chunks_mut(lanes * layout.len()).enumerate() {
            let (first, count) = (index * lanes, records.len() / layout.len());
            batch.read_runs(first..first + count, schedules, average_over, tray);
            self.meter.measure(tray, count);
            for (lane, record) in records.chunks_mut(layout.len()).enumerate() {
                layout.write(record, mark, tray.squared_norms[lane], tray.losses[lane]);
            }
        }
    }
}
