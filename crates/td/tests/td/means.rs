//! `A`, `b` and the value error on random processes.

use approx::assert_abs_diff_eq;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use surestep_linalg::{Matrix, combine, symmetric_eigenvalues, symmetric_part};
use surestep_td::{FeatureTable, Next, RewardProcess};

use crate::fixtures::{entries, random_features, random_process, tabular, td, theta_star};

const DISCOUNT: f64 = 0.9;

/// (42), averaged over every path of `length` steps from the stationary law.
fn sum_over_windows(
    process: &RewardProcess,
    features: &FeatureTable,
    decay: f64,
    length: usize,
) -> (Matrix, Vec<f64>) {
    let d = features.dimension();
    let psi = |state: usize| features.row(state).to_vec(d);
    let mut matrix = Matrix::zeros(d, d);
    let mut vector = vec![0.0; d];
    let stationary = process.chain().stationary().iter().enumerate();
    let mut paths: Vec<_> = stationary
        .map(|(state, &share)| (state, share, vec![0.0; d], 1))
        .collect();
    while let Some((state, share, past, steps)) = paths.pop() {
        for step in process
            .transitions()
            .iter()
            .filter(|step| step.from == state)
        {
            let here = psi(state);
            let share = share * step.probability;
            let trace: Vec<f64> = (0..d)
                .map(|i| step.weight * (decay * past[i] + here[i]))
                .collect();
            if steps == length {
                let next = step.to.state().map_or(vec![0.0; d], psi);
                for i in 0..d {
                    vector[i] += share * trace[i] * step.reward;
                    (0..d).for_each(|j| {
                        matrix[(i, j)] += share * trace[i] * (here[j] - DISCOUNT * next[j])
                    });
                }
            } else if let Next::State(to) = step.to {
                paths.push((to, share, trace, steps + 1));
            } else {
                paths.extend(
                    process
                        .chain()
                        .start()
                        .iter()
                        .map(|(to, p)| (to, share * p, vec![0.0; d], steps + 1)),
                );
            }
        }
    }
    (matrix, vector)
}

fn value_iteration(process: &RewardProcess) -> Vec<f64> {
    (0..400).fold(vec![0.0; process.states()], |values, _| {
        let mut better = vec![0.0; values.len()];
        for step in process.transitions() {
            let later = step.to.state().map_or(0.0, |to| values[to]);
            better[step.from] += step.probability * step.weight * (step.reward + DISCOUNT * later);
        }
        better
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_means_are_those_of_the_windows(seed: u64, episodic: bool, off_policy: bool, length in 1..6_usize, lambda in 0.0..1.0) {
        let process = random_process(seed, 4, episodic, off_policy);
        let features = random_features(seed, 4, 3);
        let (matrix, vector) = sum_over_windows(&process, &features, lambda * DISCOUNT, length);
        let problem = td(DISCOUNT, lambda, Some(length)).on_process(&process, features).unwrap();
        assert_abs_diff_eq!(entries(&problem.lsa.mean_matrix().unwrap())[..], entries(&matrix)[..], epsilon = 1e-13);
        assert_abs_diff_eq!(problem.lsa.mean_vector()[..], vector[..], epsilon = 1e-13);

        let extended = problem.lsa.edge_model(10_000).unwrap();
        let mean = (0..extended.chain().kernel().edges().len()).fold(Matrix::zeros(3, 3), |sum, edge| {
            combine(1.0, sum.as_ref(), extended.chain().edge_share(edge), extended.dense_edge(edge).0.as_ref())
        });
        assert_abs_diff_eq!(entries(&mean)[..], entries(&matrix)[..], epsilon = 1e-13);
    }

    #[test]
    fn the_value_error_is_against_the_target_policy(seed: u64, episodic: bool, off_policy: bool) {
        let process = random_process(seed, 6, episodic, off_policy);
        let features = random_features(seed, 6, 2);
        let values = value_iteration(&process);
        let problem = td(DISCOUNT, 0.5, None).on_process(&process, features.clone()).unwrap();
        assert_abs_diff_eq!(problem.values.as_ref().unwrap()[..], values[..], epsilon = 1e-12);
        let theta = [0.3, -2.0];
        let misses = (0..6).map(|x| process.chain().stationary()[x] * (features.row(x).dot(&theta) - values[x]).powi(2));
        let error = [theta[0] - theta_star(&problem)[0], theta[1] - theta_star(&problem)[1]];
        assert_abs_diff_eq!([problem.lsa.prediction_loss().unwrap().at(&error)][..], [misses.sum()][..], epsilon = 1e-9);
        for length in [Some(1), Some(3), None] {
            assert_abs_diff_eq!(theta_star(&tabular(&td(DISCOUNT, 0.7, length), &process))[..], values[..], epsilon = 1e-11);
        }
    }

    #[test]
    fn lemma_35_bounds_the_mean_from_below(seed: u64, length in 1..30_i32, lambda in 0.0..1.0) {
        let process = random_process(seed, 7, false, false);
        let method = td(DISCOUNT, lambda, Some(length as usize));
        let problem = method.on_process(&process, random_features(seed, 7, 7)).unwrap();
        let decay = lambda * DISCOUNT;
        let bound = (1.0 - DISCOUNT) * (1.0 - decay.powi(length)) / (1.0 - decay);
        let second_moment = problem.lsa.prediction_loss().unwrap().curvature_matrix();
        let symmetric = symmetric_part(problem.lsa.mean_matrix().unwrap().as_ref());
        let slack = symmetric_eigenvalues(combine(1.0, symmetric.as_ref(), -bound, second_moment.as_ref()).as_ref());
        // Seven features on seven states span the constants, on which the bound is an equality.
        assert_abs_diff_eq!(slack.unwrap()[..1], [0.0][..], epsilon = 1e-13);
    }
}

/// The full trace with `λ = 1` projects the true values, so the value error has its minimum at `θ*`.
#[test]
fn monte_carlo_minimises_the_value_error() {
    let process = random_process(3, 9, false, false);
    let loss_of = |lambda| {
        let problem = td(DISCOUNT, lambda, None)
            .on_process(&process, random_features(3, 9, 3))
            .unwrap();
        problem.lsa.prediction_loss().unwrap().clone()
    };
    assert_abs_diff_eq!(loss_of(1.0).slope()[..], [0.0; 3][..], epsilon = 1e-13);
    assert!(loss_of(0.0).floor() > loss_of(1.0).floor() + 1e-3);
}

#[test]
fn a_large_table_needs_no_full_matrix() {
    let process = random_process(5, 6000, true, true);
    let problem = tabular(&td(DISCOUNT, 0.0, None), &process);
    assert_abs_diff_eq!(
        theta_star(&problem)[..],
        value_iteration(&process)[..],
        epsilon = 1e-10
    );
    assert!(problem.lsa.mean_matrix().is_err());
}
