//! Problems with published answers.

use approx::assert_abs_diff_eq;
use surestep_linalg::least_real_part;
use surestep_td::{FeatureTable, Note, RewardProcess, TdProblem, Transition};

use crate::fixtures::{end, starting_at, step, tabular, td, theta_star};

/// Boyan (2002): the features represent the values exactly, so every trace gives the same `θ*`.
#[test]
fn boyans_chain_has_its_published_weights() {
    let mut transitions = vec![end(0, 1.0, 0.0), step(1, 0, 1.0, -2.0)];
    transitions
        .extend((2..=12).flat_map(|x| [step(x, x - 1, 0.5, -3.0), step(x, x - 2, 0.5, -3.0)]));
    let process = starting_at(12, 13, transitions);
    let hats = (0..=12).flat_map(|x: i32| {
        [12, 8, 4, 0].map(|peak| (1.0 - f64::from((x - peak).abs()) / 4.0).max(0.0))
    });
    let features = FeatureTable::from_rows(4, hats.collect()).unwrap();
    for (lambda, length) in [(0.0, None), (0.8, Some(3)), (0.8, None), (1.0, None)] {
        let problem = td(1.0, lambda, length)
            .on_process(&process, features.clone())
            .unwrap();
        assert_abs_diff_eq!(
            theta_star(&problem)[..],
            [-24.0, -16.0, -8.0, 0.0][..],
            epsilon = 1e-11
        );
        let values: Vec<f64> = (0..=12).map(|x| -2.0 * f64::from(x)).collect();
        assert_abs_diff_eq!(
            problem.values.as_ref().unwrap()[..],
            values[..],
            epsilon = 1e-12
        );
        assert!(problem.lsa.prediction_loss().unwrap().floor() < 1e-20);
        assert_eq!(problem.notes, []);
    }
}

/// Sutton and Barto (2018), Example 7.1. With its restarts the chain has period 2.
#[test]
fn the_random_walk_has_its_published_values() {
    let left = |x: usize| {
        if x == 0 {
            end(x, 0.5, -1.0)
        } else {
            step(x, x - 1, 0.5, 0.0)
        }
    };
    let right = |x: usize| {
        if x == 18 {
            end(x, 0.5, 1.0)
        } else {
            step(x, x + 1, 0.5, 0.0)
        }
    };
    let process = starting_at(9, 19, (0..19).flat_map(|x| [left(x), right(x)]).collect());
    let values: Vec<f64> = (-9..=9).map(|x| f64::from(x) / 10.0).collect();
    for (lambda, length) in [(0.0, None), (0.9, Some(5)), (1.0, None)] {
        let problem = tabular(&td(1.0, lambda, length), &process);
        assert_abs_diff_eq!(theta_star(&problem)[..], values[..], epsilon = 1e-12);
        assert_abs_diff_eq!(
            problem.values.as_ref().unwrap()[..],
            values[..],
            epsilon = 1e-12
        );
    }
}

/// Baird (1995), with `outer` states and one centre, to which the target policy always moves.
fn baird(outer: usize) -> TdProblem {
    let states = outer + 1;
    let dimension = outer + 2;
    let transitions = (0..states * states).map(|index| Transition {
        weight: if index % states == outer {
            states as f64
        } else {
            0.0
        },
        ..step(index / states, index % states, 1.0 / states as f64, 0.0)
    });
    let mut features = vec![0.0; states * dimension];
    for (x, row) in features.chunks_mut(dimension).enumerate() {
        (row[x], row[states]) = if x < outer { (2.0, 1.0) } else { (1.0, 2.0) };
    }
    let process = RewardProcess::new(states, transitions.collect(), None).unwrap();
    let method = td(0.99, 0.0, None).with_theta0(Some(vec![1.0; dimension]));
    method
        .on_process(
            &process,
            FeatureTable::from_rows(dimension, features).unwrap(),
        )
        .unwrap()
}

#[test]
fn bairds_star_turns_unstable_at_five_outer_states() {
    for (outer, expected, tolerance) in [
        (4, 0.013, 5e-4),
        (5, -0.070833, 1e-6),
        (6, -0.2392504642, 1e-10),
    ] {
        let problem = baird(outer);
        assert_abs_diff_eq!(
            [least_real_part(problem.lsa.span_mean().unwrap()).unwrap()][..],
            [expected][..],
            epsilon = tolerance
        );
        assert_eq!(
            problem.notes,
            [Note::ReducedSpan {
                span: outer + 1,
                dimension: outer + 2
            }]
        );
        assert_eq!(problem.values, Some(vec![0.0; outer + 1]));
    }
}

/// The cell reached from `cell` by a move to the left, down, right or up.
fn neighbour(cell: usize, direction: usize, rows: usize, columns: usize) -> usize {
    let row = cell / columns;
    let column = cell % columns;
    match direction % 4 {
        0 => row * columns + column.saturating_sub(1),
        1 => (row + 1).min(rows - 1) * columns + column,
        2 => row * columns + (column + 1).min(columns - 1),
        _ => row.saturating_sub(1) * columns + column,
    }
}

/// Gymnasium's FrozenLake under the uniform policy. Each action can slip to either side.
#[test]
fn a_row_for_each_action_and_outcome_changes_nothing() {
    let ends = [5, 7, 11, 12, 15];
    let outcome =
        |from: usize, direction: usize, probability: f64| match neighbour(from, direction, 4, 4) {
            _ if ends.contains(&from) => end(from, probability, 0.0),
            to if ends.contains(&to) => end(from, probability, f64::from(to == 15)),
            to => step(from, to, probability, 0.0),
        };
    let merged = (0..64).map(|index| outcome(index / 4, index % 4, 0.25));
    let split =
        (0..192).map(|index| outcome(index / 12, index % 12 / 3 + 3 + index % 3, 1.0 / 12.0));
    let problems = [merged.collect(), split.collect()]
        .map(|rows| tabular(&td(0.99, 0.0, None), &starting_at(0, 16, rows)));
    for problem in &problems {
        let theta = theta_star(problem);
        assert_abs_diff_eq!(
            [theta[0], theta.iter().map(|x| x * x).sum()][..],
            [0.01235613733, 0.2466326626][..],
            epsilon = 1e-10
        );
        assert_eq!(
            problem.notes,
            [
                Note::Unvisited(ends.to_vec()),
                Note::ReducedSpan {
                    span: 11,
                    dimension: 16
                }
            ]
        );
    }
    assert_abs_diff_eq!(
        problems[0].lsa.mean_vector()[..],
        problems[1].lsa.mean_vector()[..],
        epsilon = 1e-16
    );
}

/// Sutton and Barto (2018), Example 6.6, walking along the edge with one random action in ten.
#[test]
fn rewards_where_no_episode_stands_change_nothing() {
    let cliff = |unused_reward: f64| {
        let transitions = (0..48 * 4).map(|index| {
            let from = index / 4;
            let direction = index % 4;
            let greedy = if from == 36 {
                3
            } else if from % 12 == 11 {
                1
            } else {
                2
            };
            let probability = if direction == greedy { 0.925 } else { 0.025 };
            match neighbour(from, direction, 4, 12) {
                _ if from > 36 => step(from, 36, probability, unused_reward),
                47 => end(from, probability, -1.0),
                37.. => step(from, 36, probability, -100.0),
                to => step(from, to, probability, -1.0),
            }
        });
        let features = crate::fixtures::random_features(1, 48, 6);
        td(1.0, 0.5, None)
            .on_process(&starting_at(36, 48, transitions.collect()), features)
            .unwrap()
    };
    let plain = cliff(-1.0);
    let altered = cliff(1e300);
    assert_abs_diff_eq!(
        plain.values.as_ref().unwrap()[36..37],
        [-45.80332225][..],
        epsilon = 1e-8
    );
    assert_eq!(
        plain.values.as_ref().unwrap()[..37],
        altered.values.as_ref().unwrap()[..37]
    );
    assert_eq!(theta_star(&plain), theta_star(&altered));
    assert_eq!(
        plain.lsa.prediction_loss().unwrap().floor(),
        altered.lsa.prediction_loss().unwrap().floor()
    );
}
