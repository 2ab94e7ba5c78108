//! Finite chains that are too large, or have too long a trace, for an exact solve.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use approx::assert_relative_eq;
use rand::RngExt;
use surestep_limits::{Error, Finder, Limit, Method, Obstacle, Stable, Unstable, Wanted};
use surestep_markov::{Distribution, Edge, FiniteChain, Target, stream};
use surestep_moments::limits;
use surestep_sa::source::{RankOneChain, RankOneEdge, Sequence, StartedChain};
use surestep_sa::{FeatureTable, Lsa, Source, TraceRule};

use crate::fixtures::*;

type Move = (usize, Option<usize>, f64);

fn full(decay: f64) -> TraceRule {
    TraceRule::new(decay, None).unwrap()
}

fn table(dimension: usize, rows: &[f64]) -> FeatureTable {
    FeatureTable::from_rows(dimension, rows.to_vec()).unwrap()
}

/// A queue of up to 30, with the features `(1, n)`.
fn queue(trace: TraceRule) -> Lsa {
    let row = |n: usize| {
        [
            (n, Some(30.min(n + 1)), 0.3),
            (n, Some(n.saturating_sub(1)), 0.7),
        ]
    };
    let moves: Vec<Move> = (0..=30).flat_map(row).collect();
    let rows: Vec<f64> = (0..=30).flat_map(|n| [1.0, f64::from(n)]).collect();
    td(&moves, table(2, &rows), 0.9, trace)
}

#[test]
fn a_queue_with_a_full_trace_has_the_limit_of_its_rare_long_lengths() {
    let cut = queue(TraceRule::new(0.27, Some(6)).unwrap());
    let exact = limits::mean_square(&model(&cut)).unwrap();
    assert_relative_eq!(exact, 0.0197, max_relative = 0.01);
    assert_brackets(
        find(&queue(full(0.27)), SQUARE, 0.3, 0).mean_square,
        exact,
        0.02,
    );
}

/// The queue, beside a counter that moves at random among 645 values and with 62 small features more.
#[test]
fn a_queue_copied_to_twenty_thousand_states_keeps_its_limit() {
    const COPIES: usize = 645;
    let rng = &mut stream(0, 0);
    let mut edges = Vec::new();
    let mut data = Vec::new();
    let mut rows = Vec::new();
    let mut stationary = Vec::new();
    for from in 0..31 * COPIES {
        let copy = from / 31;
        let n = from % 31;
        for (length, probability, turn) in [(30.min(n + 1), 0.3, 1), (n.saturating_sub(1), 0.7, 7)]
        {
            let to = (2 * copy + turn) % COPIES * 31 + length;
            edges.push(Edge {
                from,
                to: Target::State(to),
                probability,
            });
            data.push(RankOneEdge {
                row: from as u32,
                next_row: Some(to as u32),
                reward: 1.0,
                weight: 1.0,
            });
        }
        rows.extend([1.0, n as f64]);
        rows.extend((2..64).map(|_| rng.random_range(-0.05..0.05)));
        stationary.push(4.0 / 7.0 * (3.0f64 / 7.0).powi(n as i32) / COPIES as f64);
    }
    let kernel = FiniteChain::new(31 * COPIES, edges, Vec::new()).unwrap();
    let chain = StartedChain::with_stationary(kernel, Distribution::point(0), stationary);
    let source = RankOneChain::new(chain, data, table(64, &rows), 0.9, TraceRule::NONE).unwrap();
    let exact = limits::mean_square(&model(&queue(TraceRule::NONE))).unwrap();
    assert_relative_eq!(exact, 0.027, max_relative = 0.03);
    let found = find(&Lsa::finite(source, None).unwrap(), Wanted::ALL, 2.0, 0);
    assert_brackets(found.mean_square, exact, 0.05);
}

#[test]
fn a_few_states_of_a_long_queue_are_an_exact_witness() {
    let states = 3000;
    let row = |n: usize| {
        [
            (n, Some((states - 1).min(n + 1)), 0.48),
            (n, Some(n.saturating_sub(1)), 0.52),
        ]
    };
    let moves: Vec<Move> = (0..states).flat_map(row).collect();
    let size = |n: usize| {
        if n + 4 < states {
            1.0
        } else {
            [9.0, 11.0][n % 2]
        }
    };
    let rows: Vec<f64> = (0..states).map(size).collect();
    let lsa = td(&moves, table(1, &rows), 0.5, TraceRule::NONE);
    let found = square_of(lsa.source(), 0.1);
    assert_eq!(found.upper.unwrap().evidence, Unstable::Part, "{found:?}");
    assert_brackets(
        Some(found),
        limits::mean_square(&model(&lsa)).unwrap(),
        0.05,
    );
}

#[test]
fn a_long_stay_in_a_rare_large_state_is_a_witness_with_the_trace_at_rest() {
    let moves = [
        (0, Some(0), 0.5),
        (0, Some(1), 0.5 - 1e-8),
        (0, Some(2), 1e-8),
        (1, Some(0), 0.5),
        (1, Some(1), 0.5),
        (2, Some(2), 0.9),
        (2, Some(0), 0.1),
    ];
    let lsa = td(&moves, table(1, &[1.0, 1.2, 9.0]), 0.5, full(0.25));
    let exact = (1.0 + 0.9f64.powf(-0.5)) * 0.75 / 40.5;
    for seconds in [0.01, 0.3] {
        let found = find(&lsa, SQUARE, seconds, 0).mean_square;
        assert_eq!(found.unwrap().upper.unwrap().evidence, Unstable::Cycle);
        assert_brackets(found, exact, 0.02);
    }
}

#[test]
fn a_rare_cycle_with_no_self_loop_is_a_witness() {
    // A lap has the chance 0.64, and scales the error by (1 − 40α)·(1 − 70α).
    let moves = [
        (0, Some(0), 1.0 - 1e-9),
        (0, Some(1), 1e-9),
        (1, Some(2), 0.8),
        (1, Some(0), 0.2),
        (2, Some(1), 0.8),
        (2, Some(0), 0.2),
    ];
    let lsa = td(
        &moves,
        table(1, &[1.0, 40f64.sqrt(), 70f64.sqrt()]),
        0.0,
        TraceRule::NONE,
    );
    let exact = (110.0 + (110f64.powi(2) + 2800.0).sqrt()) / 5600.0;
    let upper = square_of(lsa.source(), 0.02).upper.unwrap();
    assert_eq!(upper.evidence, Unstable::Cycle);
    assert_relative_eq!(upper.step, exact, max_relative = 2e-3);
}

fn monte_carlo(moves: &[Move], features: FeatureTable) -> Lsa {
    td(moves, features, 1.0, full(1.0))
}

#[test]
fn monte_carlo_has_no_stable_step_if_a_cycle_reads_the_trace_that_a_cycle_grows() {
    let walk = |x: usize| {
        [
            (x, x.checked_sub(1), 0.5),
            (x, Some(x + 1).filter(|&y| y < 19), 0.5),
        ]
    };
    let pair = |x: usize| [(x, Some(0), 0.45), (x, Some(1), 0.45), (x, None, 0.1)];
    // The loop at state 0 reads nothing, but shares a feature with the cycle that follows it.
    let later = [
        (0, Some(0), 0.5),
        (0, Some(1), 0.5),
        (1, Some(2), 1.0),
        (2, Some(1), 0.5),
        (2, None, 0.5),
    ];
    for lsa in [
        monte_carlo(
            &(0..19).flat_map(walk).collect::<Vec<_>>(),
            FeatureTable::one_hot(19),
        ),
        monte_carlo(
            &(0..2).flat_map(pair).collect::<Vec<_>>(),
            FeatureTable::one_hot(2),
        ),
        monte_carlo(&later, table(2, &[1.0, 0.0, 1.0, 0.0, 0.0, 1.0])),
    ] {
        let found = find(&lsa, Wanted::ALL, 0.3, 0);
        assert_eq!(found.obstacle, Some(Obstacle::RunawayTrace { growth: 1.0 }));
        assert!(!found.obstacle.unwrap().is_in_the_mean());
        let square = found.mean_square.unwrap();
        assert_eq!(
            (square.value(), square.upper_step(), square.method()),
            (0.0, 0.0, Method::Exact)
        );
        assert!(found.almost_sure.unwrap().value() > 1e-3);
    }
    // Tabular features leave the two cycles nothing in common.
    assert_eq!(
        Finder::new(&monte_carlo(&later, FeatureTable::one_hot(3)))
            .obstacle()
            .unwrap(),
        None
    );
}

#[test]
fn a_trace_that_grows_but_is_not_read_leaves_a_positive_limit() {
    // An episode of n steps scales the error by 1 − αn, so the limit is 2·E[n]/E[n²].
    // The longer the episodes, the fewer particles hold the long traces that matter.
    for (stay, share) in [(0.5, 0.1), (0.9, 0.1), (0.97, 0.25)] {
        let lsa = monte_carlo(
            &[(0, Some(0), stay), (0, None, 1.0 - stay)],
            FeatureTable::one_hot(1),
        );
        let found = find(&lsa, SQUARE, 0.5, 0);
        assert_eq!(found.obstacle, None);
        assert_brackets(found.mean_square, 2.0 * (1.0 - stay) / (1.0 + stay), share);
    }
}

#[test]
fn a_full_trace_on_long_episodes_without_cycles_is_exact() {
    // Each episode of Monte Carlo with one feature scales the error by 1 − 500α.
    let moves: Vec<Move> = (0..500)
        .map(|x| (x, Some(x + 1).filter(|&y| y < 500), 1.0))
        .collect();
    let found = find(&monte_carlo(&moves, table(1, &[1.0; 500])), SQUARE, 0.5, 0)
        .mean_square
        .unwrap();
    assert_eq!(found.method(), Method::Exact);
    assert_relative_eq!(found.value(), 2.0 / 500.0, max_relative = 1e-6);
    // 2⁴⁰ paths through a ladder, whose two sides have the same features, leave only 40 traces.
    let rung = |x: usize| [2, 3].map(|on| (x, Some(x / 2 * 2 + on).filter(|&y| y < 80), 0.5));
    let moves: Vec<Move> = (0..80).flat_map(rung).collect();
    let found = find(&monte_carlo(&moves, table(1, &[1.0; 80])), SQUARE, 0.5, 0)
        .mean_square
        .unwrap();
    assert_eq!(found.method(), Method::Exact);
    assert_relative_eq!(found.value(), 2.0 / 40.0, max_relative = 1e-6);
}

#[test]
fn the_size_of_a_feature_only_scales_the_limit() {
    let moves: Vec<Move> = (0..4).map(|k| (k / 2, Some(k % 2), 0.5)).collect();
    for (constant, size) in [(1.0, 1e4), (1.0, 1e8), (1e-9, 1.0), (1e-20, 1e20)] {
        let lsa = td(
            &moves,
            table(2, &[constant, size, constant, 2.0 * size]),
            0.9,
            TraceRule::NONE,
        );
        let found = find(&lsa, Wanted::ALL, 0.5, 0);
        assert_eq!(found.obstacle, None);
        let square = found.mean_square.unwrap();
        assert_ne!(square.method(), Method::Estimate, "{square:?}");
        assert_relative_eq!(square.value() * size * size, 0.8218, max_relative = 2e-4);
        assert!(found.mean.unwrap().value() > square.value());
        // The rewards are 1 and cos 1, and the two features fit the values exactly.
        let theta = lsa.theta_star().unwrap();
        assert_relative_eq!(theta[1] * size, 1f64.cos() - 1.0, max_relative = 1e-9);
    }
    // Off policy the mean is Hurwitz too, but its small eigenvalue is lost in rounding.
    let off = |size: f64| {
        let features = table(2, &[1.0, size, 1.0, 2.0 * size]);
        let lsa = off_policy(
            &moves,
            &[1.8, 0.2, 0.2, 1.8],
            features,
            0.9,
            TraceRule::NONE,
        );
        find(&lsa, SQUARE, 0.5, 0).mean_square.unwrap().value() * size * size
    };
    assert!(off(1e3) > 0.0);
    assert_relative_eq!(off(1e9), off(1e3), max_relative = 1e-4);
}

/// Noise, with one passage that is ten times as loud. Returns it with the largest `‖u‖²`.
fn recording(windows: usize, taps: usize) -> (Source, f64) {
    let rng = &mut stream(7, 0);
    let gain = |n: usize| {
        if (windows / 3..windows / 3 + 2 * taps).contains(&n) {
            1.0
        } else {
            0.1
        }
    };
    let samples: Vec<f64> = (0..windows + taps - 1)
        .map(|n| gain(n) * rng.random_range(-1.0..1.0))
        .collect();
    let powers = samples[windows / 3..][..2 * taps]
        .windows(taps)
        .map(|u| u.iter().map(|x| x * x).sum());
    let loudest = powers.fold(0.0, f64::max);
    let datum = |row: u32| RankOneEdge {
        row,
        next_row: None,
        reward: 0.0,
        weight: 1.0,
    };
    let sequence = Sequence::new((0..windows as u32).map(datum).collect(), vec![windows]).unwrap();
    let features = Arc::new(FeatureTable::sliding(taps, samples).unwrap());
    let block = Some(sequence.suggested_block());
    (
        sequence
            .replay(block, features, 0.0, TraceRule::NONE)
            .unwrap()
            .into(),
        loudest,
    )
}

#[test]
fn every_limit_of_a_recording_is_proved_to_reach_the_step_that_its_loudest_window_allows() {
    for (windows, taps, seconds) in [(20_000, 16, 0.05), (5000, 64, 0.5), (300_000, 2000, 1.0)] {
        let (source, loudest) = recording(windows, taps);
        let found = Finder::of_source(&source).seconds(seconds).find().unwrap();
        for limit in [found.mean_square, found.fourth_moment, found.almost_sure] {
            let proved = limit.unwrap().proved;
            assert_eq!(proved.evidence, Stable::NoUpdateLengthens);
            assert_relative_eq!(proved.step, 2.0 / loudest, max_relative = 1e-12);
        }
        // Only the loud passage is unstable this early.
        let square = found.mean_square.unwrap();
        assert!(
            square.upper_step() < 8.0 / loudest,
            "{taps} taps: {square:?}, {loudest}"
        );
    }
}

#[test]
fn the_proof_for_a_table_holds_and_covers_aggregated_states() {
    let groups: Vec<f64> = (0..12)
        .flat_map(|x| (0..3).map(move |k| 2.0 * f64::from(x % 3 == k)))
        .collect();
    for (features, size) in [(FeatureTable::one_hot(12), 1.0), (table(3, &groups), 4.0)] {
        let lsa = td(&random_moves(0, 12), features, 0.9, TraceRule::NONE);
        let found = simulated(&lsa, SQUARE, 0.1, 0).mean_square.unwrap();
        assert_eq!(found.proved.evidence, Stable::LargestErrorShrinks);
        assert_relative_eq!(found.proved.step, 2.0 / 1.9 / size, max_relative = 1e-12);
        assert_brackets(Some(found), limits::mean_square(&model(&lsa)).unwrap(), 0.1);
    }
}

#[test]
fn a_slow_instability_of_a_large_table_is_found_by_long_runs() {
    // Round a ring the errors settle into the ratio αγ/(2 − α), with alternating signs. So the limit
    // is that of the proof, 2/(1 + γ), but the growth just above it takes many laps to show.
    let moves: Vec<Move> = (0..200).map(|x| (x, Some((x + 1) % 200), 1.0)).collect();
    let lsa = td(&moves, FeatureTable::one_hot(200), 0.9, TraceRule::NONE);
    assert_brackets(simulated(&lsa, SQUARE, 0.5, 0).mean_square, 2.0 / 1.9, 0.1);
}

#[test]
fn a_search_reports_its_progress_and_can_be_cancelled() {
    for lsa in [random_td(0, 200, 8), queue(full(0.27))] {
        let flag = AtomicBool::new(false);
        let progress = |limit: Limit, share: f64| {
            assert!(limit == Limit::MeanSquare && (0.0..=1.0).contains(&share));
            flag.fetch_or(share > 0.0, Ordering::Relaxed);
        };
        let found = Finder::new(&lsa)
            .seconds(30.0)
            .progress(&progress)
            .cancel(&flag)
            .find();
        assert!(matches!(found, Err(Error::Cancelled)));
    }
}
