//! The block replay against a plain loop.

use approx::assert_relative_eq;
use rand::RngExt;
use surestep_markov::stream;
use surestep_replay::{Passage, Replay};
use surestep_sa::Schedule;
use surestep_simd::InstructionSet;

fn window(passage: &Passage<'_>, n: usize) -> Vec<f64> {
    let taps = |input: &[f64]| input.len() + 1 - passage.desired.len();
    let inputs = passage.inputs.iter();
    inputs
        .flat_map(|input| input[n..n + taps(input)].iter().rev().copied())
        .collect()
}

/// The errors and the last weights.
fn plain(
    passages: &[Passage<'_>],
    mut theta: Vec<f64>,
    schedule: &Schedule,
    windows: usize,
) -> (Vec<f64>, Vec<f64>) {
    let mut errors = Vec::new();
    let all = passages
        .iter()
        .flat_map(|passage| (0..passage.desired.len()).map(move |n| (passage, n)));
    for (passage, n) in all.take(windows) {
        let u = window(passage, n);
        let error = passage.desired[n] - u.iter().zip(&theta).map(|(u, w)| u * w).sum::<f64>();
        errors.push(error);
        let gain =
            schedule.step(errors.len() as u64) * error * passage.weights.map_or(1.0, |w| w[n]);
        theta.iter_mut().zip(&u).for_each(|(w, u)| *w += gain * u);
    }
    (errors, theta)
}

fn assert_as_plain(
    passages: &[Passage<'_>],
    theta0: &[f64],
    schedules: &[Schedule],
    windows: usize,
) {
    for instructions in InstructionSet::available() {
        let replay = Replay::new(passages.to_vec(), theta0.to_vec()).unwrap();
        let (errors, _) = plain(
            passages,
            theta0.to_vec(),
            &Schedule::constant(1e-300).unwrap(),
            windows,
        );
        let energy: f64 = errors.iter().map(|e| e * e).sum();
        assert_relative_eq!(
            replay.clone().first(windows).error_without_learning(),
            energy / windows as f64,
            max_relative = 1e-9
        );
        let found = replay
            .first(windows)
            .instruction_set(instructions)
            .run(schedules, &|| false);
        assert_eq!(found.len(), schedules.len());
        for (found, schedule) in found.iter().zip(schedules) {
            let (errors, weights) = plain(passages, theta0.to_vec(), schedule, windows);
            let mean = errors.iter().map(|e| e * e).sum::<f64>() / errors.len() as f64;
            let largest = errors.iter().fold(0.0, |most: f64, e| most.max(e.abs()));
            assert_relative_eq!(found.mean_squared_error, mean, max_relative = 1e-9);
            assert_relative_eq!(found.largest_error, largest, max_relative = 1e-9);
            assert_relative_eq!(
                found.weights[..],
                weights[..],
                epsilon = 1e-9,
                max_relative = 1e-9
            );
        }
    }
}

fn noise(seed: u64, len: usize) -> Vec<f64> {
    let rng = &mut stream(seed, 0);
    (0..len).map(|_| rng.random_range(-1.0..1.0)).collect()
}

#[test]
fn any_taps_inputs_gaps_and_schedules_give_the_plain_loops_numbers() {
    let first = noise(1, 3000);
    let second = noise(2, 3000);
    let desired = noise(3, 3000);
    for taps in [1, 2, 3, 4, 7, 8, 13, 16, 31, 32, 49, 64, 601] {
        let passage = |from: usize, windows: usize| Passage {
            inputs: vec![
                &first[from..from + windows + taps - 1],
                &second[from..from + windows],
            ],
            desired: &desired[from..from + windows],
            weights: None,
        };
        let passages = [passage(0, 1301), passage(1400, 3), passage(1500, 700)];
        let mut schedules: Vec<_> = (1..=10)
            .map(|k| Schedule::constant(0.1 * f64::from(k) / taps as f64).unwrap())
            .collect();
        schedules.push(Schedule::polynomial(1.0 / taps as f64, 3.0, 0.5).unwrap());
        // Few schedules have the taps in the lanes.
        for schedules in [&schedules[..], &schedules[10..]] {
            assert_as_plain(&passages, &noise(4, taps + 1), schedules, 1999);
        }
    }
}

/// The passage is longer than what is copied at a time.
#[test]
fn a_loud_passage_leaves_no_rounding_in_a_quiet_one() {
    const WINDOWS: usize = 9000;
    for taps in [16, 100] {
        let mut input = noise(5, WINDOWS + taps - 1);
        input[8000..].iter_mut().for_each(|sample| *sample *= 1e-10);
        let desired: Vec<f64> = input[taps - 1..]
            .iter()
            .zip(noise(6, WINDOWS))
            .map(|(x, e)| x * (1.0 + 0.1 * e))
            .collect();
        let weights: Vec<f64> = input
            .windows(taps)
            .map(|u| u.iter().map(|x| x * x).sum::<f64>().recip())
            .collect();
        let passage = Passage {
            inputs: vec![&input],
            desired: &desired,
            weights: Some(&weights),
        };
        let schedules = vec![Schedule::constant(0.7).unwrap(); 9];
        assert_as_plain(&[passage], &vec![0.0; taps], &schedules, WINDOWS);
    }
}

#[test]
fn an_overflow_in_one_lane_is_infinite_and_spares_the_others() {
    let passage = Passage {
        inputs: vec![&[1.0; 4000]],
        desired: &[1.0; 4000],
        weights: None,
    };
    let steps = [1.0, 5.0].map(|step| Schedule::constant(step).unwrap());
    let found = Replay::new(vec![passage], vec![0.0])
        .unwrap()
        .run(&steps, &|| false);
    assert_eq!(found[0].mean_squared_error, 1.0 / 4000.0);
    assert_eq!(
        [found[1].mean_squared_error, found[1].largest_error],
        [f64::INFINITY; 2]
    );
}
