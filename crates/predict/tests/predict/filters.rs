//! A filter's output error on its next datum.

use approx::assert_relative_eq;
use surestep_linalg::dot;
use surestep_markov::{Distribution, Edge, FiniteChain, Target};
use surestep_predict::{Options, Predictor};
use surestep_sa::source::{RankOneChain, RankOneEdge, StartedChain};
use surestep_sa::{Curvature, FeatureTable, Lsa, QuadraticLoss, TraceRule};

use crate::horizons::assert_leaps_match_steps;
use crate::problems::{constant, last, polynomial};
use surestep_fixtures::model;

const INPUTS: [[f64; 2]; 3] = [[1.0, 0.2], [-0.4, 1.1], [0.7, 0.9]];
/// The state, the next state, the probability, the desired output and the weight.
const MOVES: [(usize, usize, f64, f64, f64); 6] = [
    (0, 0, 0.9, 1.0, 1.0),
    (0, 1, 0.1, 0.3, 1.0),
    (1, 1, 0.8, -1.0, 0.5),
    (1, 2, 0.2, 0.2, 0.5),
    (2, 2, 0.9, -2.0, 0.8),
    (2, 0, 0.1, -1.5, 0.8),
];
const START: [f64; 2] = [0.5, -1.0];

/// LMS on a sticky chain of inputs, with the floor 0.
fn filter() -> Lsa {
    let edges = MOVES.map(|(from, to, probability, ..)| Edge {
        from,
        to: Target::State(to),
        probability,
    });
    let data = MOVES.map(|(from, _, _, reward, weight)| RankOneEdge {
        row: from as u32,
        next_row: None,
        reward,
        weight,
    });
    let kernel = FiniteChain::new(3, edges.into(), Vec::new()).unwrap();
    let chain = StartedChain::new(kernel, Some(Distribution::point(1))).unwrap();
    let input = |i: usize, j: usize| {
        (0..3)
            .map(|x| chain.stationary()[x] * INPUTS[x][i] * INPUTS[x][j])
            .sum()
    };
    let curvature = Curvature::Dense(surestep_linalg::Matrix::from_fn(2, 2, input));
    let features = FeatureTable::from_rows(2, INPUTS.concat()).unwrap();
    let source = RankOneChain::new(chain, data.into(), features, 0.0, TraceRule::NONE).unwrap();
    let independent = QuadraticLoss::new(curvature, vec![0.0; 2], 0.0).unwrap();
    Lsa::finite(source, Some(START.into()))
        .unwrap()
        .with_output_error(independent)
        .unwrap()
}

/// The squared output error of `theta` on the datum after `state`, less that of `best`.
fn excess(state: usize, theta: [f64; 2], best: &[f64]) -> f64 {
    let of_move = |&(from, _, probability, desired, _): &(usize, usize, f64, f64, f64)| {
        let squared = |weights: &[f64]| (desired - dot(&INPUTS[from], weights)).powi(2);
        f64::from(from == state) * probability * (squared(&theta) - squared(best))
    };
    MOVES.iter().map(of_move).sum()
}

#[test]
fn output_errors_equal_the_sum_over_all_paths() {
    [0, 4, 10]
        .into_iter()
        .for_each(assert_equal_sums_over_paths);
}

fn assert_equal_sums_over_paths(average_from: u64) {
    let lsa = filter();
    let best = lsa.theta_star().unwrap();
    let schedule = polynomial(0.9, 1.0, 0.3);
    let options = Options {
        checkpoints: (0..=10).collect(),
        average_from,
        ..Options::default()
    };
    let points = Predictor::new(&model(&lsa))
        .unwrap()
        .errors(&schedule, 10, &options)
        .unwrap()
        .curve;
    assert_eq!(points.len(), 11);
    // Each path's probability, state, weights and sum of weights.
    let mut paths = vec![(1.0, 1, START, [0.0; 2])];
    assert_relative_eq!(
        points[0].loss.unwrap().total,
        excess(1, START, best),
        max_relative = 1e-12
    );
    let mut sum_of_errors = 0.0;
    for point in &points[1..] {
        let step = schedule.step(point.steps);
        let count = point.steps.saturating_sub(average_from).max(1) as f64;
        let mut longer = Vec::new();
        for (chance, state, theta, sum) in paths {
            for (_, to, probability, desired, weight) in
                MOVES.into_iter().filter(|edge| edge.0 == state)
            {
                let gain = step * weight * (desired - dot(&INPUTS[state], &theta));
                let theta = [0, 1].map(|i| theta[i] + gain * INPUTS[state][i]);
                longer.push((
                    chance * probability,
                    to,
                    theta,
                    [0, 1].map(|i| f64::from(count > 1.0) * sum[i] + theta[i]),
                ));
            }
        }
        paths = longer;
        let n = point.steps as f64;
        let error: f64 = paths
            .iter()
            .map(|path| path.0 * excess(path.1, path.2, best))
            .sum();
        let averaged: f64 = paths
            .iter()
            .map(|path| path.0 * excess(path.1, path.3.map(|sum| sum / count), best))
            .sum();
        sum_of_errors += error;
        let split = point.loss.unwrap();
        assert_relative_eq!(split.total, error, epsilon = 1e-12);
        assert_relative_eq!(
            split.approximation + split.transient + split.bias + split.variance,
            error,
            epsilon = 1e-12
        );
        assert_relative_eq!(point.averaged_loss.unwrap(), averaged, epsilon = 1e-12);
        assert_relative_eq!(point.mean_loss.unwrap(), sum_of_errors / n, epsilon = 1e-12);
    }
}

#[test]
fn a_filter_that_follows_its_data_settles_below_the_best_fixed_one() {
    let model = model(&filter());
    let stationary = Predictor::new(&model)
        .unwrap()
        .stationary(0.5)
        .unwrap()
        .unwrap()
        .loss
        .unwrap();
    assert!(stationary.total < 0.0 && stationary.variance > 0.0);
    for steps in [1000, 1_000_000_000] {
        assert_relative_eq!(
            last(&model, &constant(0.5), steps).loss.unwrap().total,
            stationary.total,
            max_relative = 1e-6
        );
    }
}

#[test]
fn output_errors_leap() {
    for schedule in [constant(1e-4), constant(0.3), polynomial(3.0, 20.0, 0.75)] {
        assert_leaps_match_steps(&model(&filter()), &schedule, 100_000);
    }
}
