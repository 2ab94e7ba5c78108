//! The test of whether a recording's best weights change.

use rand::RngExt;
use surestep_lms::{Recording, Wiener};
use surestep_markov::stream;

use crate::recordings::coloured;

const SAMPLES: usize = 8000;

/// Coloured input through eight taps that each take steps of up to `pace`. The noise is strongly
/// coloured, and five times as loud in the second half.
fn plant(pace: f64, seed: u64) -> Wiener {
    let input = coloured(0.9, SAMPLES, 2 * seed);
    let noise = coloured(0.95, SAMPLES, 2 * seed + 1);
    let mut rng = stream(seed, 1);
    let mut response = [0.5; 8];
    let mut desired = vec![0.0; SAMPLES];
    for n in 7..SAMPLES {
        response
            .iter_mut()
            .for_each(|tap| *tap += pace * rng.random_range(-1.0..1.0));
        let level = if 2 * n < SAMPLES { 0.01 } else { 0.05 };
        desired[n] = (0..8).map(|k| response[k] * input[n - k]).sum::<f64>() + level * noise[n];
    }
    let recording = Recording::builder(8)
        .input("x", input)
        .desired(desired)
        .build()
        .unwrap();
    Wiener::of_recording(&recording, None).unwrap()
}

/// At the nominal rate of 1 in 1,000, three alarms in 100 have a chance of 1.5e-4.
#[test]
fn coloured_noise_of_changing_level_is_not_drift() {
    assert!(
        (0..100)
            .filter(|&seed| plant(0.0, seed).drift.is_some())
            .count()
            < 3
    );
}

/// The taps' wandering is nearly all of the error here.
#[test]
fn taps_that_wander_are_drift() {
    for seed in 0..10 {
        assert!(
            plant(0.005, seed).drift.is_some_and(|share| share > 0.4),
            "{seed}"
        );
    }
}
