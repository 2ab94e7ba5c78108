//! Advice on filters, checked by following it with a plain loop.

use approx::assert_relative_eq;
use rand::RngExt;
use rand_distr::StandardNormal;
use surestep_analysis::{Analysis, Effort, Request};
use surestep_answer::{Answer, Judge, Measure};
use surestep_lms::{Normalization, Recording};
use surestep_markov::stream;
use surestep_problem::Problem;

use crate::{analyzed, budget};

/// Coloured noise whose loudness follows an `envelope`, through an echo path that drifts.
struct Echo {
    input: Vec<f64>,
    desired: Vec<f64>,
    taps: usize,
    epsilon: Option<f64>,
}

impl Echo {
    fn new(samples: usize, taps: usize, drift: f64, envelope: fn(usize) -> f64) -> Self {
        let rng = &mut stream(taps as u64, 0);
        let mut normal = || rng.sample::<f64, _>(StandardNormal);
        let mut path: Vec<f64> = (0..taps.min(24))
            .map(|lag| normal() * 0.8f64.powi(lag as i32))
            .collect();
        let mut echo = Self {
            input: Vec::new(),
            desired: Vec::new(),
            taps,
            epsilon: None,
        };
        let mut state = 0.0;
        for n in 0..samples {
            state = 0.6 * state + 0.8 * normal();
            echo.input.push(envelope(n) * state);
            path.iter_mut()
                .for_each(|weight| *weight += drift * normal());
            let output: f64 = path
                .iter()
                .zip(echo.input.iter().rev())
                .map(|(weight, sample)| weight * sample)
                .sum();
            echo.desired.push(output + 0.05 * normal());
        }
        echo
    }

    fn problem(&self) -> Problem {
        let builder = Recording::builder(self.taps)
            .input("x", self.input.clone())
            .desired(self.desired.clone());
        let normalization = self
            .epsilon
            .map_or(Normalization::None, Normalization::Epsilon);
        Problem::from_recording(builder.normalization(normalization).build().unwrap(), None)
    }

    fn answer(&self) -> Answer {
        let request = Request {
            effort: Effort::Quick,
            ..Request::default()
        };
        Analysis::new(&self.problem(), request).analyze().unwrap()
    }

    /// The mean square and the largest size of the errors of the first `windows`.
    fn run(&self, step: f64, windows: usize) -> (f64, f64) {
        let mut weights = vec![0.0; self.taps];
        let mut errors = Vec::new();
        for (window, desired) in self
            .input
            .windows(self.taps)
            .zip(&self.desired[self.taps - 1..])
            .take(windows)
        {
            let error = desired - window.iter().zip(&weights).map(|(u, w)| u * w).sum::<f64>();
            let scale = self.epsilon.map_or(1.0, |epsilon| {
                epsilon + window.iter().map(|u| u * u).sum::<f64>()
            });
            weights
                .iter_mut()
                .zip(window)
                .for_each(|(w, u)| *w += step * error / scale * u);
            errors.push(if error.is_finite() {
                error.abs()
            } else {
                1e150
            });
        }
        (
            errors.iter().map(|e| e * e).sum::<f64>() / errors.len() as f64,
            errors.into_iter().fold(0.0, f64::max),
        )
    }

    fn best_on_a_grid(&self, windows: usize) -> f64 {
        let top = if self.epsilon.is_some() {
            1.9
        } else {
            2.0 / self.taps as f64
        };
        (0..30)
            .map(|k| self.run(top * 0.75f64.powi(k), windows).0)
            .fold(f64::INFINITY, f64::min)
    }
}

fn syllables(n: usize) -> f64 {
    (n as f64 / 150.0).sin().powi(2)
}

#[test]
fn the_step_is_as_good_as_a_fine_grids_best_and_its_error_is_the_plain_loops() {
    for (taps, drift, epsilon) in [
        (1, 0.0, None),
        (8, 1e-3, None),
        (32, 0.0, Some(1e-2)),
        (100, 3e-4, Some(1.0)),
    ] {
        let echo = Echo {
            epsilon,
            ..Echo::new(12_000, taps, drift, syllables)
        };
        let answer = echo.answer();
        let tuning = answer.tuning.get().unwrap();
        let filter = answer.filter.as_ref().unwrap();
        let (error, peak) = echo.run(tuning.step, usize::MAX);
        assert!(
            error < 1.1 * echo.best_on_a_grid(usize::MAX),
            "{taps} taps: {tuning:?}"
        );
        assert_eq!(
            (tuning.judged_by, tuning.measure, tuning.steps),
            (Some(Judge::Replay), Measure::Mean, 12_001 - taps as u64)
        );
        let replay = filter.replay.as_ref().unwrap();
        assert_relative_eq!(replay.largest_error.unwrap(), peak, max_relative = 1e-9);
        assert_relative_eq!(
            replay.decibels.unwrap(),
            10.0 * (filter.desired_power / error).log10(),
            max_relative = 1e-9
        );
        assert_relative_eq!(
            tuning.outcome.error.unwrap() + filter.minimum_error,
            error,
            max_relative = 1e-9
        );
        assert_eq!(
            (filter.drift.is_some(), filter.epsilon),
            (drift > 0.0, epsilon)
        );
        for rule in &filter.rules {
            let (expected, _) = echo.run(rule.step, usize::MAX);
            let found = rule.replay.as_ref().unwrap().mean_squared_error.unwrap();
            assert!(
                expected > 1e20 || (found / expected - 1.0).abs() < 1e-6,
                "{rule:?}"
            );
        }
    }
}

#[test]
fn a_step_past_the_limit_of_the_resampled_recording_keeps_its_margin_to_bursts() {
    // Resampling can repeat the three loud samples without end, which the recording does not.
    let echo = Echo::new(8000, 4, 2e-3, |n| {
        if (4000..4003).contains(&n) { 12.0 } else { 1.0 }
    });
    let answer = echo.answer();
    let tuning = answer.tuning.get().unwrap();
    let limit = answer.mean_square_limit().unwrap();
    assert!(
        tuning.outcome.past_limit == (tuning.step > limit.value)
            && tuning.step > limit.stable_up_to,
        "{tuning:?}"
    );
    assert_eq!(tuning.stable_step.is_some(), tuning.outcome.past_limit);
    let bar = 3.0 * answer.filter.as_ref().unwrap().largest_desired.unwrap();
    assert!(
        [1.0, 1.1, 1.25]
            .iter()
            .all(|factor| echo.run(factor * tuning.step, usize::MAX).1 <= bar)
    );
    assert!(
        echo.run(tuning.burst_step.unwrap(), usize::MAX).1 > bar && tuning.outcome.risk.is_none()
    );
}

#[test]
fn the_time_to_converge_is_where_the_start_has_died_down_to_the_noise() {
    let echo = Echo {
        epsilon: Some(1e-6),
        ..Echo::new(20_000, 64, 0.0, |_| 1.0)
    };
    let answer = echo.answer();
    let step = answer.tuning.get().unwrap().step;
    let steps = answer
        .filter
        .unwrap()
        .replay
        .unwrap()
        .steps_to_converge
        .unwrap() as usize;
    let between = |from: usize, to: usize| {
        (echo.run(step, to).0 * to as f64 - echo.run(step, from).0 * from as f64)
            / (to - from) as f64
    };
    let settled = between(10_000, 19_000);
    assert!(
        between(steps, 2 * steps) < 2.5 * settled && between(steps / 2, steps) > 1.6 * settled,
        "{steps}"
    );
}

#[test]
fn a_budget_takes_the_first_windows_and_a_longer_one_resamples() {
    let echo = Echo::new(3000, 2, 0.0, |_| 1.0);
    let problem = echo.problem();
    let short = analyzed(&problem, budget(200));
    assert!(
        echo.run(short.step, 200).0 < 1.1 * echo.best_on_a_grid(200),
        "{short:?}"
    );
    let last = analyzed(
        &problem,
        Request {
            measure: Some(Measure::Final),
            ..budget(200)
        },
    );
    for tuning in [last, analyzed(&problem, budget(30_000))] {
        assert!(tuning.judged_by != Some(Judge::Replay) && tuning.measure == Measure::Final);
        assert!(
            tuning.outcome.error.unwrap().abs() < 0.05f64.powi(2),
            "{tuning:?}"
        );
    }
}

#[test]
fn a_long_filter_is_tuned_without_solving_for_its_limit_point() {
    let echo = Echo {
        epsilon: Some(1e-2),
        ..Echo::new(30_000, 1024, 0.0, syllables)
    };
    let answer = echo.answer();
    assert!(
        answer.problem.theta_star.is_none()
            && answer.mean_square_limit().unwrap().stable_up_to >= 2.0 * 0.99
    );
    let error = |step| echo.run(step, usize::MAX).0;
    let step = answer.tuning.get().unwrap().step;
    assert!(
        error(step) < 1.02 * error(0.7 * step).min(error((1.4 * step).min(1.9))),
        "{step}"
    );
}

#[test]
fn an_intercept_is_replayed_with_the_inputs() {
    let echo = Echo::new(2000, 1, 0.0, |_| 1.0);
    let desired = echo.input.iter().map(|sample| 2.0 * sample + 5.0).collect();
    let recording = Recording::builder(1)
        .input("x", echo.input)
        .desired(desired)
        .intercept(true)
        .build()
        .unwrap();
    let answer = Analysis::new(
        &Problem::from_recording(recording, None),
        Request::default(),
    )
    .analyze()
    .unwrap();
    let weights: Vec<f64> = answer
        .filter
        .unwrap()
        .replay
        .unwrap()
        .weights
        .into_iter()
        .flatten()
        .collect();
    assert_relative_eq!(weights[..], [2.0, 5.0][..], max_relative = 1e-9);
}
