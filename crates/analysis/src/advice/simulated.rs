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
        let means: Vec<f64> = parts
            .iter()
            .map(|runs| errors[runs.clone()].mean())
            .collect();
        let variance = parts
            .iter()
            .map(|runs| errors[runs.clone()].variance())
            .mean();
        // Folds differ by more than their runs do, and that is the doubt about a log's error.
        let estimate = Estimate::of_mean(if means.len() > 1 { &means } else { &errors });
        Trial {
            error: estimate.value,
            bursts: has_burst(
                samples.values(schedule, Quantity::PeakError),
                samples.divergence_threshold(),
            ),
            standard_error: (variance / self.replicas as f64).sqrt(),
            interval: Some([estimate.lower, estimate.upper])
                .filter(|ends| ends.iter().all(|end| end.is_finite())),
            parts: means,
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
        let schedules: Vec<Schedule> = positions
            .iter()
            .map(|&position| space.schedule(position))
            .collect::<Result<_, _>>()?;
        let samples = self
            .runner
            .run(&schedules, 0..self.replicas, self.replicas)?;
        Ok((0..schedules.len())
            .map(|schedule| self.trial(&samples, schedule))
            .collect())
    }
}
