//! Finite chains: construction, sampling, structure, stationary laws and the Poisson equation.

use approx::assert_abs_diff_eq;
use proptest::prelude::*;
use rand::RngExt;
use surestep_linalg::dot;
use surestep_markov::{
    ChainError, Distribution, FiniteChain, Kernel, PoissonSolver, stationary_distribution, stream,
};

use crate::fixtures::*;

#[test]
fn bad_chains_name_their_fault() {
    let build = |edges| FiniteChain::new(2, edges, vec![]).unwrap_err();
    let short = build(vec![edge(0, 1, 1.0), edge(1, 0, 0.5), edge(1, 1, 0.49999)]);
    assert!(matches!(short, ChainError::RowSum { state: 1, .. }));
    assert_eq!(
        build(vec![edge(0, 1, 1.0)]),
        ChainError::RowSum { state: 1, sum: 0.0 }
    );
    assert_eq!(
        build(vec![edge(0, 2, 1.0)]),
        ChainError::StateOutOfRange {
            state: 2,
            states: 2
        }
    );
    assert!(matches!(
        build(vec![restart(0, 0, 1.0)]),
        ChainError::RestartOutOfRange { .. }
    ));
    for bad in [f64::NAN, -0.5, f64::INFINITY] {
        assert!(matches!(
            build(vec![edge(1, 0, bad)]),
            ChainError::InvalidProbability { from: 1, .. }
        ));
        assert!(matches!(
            Distribution::from_dense(&[1.0, bad]),
            Err(ChainError::InvalidWeight { state: 1, .. })
        ));
    }
    assert_eq!(Distribution::from_dense(&[0.0]), Err(ChainError::NoWeight));
}

/// Five standard errors on each of 81 counts: a false alarm has probability below 1e-4.
#[test]
fn steps_follow_the_transition_matrix() {
    let chain = random(9, 3, 1);
    let matrix = chain.to_matrix();
    let mut rng = stream(2, 0);
    let draws = 20_000;
    for from in 0..9 {
        let mut counts = [0.0; 9];
        for _ in 0..draws {
            let mut state = from;
            chain.step(&mut state, &mut rng);
            counts[state] += 1.0;
        }
        for (to, count) in counts.into_iter().enumerate() {
            let mean = matrix[(from, to)] * f64::from(draws);
            assert!((count - mean).abs() <= 5.0 * mean.sqrt(), "{from} to {to}");
        }
    }
}

#[test]
fn a_rounded_row_never_steps_past_the_last_state() {
    let chain = dense([[0.5, 0.5 - 9e-10], [0.5, 0.5 - 9e-10]]);
    assert_eq!(chain.expectation(&[1.0, 1.0]), [1.0, 1.0]);
    let mut state = 0;
    let mut rng = stream(0, 0);
    for _ in 0..1_000_000 {
        chain.step(&mut state, &mut rng);
        assert!(state < 2);
    }
}

#[test]
fn streams_differ_by_seed_and_index_and_stay_fixed() {
    let first = |pair: u64| stream(pair / 64, pair % 64).random::<u64>();
    let words: std::collections::HashSet<u64> = (0..4096).map(first).collect();
    assert_eq!(words.len(), 4096);
    assert_eq!(stream(1, 2).random::<u64>(), 5_101_058_171_365_785_981);
}

#[test]
fn structure_sees_only_what_is_within_reach() {
    let edges = vec![
        edge(0, 1, 0.5),
        restart(0, 0, 0.5),
        edge(0, 5, 0.0),
        edge(1, 2, 1.0),
        edge(2, 1, 1.0),
        edge(3, 3, 1.0),
        edge(4, 0, 1.0),
        edge(5, 5, 1.0),
    ];
    let chain = FiniteChain::new(6, edges, vec![Distribution::point(3)]).unwrap();
    let structure = chain.structure(&Distribution::point(0));
    assert_eq!(structure.reachable, [true, true, true, true, false, false]);
    assert_eq!(structure.closed_classes, [vec![1, 2], vec![3]]);
    assert_eq!((chain.period(&[1, 2]), chain.period(&[3])), (2, 1));
    let error = chain.stationary(&Distribution::point(4)).unwrap_err();
    assert_eq!(
        error.to_string(),
        "2 closed classes are within reach of the start: {1, 2}, {3}"
    );
    assert_eq!(
        chain.stationary(&Distribution::point(2)).unwrap(),
        [0.0, 0.5, 0.5, 0.0, 0.0, 0.0]
    );

    let (part, kept) = chain
        .restrict(&[false, true, true, false, false, true])
        .unwrap();
    assert_eq!(kept, [3, 4, 7]);
    assert_eq!(
        part.edges(),
        [edge(0, 1, 1.0), edge(1, 0, 1.0), edge(2, 2, 1.0)]
    );
    assert!(
        chain
            .restrict(&[true, true, true, false, false, false])
            .is_err()
    );
}

#[test]
fn a_restart_takes_no_step_of_its_own() {
    let edges = vec![edge(0, 1, 1.0), edge(1, 2, 1.0), restart(2, 0, 1.0)];
    let chain = FiniteChain::new(3, edges, vec![Distribution::point(0)]).unwrap();
    assert_eq!(chain.period(&[0, 1, 2]), 3);
    assert_entrywise(&stationary(&chain), &[1.0 / 3.0; 3], 1e-15);
}

#[test]
fn transient_states_have_no_mass() {
    assert_eq!(stationary(&dense([[0.1, 0.9], [0.0, 1.0]])), [0.0, 1.0]);
}

#[test]
fn nearly_decomposable_chains_keep_every_digit() {
    let pair = dense([[1.0 - 1e-17, 1e-17], [2e-17, 1.0 - 2e-17]]);
    assert_entrywise(&stationary(&pair), &[2.0 / 3.0, 1.0 / 3.0], 1e-15);

    let mut rng = stream(3, 0);
    let mut weight = |x: usize, y: usize, block| {
        (
            x,
            y,
            rng.random_range(0.1..1.0) * if x / block == y / block { 1.0 } else { 1e-40 },
        )
    };
    let complete: Vec<_> = (0..150)
        .flat_map(|x| (0..x).map(move |y| (x, y)))
        .map(|(x, y)| weight(x, y, 40))
        .collect();
    let neighbours = (0..3540).flat_map(|x| [(x, x + 1), (x, x + 60)]);
    let grid: Vec<_> = neighbours.map(|(x, y)| weight(x, y, 1000)).collect();
    for (chain, law) in [reversible(150, complete), reversible(3600, grid)] {
        assert_entrywise(&stationary(&chain), &law, 1e-12);
    }
}

#[test]
fn small_chains_of_every_size_keep_every_digit() {
    let mut rng = stream(4, 0);
    for states in (2..42).chain([95, 96, 97]) {
        let pairs = (0..states).flat_map(|x| (0..x).map(move |y| (x, y)));
        let link = |x: usize, y: usize| if x / 7 == y / 7 { 1.0 } else { 1e-40 };
        let weights: Vec<_> = pairs
            .map(|(x, y)| (x, y, rng.random_range(0.1..1.0) * link(x, y)))
            .collect();
        let (chain, law) = reversible(states, weights);
        assert_entrywise(&stationary(&chain), &law, 1e-13);
        assert_entrywise(
            &stationary_distribution(chain.to_matrix().as_ref()).unwrap(),
            &law,
            1e-13,
        );
    }
}

#[test]
fn a_dense_matrix_gives_the_same_law_or_error_as_its_chain() {
    let transient_ends = dense([[0.5, 0.5, 0.0], [0.0, 1.0, 0.0], [0.0, 0.5, 0.5]]);
    for chain in [
        random(1, 1, 1),
        random(17, 2, 1),
        random(131, 2, 1),
        transient_ends,
    ] {
        let law = stationary_distribution(chain.to_matrix().as_ref()).unwrap();
        assert_entrywise(&law, &stationary(&chain), 1e-13);
    }
    let error = |rows| stationary_distribution(matrix::<2>(rows).as_ref()).unwrap_err();
    assert!(matches!(
        error([[1.0, 0.0], [0.0, 1.0]]),
        ChainError::SeveralClosedClasses(_)
    ));
    assert!(matches!(
        error([[0.5, 0.5], [0.5, 0.4]]),
        ChainError::RowSum { state: 1, .. }
    ));
    assert!(matches!(
        error([[0.5, 0.5], [1.5, -0.5]]),
        ChainError::InvalidProbability { .. }
    ));
}

#[test]
fn laws_may_span_more_than_floating_point_does() {
    for states in [40, 5000] {
        let ratio: f64 = if states == 40 { 1e-12 } else { 0.25 };
        let up = ratio / (1.0 + ratio);
        let law: Vec<f64> = (0..states)
            .map(|x| (1.0 - ratio) * ratio.powi(x as i32))
            .collect();
        assert_entrywise(&stationary(&ladder(states, |_| up)), &law, 1e-11);
    }
    // Two wells of equal depth, with a barrier of 4^(−2000) between them.
    let wells = stationary(&ladder(4001, |x| {
        [0.2, 0.5, 0.8][(x.cmp(&2000) as i32 + 1) as usize]
    }));
    assert_entrywise(&[wells[0], wells[4000]], &[0.375, 0.375], 1e-11);
}

#[test]
fn a_long_cycle_with_uniform_restarts_is_uniform() {
    let states = 100_000;
    let edges = (0..states).flat_map(|x| [edge(x, (x + 1) % states, 0.98), restart(x, 0, 0.02)]);
    let chain =
        FiniteChain::new(states, edges.collect(), vec![Distribution::uniform(states)]).unwrap();
    assert_entrywise(&stationary(&chain), &vec![1e-5; states], 1e-10);
}

/// Two random graphs of `half` states each, joined by one link.
fn joined_expanders(half: usize, link: f64) -> (FiniteChain, Vec<f64>) {
    let mut rng = stream(5, 0);
    let mut links = vec![(0, half, link)];
    for x in 0..2 * half {
        let (first, scale) = if x < half { (0, 1.0) } else { (half, 3.0) };
        links.push((x, first + (x + 1) % half, scale));
        links.extend([(); 2].map(|()| {
            (
                x,
                first + rng.random_range(0..half),
                scale * rng.random::<f64>(),
            )
        }));
    }
    reversible(2 * half, links)
}

#[test]
fn large_random_graphs_are_solved_though_they_fill_in() {
    let chain = random(30_000, 3, 6);
    let law = stationary(&chain);
    assert_entrywise(&chain.advance(&law), &law, 1e-11);
    check_poisson(&chain, 2);
}

#[test]
fn iteration_is_not_fooled_by_parts_that_hardly_exchange_mass() {
    for link in [1e-30, 1e-9, 1.0] {
        let (chain, law) = joined_expanders(700, link);
        assert_entrywise(&stationary(&chain), &law, 1e-12);
    }
}

#[test]
fn a_chain_that_neither_method_can_solve_is_refused() {
    let (chain, _) = joined_expanders(22_000, 1e-30);
    assert_eq!(
        chain.stationary(&Distribution::point(0)),
        Err(ChainError::TooLarge { states: 44_000 })
    );
}

#[test]
fn poisson_solutions_cover_transient_states_and_skip_lost_ones() {
    // State 0 waits 2 steps on average; the cycle {1, 2} is periodic; 3 may fall into 4.
    let chain = dense([
        [0.5, 0.5, 0.0, 0.0, 0.0],
        [0.0, 0.0, 1.0, 0.0, 0.0],
        [0.0, 1.0, 0.0, 0.0, 0.0],
        [0.5, 0.0, 0.0, 0.0, 0.5],
        [0.0, 0.0, 0.0, 0.0, 1.0],
    ]);
    let solver = PoissonSolver::new(&chain, &stationary(&chain)).unwrap();
    assert_eq!(
        solver.solve(&[5.0, 3.0, 1.0, 7.0, 7.0]),
        [6.5, 0.5, -0.5, 0.0, 0.0]
    );
}

fn check_poisson(chain: &FiniteChain, count: usize) {
    let states = chain.states();
    let law = stationary(chain);
    let mut rng = stream(4, 0);
    let solver = PoissonSolver::new(chain, &law).unwrap();
    let sides: Vec<f64> = (0..states * count).map(|_| rng.random()).collect();
    let mut direct = sides.clone();
    let mut transposed = sides.clone();
    solver.solve_many(&mut direct);
    solver.solve_many_transposed(&mut transposed);
    for side in 0..count {
        let [f, h, x]: [Vec<f64>; 3] = [&sides, &direct, &transposed]
            .map(|all| all[side..].iter().step_by(count).copied().collect());
        let mean = dot(&law, &f);
        let total = f.iter().sum::<f64>();
        let next_h = chain.expectation(&h);
        let next_x = chain.advance(&x);
        for state in 0..states {
            assert_abs_diff_eq!(h[state] - next_h[state], f[state] - mean, epsilon = 1e-9);
            assert_abs_diff_eq!(
                x[state] - next_x[state],
                f[state] - total * law[state],
                epsilon = 1e-7
            );
        }
        assert_abs_diff_eq!(dot(&law, &h), 0.0, epsilon = 1e-9);
        assert_abs_diff_eq!(x.iter().sum::<f64>(), 0.0, epsilon = 1e-7);
    }
}

#[test]
fn poisson_solutions_survive_states_that_are_all_but_never_visited() {
    check_poisson(&ladder(300, |_| 0.1), 2);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn random_chains_satisfy_their_equations(states in 1..400_usize, degree in 0..4_usize, count in 1..20_usize, seed: u64) {
        let chain = random(states, degree, seed);
        let law = stationary(&chain);
        assert_entrywise(&chain.advance(&law), &law, 1e-13);
        assert_abs_diff_eq!(law.iter().sum::<f64>(), 1.0, epsilon = 1e-13);
        check_poisson(&chain, count);
    }
}
