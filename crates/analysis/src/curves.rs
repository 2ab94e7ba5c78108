//! Curves against the step, for a report. A point that cannot be computed is left out.

use rayon::prelude::*;
use surestep_moments::limits::growth_rate;
use surestep_moments::operator::{Cost, Moment};
use surestep_moments::predict::{self, Predictor};
use surestep_sa::{Estimate, Schedule};
use surestep_sim::Summary;
use surestep_sim::particles;

use super::prediction::errors;
use super::simulation::affordable_replicas;
use super::{Analysis, budget};
use surestep_answer::{Answer, AtStep, Figure, Iterate, Loss, Method, Tuning};

const POINTS: usize = 16;
/// The linear solves behind one exact growth rate.
const SOLVES: f64 = 8.0;
/// The work of moving one particle, beside its arithmetic.
const PARTICLE_WORK: f64 = 250.0;

impl Analysis<'_> {
    /// Adds the growth rate of the mean square, from small steps to past the limit.
    pub(super) fn add_growth(&self, answer: &mut Answer) {
        (self.progress)("finding growth rates", 0.0);
        let limit = answer
            .safe_limit()
            .map(|limit| limit.value)
            .filter(|&limit| limit > 0.0);
        let users = self.schedules().first().map(Schedule::largest_step);
        let Some(widest) = limit
            .map(|limit| 1.25 * limit)
            .or(users.map(|step| 2.0 * step))
        else {
            return;
        };
        let work = budget::work(budget::CURVE) / POINTS as f64;
        let model = self
            .model()
            .ok()
            .filter(|model| SOLVES * Cost::of(model, Moment::Second).solve <= work);
        let (particles, runs) = (100, 4);
        let steps = work
            / (particles * runs) as f64
            / (PARTICLE_WORK + 12.0 * self.lsa().dimension() as f64);
        let effort = particles::Effort {
            particles,
            steps: (steps as u64).max(100),
            runs,
            seed: self.seed(),
        };
        let point = |index: usize| {
            let step = widest * (index + 1) as f64 / POINTS as f64;
            match model {
                Some(model) => self.solved_at(step, growth_rate(model, step).ok()?),
                None => estimated_at(
                    step,
                    particles::growth_rate(self.lsa(), step, 2.0, &effort).ok()?,
                ),
            }
        };
        answer.growth = (0..POINTS).into_par_iter().filter_map(point).collect();
    }

    /// Adds the tuned error, from well below the best step to just below the limit.
    pub(super) fn add_sweep(&self, answer: &mut Answer) {
        let (Some(tuning), Some(limit)) = (answer.tuning.get(), answer.safe_limit()) else {
            return;
        };
        (self.progress)("comparing steps", 0.0);
        let (least, most) = (
            tuning.step / 30.0,
            (0.95 * limit.cautious()).max(tuning.step),
        );
        let step = |index: usize| least * (most / least).powf(index as f64 / (POINTS - 1) as f64);
        let schedules: Vec<Schedule> = (0..POINTS)
            .filter_map(|index| Schedule::constant(step(index)).ok())
            .collect();
        answer.sweep = self
            .exact_sweep(tuning, &schedules)
            .or_else(|| self.simulated_sweep(tuning, &schedules))
            .unwrap_or_default();
    }

    fn exact_sweep(&self, tuning: &Tuning, schedules: &[Schedule]) -> Option<Vec<AtStep>> {
        let predictor = Predictor::new(self.model().ok()?).ok()?;
        let work: f64 = schedules
            .iter()
            .map(|schedule| predictor.effort(schedule, tuning.steps, &[]).work)
            .sum();
        let options = predict::Options {
            budget: budget::work(2.0 * budget::CURVE),
            ..Default::default()
        };
        let point = |schedule: &Schedule| {
            let last = predictor
                .errors(schedule, tuning.steps, &options)
                .ok()?
                .last;
            self.solved_at(
                schedule.largest_step(),
                errors(&last).get(tuning.loss, tuning.iterate)?,
            )
        };
        (work <= options.budget).then(|| schedules.iter().filter_map(point).collect())
    }

    fn simulated_sweep(&self, tuning: &Tuning, schedules: &[Schedule]) -> Option<Vec<AtStep>> {
        let simulation = self
            .simulation(schedules, tuning.steps)
            .checkpoints(Vec::new());
        let replicas = affordable_replicas(&simulation, budget::CURVE);
        let (samples, _) = self.run(simulation, 0..replicas, tuning.steps).ok()?;
        let point = |(schedule, summary): (&Schedule, Summary)| {
            let statistics = match (tuning.loss, tuning.iterate) {
                (Loss::Parameter, Iterate::Last) => summary.error,
                (Loss::Parameter, Iterate::Averaged) => summary.averaged_error,
                (Loss::Prediction, Iterate::Last) => summary.loss?,
                (Loss::Prediction, Iterate::Averaged) => summary.averaged_loss?,
            };
            estimated_at(schedule.largest_step(), statistics.estimate())
        };
        Some(
            schedules
                .iter()
                .zip(samples.summaries())
                .filter_map(point)
                .collect(),
        )
    }

    fn solved_at(&self, step: f64, value: f64) -> Option<AtStep> {
        let figure = Figure {
            value,
            lower: Some(value),
            upper: Some(value),
            method: self.solved(),
        };
        value.is_finite().then_some(AtStep { step, figure })
    }
}

fn estimated_at(
    step: f64,
    Estimate {
        value,
        lower,
        upper,
    }: Estimate,
) -> Option<AtStep> {
    let figure = Figure {
        value,
        lower: Some(lower),
        upper: Some(upper),
        method: Method::Estimate,
    };
    (value + lower + upper)
        .is_finite()
        .then_some(AtStep { step, figure })
}
