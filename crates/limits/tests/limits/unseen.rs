//! Instabilities that are too rare for a simulation to meet.

use approx::assert_relative_eq;
use rand::RngExt;
use surestep_limits::{Finder, Obstacle, Wanted};
use surestep_linalg::{Matrix, from_rows};
use surestep_markov::{FiniteChain, stream};
use surestep_moments::limits;
use surestep_sa::source::{DenseChain, StartedChain};
use surestep_sa::{FeatureTable, Lsa, TraceRule};

use crate::fixtures::*;

/// State 0 has a small feature of its own. With this chance it leads into four states that have
/// three others.
fn rare_region(seed: u64, chance: f64, trace: TraceRule) -> Lsa {
    let mut moves = vec![(0, Some(0), 1.0 - chance), (0, Some(1), chance)];
    let inside = random_moves(seed, 4).into_iter();
    moves.extend(inside.map(|(from, to, share)| (from + 1, to.map(|to| to + 1), share)));
    let rng = &mut stream(seed, 3);
    let mut rows = vec![0.3, 0.0, 0.0, 0.0];
    rows.extend((0..16).map(|k| f64::from(k % 4 > 0) * rng.random_range(-2.0..2.0)));
    td(
        &moves,
        FeatureTable::from_rows(4, rows).unwrap(),
        0.95,
        trace,
    )
}

/// Two states, where the target policy takes the move to state 0 nine times as often.
fn lopsided(decay: f64, length: Option<usize>) -> Lsa {
    let moves = [0, 1].map(|from| [(from, Some(0), 0.1), (from, Some(1), 0.9)]);
    let weights = [9.0, 1.0 / 9.0].repeat(2);
    let trace = TraceRule::new(decay, length);
    let features = FeatureTable::one_hot(2);
    off_policy(&moves.concat(), &weights, features, 0.9, trace.unwrap())
}

/// A dense problem whose last state is entered with this `chance` and kept with the chance `stay`.
/// The first two are the rule, and have the diagonals `usual`.
fn rare_state(chance: f64, stay: f64, usual: [f64; 2], rare: Matrix) -> Lsa {
    let common = vec![0.5, 0.5 - chance, chance];
    let transition = [common.clone(), common, vec![1.0 - stay, 0.0, stay]];
    let diagonal = |scale: f64| Matrix::from_fn(2, 2, |i, j| f64::from(i == j) * scale * usual[i]);
    let kernel = FiniteChain::from_matrix(from_rows(&transition).unwrap().as_ref()).unwrap();
    let source = DenseChain::new(
        StartedChain::new(kernel, None).unwrap(),
        vec![diagonal(0.5), diagonal(1.5), rare],
        vec![vec![1.0, 0.0], vec![0.0; 2], vec![0.0; 2]],
    );
    Lsa::finite(source.unwrap(), None).unwrap()
}

/// Without their rare state, each has the limit 1.6.
fn rare_states() -> [Lsa; 4] {
    let matrix = |rows: [[f64; 2]; 2]| from_rows(&rows.map(Vec::from)).unwrap();
    [
        // A long stay in which the error grows, and one in which it turns.
        rare_state(1e-9, 0.99, [1.0; 2], matrix([[-1.0, 0.3], [0.0, 1.0]])),
        rare_state(1e-9, 0.95, [1.0; 2], matrix([[0.0, 2.0], [-2.0, 0.0]])),
        // One enormous update.
        rare_state(1e-8, 0.0, [1.0; 2], matrix([[1e5, 0.0], [0.0, 1.0]])),
        // A direction that only the rare state updates.
        rare_state(1e-6, 0.0, [1.0, 0.0], matrix([[1.0, 0.0], [0.0, 10.0]])),
    ]
}

#[test]
fn the_interval_covers_the_limit_that_a_rare_dense_state_sets() {
    for lsa in &rare_states() {
        let exact = limits::mean_square(&model(lsa)).unwrap();
        assert!(exact < 0.25 && radius(&model(lsa), 1.01 * exact, 2) > 1.0);
        let found = simulated(lsa, SQUARE, 0.2, 0);
        assert_brackets(found.mean_square, exact, 0.1);
    }
}

#[test]
fn a_few_solves_correct_an_estimate_that_misses_a_rare_state() {
    // The rare state has 0.99·(1 + α)² = 1, and sixty solves in 30 dimensions are past the budget.
    let d = 30;
    let chance = 1e-9;
    let diagonal = |value: f64| Matrix::from_fn(d, d, |i, j| f64::from(i == j) * value);
    let transition = [vec![1.0 - chance, chance], vec![0.01, 0.99]];
    let lsa = dense(&transition, vec![diagonal(1.0), diagonal(-1.0)], None);
    assert_brackets(
        find(&lsa, SQUARE, 0.04, 0).mean_square,
        0.99f64.powf(-0.5) - 1.0,
        0.05,
    );
}

#[test]
fn the_lower_end_is_stable_however_rare_the_unstable_features() {
    for seed in 0..12 {
        let trace = TraceRule::new(0.8, Some(1 + seed as usize % 3)).unwrap();
        let lsa = rare_region(seed, [1e-4, 1e-6, 1e-8, 1e-9][seed as usize / 3], trace);
        // The limit hardly depends on a small chance, and is easier to solve for at this one.
        let exact = limits::mean_square(&model(&rare_region(seed, 1e-4, trace))).unwrap();
        let found = simulated(&lsa, SQUARE, 0.2, seed);
        assert_brackets(found.mean_square, exact, 0.1);
    }
}

#[test]
fn a_rare_direction_that_is_no_single_feature_leaves_no_estimated_lower_end() {
    // The second state overshoots along (1, −1) from the step 0.04 on, once in a million steps.
    let moves = [(0, None, 1.0 - 1e-6), (0, Some(1), 1e-6), (1, None, 1.0)];
    let features = FeatureTable::from_rows(2, vec![1.0, 1.0, 5.0, -5.0]).unwrap();
    let lsa = td(&moves, features, 0.1, TraceRule::NONE);
    let exact = limits::mean_square(&model(&lsa)).unwrap();
    assert_relative_eq!(exact, 0.04, max_relative = 0.05);
    assert!(
        simulated(&lsa, SQUARE, 0.1, 0)
            .mean_square
            .unwrap()
            .holds(exact)
    );
}

#[test]
fn the_lower_end_is_stable_where_importance_ratios_make_rare_long_traces() {
    for length in [2, 4, 7] {
        let lsa = lopsided(0.54, Some(length));
        let exact = limits::mean_square(&model(&lsa)).unwrap();
        assert_brackets(simulated(&lsa, SQUARE, 0.2, 0).mean_square, exact, 0.25);
    }
}

#[test]
fn a_full_trace_that_grows_around_a_cycle_leaves_no_safe_step() {
    // Each further term of the trace lowers the limit by about the factor λγρ.
    let limit = |length| limits::mean_square(&model(&lopsided(0.54, Some(length)))).unwrap();
    assert!(limit(7) < 0.3 * limit(6) && limit(6) < 0.3 * limit(5));

    let found = find(&lopsided(0.54, None), Wanted::ALL, 0.2, 0);
    let Some(Obstacle::RunawayTrace { growth }) = found.obstacle else {
        panic!("{found:?}")
    };
    assert_relative_eq!(growth, 0.54 * 9.0, max_relative = 1e-12);
    assert_eq!(found.mean_square.unwrap().value(), 0.0);
    assert_eq!(found.fourth_moment.unwrap().value(), 0.0);
    assert!(found.almost_sure.unwrap().value() > 0.0);
    assert_eq!((found.mean, found.independent), (None, None));
    assert_eq!(Finder::new(&lopsided(0.11, None)).obstacle().unwrap(), None);
}

#[test]
fn only_a_whole_cycle_that_reads_its_trace_runs_away() {
    let obstacle = |moves: &[_], weights: &[f64], discount| {
        let features = FeatureTable::one_hot(2);
        let trace = TraceRule::new(0.8, None).unwrap();
        Finder::new(&off_policy(moves, weights, features, discount, trace))
            .obstacle()
            .unwrap()
    };
    let round = [
        (0, Some(1), 0.25),
        (0, None, 0.75),
        (1, Some(0), 0.5),
        (1, None, 0.5),
    ];
    assert_eq!(obstacle(&round, &[3.0, 1.0 / 3.0, 0.5, 1.5], 0.9), None);
    let Some(Obstacle::RunawayTrace { growth }) =
        obstacle(&round, &[3.0, 1.0 / 3.0, 0.6, 1.4], 0.9)
    else {
        panic!("0.8²·3·0.6 is above 1")
    };
    assert_relative_eq!(growth, 0.8 * 1.8f64.sqrt(), max_relative = 1e-12);
    // Without a discount, a move from a state to itself makes no error.
    let idle = [(0, Some(0), 0.25), (0, Some(1), 0.75), (1, None, 1.0)];
    assert_eq!(obstacle(&idle, &[1.6, 0.8, 1.0], 1.0), None);
}
