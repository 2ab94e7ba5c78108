//! Both kernels against a plain loop over the same draws.

use approx::assert_relative_eq;
use pulp::Scalar128b;
use surestep_linalg::dot;
use surestep_sa::source::{Autoregression, Channel, SignalBuilder, SignalModel, normaliser};
use surestep_sa::{Schedule, Source};
use surestep_simd::{Arithmetic, InstructionSet};

use super::draws::{BLOCK, Draws, place_after};
use super::smoothing::Window;
use crate::Plan;
use surestep_sim::{Quantity, Simulation};

const STEPS: u64 = 413;
const LEFT_OUT: u64 = 101;
const CHECKPOINTS: [u64; 8] = [0, 1, 6, 128, 200, 203, 256, STEPS];

/// One step's data, and where `θ*` has drifted before it.
struct Datum {
    window: Vec<f64>,
    desired: f64,
    noise: f64,
    noise_variance: f64,
    drift: Vec<f64>,
}

fn data(signal: &SignalModel, replica: usize) -> Vec<Datum> {
    let simd = Scalar128b;
    let lanes = Scalar128b::WIDTH;
    let mut draws = Draws::new(signal, 7, replica..replica + 1, lanes);
    draws.draw(simd);
    let mut datum = || {
        let place = place_after(draws.done);
        let (noise, noise_variance) = draws.independent_noise(simd, place - place % BLOCK);
        let mut drift: Vec<f64> = draws.drift().iter().step_by(lanes).copied().collect();
        drift.resize(signal.taps(), 0.0);
        draws.drift_through(simd, 1);
        let data = draws.data::<f64>();
        let window = data.inputs[place * lanes..]
            .iter()
            .step_by(lanes)
            .take(signal.taps())
            .copied()
            .collect();
        let desired = data.desired[place * lanes];
        if draws.used_up_after(1) {
            draws.draw(simd);
        }
        Datum {
            window,
            desired,
            noise: noise[place % BLOCK].0,
            noise_variance,
            drift,
        }
    };
    (0..STEPS + 20).map(|_| datum()).collect()
}

/// The weights and the mean of their tail after each number of steps.
fn plain_loop(
    data: &[Datum],
    start: &[f64],
    schedule: &Schedule,
    epsilon: Option<f64>,
) -> Vec<[Vec<f64>; 2]> {
    let mut theta = start.to_vec();
    let mut mean = theta.clone();
    let mut history = vec![[theta.clone(), mean.clone()]];
    for (datum, step) in data.iter().zip(1..) {
        let weight = epsilon.map_or(1.0, |epsilon| {
            normaliser(epsilon, dot(&datum.window, &datum.window))
        });
        let gain = schedule.step(step) * weight * (datum.desired - dot(&theta, &datum.window));
        for ((theta, mean), sample) in theta.iter_mut().zip(&mut mean).zip(&datum.window) {
            *theta += gain * sample;
            *mean += (*theta - *mean) / step.saturating_sub(LEFT_OUT).max(1) as f64;
        }
        history.push([theta.clone(), mean.clone()]);
    }
    history
}

fn check(model: SignalBuilder, taps: usize) {
    let signal = model.build(taps).unwrap();
    let source = Source::from(signal.clone());
    let start: Vec<f64> = (0..taps).map(|tap| (tap as f64).sin()).collect();
    let origin: Vec<f64> = (0..taps).map(|tap| 0.1 * (tap as f64).cos()).collect();
    let step = if signal.epsilon().is_some() {
        0.5
    } else {
        0.02 / taps as f64
    };
    let schedules = vec![
        Schedule::constant(step).unwrap(),
        Schedule::polynomial(step, 1.0, 0.3).unwrap(),
    ];
    let plan = Simulation::from_source(&source, schedules.clone(), STEPS)
        .start(&start)
        .origin(&origin);
    let without_loss = plan
        .average_from(LEFT_OUT)
        .seed(7)
        .replicas(2..12)
        .checkpoints(CHECKPOINTS.to_vec());
    let plan = without_loss.clone().output_error();
    let sizes = Plan {
        checkpoints: &CHECKPOINTS,
        scores_output: true,
        ..Plan::new(&source, &schedules, STEPS)
    };
    for instructions in InstructionSet::available() {
        let plan = plan.clone().instruction_set(instructions);
        let found = plan.run().unwrap();
        let alone = plan
            .clone()
            .replicas(11..12)
            .checkpoints(Vec::new())
            .run()
            .unwrap();
        for (index, schedule) in schedules.iter().enumerate() {
            let last = |quantity| found.values(index, quantity)[9];
            assert_eq!(
                alone.values(index, Quantity::Loss(0)),
                [last(Quantity::Loss(7))]
            );
            assert_eq!(
                alone.values(index, Quantity::AveragedError),
                [last(Quantity::AveragedError)]
            );

            let errors_only = without_loss
                .clone()
                .instruction_set(instructions)
                .run()
                .unwrap();
            for quantity in (0..CHECKPOINTS.len()).map(Quantity::Error) {
                assert_relative_eq!(
                    errors_only.values(index, quantity)[..],
                    found.values(index, quantity)[..],
                    max_relative = 1e-12
                );
            }

            let data = data(&signal, 11);
            let history = plain_loop(&data, &start, schedule, signal.epsilon());
            let assert_close = |quantity, expected: f64| {
                let found = last(quantity);
                assert!(
                    (found - expected).abs() <= 1e-9 * expected,
                    "{instructions}, {taps} taps, {quantity:?}: {found} for {expected}"
                );
            };
            let marks = CHECKPOINTS
                .iter()
                .enumerate()
                .map(|(mark, &done)| (Quantity::Error(mark), Quantity::Loss(mark), done, 0));
            for (error, loss, done, iterate) in
                marks.chain([(Quantity::AveragedError, Quantity::AveragedLoss, STEPS, 1)])
            {
                let theta = &history[done as usize][iterate];
                let drift = &data[done as usize].drift;
                assert_close(
                    error,
                    (0..taps)
                        .map(|tap| (theta[tap] - origin[tap] - drift[tap]).powi(2))
                        .sum(),
                );
                if let Some(window) =
                    Window::all(&sizes, &signal).find(|window| window.checkpoint == done)
                {
                    let squares =
                        data.iter()
                            .zip(&history)
                            .zip(0..)
                            .filter_map(|((datum, thetas), done)| {
                                let error = datum.desired
                                    - datum.noise
                                    - dot(&thetas[iterate], &datum.window);
                                Some(window.share(done)? * (error * error + datum.noise_variance))
                            });
                    assert_close(loss, squares.sum());
                }
            }
        }
    }
}

#[test]
fn every_model_takes_the_steps_of_a_plain_loop() {
    let input = || Autoregression::new(vec![0.5, -0.3], 0.7).unwrap();
    let noisy = Channel::new(vec![-1.0, 1.0], vec![0.3, 1.0, 0.3])
        .unwrap()
        .with_noise_variance(0.1)
        .unwrap();
    // Its windows are often silent.
    let sparse = Channel::new([vec![0.0; 9], vec![1.0]].concat(), vec![1.0, 0.5]).unwrap();
    for taps in [3, 12, 13, 70] {
        check(SignalModel::predictor(input()).input_delay(2), taps);
        check(
            SignalModel::identifier(input(), vec![0.1; 20])
                .noise_variance(0.2)
                .input_delay(3)
                .epsilon(Some(0.1)),
            taps,
        );
        check(
            SignalModel::identifier(input(), vec![1.0, 0.5])
                .noise_variance(0.2)
                .drift_variance(0.01)
                .desired_delay(1),
            taps,
        );
        check(SignalModel::equaliser(noisy.clone()).desired_delay(2), taps);
        check(
            SignalModel::equaliser(sparse.clone()).epsilon(Some(0.0)),
            taps,
        );
    }
}
