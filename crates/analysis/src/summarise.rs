//! The summary of simulated runs, and its warnings.

use surestep_answer::{
    Answer, Criterion, Errors, Loss, Measure, Note, Part, PlannedStep, Precision, Quantiles,
    Reason, Simulated, SimulatedPoint, Tails,
};
use surestep_sim::{Samples, Statistics, Summary};

use crate::measure;

/// One run dominates a mean if it carries more than this share of it, and many times its own share.
const DOMINANT_SHARE: f64 = 0.25;
const DOMINANT_FACTOR: f64 = 25.0;

/// What a simulation recorded.
pub struct Runs {
    pub samples: Samples,
    /// The runs on folds of a log, whose value error replaces that of the others.
    pub held_out: Option<Samples>,
    /// The runs that record the chosen error, where the others do not.
    pub chosen: Option<Samples>,
    pub seconds: f64,
}

impl Runs {
    /// The runs from which this error is taken.
    pub fn recording(&self, criterion: Criterion) -> &Samples {
        let held_out = self
            .held_out
            .as_ref()
            .filter(|_| criterion.loss == Loss::Prediction);
        self.chosen.as_ref().or(held_out).unwrap_or(&self.samples)
    }
}

/// Adds the summary of the runs and its warnings. A merge calls this too, and so gives the same answer.
pub fn add_simulation(answer: &mut Answer, plans: &[PlannedStep], runs: &Runs) -> Vec<Simulated> {
    for tails in [Tails::Unstable, Tails::Heavy, Tails::Unknown] {
        let own = plans.iter().filter(|plan| plan.tails == tails);
        let steps: Vec<_> = own.map(|plan| plan.step.clone()).collect();
        if !steps.is_empty() {
            answer.note(Note::Tails(tails, steps));
        }
    }
    let summaries = runs.samples.summaries();
    let held_out = runs.held_out.as_ref().map(Samples::summaries);
    let mut simulated = Vec::new();
    for (index, (plan, summary)) in plans.iter().zip(&summaries).enumerate() {
        let parameters = answer.problem.theta_star.is_some().then_some(summary);
        let predictions = held_out
            .as_ref()
            .and_then(|all| all.get(index))
            .unwrap_or(summary);
        let mut run = summarise(plan, parameters, predictions, runs);
        if let Some(criterion) = answer.criterion {
            add_chosen(&mut run, criterion, runs.recording(criterion), index);
        }
        remark(answer, &run);
        simulated.push(run);
    }
    answer.simulation = Part::Present(simulated.clone());
    simulated
}

/// Adds the chosen error, and keeps of the curve only the points that were asked for.
fn add_chosen(run: &mut Simulated, criterion: Criterion, samples: &Samples, schedule: usize) {
    let whole = Statistics::of(measure::by_run(criterion, samples, schedule));
    run.errors.error = whole.map(|error| error.mean);
    run.precision.error_stderr = whole.map(|error| error.standard_error);
    run.error_quantiles = whole.map(quantiles).filter(|_| !criterion.is_named());
    if criterion.in_episodes {
        run.errors.averaged_mse = None;
        run.errors.averaged_value_error = None;
        run.precision.averaged_mse_stderr = None;
        run.precision.averaged_value_error_stderr = None;
    }
    if criterion.root || criterion.loss == Loss::Projected {
        for (index, point) in run.curve.iter_mut().enumerate() {
            let error = Statistics::of(measure::at_checkpoint(criterion, samples, schedule, index));
            point.error = error.map(|error| error.mean);
            point.error_stderr = error.map(|error| error.standard_error);
            point.error_quantiles = error.map(quantiles);
        }
    }
    if criterion.measure == Measure::Mean {
        let shown = measure::curve_times(criterion, run.steps);
        run.curve
            .retain(|point| shown.binary_search(&point.steps).is_ok());
    }
}

fn remark(answer: &mut Answer, run: &Simulated) {
    let step = run.step.clone();
    let replicas = run.precision.replicas;
    let largest_over_mean = match (run.quantiles.max, run.errors.mse) {
        (Some(largest), Some(mean)) => largest / mean,
        _ => 0.0,
    };
    let share = largest_over_mean / replicas as f64;
    if run.diverged > 0 {
        answer.note(Note::Diverged {
            step,
            runs: run.diverged,
            of: replicas,
        });
    } else if share > DOMINANT_SHARE
        && largest_over_mean > DOMINANT_FACTOR
        && matches!(run.tails, Tails::Light | Tails::Unknown)
    {
        answer.note(Note::OneRunDominates { step, share });
    }
    explain_errors(answer, &run.errors);
    if run.quantiles.max.is_some_and(f64::is_infinite) {
        answer.explain(&["simulation.mse", "simulation.error"], Reason::Overflow);
    }
    if replicas == 1 {
        let fields = [
            "mse_stderr",
            "averaged_mse_stderr",
            "value_error_stderr",
            "averaged_value_error_stderr",
            "error_stderr",
        ];
        answer.explain(&fields, Reason::OneRun);
    }
}

/// Says why one of the two kinds of error is missing.
pub fn explain_errors(answer: &mut Answer, errors: &Errors) {
    if errors.value_error.is_none() {
        let fields = [
            "value_error",
            "averaged_value_error",
            "value_error_stderr",
            "averaged_value_error_stderr",
        ];
        let reason = match answer.problem.value_target {
            Some(_) => Reason::HeldOut,
            None => Reason::NothingPredicted,
        };
        answer.explain(&fields, reason);
    }
    if answer
        .criterion
        .is_some_and(|criterion| criterion.in_episodes)
    {
        let fields = [
            "averaged_mse",
            "averaged_mse_stderr",
            "averaged_value_error",
            "averaged_value_error_stderr",
        ];
        answer.explain(&fields, Reason::InEpisodes);
    }
    if errors.mse.is_none() {
        let fields = [
            "mse",
            "averaged_mse",
            "mse_stderr",
            "averaged_mse_stderr",
            "quantiles",
        ];
        answer.explain(&fields, Reason::NoSolution);
    }
}

/// Takes the parameter error from one summary, if there is a `θ*`, and the value error from another.
fn summarise(
    plan: &PlannedStep,
    parameters: Option<&Summary>,
    predictions: &Summary,
    runs: &Runs,
) -> Simulated {
    let error = parameters.map(|summary| summary.error);
    let averaged_error = parameters.map(|summary| summary.averaged_error);
    let mean = |statistics: Option<Statistics>| Some(statistics?.mean);
    let stderr = |statistics: Option<Statistics>| Some(statistics?.standard_error);
    let point = |(index, point): (usize, &surestep_sim::CurvePoint)| {
        let error = parameters.and_then(|summary| Some(summary.curve.get(index)?.error));
        SimulatedPoint {
            steps: point.steps,
            mse: mean(error),
            mse_stderr: stderr(error),
            quantiles: error.map(quantiles).unwrap_or_default(),
            value_error: mean(point.loss),
            value_error_stderr: stderr(point.loss),
            value_error_quantiles: point.loss.map(quantiles),
            error: None,
            error_stderr: None,
            error_quantiles: None,
        }
    };
    Simulated {
        step: plan.step.clone(),
        steps: predictions.curve.last().map_or(0, |point| point.steps),
        seed: runs.samples.seed(),
        errors: Errors {
            mse: mean(error),
            averaged_mse: mean(averaged_error),
            value_error: mean(predictions.loss),
            averaged_value_error: mean(predictions.averaged_loss),
            error: None,
        },
        precision: Precision {
            replicas: predictions.error.count,
            mse_stderr: stderr(error),
            averaged_mse_stderr: stderr(averaged_error),
            value_error_stderr: stderr(predictions.loss),
            averaged_value_error_stderr: stderr(predictions.averaged_loss),
            error_stderr: None,
        },
        error_quantiles: None,
        quantiles: error.map(quantiles).unwrap_or_default(),
        value_error_quantiles: predictions.loss.map(quantiles),
        diverged: parameters.unwrap_or(predictions).diverged,
        tails: plan.tails,
        seconds: runs.seconds,
        curve: predictions.curve.iter().enumerate().map(point).collect(),
    }
}

fn quantiles(statistics: Statistics) -> Quantiles {
    let spread = statistics.quantiles;
    Quantiles {
        p10: Some(spread.p10),
        median: Some(spread.median),
        p90: Some(spread.p90),
        p99: Some(spread.p99),
        max: Some(spread.max),
    }
}
