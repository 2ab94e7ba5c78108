//! Replicas of a rule that move together.

use std::cell::RefCell;

use surestep_engine::{Runs, Sizes};
use surestep_kernels::{Batch, Column, Job, OutputError, Stretch};
use surestep_sa::rule::RuleSource;

use super::draws::Draws;
use super::score::State;
use crate::smoothing::Smoothing;

pub(super) struct RuleBatch<'a, D> {
    state: State<'a, D>,
    smoothing: Option<Smoothing>,
    /// The state at the first point of the smoothing, once the runs have passed it.
    near_end: Option<State<'a, D>>,
    /// Room for one run's weights.
    weights: RefCell<Vec<f64>>,
}

impl<'a, D: Draws> RuleBatch<'a, D> {
    pub(super) fn new(job: &'a Job<'a>, source: &'a RuleSource, runs: Runs<'a>, draws: D) -> Self {
        Self {
            state: State {
                job,
                source,
                runs,
                draws,
            },
            smoothing: Smoothing::all(&job.plan).pop(),
            near_end: None,
            weights: vec![0.0; job.dimension()].into(),
        }
    }

    /// Takes the steps of a stretch from one index up to another.
    fn take(&mut self, stretch: Stretch<'_>, from: usize, to: usize) {
        let State {
            job, runs, draws, ..
        } = &mut self.state;
        let sizes = Sizes {
            values: stretch.sizes(from),
            stride: job.schedules() * usize::from(stretch.varies()),
        };
        runs.advance(draws, to - from, sizes);
    }
}

impl<D: Draws> Batch for RuleBatch<'_, D> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        let first_point = self.smoothing.as_ref().map(Smoothing::first);
        let mut taken = 0;
        if let Some(point) = first_point.filter(|point| stretch.steps().contains(point)) {
            taken = (point - stretch.done) as usize;
            self.take(stretch, 0, taken);
            self.near_end = Some(self.state.clone());
        }
        self.take(stretch, taken, stretch.len);
    }

    fn read(&self, replica: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>) {
        let State { job, runs, .. } = &self.state;
        let run = replica * job.schedules() + schedule;
        let weights = &mut *self.weights.borrow_mut();
        match average_over {
            Some(steps) => {
                runs.sum_of_theta(run, weights);
                weights.iter_mut().for_each(|sum| *sum /= steps as f64);
            }
            None => runs.theta(run, weights),
        }
        out.fill(|at| weights[at] - (job.origin[at] + self.drift(replica, at)));
    }

    fn drift(&self, replica: usize, coordinate: usize) -> f64 {
        self.state.draws.drift(replica, coordinate)
    }

    fn output_errors(&self, fixed: Option<&[f64]>) -> Option<Vec<OutputError>> {
        let state = &self.state;
        let has_ended = state.runs.steps() == state.job.plan.steps;
        match (&self.near_end, &self.smoothing) {
            (Some(near_end), Some(smoothing)) if has_ended && fixed.is_none() => {
                Some(near_end.clone().smoothed_score(smoothing))
            }
            _ => state.source.is_filter().then(|| state.clone().score(fixed)),
        }
    }

    fn flush_negligible(&mut self) {
        self.state.runs.flush_negligible();
    }
}
