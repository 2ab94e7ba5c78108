use approx::assert_abs_diff_eq;
use rand::RngExt;
use surestep_linalg::{Matrix, dot};
use surestep_markov::stream;
use surestep_sa::{Learner, Observation, Row, Schedule, TraceRule};

use crate::fixtures::uniforms;

#[test]
fn traces_and_averages_follow_their_definitions() {
    for length in [Some(1), Some(2), Some(3), Some(7), None] {
        let rng = &mut stream(1, 0);
        let decay = 0.8;
        let schedule = Schedule::polynomial(0.5, 9.0, 0.6).unwrap();
        let rule = TraceRule::new(decay, length).unwrap();
        let mut learner = Learner::new(vec![0.0; 2], schedule.clone())
            .unwrap()
            .with_trace(rule);
        let mut theta = vec![0.0; 2];
        let mut total = vec![0.0; 2];
        let mut episode: Vec<(Vec<f64>, f64)> = Vec::new();
        for n in 1..=300 {
            let here = uniforms(2, rng);
            let next = uniforms(2, rng);
            let weight = [0.0, 0.5, 1.0, 1.5, 1.5][rng.random_range(0..5)];
            let reward = rng.random();
            let ends = rng.random_bool(0.1);
            let next_row = (!ends).then_some(Row::Dense(&next));
            let seen = Observation::transition(Row::Dense(&here), reward, next_row, 0.9);
            learner.observe(Observation { weight, ..seen }).unwrap();

            let future = if ends { 0.0 } else { 0.9 * dot(&next, &theta) };
            let mut gain = schedule.step(n) * (reward + future - dot(&here, &theta));
            episode.push((here, weight));
            for (features, weight) in episode.iter().rev().take(length.unwrap_or(usize::MAX)) {
                Row::Dense(features).add_to(gain * weight, &mut theta);
                gain *= decay * weight;
            }
            episode.retain(|_| !ends);
            Row::Dense(&theta).add_to(1.0 / 300.0, &mut total);
            assert_abs_diff_eq!(learner.theta()[..], theta[..], epsilon = 1e-13);
        }
        assert_abs_diff_eq!(learner.average()[..], total[..], epsilon = 1e-13);
    }
}

#[test]
fn a_huge_feature_leaves_no_rounding_in_a_truncated_trace() {
    let rule = TraceRule::new(0.9, Some(3)).unwrap();
    let mut learner = Learner::new(vec![0.0], Schedule::constant(1.0).unwrap())
        .unwrap()
        .with_trace(rule);
    for (feature, reward) in [(1e30, 0.0), (1.0, 0.0), (1.0, 0.0), (1.0, 1.0)] {
        let row = [feature];
        learner
            .observe(Observation::transition(
                Row::Dense(&row),
                reward,
                Some(Row::Unit(0)),
                1.0,
            ))
            .unwrap();
    }
    assert_abs_diff_eq!(learner.theta()[..], [2.71][..], epsilon = 1e-15);
}

#[test]
fn dense_updates_with_harmonic_steps_give_the_sample_mean() {
    let mut learner =
        Learner::new(vec![7.0], Schedule::polynomial(1.0, 0.0, 1.0).unwrap()).unwrap();
    for sample in [1.0, 2.0, 6.0] {
        learner.update(&Matrix::identity(1, 1), &[sample]).unwrap();
    }
    assert_abs_diff_eq!(learner.theta()[..], [3.0][..], epsilon = 1e-15);
    assert_abs_diff_eq!(learner.average()[..], [5.5 / 3.0][..], epsilon = 1e-15);
}

#[test]
fn a_bad_datum_is_refused_and_changes_nothing() {
    let mut learner = Learner::new(vec![1.0, 2.0], Schedule::constant(0.1).unwrap()).unwrap();
    let rows = [
        Row::Unit(2),
        Row::Dense(&[1.0]),
        Row::Dense(&[f64::NAN, 0.0]),
        Row::Sparse(&[5], &[1.0]),
    ];
    for row in rows {
        assert!(learner.observe(Observation::regression(row, 1.0)).is_err());
    }
    assert_eq!((learner.theta(), learner.steps()), (&[1.0, 2.0][..], 0));
}
