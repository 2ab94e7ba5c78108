//! A filter's a priori output error on models of its signals, against closed forms and a plain loop.
//!
//! Each mean is held to 4.5 standard errors. With under 50 of them, a false alarm has a chance of 4e-4.

use surestep_linalg::dot;
use surestep_markov::stream;
use surestep_sa::source::{Autoregression, Channel, SignalBuilder, SignalModel};
use surestep_sa::{Estimate, Schedule, Source, Update};
use surestep_sim::{Quantity, Simulation};

fn white() -> Autoregression {
    Autoregression::new(Vec::new(), 1.0).unwrap()
}

/// A mean and its standard error.
fn mean(values: &[f64]) -> (f64, f64) {
    let estimate = Estimate::of_mean(values);
    (estimate.value, (estimate.upper - estimate.value) / 1.96)
}

/// The output errors of the last and of the averaged iterate.
fn simulated(source: &Source, step: f64, steps: u64, replicas: usize) -> [(f64, f64); 2] {
    let plan = Simulation::from_source(source, vec![Schedule::constant(step).unwrap()], steps);
    let samples = plan
        .output_error()
        .checkpoints(Vec::new())
        .replicas(0..replicas)
        .run()
        .unwrap();
    [Quantity::Loss(0), Quantity::AveragedLoss].map(|quantity| mean(&samples.values(0, quantity)))
}

/// The same, by a loop over the model's own paths.
fn looped(source: &Source, step: f64, steps: u64, replicas: u64) -> [(f64, f64); 2] {
    let run = |replica| {
        let rng = &mut stream(99, replica);
        let mut path = source.path(rng);
        let mut theta = vec![0.0; source.dimension()];
        let mut sum = theta.clone();
        let mut errors = [0.0; 2];
        for _ in 0..=steps {
            let Update::RankOne {
                observation: seen, ..
            } = path.advance(rng)
            else {
                panic!()
            };
            let window = seen.features.to_vec(theta.len());
            errors = [
                seen.reward - dot(&theta, &window),
                seen.reward - dot(&sum, &window) / steps as f64,
            ];
            seen.features
                .add_to(step * seen.weight * errors[0], &mut theta);
            sum.iter_mut()
                .zip(&theta)
                .for_each(|(sum, weight)| *sum += weight);
        }
        errors.map(|error| error * error)
    };
    let errors: Vec<[f64; 2]> = (0..replicas).map(run).collect();
    [0, 1].map(|iterate| mean(&errors.iter().map(|both| both[iterate]).collect::<Vec<_>>()))
}

#[track_caller]
fn assert_agree((found, error): (f64, f64), (expected, other_error): (f64, f64)) {
    let margin = 4.5 * error.hypot(other_error);
    assert!(
        (found - expected).abs() < margin && margin < 0.2 * expected,
        "{found} for {expected} ± {margin}"
    );
}

/// With one tap on white input, the excess `V` follows `V ← (1 − 2α + 3α²)·V + α²·noise + drift`.
#[test]
fn a_drifting_tap_is_tracked_with_the_error_of_the_closed_form() {
    let model = SignalModel::identifier(white(), vec![1.0])
        .noise_variance(0.01)
        .drift_variance(1e-6);
    let source = model.build(1).unwrap().into();
    for step in [0.01, 0.1] {
        let [(found, error), _] = simulated(&source, step, 1500, 4000);
        assert_agree(
            (found - 0.01, error),
            (
                (step * step * 0.01 + 1e-6) / (2.0 * step - 3.0 * step * step),
                0.0,
            ),
        );
    }
}

/// A separate plain loop gives the excess 0.0120. Scored on an independent window, the weights have 0.024.
#[test]
fn the_weights_are_scored_on_the_window_that_follows_them() {
    let input = Autoregression::new(vec![0.9], 0.19).unwrap();
    let model = SignalModel::identifier(input, vec![1.0, 0.5])
        .noise_variance(0.01)
        .epsilon(Some(1e-6));
    let [(found, error), _] = simulated(&model.build(16).unwrap().into(), 1.0, 1500, 4000);
    assert_agree((found - 0.01, error), (0.0120, 5e-5));
}

#[test]
fn every_model_has_the_output_error_of_a_plain_loop() {
    let input = || Autoregression::new(vec![0.9, -0.3], 0.5).unwrap();
    let channel = Channel::new(vec![-3.0, -1.0, 1.0, 3.0], vec![0.2, 0.5, 0.2]).unwrap();
    let models: [SignalBuilder; 4] = [
        SignalModel::predictor(input()).input_delay(1),
        SignalModel::identifier(input(), vec![0.5; 4])
            .noise_variance(0.1)
            .desired_delay(1),
        SignalModel::identifier(input(), vec![1.0, 0.5])
            .noise_variance(0.1)
            .drift_variance(0.002),
        SignalModel::equaliser(channel.with_noise_variance(0.05).unwrap()).desired_delay(2),
    ];
    for model in models {
        for (taps, steps) in [(2, 20), (32, 130)] {
            let source = model.clone().epsilon(Some(1.0)).build(taps).unwrap().into();
            let expected = looped(&source, 0.7, steps, 6000);
            for (found, expected) in simulated(&source, 0.7, steps, 6000)
                .into_iter()
                .zip(expected)
            {
                assert_agree(found, expected);
            }
        }
    }
}

/// On white input, NLMS with many taps is near to `V ← (1 − α(2 − α)/d)·V + α²·noise/d`.
#[test]
fn a_few_runs_of_a_long_filter_give_its_error() {
    let model = SignalModel::identifier(white(), vec![1.0 / 32.0; 1024])
        .noise_variance(0.1)
        .epsilon(Some(0.0));
    let [(found, error), _] = simulated(&model.build(1024).unwrap().into(), 0.5, 16_000, 32);
    assert_agree((found - 0.1, error), (0.1 / 3.0, 0.0));
}
