//! Runs simulations of a problem: of its whole data, or of each fold of a log in turn.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use statrs::statistics::Statistics;
use surestep_answer::{Loss, Stage};
use surestep_sa::{Schedule, Source};
use surestep_sim::{Samples, Simulation};

use crate::context::Context;
use crate::error::Error;
use crate::measure::{curve_times, times_for_mean};
use crate::request::Goal;

/// What the runs record beside their errors after the last step.
#[derive(Clone, Debug)]
pub enum Record {
    /// The errors after these numbers of steps.
    Curve(Vec<u64>),
    /// The largest parameter error along the way.
    Peaks,
}

/// A simulation of any schedules, but for the number of its runs.
#[derive(Clone)]
pub struct Runner<'a> {
    pub context: &'a Context<'a>,
    /// The error that the runs are for. The value error of a log takes runs on folds.
    pub goal: Goal,
    pub seed: u64,
    pub record: Record,
    pub stage: Stage,
}

impl<'a> Runner<'a> {
    /// The runs that an answer shows, with a curve over the whole budget. No search draws their paths.
    pub fn shown(context: &'a Context<'a>, goal: Goal) -> Self {
        Self {
            context,
            goal,
            seed: context.seed(),
            record: Record::Curve(curve_times(goal.criterion, context.goal.steps)),
            stage: Stage::Simulation,
        }
    }

    /// Whether the runs learn from folds of a log, so that only their value error has a meaning.
    pub fn holds_out(&self) -> bool {
        self.goal.criterion.loss == Loss::Prediction && self.context.holds_out()
    }

    fn simulation<'b>(
        &'b self,
        part: usize,
        source: &'b Source,
        schedules: &[Schedule],
    ) -> Simulation<'b> {
        let context = self.context;
        let unsolved = || {
            Simulation::from_source(source, schedules.to_vec(), self.goal.steps)
                .start(&context.theta0)
        };
        let criterion = self.goal.criterion;
        let projected = (context.projected.as_ref()).filter(|_| criterion.loss == Loss::Projected);
        let mut simulation = match (projected.or(context.lsa()), &context.wiener) {
            _ if self.holds_out() => unsolved().loss(&context.held_out[part].loss),
            (Some(lsa), _) => Simulation::new(lsa, schedules.to_vec(), self.goal.steps),
            (None, Some(wiener)) => unsolved().origin(&wiener.weights).excess_output_error(),
            (None, None) => unsolved(),
        };
        let mut times = times_for_mean(criterion, self.goal.steps);
        match &self.record {
            Record::Curve(checkpoints) => times.extend(checkpoints),
            Record::Peaks => simulation = simulation.peaks(),
        }
        if criterion.in_episodes {
            simulation = simulation.in_episodes();
        }
        simulation
            .seed(self.seed)
            .checkpoints(times)
            .average_from(self.goal.average_from())
    }

    /// The runs of each part of the data, of so many in all.
    pub fn parts(&self, total: usize) -> Vec<Range<usize>> {
        let folds = self.context.held_out.len();
        let parts = if self.holds_out() { folds } else { 1 };
        (0..parts)
            .map(|part| part * total / parts..(part + 1) * total / parts)
            .collect()
    }

    /// The independent samples of an error that so many runs gave: the runs' own or, on a log, the
    /// mean of each fold. Folds differ by more than their runs do, so they set the uncertainty of a
    /// log's error.
    pub fn independent(&self, errors: Vec<f64>) -> Vec<f64> {
        let mut parts = self.parts(errors.len());
        parts.retain(|part| !part.is_empty());
        match parts.len() {
            1 => errors,
            _ => parts.into_iter().map(|part| errors[part].mean()).collect(),
        }
    }

    /// The seconds of one core that one run of all these schedules takes.
    pub fn seconds_per_replica(&self, schedules: &[Schedule]) -> f64 {
        // Where no fold is kept, the whole log stands in for one, since its steps take as long.
        let fold = self.context.held_out.first().filter(|_| self.holds_out());
        let kept = fold.and_then(|fold| fold.source.as_ref());
        let source = kept.unwrap_or(&self.context.source);
        self.simulation(0, source, schedules).seconds_per_replica()
    }

    /// Runs these `replicas` of a simulation that has so many in `total`.
    pub fn run(
        &self,
        schedules: &[Schedule],
        replicas: Range<usize>,
        total: usize,
    ) -> Result<Samples, Error> {
        let monitor = self.context.monitor;
        let cancelled = || monitor.is_cancelled();
        let done = AtomicU64::new(0);
        let thousandths = |done: u64| {
            (1000.0 * done as f64 / replicas.len() as f64 / self.goal.steps as f64).floor()
        };
        let progress = |batch: u64| {
            let before = done.fetch_add(batch, Ordering::Relaxed);
            let now = thousandths(before.wrapping_add(batch));
            if now > thousandths(before) {
                monitor.report(self.stage, now / 1000.0);
            }
        };
        let mut samples = Vec::new();
        for (index, part) in self.parts(total).into_iter().enumerate() {
            let own = part.start.max(replicas.start)..part.end.min(replicas.end);
            if !own.is_empty() {
                let source = match self.holds_out() {
                    true => self.context.fold_source(index)?,
                    false => self.context.source.clone(),
                };
                samples.push(
                    self.simulation(index, &source, schedules)
                        .replicas(own)
                        .cancel_when(&cancelled)
                        .run_on(self.context.backend, &progress)?,
                );
            }
        }
        Ok(Samples::merge(samples)?)
    }
}
