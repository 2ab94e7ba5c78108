//! Steps judged by runs. All share their paths, so comparisons are far sharper than the errors themselves.

use statrs::statistics::Statistics;
use surestep_sa::{Estimate, Schedule};
use surestep_sim::{Quantity, Samples};

use crate::error::Error;
use crate::measure;
use crate::runner::Runner;
use crate::search::{Objective, Position, Space, Trial};

/// A run has a burst if its squared error passes this many times the start's and the median run's largest.
const BURST_OVER_MEDIAN: f64 = 100.0;
/// The schedules that fill the widest vector.
pub const WIDTH: usize = 8;

#[derive(Clone)]
pub struct Simulated<'a> {
    pub runner: Runner<'a>,
    pub replicas: usize,
    pub tolerance: f64,
}

impl Simulated<'_> {
    /// The seconds of one run of so many constant steps.
    pub fn seconds_per_replica(&self, schedules: usize) -> f64 {
        Schedule::constant(1.0).map_or(0.0, |step| {
            self.runner.seconds_per_replica(&vec![step; schedules])
        })
    }

    fn trial(&self, samples: &Samples, schedule: usize) -> Trial {
        let errors = measure::by_run(self.runner.goal.criterion, samples, schedule);
        let parts = self.runner.parts(self.replicas);
        let by_part = || parts.iter().map(|runs| &errors[runs.clone()]);
        let variance = by_part().map(Statistics::variance).mean();
        let estimate = Estimate::of_mean(&self.runner.independent(errors.clone()));
        let peaks = samples.values(schedule, Quantity::PeakError);
        Trial {
            error: estimate.value,
            bursts: has_burst(peaks, samples.divergence_threshold()),
            standard_error: (variance / self.replicas as f64).sqrt(),
            interval: estimate.ends(),
            parts: by_part().map(Statistics::mean).collect(),
        }
    }
}

/// Each run's peak includes its start.
fn has_burst(mut peaks: Vec<f64>, divergence: f64) -> bool {
    let middle = peaks.len() / 2;
    let median = *peaks.select_nth_unstable_by(middle, f64::total_cmp).1;
    let bar = (BURST_OVER_MEDIAN * median).min(divergence);
    !peaks.iter().all(|&peak| peak <= bar)
}

impl Objective for Simulated<'_> {
    fn width(&self) -> usize {
        WIDTH
    }

    fn tolerance(&self) -> f64 {
        self.tolerance
    }

    fn seconds(&self) -> f64 {
        self.replicas as f64 * self.seconds_per_replica(WIDTH) / WIDTH as f64
    }

    fn trials(&self, space: &Space, positions: &[Position]) -> Result<Vec<Trial>, Error> {
        let schedules = space.schedules(positions)?;
        let runs = self.replicas;
        let samples = self.runner.run(&schedules, 0..runs, runs)?;
        let trial = |schedule| self.trial(&samples, schedule);
        Ok((0..schedules.len()).map(trial).collect())
    }
}
