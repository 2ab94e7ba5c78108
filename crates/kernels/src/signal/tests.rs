//! Both kernels against a plain loop over the same draws.

use approx::assert_relative_eq;
use pulp::Scalar128b;
use surestep_linalg::dot;
use surestep_sa::source::{Autoregression, Channel, SignalBuilder, SignalModel, normaliser};
use surestep_sa::{Schedule, Source};
use surestep_simd::{Arithmetic, InstructionSet};

use super::draws::{BLOCK, Draws, place_after};
use crate::reference::{drive, read};
use crate::{Choice, Job, Plan, Smoothing};

const STEPS: u64 = 413;
const LEFT_OUT: u64 = 101;
const CHECKPOINTS: [u64; 9] = [0, 1, 6, LEFT_OUT, 128, 200, 203, 256, STEPS];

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

/// The weights, the mean of their tail, and the mean of all, after each number of steps.
fn plain_loop(
    data: &[Datum],
    start: &[f64],
    schedule: &Schedule,
    epsilon: Option<f64>,
) -> Vec<[Vec<f64>; 3]> {
    let mut theta = start.to_vec();
    let mut mean = theta.clone();
    let mut whole = theta.clone();
    let mut history = vec![[theta.clone(), mean.clone(), whole.clone()]];
    for (datum, step) in data.iter().zip(1..) {
        let weight = epsilon.map_or(1.0, |epsilon| {
            normaliser(epsilon, dot(&datum.window, &datum.window))
        });
        let gain = schedule.step(step) * weight * (datum.desired - dot(&theta, &datum.window));
        for ((theta, mean), sample) in theta.iter_mut().zip(&mut mean).zip(&datum.window) {
            *theta += gain * sample;
            *mean += (*theta - *mean) / step.saturating_sub(LEFT_OUT).max(1) as f64;
        }
        for (whole, theta) in whole.iter_mut().zip(&theta) {
            *whole += (theta - *whole) / step as f64;
        }
        history.push([theta.clone(), mean.clone(), whole.clone()]);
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
    let plan = Plan {
        checkpoints: &CHECKPOINTS,
        average_from: LEFT_OUT,
        scores_output: true,
        replicas: 100,
        seed: 7,
        ..Plan::new(&source, &schedules, STEPS)
    };
    let mut job = Job {
        plan,
        start,
        origin,
    };
    let data = data(&signal, 11);
    for instructions in InstructionSet::available() {
        job.plan.instructions = instructions;
        let choice = Choice::Signal(&signal);
        // The replica 11 is the last of a full batch, or as near to that as it can be.
        let lane = (choice.build(&job).batch_size() - 1).min(11);
        for (index, schedule) in schedules.iter().enumerate() {
            let history = plain_loop(&data, &job.start, schedule, signal.epsilon());
            drive(&job, choice, 11 - lane..12, |batch, done| {
                let drift = &data[done as usize].drift;
                let [last, _, whole] = &history[done as usize];
                let averaged = (done == STEPS).then_some((whole, Some(STEPS)));
                for (theta, average_over) in [(last, None)].into_iter().chain(averaged) {
                    let expected: Vec<f64> = (0..taps)
                        .map(|tap| theta[tap] - job.origin[tap] - drift[tap])
                        .collect();
                    let found = read(&job, batch, [lane, index], average_over);
                    assert_relative_eq!(found[..], expected[..], epsilon = 1e-11);
                    let mut squares = vec![0.0; (lane + 1) * schedules.len()];
                    if average_over.is_none() && batch.squared_errors(&mut squares) {
                        assert_relative_eq!(
                            squares[lane * schedules.len() + index],
                            dot(&found, &found),
                            max_relative = 1e-12
                        );
                    }

                    let Some(window) = Smoothing::all(&plan)
                        .into_iter()
                        .find(|window| window.checkpoint == done)
                    else {
                        continue;
                    };
                    let iterate = usize::from(average_over.is_some());
                    let square = |((datum, thetas), done): ((&Datum, &[Vec<f64>; 3]), u64)| {
                        let error =
                            datum.desired - datum.noise - dot(&thetas[iterate], &datum.window);
                        Some(window.share(done)? * (error * error + datum.noise_variance))
                    };
                    let expected: f64 = data.iter().zip(&history).zip(0..).filter_map(square).sum();
                    let errors = found.repeat(squares.len());
                    let outputs = batch.output_errors(&errors, iterate == 1).unwrap();
                    let found = outputs[lane * schedules.len() + index];
                    assert_relative_eq!(
                        found.at_origin + found.excess,
                        expected,
                        max_relative = 1e-9
                    );
                }
            });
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
