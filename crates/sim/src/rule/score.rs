//! A filter's output error, which under a rule can depend on more than the present `θ`.

use surestep_engine::{Runs, Sizes};
use surestep_kernels::{Job, OutputError, Smoothing};
use surestep_sa::rule::RuleSource;

use super::draws::Draws;

/// Runs, with their data.
#[derive(Clone)]
pub(super) struct State<'a, D> {
    pub(super) job: &'a Job<'a>,
    pub(super) runs: Runs<'a>,
    pub(super) draws: D,
}

impl<D: Draws> State<'_, D> {
    /// The sizes of the next steps, which may lie past the end of the run.
    fn next_sizes(&self, steps: u64) -> Vec<f64> {
        let numbers = self.runs.steps() + 1..=self.runs.steps() + steps;
        Sizes::list(self.job.plan.schedules, numbers)
    }

    /// The mean score at each point of a smoothing, from the first of them on.
    pub(super) fn smoothed_score(
        mut self,
        source: &RuleSource,
        smoothing: &Smoothing,
    ) -> Vec<OutputError> {
        let points = 2 * smoothing.side + 1;
        let mut sums = self.clone().score(source, None);
        for _ in 1..points {
            let sizes = Sizes {
                values: &self.next_sizes(smoothing.stride),
                stride: self.job.schedules(),
            };
            (self.runs).advance(&mut self.draws, smoothing.stride as usize, sizes);
            for (sum, score) in sums.iter_mut().zip(self.clone().score(source, None)) {
                sum.at_origin += score.at_origin;
                sum.excess += score.excess;
            }
        }
        for sum in &mut sums {
            sum.at_origin /= points as f64;
            sum.excess /= points as f64;
        }
        sums
    }

    /// The score of each run on its next datum. With `fixed_errors` from the origin, one run's after
    /// another, it is that of filters which have always had those weights.
    pub(super) fn score(
        mut self,
        source: &RuleSource,
        fixed_errors: Option<&[f64]>,
    ) -> Vec<OutputError> {
        let job = self.job;
        let origin = |path: usize| {
            let drifted = |(at, entry): (usize, &f64)| entry + self.draws.drift(path, at);
            job.origin.iter().enumerate().map(drifted).collect()
        };
        let origins: Vec<Vec<f64>> = (0..self.runs.count() / job.schedules())
            .map(origin)
            .collect();
        let noise = self.draws.next_noise();
        self.draws.skip(1);
        let sizes = Sizes {
            values: &self.next_sizes(1),
            stride: 0,
        };
        let full_past = source.with_full_past(self.runs.steps());
        let hold = |runs: &mut Runs<'_>, errors: Option<&[f64]>| {
            runs.set_steps(full_past);
            runs.hold(|run, weights| {
                for (at, weight) in weights.iter_mut().enumerate() {
                    let error = errors.map_or(0.0, |errors| errors[run * job.dimension() + at]);
                    *weight = origins[run / job.schedules()][at] + error;
                }
            });
        };
        if fixed_errors.is_some() {
            hold(&mut self.runs, fixed_errors);
        }
        // Noise that is independent of the weights adds as much to both errors, on average.
        let own = self.runs.errors(&self.draws, &noise, sizes);
        hold(&mut self.runs, None);
        let base = self.runs.errors(&self.draws, &noise, sizes);
        let at_origin = self.runs.errors(&self.draws, &[], sizes);
        let score = |run: usize| OutputError {
            at_origin: at_origin[run],
            excess: own[run] - base[run],
        };
        (0..own.len()).map(score).collect()
    }
}
