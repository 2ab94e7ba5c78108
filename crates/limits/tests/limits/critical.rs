use approx::assert_relative_eq;
use surestep_limits::{Limit, Method, Note, Obstacle, Wanted};
use surestep_linalg::{Matrix, from_rows};
use surestep_markov::{Distribution, Edge, FiniteChain, Target};
use surestep_moments::limits;
use surestep_moments::operator::{Cost, Moment};
use surestep_sa::source::{Autoregression, SignalModel};
use surestep_sa::source::{RankOneChain, RankOneEdge, StartedChain};
use surestep_sa::{EdgeModel, FeatureTable, Lsa, Span, TraceRule};

use crate::fixtures::*;

const ALTERNATING: [[f64; 2]; 2] = [[0.0, 1.0], [1.0, 0.0]];

/// The mean, mean-square and fourth-moment limits, which all have to be solved for.
fn solved(lsa: &Lsa) -> [f64; 3] {
    let found = find(lsa, SOLVED, 200.0, 0);
    assert!(
        found
            .notes
            .iter()
            .all(|note| matches!(note, Note::NotProved(_))),
        "{:?}",
        found.notes
    );
    [found.mean, found.mean_square, found.fourth_moment].map(|limit| limit.unwrap().value())
}

fn assert_first_crossing(model: &EdgeModel, limit: f64, order: u32) {
    assert!(
        radius(model, limit * (1.0 + 1e-6), order) > 1.0,
        "order {order}: {limit} is low"
    );
    for share in [0.3, 0.6, 0.8, 0.9, 0.97, 1.0 - 1e-6] {
        assert!(
            radius(model, share * limit, order) < 1.0,
            "order {order}: {limit} is high"
        );
    }
}

#[test]
fn limits_are_where_the_dense_spectral_radius_reaches_one() {
    for seed in 0..6 {
        for lsa in [random_dense(seed, 3, 2), random_td(seed, 4, 2)] {
            for (limit, order) in solved(&lsa).into_iter().zip([1, 2, 4]) {
                assert_first_crossing(&model(&lsa), limit, order);
            }
        }
    }
}

#[test]
fn iterative_limits_agree_with_the_dense_spectral_radius() {
    for lsa in [
        random_dense(7, 15, 3),
        random_td(8, 16, 3),
        random_tabular(9, 5),
    ] {
        let model = model(&lsa);
        assert_first_crossing(&model, limits::mean(&model).unwrap(), 1);
        let limit = limits::mean_square(&model).unwrap();
        assert_first_crossing(&model, limit, 2);
        for share in [0.01, 0.7, 1.3] {
            let rate = limits::growth_rate(&model, share * limit).unwrap();
            assert_relative_eq!(
                rate,
                radius(&model, share * limit, 2).ln(),
                max_relative = 1e-4
            );
            assert_eq!(
                limits::is_mean_square_stable(&model, share * limit).unwrap(),
                share < 1.0
            );
        }
        for guess in [0.3, 1.0, 3.0] {
            assert_relative_eq!(
                limits::mean_square_near(&model, guess * limit).unwrap(),
                limit,
                max_relative = 5e-3
            );
        }
        assert_first_crossing(
            &model.independent().unwrap(),
            limits::independent(&model).unwrap(),
            2,
        );
    }
}

#[test]
fn the_limit_is_the_first_crossing_however_narrow_its_window() {
    // Two steps scale the error by (1 − α)(1 − kα), which dips below −1 once k passes 3 + √8.
    for k in [9.0, 6.0, 5.84, 5.8285] {
        let first = (k + 1.0 - f64::sqrt((k + 1.0) * (k + 1.0) - 8.0 * k)) / (2.0 * k);
        for limit in solved(&scalar(&ALTERNATING, [1.0, k], None)) {
            assert_relative_eq!(limit, first, max_relative = 1e-6);
        }
    }
    assert_relative_eq!(
        solved(&scalar(&ALTERNATING, [1.0, 5.8], None))[1],
        6.8 / 5.8,
        max_relative = 1e-6
    );
}

#[test]
fn the_mean_can_leave_the_disc_through_a_complex_or_a_negative_eigenvalue() {
    let rotation = from_rows(&[vec![1.0, 3.0], vec![-3.0, 1.0]]).unwrap();
    // Thirty copies of one state take the iterative path, and the cycle puts 60 eigenvalues on a circle.
    for states in [1, 30] {
        let cycle: Vec<Vec<f64>> = (0..states)
            .map(|x| {
                (0..states)
                    .map(|y| f64::from(y == (x + 1) % states))
                    .collect()
            })
            .collect();
        for (matrix, expected) in [(rotation.clone(), 0.2), (Matrix::identity(2, 2), 2.0)] {
            for limit in solved(&dense(&cycle, vec![matrix; states], None)) {
                assert_relative_eq!(limit, expected, max_relative = 1e-6);
            }
        }
    }
}

#[test]
fn a_mean_that_breaks_a2_is_a_result_with_its_reason() {
    let half = [[0.5, 0.5], [0.5, 0.5]];
    let rotation = from_rows(&[vec![0.0, 1.0], vec![-1.0, 0.0]]).unwrap();
    for (lsa, obstacle) in [
        (
            scalar(&half, [1.0, -2.0], None),
            Obstacle::NotHurwitz {
                least_real_part: -0.5,
            },
        ),
        (scalar(&half, [1.0, -1.0], None), Obstacle::Singular),
        (
            dense(&[vec![1.0]], vec![rotation], None),
            Obstacle::NotHurwitz {
                least_real_part: 0.0,
            },
        ),
    ] {
        let found = find(&lsa, Wanted::ALL, 0.2, 0);
        assert_eq!(found.obstacle, Some(obstacle));
        for limit in [
            found.mean,
            found.mean_square,
            found.fourth_moment,
            found.almost_sure,
            found.independent,
        ] {
            let limit = limit.unwrap();
            assert_eq!((limit.upper_step(), limit.method()), (0.0, Method::Exact));
        }
    }
}

#[test]
fn a_transient_loop_that_blows_up_sets_the_limit() {
    // The closed class allows any step below 2. The loop has 0.9·|1 − 10α|^p = 1.
    let lsa = scalar(&[[0.9, 0.1], [0.0, 1.0]], [10.0, 1.0], Some(0));
    for (limit, power) in solved(&lsa).into_iter().zip([1.0, 2.0, 4.0]) {
        assert_relative_eq!(
            limit,
            (1.0 + 0.9f64.powf(-1.0 / power)) / 10.0,
            max_relative = 1e-6
        );
    }
}

#[test]
fn a_direction_that_only_transient_states_touch_leaves_the_limit_alone() {
    let short = td(
        &[(0, Some(0), 0.1), (0, Some(1), 0.9), (1, Some(1), 1.0)],
        FeatureTable::one_hot(2),
        0.5,
        TraceRule::NONE,
    );
    let path: Vec<_> = (0..8).map(|x| (x, Some((x + 1).min(7)), 1.0)).collect();
    for lsa in [
        short,
        td(&path, FeatureTable::one_hot(8), 0.5, TraceRule::NONE),
    ] {
        for limit in solved(&lsa) {
            assert_relative_eq!(limit, 4.0, max_relative = 1e-6);
        }
        assert_eq!(
            find(&lsa, SOLVED, 200.0, 0).mean_square.unwrap().method(),
            Method::Proved
        );
    }
}

#[test]
fn a_nearly_decomposable_chain_is_as_stable_as_its_worst_part() {
    let rare = [[1.0 - 1e-17, 1e-17], [2e-17, 1.0 - 2e-17]];
    for limit in solved(&scalar(&rare, [1.0, 4.0], None)) {
        assert_relative_eq!(limit, 0.5, max_relative = 1e-6);
    }
    // To first order the p-th moment needs (ε + pα)(2ε − pα/2) > 2ε², so pα < 3ε.
    let model = model(&scalar(&rare, [1.0, -0.5], None));
    assert_relative_eq!(
        limits::mean_square(&model).unwrap(),
        1.5e-17,
        max_relative = 1e-6,
        epsilon = 0.0
    );
    assert_relative_eq!(
        limits::mean(&model).unwrap(),
        3e-17,
        max_relative = 1e-6,
        epsilon = 0.0
    );
}

#[test]
fn two_weakly_joined_classes_are_solved_iteratively() {
    let mut moves: Vec<_> = random_moves(1, 6)
        .into_iter()
        .map(|(x, y, p)| (x, y.or(Some(0)), p))
        .collect();
    moves.extend(
        random_moves(2, 6)
            .into_iter()
            .map(|(x, y, p)| (x + 6, Some(y.unwrap_or(0) + 6), p)),
    );
    moves.extend([(0, Some(6), 1e-12), (6, Some(0), 3e-12)]);
    let model = model(&td(&moves, random_features(1, 12, 3), 0.9, TraceRule::NONE));
    assert_first_crossing(&model, limits::mean_square(&model).unwrap(), 2);
}

#[test]
fn limits_follow_the_units_of_the_features() {
    let base = solved(&scalar(&[[0.9, 0.1], [0.2, 0.8]], [1.0, -0.5], None));
    for unit in [1e-40, 1e40] {
        let scaled = solved(&scalar(
            &[[0.9, 0.1], [0.2, 0.8]],
            [unit, -0.5 * unit],
            None,
        ));
        assert_relative_eq!(
            &scaled.map(|limit| limit * unit)[..],
            &base[..],
            max_relative = 1e-6
        );
    }
}

#[test]
fn steps_whose_square_leaves_f64_are_still_estimated() {
    for unit in [1e-200, 1e200] {
        let lsa = scalar(&[[0.5, 0.5], [0.5, 0.5]], [unit, 2.0 * unit], None);
        let found = find(
            &lsa,
            Wanted {
                mean_square: true,
                ..Wanted::NONE
            },
            0.6,
            0,
        );
        assert_relative_eq!(
            found.mean_square.unwrap().value() * unit,
            1.2,
            max_relative = 0.02
        );
    }
}

#[test]
fn only_the_wanted_limits_are_found_and_a_missing_one_says_why() {
    let found = find(
        &random_td(0, 6, 2),
        Wanted {
            mean: true,
            ..Wanted::NONE
        },
        20.0,
        0,
    );
    assert!(found.mean.is_some());
    assert_eq!(
        [
            found.mean_square,
            found.fourth_moment,
            found.almost_sure,
            found.independent
        ],
        [None; 4]
    );

    let signal = SignalModel::predictor(Autoregression::new(vec![], 1.0).unwrap())
        .build(1)
        .unwrap();
    let lsa = Lsa::with_means(
        signal,
        None,
        Matrix::identity(1, 1),
        vec![0.0],
        Span::full(1),
    )
    .unwrap();
    let found = find(
        &lsa,
        Wanted {
            mean: true,
            ..Wanted::NONE
        },
        0.02,
        0,
    );
    assert!(
        found.mean.is_none() && matches!(found.notes[..], [Note::Missing(Limit::Mean, _)]),
        "{found:?}"
    );
}

/// A log of episodes of these lengths, each drawn equally often.
fn logged_episodes(lengths: &[usize], d: usize) -> Lsa {
    let mut edges = Vec::new();
    let mut data = Vec::new();
    let mut starts = Vec::new();
    for &length in lengths {
        let first = edges.len();
        starts.push((first, 1.0));
        for from in first..first + length {
            let next = Some(from + 1).filter(|&next| next < first + length);
            edges.push(Edge {
                from,
                to: next.map_or(Target::Restart(0), Target::State),
                probability: 1.0,
            });
            data.push(RankOneEdge {
                row: from as u32,
                next_row: next.map(|next| next as u32),
                reward: 1.0,
                weight: 1.0,
            });
        }
    }
    let start = Distribution::new(starts).unwrap();
    let features = random_features(2, edges.len(), d);
    let kernel = FiniteChain::new(edges.len(), edges, vec![start.clone()]).unwrap();
    let chain = StartedChain::new(kernel, Some(start)).unwrap();
    let source = RankOneChain::new(chain, data, features, 0.9, TraceRule::NONE);
    Lsa::finite(source.unwrap(), None).unwrap()
}

#[test]
fn the_mean_on_a_log_of_episodes_agrees_with_the_dense_spectral_radius() {
    for lengths in [&[7, 9, 7, 12, 8][..], &[6; 5], &[30]] {
        let model = model(&logged_episodes(lengths, 3));
        let limit = limits::mean(&model).unwrap();
        assert_first_crossing(&model, limit, 1);
        let square = limits::mean_square(&model).unwrap();
        let again = limits::MeanProber::new(&model, 1e10)
            .first_crossing(0.99 * square)
            .unwrap();
        assert_relative_eq!(again, limit, max_relative = 1e-6);
    }
}

#[test]
fn a_limit_of_the_mean_that_is_too_dear_to_solve_for_is_enclosed() {
    let wanted = Wanted {
        mean: true,
        ..SQUARE
    };
    for lsa in [
        random_tabular(1, 12),
        random_td(2, 30, 4),
        random_dense(3, 15, 3),
    ] {
        let model = model(&lsa);
        let moment = Moment::First { columns: 1 };
        let exact = limits::mean(&model).unwrap();
        let mut enclosed = 0;
        for applications in [3e4, 5e4, 8e4, 1.2e5] {
            let seconds = applications * Cost::of(&model, moment).apply / limits::WORK_PER_SECOND;
            let found = find(&lsa, wanted, seconds, 0);
            if matches!(found.notes[..], [.., Note::Unsolved(Limit::Mean, _)]) {
                assert_brackets(found.mean, exact, 0.01);
                assert!(radius(&model, found.mean.unwrap().upper_step(), 1) > 1.0);
                enclosed += 1;
            }
        }
        assert!(enclosed > 0);
    }
}

#[test]
fn a_sticky_walk_that_stalls_the_iteration_is_still_proved() {
    let stays = [
        61.0, 176.0, 834.0, 223.0, 1.0, 130.0, 912.0, 1.0, 282.0, 393.0, 444.0, 1.0, 2.0, 6.0, 6.0,
        983.0, 43.0, 2.0,
    ];
    let features = [
        [-0.3, 1.4, -1.2, 0.1, 1.5, -1.2, 0.8, 1.9, 0.4],
        [1.6, -0.1, -0.4, 0.5, -1.4, 1.1, 0.0, -1.3, 1.1],
        [0.7, -0.3, -0.6, 0.4, -1.6, -1.2, 1.3, 0.4, 1.3],
        [0.2, 1.7, -1.0, 1.3, 1.0, 1.3, 1.7, -0.2, 0.2],
        [2.2, 1.4, 1.2, -1.3, 2.1, 0.7, 1.1, -1.6, 0.5],
        [-2.2, 0.9, 0.2, 0.4, -0.9, 0.4, 0.0, -1.6, 0.4],
        [-0.1, -1.4, 1.1, -1.3, -0.7, -1.8, -1.6, 0.5, 2.5],
        [-0.5, -0.2, -0.2, 1.2, 2.6, 0.5, 0.0, 1.2, 0.9],
        [-0.1, 0.2, -0.8, 0.2, -1.3, 1.6, 1.6, -2.1, -2.0],
        [-0.8, -0.1, 1.2, -0.4, 1.1, -1.6, -0.3, -0.2, -1.1],
        [-1.0, 0.6, 0.3, 1.0, -2.1, 1.6, 1.9, 2.2, -0.1],
        [-0.7, 0.6, 0.2, 1.0, -2.5, -0.4, 0.2, -1.1, -1.1],
        [1.9, 0.6, -1.1, 1.8, -0.4, -1.0, -0.9, -0.7, 0.6],
        [-0.1, 0.2, -0.5, 0.6, -0.8, 0.3, -1.2, 1.1, 0.7],
        [-0.3, 0.2, -0.6, -0.4, 0.2, 1.1, -1.8, -0.4, 0.8],
        [-1.2, -1.4, 1.1, -0.5, 2.0, 0.9, 0.1, -0.1, -0.1],
        [-0.2, -0.4, -1.4, -0.5, 0.4, -1.1, -1.2, -0.8, 1.8],
        [1.5, 0.7, -0.6, 1.0, -1.9, 0.8, 0.1, 2.4, 0.7],
    ];
    let moves = stays.iter().enumerate().flat_map(|(x, &stay)| {
        [
            ((x + 1).min(17), 1.0),
            (x.saturating_sub(1), 1.0),
            (x, stay),
        ]
        .map(|(y, weight)| (x, Some(y), weight / (2.0 + stay)))
    });
    let features = FeatureTable::from_rows(9, features.concat()).unwrap();
    let lsa = td(&moves.collect::<Vec<_>>(), features, 0.99, TraceRule::NONE);
    let wanted = Wanted {
        certificate: true,
        ..Wanted::NONE
    };
    let limit = find(&lsa, wanted, 60.0, 0).mean_square.unwrap();
    assert_eq!(limit.method(), Method::Proved);
    // By bisection on dense solves in NumPy.
    let exact = 0.063450409;
    assert_relative_eq!(limit.value(), exact, max_relative = 1e-6);
    // With too little work to finish, the solves that were made still bracket it.
    for seed in 0..3 {
        assert_brackets(find(&lsa, wanted, 0.7, seed).mean_square, exact, 0.25);
    }
}

#[test]
fn the_mean_can_leave_the_disc_through_a_mode_that_hardly_moves() {
    // Two matrices alternate. Over both, the slow mode is 1 + α·ε²·(1/(2 − α) − 2) + O(ε⁴).
    // The last coordinate diverges fast, but only from 1.6 on.
    let epsilon = 1e-3;
    let pair = [
        [
            [1.0, 0.0, 0.0],
            [epsilon, epsilon * epsilon, 0.0],
            [0.0, 0.0, 1.25],
        ],
        [
            [1.0, epsilon, 0.0],
            [0.0, epsilon * epsilon, 0.0],
            [0.0, 0.0, 1.25],
        ],
    ];
    let row = |x: usize| (0..30).map(|y| ((x + y) % 2) as f64 / 15.0).collect();
    let matrix = |x: usize| Matrix::from_fn(3, 3, |i, j| pair[x % 2][i][j]);
    let transition: Vec<Vec<f64>> = (0..30).map(row).collect();
    let lsa = dense(&transition, (0..30).map(matrix).collect(), None);
    assert_relative_eq!(
        limits::mean(&model(&lsa)).unwrap(),
        1.5,
        max_relative = 1e-4
    );
}
