//! Seeded. One test counts how often intervals cover. The others double each interval, so that a
//! correct one fails on about one seed in 500.

use approx::assert_relative_eq;
use surestep_limits::{Method, Wanted};
use surestep_linalg::Matrix;
use surestep_markov::{Edge, FiniteChain, Target, stream};
use surestep_moments::limits;
use surestep_particles::{Settings, growth_rate};
use surestep_sa::source::{Autoregression, SignalModel};
use surestep_sa::source::{RankOneChain, RankOneEdge, StartedChain};
use surestep_sa::{Estimate, FeatureTable, Lsa, Span, TraceRule};

use crate::fixtures::*;

fn assert_close_cover(estimate: Estimate, exact: f64, width: f64) {
    let doubled = estimate.map(|end| 2.0 * end - estimate.value);
    assert!(doubled.covers(exact), "{estimate:?} misses {exact}");
    assert!(
        estimate.upper - estimate.lower < width * exact.abs(),
        "{estimate:?} is wide"
    );
}

fn gaussian(ar: f64, power: f64, taps: usize) -> Lsa {
    let input = Autoregression::new(vec![ar], power * (1.0 - ar * ar)).unwrap();
    let signal = SignalModel::predictor(input).build(taps).unwrap();
    let covariance = Matrix::from_fn(taps, taps, |i, j| power * ar.powi(i.abs_diff(j) as i32));
    Lsa::with_means(signal, None, covariance, vec![0.0; taps], Span::full(taps)).unwrap()
}

#[test]
fn particles_see_the_divergence_that_plain_monte_carlo_misses() {
    let lsa = scalar(&[[0.9, 0.1], [0.2, 0.8]], [1.0, -0.5], None);
    let step = 0.4;
    let exact = radius(&model(&lsa), step, 2).ln();
    assert!(exact > 0.1);
    let square = |index| {
        let rng = &mut stream(0, index);
        let mut x = [1.0];
        let mut path = lsa.source().path(rng);
        (0..500).for_each(|_| path.advance(rng).contract(step, &mut x, &mut [0.0]));
        x[0] * x[0]
    };
    assert!((0..2000).map(square).sum::<f64>() / 2000.0 < 1e-20);
    assert_close_cover(
        growth_rate(&lsa, step, 2.0, &Settings::default()).unwrap(),
        exact,
        0.05,
    );
}

#[test]
fn growth_rates_match_closed_forms_for_any_power() {
    // Independent factors of 0.2 and 1.4.
    let lsa = scalar(&[[0.5, 0.5], [0.5, 0.5]], [2.0, -1.0], None);
    let effort = Settings {
        steps: 1000,
        ..Settings::default()
    };
    for power in [0.5, 3.0, 7.5] {
        let exact = (0.5 * (0.2f64.powf(power) + 1.4f64.powf(power))).ln();
        assert_close_cover(growth_rate(&lsa, 0.4, power, &effort).unwrap(), exact, 0.05);
    }
    assert_close_cover(
        growth_rate(&lsa, 0.4, 0.0, &effort).unwrap(),
        0.5 * 0.28f64.ln(),
        0.02,
    );
    assert!(
        growth_rate(&lsa, 0.4, -1.0, &effort).is_err()
            && growth_rate(&lsa, f64::NAN, 2.0, &effort).is_err()
    );
}

#[test]
fn rounding_outside_the_span_does_not_stop_the_decay() {
    let features = FeatureTable::from_rows(3, vec![0.3, 0.7, 0.1]).unwrap();
    let lsa = td(&[(0, None, 1.0)], features, 0.9, TraceRule::NONE);
    let rate = growth_rate(
        &lsa,
        1.0,
        2.0,
        &Settings {
            particles: 8,
            ..Settings::default()
        },
    )
    .unwrap();
    assert_relative_eq!(rate.value, 2.0 * 0.41f64.ln(), max_relative = 1e-6);
}

#[test]
fn brackets_hold_the_exact_limits() {
    for seed in 0..12 {
        let lsa = match seed % 4 {
            0 => random_dense(seed, 3, 2),
            1 => random_td(seed, 8, 3),
            2 => random_tabular(seed, 4),
            _ => td(
                &random_moves(seed, 4),
                random_features(seed, 4, 2),
                0.9,
                TraceRule::new(0.6, Some(3)).unwrap(),
            ),
        };
        let wanted = Wanted {
            fourth_moment: true,
            ..SQUARE
        };
        let exact = find(&lsa, wanted, 200.0, 0);
        let found = simulated(&lsa, wanted, 0.3, seed);
        assert_brackets(found.mean_square, exact.mean_square.unwrap().value(), 0.1);
        assert_brackets(
            found.fourth_moment,
            exact.fourth_moment.unwrap().value(),
            0.2,
        );
    }
}

#[test]
fn the_full_trace_has_the_limit_of_a_long_truncated_one() {
    // Episodes end within four steps, so a trace of that length is the full one.
    let moves: Vec<_> = (0..4)
        .flat_map(|x| [(x, (x < 3).then_some(x + 1), 0.8), (x, None, 0.2)])
        .collect();
    let build = |length| {
        td(
            &moves,
            random_features(3, 4, 2),
            0.9,
            TraceRule::new(0.8, length).unwrap(),
        )
    };
    let exact = limits::mean_square(&model(&build(Some(4)))).unwrap();
    assert_relative_eq!(
        limits::mean_square(&model(&build(None))).unwrap(),
        exact,
        max_relative = 1e-6
    );
    assert_brackets(
        simulated(&build(None), SQUARE, 2.0, 0).mean_square,
        exact,
        0.1,
    );

    let endless = td(
        &random_moves(0, 5),
        random_features(0, 5, 2),
        0.9,
        TraceRule::new(0.5, None).unwrap(),
    );
    assert_eq!(
        find(&endless, SQUARE, 0.2, 0).mean_square.unwrap().method(),
        Method::Estimate
    );
}

#[test]
fn the_almost_sure_limit_is_where_the_mean_logarithm_is_zero() {
    // With shares of 2/3 and 1/3: (1 − α)²·(1 + α/2) = 1 at √3.
    let lsa = scalar(&[[0.9, 0.1], [0.2, 0.8]], [1.0, -0.5], None);
    let found = find(
        &lsa,
        Wanted {
            almost_sure: true,
            ..Wanted::NONE
        },
        20.0,
        0,
    );
    assert_brackets(found.almost_sure, 3f64.sqrt(), 0.02);
}

#[test]
fn an_estimate_counts_a_transient_loop() {
    let lsa = scalar(&[[0.9, 0.1], [0.0, 1.0]], [10.0, 1.0], Some(0));
    let exact = (1.0 + 0.9f64.powf(-0.5)) / 10.0;
    assert_brackets(simulated(&lsa, SQUARE, 1.0, 0).mean_square, exact, 0.02);
}

#[test]
fn one_tap_on_white_input_has_the_limit_two_thirds_over_the_power() {
    let found = find(
        &gaussian(0.0, 4.0, 1),
        Wanted {
            independent: true,
            ..SQUARE
        },
        4.0,
        0,
    );
    assert_brackets(found.mean_square, 2.0 / 12.0, 0.02);
    assert_relative_eq!(
        found.independent.unwrap().value(),
        2.0 / 12.0,
        max_relative = 1e-12
    );
}

/// The limit of one tap on AR(1) input of unit power, from the transfer operator on a grid.
fn limit_by_quadrature(ar: f64) -> f64 {
    let spacing = 0.25;
    let variance = 1.0 - ar * ar;
    let grid: Vec<f64> = (-80..=80).map(|k| f64::from(k) * spacing).collect();
    let radius = |step: f64| {
        // The chain is reversible, so the operator is similar to this symmetric one.
        let entry = |x: f64, y: f64| {
            let exponent =
                ((1.0 + ar * ar) * (x * x + y * y) - 4.0 * ar * x * y) / (4.0 * variance);
            ((1.0 - step * x * x) * (1.0 - step * y * y)).abs() * (-exponent).exp()
        };
        let matrix = Matrix::from_fn(grid.len(), grid.len(), |i, j| entry(grid[i], grid[j]));
        let top = surestep_linalg::symmetric_eigenvalues(matrix.as_ref()).unwrap()[grid.len() - 1];
        top * spacing / (std::f64::consts::TAU * variance).sqrt()
    };
    let mut lower = 0.01;
    let mut upper = 1.0;
    while upper - lower > 1e-6 {
        let step = 0.5 * (lower + upper);
        *(if radius(step) < 1.0 {
            &mut lower
        } else {
            &mut upper
        }) = step;
    }
    lower
}

#[test]
fn one_tap_on_correlated_input_has_a_far_lower_limit_than_independence_predicts() {
    let exact = limit_by_quadrature(0.9);
    assert_relative_eq!(exact, 0.048, max_relative = 0.02);
    let found = find(
        &gaussian(0.9, 1.0, 1),
        Wanted {
            independent: true,
            ..SQUARE
        },
        4.0,
        0,
    );
    assert_brackets(found.mean_square, exact, 0.03);
    assert_relative_eq!(
        found.independent.unwrap().value(),
        2.0 / 3.0,
        max_relative = 1e-12
    );
}

#[test]
fn the_sampled_limit_for_independent_data_covers_the_exact_one() {
    for lsa in [random_td(1, 8, 3), random_dense(1, 3, 2)] {
        let exact = limits::independent(&model(&lsa)).unwrap();
        let hidden = Lsa::with_means(
            hide(&lsa),
            None,
            lsa.mean_matrix().unwrap(),
            vec![0.0; lsa.dimension()],
            lsa.span().clone(),
        );
        let found = find(
            &hidden.unwrap(),
            Wanted {
                independent: true,
                ..Wanted::NONE
            },
            20.0,
            0,
        );
        assert_brackets(found.independent, exact, 0.03);
    }
}

/// The same data as a user's own source, of which nothing is known but its paths.
fn hide(lsa: &Lsa) -> surestep_sa::Source {
    use surestep_sa::Source;
    match lsa.source() {
        Source::Dense(source) => Source::Custom(source.clone()),
        Source::RankOne(source) => Source::Custom(source.clone()),
        other => other.clone(),
    }
}

#[test]
fn a_seed_gives_the_same_limits_on_any_number_of_threads() {
    let lsa = random_td(5, 300, 4);
    let run = |threads| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        let proved = Wanted {
            certificate: true,
            ..Wanted::NONE
        };
        pool.install(|| {
            (
                simulated(&lsa, Wanted::ALL, 0.2, 3),
                find(&lsa, proved, 200.0, 3),
            )
        })
    };
    assert_eq!(run(1), run(3));
}

#[test]
fn an_estimate_does_not_call_safe_what_a_rare_state_makes_unstable() {
    // State 0 alone allows steps up to 20. State 1, met once in 10⁹ steps, allows 2.
    let moves = [(0, Some(0), 1.0 - 1e-9), (0, Some(1), 1e-9), (1, None, 1.0)];
    let lsa = td(&moves, FeatureTable::one_hot(2), 0.9, TraceRule::NONE);
    assert_relative_eq!(
        limits::mean_square(&model(&lsa)).unwrap(),
        2.0,
        max_relative = 1e-6
    );
    let found = simulated(
        &lsa,
        Wanted {
            almost_sure: true,
            ..SQUARE
        },
        0.2,
        0,
    );
    assert_brackets(found.mean_square, 2.0, 0.05);
    assert!(found.almost_sure.unwrap().holds(2.0));
}

/// LMS on white input that takes the values of a Gauss–Hermite rule. The second moments involve
/// powers of a sample up to `4·taps`, and the rule matches the Gaussian in all of them.
fn white_on_nodes(taps: u32) -> Lsa {
    let count = 2 * taps as usize + 1;
    let jacobi = Matrix::from_fn(count, count, |i, j| {
        f64::from(i.abs_diff(j) == 1) * (i.max(j) as f64).sqrt()
    });
    let (nodes, vectors) = surestep_linalg::symmetric_eigen(jacobi.as_ref()).unwrap();
    let states = count.pow(taps - 1);
    let windows = 0..count.pow(taps);
    let edge = |window: usize| Edge {
        from: window / count,
        to: Target::State(window % states),
        probability: vectors[(0, window % count)].powi(2),
    };
    let datum = |window: usize| RankOneEdge {
        row: window as u32,
        next_row: None,
        reward: 1.0,
        weight: 1.0,
    };
    let samples = windows
        .clone()
        .flat_map(|window| (0..taps).map(move |tap| window / count.pow(tap) % count));
    let features =
        FeatureTable::from_rows(taps as usize, samples.map(|node| nodes[node]).collect()).unwrap();
    let kernel = FiniteChain::new(states, windows.clone().map(edge).collect(), Vec::new()).unwrap();
    let chain = StartedChain::new(kernel, None).unwrap();
    let source = RankOneChain::new(
        chain,
        windows.map(datum).collect(),
        features,
        0.0,
        TraceRule::NONE,
    );
    Lsa::finite(source.unwrap(), None).unwrap()
}

#[test]
fn three_taps_on_white_input_have_the_limit_of_an_exact_quadrature() {
    let model = model(&white_on_nodes(3));
    let found = find(
        &gaussian(0.0, 1.0, 3),
        Wanted {
            independent: true,
            ..SQUARE
        },
        6.0,
        0,
    );
    assert_brackets(
        found.mean_square,
        limits::mean_square(&model).unwrap(),
        0.15,
    );
    assert_relative_eq!(
        found.independent.unwrap().value(),
        limits::independent(&model).unwrap(),
        max_relative = 1e-6
    );
}

#[test]
fn a_long_search_that_settles_early_keeps_both_ends() {
    for seed in 0..3 {
        let lsa = random_td(seed, 30, 4);
        let exact = limits::mean_square(&model(&lsa)).unwrap();
        let found = simulated(&lsa, SQUARE, 3.0, seed).mean_square;
        assert_brackets(found, exact, 0.05);
        let found = found.unwrap();
        assert!(found.lower.step > 0.7 * exact && found.upper_step() < 1.2 * exact);
    }
}

#[test]
fn a_part_of_a_log_that_never_grows_leaves_work_for_the_whole() {
    // The loudest states of these long episodes lie on no cycle.
    let moves: Vec<_> = (0..5000).map(|x| (x, Some((x + 1) % 5000), 1.0)).collect();
    let lsa = td(&moves, random_features(1, 5000, 8), 0.9, TraceRule::NONE);
    let exact = limits::mean_square(&model(&lsa)).unwrap();
    let found = simulated(&lsa, SQUARE, 0.03, 0).mean_square.unwrap();
    assert_relative_eq!(found.value(), exact, max_relative = 0.2);
}
