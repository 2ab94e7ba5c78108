//! The tuned error against the best on a grid.

use rayon::prelude::*;
use surestep_analysis::{Analysis, Effort, Request};
use surestep_answer::{Iterate, Judge, Loss, Measure};
use surestep_moments::limits::mean_square;
use surestep_predict::{self as predict, Point, Predictor, WORK_PER_SECOND};
use surestep_sa::Schedule;

use crate::load;

fn error(point: &Point, goal: (Loss, Iterate)) -> Option<f64> {
    match goal {
        (Loss::Parameter, Iterate::Last) => Some(point.mse),
        (Loss::Parameter, Iterate::Averaged) => Some(point.averaged_mse),
        (Loss::Prediction, Iterate::Last) => point.loss.map(|split| split.total),
        (Loss::Prediction, Iterate::Averaged) => point.averaged_loss,
        _ => None,
    }
}

/// Steps that fall from just under the limit by this ratio.
fn steps_under(limit: f64, ratio: f64, lowest: f64) -> impl Iterator<Item = f64> {
    std::iter::successors(Some(0.98 * limit), move |step| Some(step / ratio))
        .take_while(move |&step| step > lowest * limit)
}

fn constants(limit: f64, _steps: u64) -> Vec<Schedule> {
    steps_under(limit, 1.1, 5e-4)
        .map(|step| Schedule::constant(step).unwrap())
        .collect()
}

fn polynomials(limit: f64, steps: u64) -> Vec<Schedule> {
    let mut schedules = Vec::new();
    for first in steps_under(limit, 1.7, 0.02) {
        for delay in std::iter::successors(Some(1.0), |delay| Some(delay * 2.5))
            .take_while(|&delay| delay < 2.0 * steps as f64)
        {
            let with = |power: f64| {
                Schedule::polynomial(first * f64::powf(delay, power), delay - 1.0, power).unwrap()
            };
            schedules.extend([0.4, 0.7, 1.0].map(with));
        }
    }
    schedules
}

fn assert_beats_the_grid(name: &str, grid: fn(f64, u64) -> Vec<Schedule>) {
    let problem = load(name);
    let model = problem.lsa().unwrap().edge_model(10_000).unwrap();
    let steps = problem.run.steps.unwrap();
    let predictor = Predictor::new(&model).unwrap();
    let limit = mean_square(&model).unwrap();
    let options = predict::Options {
        budget: 600.0 * WORK_PER_SECOND,
        ..predict::Options::default()
    };
    let point = |schedule: &Schedule| predictor.errors(schedule, steps, &options).unwrap().last;
    let schedules = grid(limit, steps);
    let points: Vec<Point> = schedules.par_iter().map(point).collect();
    for loss in [Loss::Parameter, Loss::Prediction] {
        for iterate in [Iterate::Last, Iterate::Averaged] {
            let goal = (loss, iterate);
            let Some(best) = points
                .iter()
                .filter_map(|point| error(point, goal))
                .reduce(f64::min)
            else {
                continue;
            };
            let request = Request {
                loss: Some(loss),
                iterate,
                measure: Some(Measure::Final),
                effort: Effort::Thorough,
                replicas: Some(2),
                ..Request::default()
            };
            let analysis = Analysis::new(&problem, request);
            let is_constant = schedules[0].as_constant().is_some();
            let answer = if is_constant {
                analysis.analyze()
            } else {
                analysis.tune(None)
            }
            .unwrap();
            let tuning = answer.tuning.get().unwrap();
            // Runs judge a log's value error, on other episodes, and any step past the limit.
            if tuning.judged_by != Some(Judge::Exact) {
                assert!(
                    tuning.outcome.past_limit
                        || answer.problem.value_target
                            == Some(surestep_answer::ValueTarget::HeldOutReturns)
                );
                continue;
            }
            let (schedule, outcome) = match tuning.schedule {
                Some(best) => (
                    Schedule::polynomial(best.scale, best.offset, best.power),
                    best.outcome,
                ),
                None => (Schedule::constant(tuning.step), tuning.outcome),
            };
            let schedule = schedule.unwrap();
            let found = error(&point(&schedule), goal).unwrap();
            assert!(schedule.largest_step() < limit);
            approx::assert_relative_eq!(outcome.error.unwrap(), found, max_relative = 1e-6);
            assert!(
                found <= 1.01 * best,
                "{name} {goal:?}: {found} against {best}"
            );
        }
    }
}

const SMALL: [&str; 6] = [
    "reference/two-state.toml",
    "reference/window.toml",
    "reference/dense.toml",
    "reference/episodic.toml",
    "reference/trace.toml",
    "boyan",
];

#[test]
fn constant_steps_on_the_small_problems() {
    SMALL
        .iter()
        .chain(&["frozen-lake"])
        .for_each(|name| assert_beats_the_grid(name, constants));
}

#[test]
fn polynomial_schedules_on_the_small_problems() {
    SMALL[..5]
        .iter()
        .for_each(|name| assert_beats_the_grid(name, polynomials));
}

#[test]
#[ignore = "takes minutes"]
fn constant_steps_on_the_large_problems() {
    for name in [
        "random-walk-19",
        "cliff-walking",
        "sunspots",
        "frozen-lake-8x8",
    ] {
        assert_beats_the_grid(name, constants);
    }
}

#[test]
#[ignore = "takes twenty minutes in the release profile"]
fn polynomial_schedules_on_the_large_problems() {
    for name in [
        "boyan",
        "frozen-lake",
        "random-walk-19",
        "cliff-walking",
        "sunspots",
        "frozen-lake-8x8",
    ] {
        assert_beats_the_grid(name, polynomials);
    }
}

#[test]
#[ignore = "takes eight minutes in the release profile"]
fn constant_steps_on_the_mountain_car_log() {
    assert_beats_the_grid("mountain-car-log/problem.toml", constants);
}
