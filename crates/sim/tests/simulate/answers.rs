//! Each statistical check allows five standard errors, so it raises a false alarm once in a million.

use approx::assert_relative_eq;
use surestep_linalg::Matrix;
use surestep_markov::{Distribution, GaussianAutoregression, Target};
use surestep_sa::source::{Autoregression, SignalModel};
use surestep_sa::{Error, Lsa, Schedule, Source, Span};
use surestep_sim::{Quantity, Simulation, Statistics, even_checkpoints, geometric_checkpoints};

use crate::{constant, scalar, tabular};

#[track_caller]
fn assert_agrees(found: Statistics, expected: f64) {
    assert!(
        found.standard_error < 0.05 * expected,
        "{found:?} is too vague"
    );
    assert!(
        (found.mean - expected).abs() < 5.0 * found.standard_error,
        "{found:?} is not {expected}"
    );
}

fn with_scalar_means(source: impl Into<Source>, a: f64, b: f64) -> Lsa {
    Lsa::with_means(source, None, Matrix::full(1, 1, a), vec![b], Span::full(1)).unwrap()
}

/// The stationary variance of `θ += α·(b − θ)`, where `b` has variance 1 and this correlation.
fn smoothed_variance(step: f64, correlation: f64) -> f64 {
    let memory = (1.0 - step) * correlation;
    step / (2.0 - step) * (1.0 + memory) / (1.0 - memory)
}

#[test]
fn a_step_uses_the_state_that_it_arrives_at() {
    // The chain alternates, so θ − θ* is multiplied by 1 − 0.1·3 and then by 1 − 0.1·1.
    let lsa = scalar(1.0, [1.0, 3.0], [0.0; 2], 1.0);
    let samples = Simulation::new(&lsa, constant(0.1), 3)
        .checkpoints(vec![0, 1, 2])
        .replicas(0..1)
        .run()
        .unwrap();
    let summary = samples.summary(0).unwrap();
    for (point, error) in summary.curve.iter().zip([1.0, 0.7, 0.63, 0.441]) {
        assert_relative_eq!(point.error.mean, error * error, max_relative = 1e-14);
    }
    assert_relative_eq!(
        summary.averaged_error.mean,
        (1.771f64 / 3.0).powi(2),
        max_relative = 1e-14
    );
    assert_eq!(summary.error.standard_error, f64::INFINITY);
}

#[test]
fn markov_noise_has_its_stationary_variance() {
    let lsa = scalar(0.1, [1.0; 2], [1.0, -1.0], 0.0);
    let steps = [0.1, 0.5].map(|step| Schedule::constant(step).unwrap());
    let summaries = Simulation::new(&lsa, steps.into(), 200)
        .replicas(0..20_000)
        .run()
        .unwrap()
        .summaries();
    assert_agrees(summaries[0].error, smoothed_variance(0.1, 0.8));
    assert_agrees(summaries[1].error, smoothed_variance(0.5, 0.8));
}

#[test]
fn steps_of_one_over_n_give_the_sample_mean() {
    let lsa = scalar(0.5, [1.0; 2], [1.0, -1.0], 7.0);
    let schedule = Schedule::polynomial(1.0, 0.0, 1.0).unwrap();
    let samples = Simulation::new(&lsa, vec![schedule], 6000)
        .replicas(0..1500)
        .run()
        .unwrap();
    assert_agrees(samples.summaries()[0].error, 1.0 / 6000.0);
}

#[test]
fn a_users_own_kernel_runs() {
    let kernel = GaussianAutoregression::scalar(0.6, 0.64).unwrap();
    let source = Source::from_kernel(
        kernel,
        1,
        |_| vec![0.0],
        |x, mut a, b| (a[(0, 0)], b[0]) = (1.0, x[0]),
    );
    let lsa = with_scalar_means(source, 1.0, 0.0);
    let samples = Simulation::new(&lsa, constant(0.3), 50)
        .replicas(0..10_000)
        .run()
        .unwrap();
    assert_agrees(samples.summaries()[0].error, smoothed_variance(0.3, 0.6));
}

#[test]
fn one_tap_lms_on_white_noise_has_its_stationary_error() {
    // E θ̃² = (1 − 2α + 3α²)·E θ̃² + α²·σ².
    let white = Autoregression::new(Vec::new(), 1.0).unwrap();
    let signal = SignalModel::identifier(white, vec![2.0])
        .noise_variance(0.25)
        .build(1)
        .unwrap();
    let lsa = with_scalar_means(signal, 1.0, 2.0);
    let samples = Simulation::new(&lsa, constant(0.1), 300)
        .replicas(0..30_000)
        .run()
        .unwrap();
    assert_agrees(samples.summaries()[0].error, 0.1 * 0.25 / 1.7);
}

#[test]
fn restarts_follow_their_distribution() {
    // Each episode is one step, and one step of size 1 learns a state for good. What is left is the
    // number of states that no restart has drawn.
    let rows: Vec<_> = (0..50)
        .map(|state| (state, Target::Restart(0), 1.0, 1.0))
        .collect();
    let restart = Distribution::new((0..50).map(|state| (state, 1.0 + state as f64))).unwrap();
    let missed: f64 = restart
        .iter()
        .skip(1)
        .map(|(_, share)| (1.0 - share).powi(99))
        .sum();
    let lsa = tabular(50, &rows, restart);
    assert_agrees(
        Simulation::new(&lsa, constant(1.0), 100)
            .replicas(0..4000)
            .run()
            .unwrap()
            .summaries()[0]
            .error,
        missed,
    );
}

#[test]
fn an_edge_rarer_than_the_first_comparison_resolves_comes_at_its_rate() {
    // With steps of 1/n, θ is the share of the steps that took the rare edge.
    let rate = 3e-6;
    let steps = 300_000;
    let rows = [
        (0, Target::Restart(0), 1.0 - rate, 0.0),
        (0, Target::Restart(0), rate, 1.0),
    ];
    let lsa = tabular(1, &rows, Distribution::point(0));
    let schedule = Schedule::polynomial(1.0, 0.0, 1.0).unwrap();
    let samples = Simulation::new(&lsa, vec![schedule], steps)
        .replicas(0..320)
        .run()
        .unwrap();
    let errors = samples.values(0, Quantity::Error(9));
    let never = errors
        .iter()
        .filter(|&&error| (error.sqrt() - rate).abs() < 1e-9)
        .count() as f64;
    let chance = (-rate * steps as f64).exp();
    assert!((never - 320.0 * chance).abs() < 5.0 * (320.0 * chance * (1.0 - chance)).sqrt());
}

#[test]
fn a_transient_state_is_left_out_of_the_error() {
    let rows = [
        (0, Target::State(1), 1.0, 5.0),
        (1, Target::State(1), 1.0, 1.0),
    ];
    let lsa = tabular(2, &rows, Distribution::point(0));
    let samples = Simulation::new(&lsa, constant(0.5), 11)
        .replicas(0..3)
        .run()
        .unwrap();
    assert_relative_eq!(
        samples.summaries()[0].error.mean,
        4.0 * 0.75f64.powi(20),
        max_relative = 1e-12
    );
}

#[test]
fn a_noiseless_run_ends_at_zero_and_not_among_the_subnormals() {
    let lsa = scalar(0.5, [1.0; 2], [0.0; 2], 1.0);
    let summary = Simulation::new(&lsa, constant(0.25), 10_000)
        .replicas(0..2)
        .run()
        .unwrap()
        .summaries()
        .remove(0);
    assert_eq!(summary.error.quantiles.max, 0.0);
    assert_relative_eq!(summary.averaged_error.mean, 9e-8, max_relative = 1e-12);
}

#[test]
fn diverged_replicas_are_counted_and_stay_in_the_mean() {
    // A replica that starts by moving to the second state stays long enough to overflow.
    let lsa = scalar(0.001, [1.0, 100.0], [0.0; 2], 1.0);
    let summary = Simulation::new(&lsa, constant(0.5), 400)
        .replicas(0..200)
        .run()
        .unwrap()
        .summaries()
        .remove(0);
    assert!(
        (20..120).contains(&summary.diverged),
        "{}",
        summary.diverged
    );
    assert_eq!(
        (summary.error.count, summary.error.mean),
        (200, f64::INFINITY)
    );
    assert!(summary.error.quantiles.median < 1e-100);
}

#[test]
fn statistics_of_known_values() {
    let found = Statistics::of((1..=200).rev().map(|k| 1e300 * f64::from(k)).collect()).unwrap();
    assert_relative_eq!(found.mean, 100.5e300, max_relative = 1e-14);
    assert_relative_eq!(
        found.standard_error,
        (201.0f64 / 12.0).sqrt() * 1e300,
        max_relative = 1e-14
    );
    let quantiles = found.quantiles;
    let expected = [20.0, 100.0, 180.0, 198.0, 200.0].map(|k| 1e300 * k);
    assert_eq!(
        [
            quantiles.p10,
            quantiles.median,
            quantiles.p90,
            quantiles.p99,
            quantiles.max
        ],
        expected
    );
    assert_eq!(Statistics::of(Vec::new()), None);
}

#[test]
fn checkpoints_end_at_the_last_step_and_never_repeat() {
    assert_eq!(even_checkpoints(10, 4), [2, 5, 7, 10]);
    assert_eq!(even_checkpoints(2, 10), [1, 2]);
    assert_eq!(geometric_checkpoints(1000, 4), [1, 10, 100, 1000]);
    assert_eq!(geometric_checkpoints(3, 50), [1, 2, 3]);
    assert_eq!(geometric_checkpoints(9, 1), [9]);
}

#[test]
fn empty_and_oversized_runs_are_refused() {
    let lsa = scalar(0.5, [1.0; 2], [0.0; 2], 1.0);
    let plan = |steps| Simulation::new(&lsa, constant(0.1), steps);
    for plan in [
        plan(0),
        plan(u64::MAX),
        plan(1).replicas(3..3),
        Simulation::new(&lsa, Vec::new(), 1),
    ] {
        assert!(matches!(plan.run(), Err(Error::OutOfRange { .. })));
    }
    assert!(matches!(
        plan(1).replicas(0..usize::MAX).run(),
        Err(Error::TooLarge { .. })
    ));
}
