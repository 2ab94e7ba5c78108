//! Problems with the features that make prediction hard.

use surestep_linalg::{Matrix, product};
use surestep_moments::predict::{Options, Point, Predictor};
use surestep_sa::{Curvature, EdgeModel, FeatureTable, Lsa, QuadraticLoss, Schedule, TraceRule};

use crate::fixtures::{dense, off_policy, random_features, random_moves, td};

pub fn constant(step: f64) -> Schedule {
    Schedule::constant(step).unwrap()
}

pub fn polynomial(scale: f64, offset: f64, power: f64) -> Schedule {
    Schedule::polynomial(scale, offset, power).unwrap()
}

pub fn curve(model: &EdgeModel, schedule: &Schedule, times: &[u64]) -> Vec<Point> {
    let options = Options {
        checkpoints: times.to_vec(),
        ..Options::default()
    };
    Predictor::new(model)
        .unwrap()
        .errors(schedule, times[times.len() - 1], &options)
        .unwrap()
        .curve
}

pub fn last(model: &EdgeModel, schedule: &Schedule, steps: u64) -> Point {
    curve(model, schedule, &[steps]).remove(0)
}

/// Adds a loss whose least value is not at `θ*`.
pub fn with_loss(lsa: Lsa) -> Lsa {
    let d = lsa.dimension();
    let root = Matrix::from_fn(d, d, |i, j| {
        ((i * d + 2 * j) as f64).cos() + f64::from(i == j)
    });
    let curvature = Curvature::Dense(product(root.transpose(), root.as_ref()));
    let slope = (0..d).map(|j| 0.01 * root[(0, j)]).collect();
    lsa.with_prediction_loss(QuadraticLoss::new(curvature, slope, 2e-4).unwrap())
        .unwrap()
}

/// A dense problem on this chain, with a different non-symmetric matrix at each state.
pub fn on_chain(transition: &[Vec<f64>], d: usize, start: Option<usize>) -> Lsa {
    let matrix = |x: usize| {
        Matrix::from_fn(d, d, |i, j| {
            f64::from(i == j) + 0.5 * ((5 * x + 3 * i + j) as f64).sin() / d as f64
        })
    };
    with_loss(dense(
        transition,
        (0..transition.len()).map(matrix).collect(),
        start,
    ))
}

/// Period 3, with the classes {0}, {1, 2} and {3}. State 4 is transient, and leaves at any time.
pub fn periodic(start: Option<usize>) -> Lsa {
    let rows = [
        vec![0.0, 0.3, 0.7, 0.0, 0.0],
        vec![0.0, 0.0, 0.0, 1.0, 0.0],
        vec![0.0, 0.0, 0.0, 1.0, 0.0],
        vec![1.0, 0.0, 0.0, 0.0, 0.0],
        vec![0.4, 0.0, 0.0, 0.0, 0.6],
    ];
    on_chain(&rows, 2, start)
}

pub fn traced(seed: u64, states: usize, d: usize) -> Lsa {
    let trace = TraceRule::new(0.6, Some(2)).unwrap();
    with_loss(td(
        &random_moves(seed, states),
        random_features(seed, states, d),
        0.9,
        trace,
    ))
}

/// Off-policy TD on a ring, after the transient state 0. State 1 shares a direction with state 0
/// and has the weight 0 on its only move, so the closed class reads it but never updates it.
pub fn frozen_td(states: usize, d: usize, chance: f64) -> Lsa {
    let mut moves = vec![
        (0, Some(0), 1.0 - chance),
        (0, Some(1), chance),
        (1, Some(2), 1.0),
    ];
    for from in 2..states {
        let onward = [1 + from % (states - 1), 1 + (3 * from) % (states - 1)];
        moves.extend(onward.map(|to| (from, Some(to), 0.5)));
    }
    let weights: Vec<f64> = moves
        .iter()
        .map(|&(from, ..)| f64::from(from != 1))
        .collect();
    let features = random_features(3, states, d - 1);
    // The shear keeps the frozen direction off the axes.
    let row = |state: usize| {
        let mut row = features.row(state).to_vec(d - 1);
        row.push(f64::from(state < 2) + 0.5 * row[0]);
        row
    };
    let features = FeatureTable::from_rows(d, (0..states).flat_map(row).collect()).unwrap();
    with_loss(off_policy(&moves, &weights, features, 0.7, TraceRule::NONE))
}

/// Episodes that all run through the same states and end within two steps of each other.
pub fn episodes(states: usize, d: usize) -> Lsa {
    let moves: Vec<_> = (0..states)
        .flat_map(|from| match states - from {
            1 => vec![(from, None, 1.0)],
            2 | 3 => vec![(from, Some(from + 1), 0.5), (from, None, 0.5)],
            _ => vec![(from, Some(from + 1), 1.0)],
        })
        .collect();
    with_loss(td(
        &moves,
        random_features(7, states, d),
        0.9,
        TraceRule::NONE,
    ))
}
