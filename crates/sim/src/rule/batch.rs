//! Replicas of a rule that move together.

use std::cell::RefCell;

use surestep_engine::{CompiledRule, Runs, Sizes};
use surestep_kernels::{Batch, Column, Job, OutputError, Smoothing, Stretch};
use surestep_sa::rule::RuleSource;

use super::draws::Draws;
use super::score::State;

pub(super) struct RuleBatch<'a, D> {
    /// Plain TD and LMS have none. Their runs hold the error from the origin.
    source: Option<&'a RuleSource>,
    state: State<'a, D>,
    smoothing: Option<Smoothing>,
    /// The state at the first point of the smoothing, once the runs have passed it.
    near_end: Option<State<'a, D>>,
    /// Room for one run's weights.
    weights: RefCell<Vec<f64>>,
}

impl<'a, D: Draws> RuleBatch<'a, D> {
    pub(super) fn new(
        job: &'a Job<'a>,
        source: Option<&'a RuleSource>,
        engine: &'a CompiledRule,
        paths: usize,
        draws: D,
    ) -> Self {
        let start = source.map_or_else(|| job.initial_error(), |_| job.start.clone());
        let runs = Runs::new(engine, &start, paths, &draws);
        Self {
            source,
            state: State { job, runs, draws },
            smoothing: source.and_then(|_| Smoothing::all(&job.plan).pop()),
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
        match self.source {
            Some(_) => out.fill(|at| weights[at] - (job.origin[at] + self.drift(replica, at))),
            None => out.fill(|at| weights[at]),
        }
    }

    fn squared_errors(&self, out: &mut [f64]) -> bool {
        if self.source.is_none() {
            self.state.runs.squared_norms(out);
        }
        self.source.is_none()
    }

    fn drift(&self, replica: usize, coordinate: usize) -> f64 {
        self.state.draws.drift(replica, coordinate)
    }

    /// A rule's output can depend on more than `θ`. An average is scored as a filter that has always had
    /// those weights.
    fn output_errors(&self, errors: &[f64], averaged: bool) -> Option<Vec<OutputError>> {
        let state = &self.state;
        let Some(source) = self.source else {
            return state.draws.output_errors(state.job, errors);
        };
        let has_ended = state.runs.steps() == state.job.plan.steps;
        match (&self.near_end, &self.smoothing) {
            (Some(near_end), Some(smoothing)) if has_ended && !averaged => {
                Some(near_end.clone().smoothed_score(source, smoothing))
            }
            _ => source
                .is_filter()
                .then(|| state.clone().score(source, averaged.then_some(errors))),
        }
    }

    fn flush_negligible(&mut self) {
        self.state.runs.flush_negligible();
    }
}
