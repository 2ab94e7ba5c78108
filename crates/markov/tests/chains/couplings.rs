//! Maximal couplings and the three properties of (104). With about 200 frequencies checked at five
//! standard errors, a false alarm has probability 1e-4.

use approx::assert_relative_eq;
use surestep_markov::{
    BerbeeCoupling, Distribution, Doeblin, DriftFamily, Error, FiniteBerbee, FiniteChain,
    GaussianAutoregression, GaussianBerbee, Kernel, MaximalCoupling, Rng, stream,
};

use crate::fixtures::*;

const DRAWS: usize = 20_000;

fn path<K: Kernel>(kernel: &K, mut state: K::State, steps: usize, rng: &mut Rng) -> Vec<K::State> {
    let visit = |_| {
        let old = state.clone();
        kernel.step(&mut state, rng);
        old
    };
    (0..=steps).map(visit).collect()
}

fn sticky() -> FiniteChain {
    dense([[0.8, 0.2, 0.0], [0.05, 0.75, 0.2], [0.3, 0.0, 0.7]])
}

#[test]
fn a_maximal_coupling_has_its_marginals_and_the_least_mismatch() {
    let p = [0.5, 0.3, 0.2, 0.0];
    let q = [0.1, 0.3, 0.35, 0.25];
    let coupling = MaximalCoupling::new(
        Distribution::from_dense(&p).unwrap(),
        Distribution::from_dense(&q).unwrap(),
    );
    assert_relative_eq!(coupling.mismatch(), 0.4, max_relative = 1e-15);
    let mut rng = stream(1, 0);
    let pairs: Vec<_> = (0..DRAWS).map(|_| coupling.sample(&mut rng)).collect();
    assert_frequency(
        pairs.iter().filter(|pair| pair.0 != pair.1).count(),
        DRAWS,
        0.4,
    );
    for state in 0..4 {
        assert_frequency(
            pairs.iter().filter(|pair| pair.0 == state).count(),
            DRAWS,
            p[state],
        );
        assert_frequency(
            pairs.iter().filter(|pair| pair.1 == state).count(),
            DRAWS,
            q[state],
        );
    }
}

#[test]
fn finite_coefficients_match_their_definition_and_their_bound() {
    for (chain, gaps) in [
        (sticky(), [1, 2, 7, 13]),
        (ladder(150, |_| 0.5), [1, 5, 77, 300]),
    ] {
        let states = chain.states();
        let certificate = Doeblin::new(&chain, &Distribution::point(0))
            .unwrap()
            .default_ergodicity()
            .unwrap();
        for gap in gaps {
            let mut coupling =
                FiniteBerbee::new(&chain, &Distribution::point(0), gap as u64).unwrap();
            assert_eq!(coupling.coefficient(), 0.0);
            coupling.advance(6).unwrap();
            let [earlier, across, later] = [6, gap, 6 + gap].map(|steps| power(&chain, steps));
            let pairs = (0..states).flat_map(|x| (0..states).map(move |y| (x, y)));
            let distance: f64 = pairs
                .map(|(x, y)| earlier[(0, x)] * (across[(x, y)] - later[(0, y)]).abs())
                .sum();
            assert_relative_eq!(coupling.coefficient(), distance / 2.0, max_relative = 1e-10);
            assert!(
                coupling.coefficient() <= certificate.beta_mixing_bound(6, gap as u64, 1.0).value()
            );
        }
    }
}

/// A settled law draws from tables, and an unsettled one by rejection.
#[test]
fn a_settled_coupling_is_independent_and_differs_as_seldom_as_possible() {
    let chain = sticky();
    let mut rng = stream(5, 0);
    let mut coupling = FiniteBerbee::new(&chain, &Distribution::point(0), 2).unwrap();
    coupling.advance(1_000_000).unwrap();
    let law = chain.stationary(&Distribution::point(0)).unwrap();
    let start = Distribution::from_dense(&law).unwrap();
    let draw = |_| {
        let path = path(&chain, start.sample(&mut rng), 3, &mut rng);
        [
            path[0],
            path[2],
            coupling.decouple(&path[0], &path[2], &mut rng).unwrap(),
        ]
    };
    let draws: Vec<_> = (0..DRAWS).map(draw).collect();
    let differing = draws.iter().filter(|[earlier, _, star]| earlier != star);
    assert_frequency(differing.count(), DRAWS, coupling.coefficient());
    for (x, y) in (0..9).map(|code| (code / 3, code % 3)) {
        let count = draws.iter().filter(|draw| draw[1..] == [x, y]).count();
        assert_frequency(count, DRAWS, law[x] * law[y]);
    }
}

#[test]
fn the_finite_blocked_sequence_has_the_three_properties() {
    let chain = sticky();
    let mut rng = stream(2, 0);
    let mut coupling = FiniteBerbee::new(&chain, &Distribution::point(0), 2).unwrap();
    coupling.advance(1).unwrap();
    let draw = |_| {
        let path = path(&chain, 0, 8, &mut rng);
        (
            coupling.blocked_sequence(&path[1..], &mut rng).unwrap(),
            path,
        )
    };
    let draws: Vec<_> = (0..DRAWS).map(draw).collect();
    let count = |event: &dyn Fn(&[usize], &[usize]) -> bool| {
        draws.iter().filter(|draw| event(&draw.0, &draw.1)).count()
    };
    assert_eq!(draws[0].0.len(), 3);
    let transition = chain.to_matrix();
    for (block, time) in [1, 3, 5].into_iter().enumerate() {
        let [now, later] = [time, time + 2].map(|steps| power(&chain, steps));
        assert_frequency(
            count(&|star, path| star[block] != path[time]),
            DRAWS,
            coupling.coefficient(),
        );
        for (x, y) in (0..9).map(|code| (code / 3, code % 3)) {
            let independent = now[(0, x)] * later[(0, y)];
            let stays = count(&|star, path| star[block] == x && path[time + 2..][..2] == [y, y]);
            assert_frequency(
                count(&|star, path| star[block] == x && path[time + 2] == y),
                DRAWS,
                independent,
            );
            assert_frequency(stays, DRAWS, independent * transition[(y, y)]);
            if block < 2 {
                assert_frequency(
                    count(&|star, _| star[block..][..2] == [x, y]),
                    DRAWS,
                    independent,
                );
            }
        }
        coupling.advance(2).unwrap();
    }
}

#[test]
fn impossible_input_is_an_error() {
    let chain = sticky();
    let mut rng = stream(3, 0);
    let coupling = FiniteBerbee::new(&chain, &Distribution::point(0), 1).unwrap();
    for (earlier, later) in [(0, 2), (1, 1), (0, 9), (9, 0)] {
        assert_eq!(
            coupling.decouple(&earlier, &later, &mut rng),
            Err(Error::ImpossiblePair { earlier, later })
        );
    }
    assert!(FiniteBerbee::new(&chain, &Distribution::point(0), 0).is_err());
    let kernel = GaussianAutoregression::companion(&[0.5, 0.2], 1.0).unwrap();
    assert_eq!(
        GaussianBerbee::new(&kernel, None, 1).unwrap_err(),
        Error::GapTooShort(1)
    );
    assert!(GaussianBerbee::new(&kernel, Some(&[1.0]), 2).is_err());
    let coupling = GaussianBerbee::new(&kernel, None, 2).unwrap();
    assert!(
        coupling
            .decouple(&vec![0.0, f64::NAN], &vec![0.0; 2], &mut rng)
            .is_err()
    );
}

#[test]
fn gaussian_coefficients_match_quadrature_and_their_bound() {
    let kernel = GaussianAutoregression::scalar(0.9, 0.19).unwrap();
    let certificate = kernel.default_certificate().unwrap();
    for gap in [1, 5, 20] {
        let correlation = 0.9f64.powi(gap);
        let cells = (-350..=350).map(|cell| f64::from(cell) * 0.02);
        let given = |x: f64| {
            let conditional =
                |y| ln_normal(y, correlation * x, 1.0 - correlation * correlation).exp();
            let distance: f64 = cells
                .clone()
                .map(|y| (conditional(y) - ln_normal(y, 0.0, 1.0).exp()).abs())
                .sum();
            ln_normal(x, 0.0, 1.0).exp() * distance * 0.02 / 2.0
        };
        let coefficient = GaussianBerbee::new(&kernel, None, gap as u64)
            .unwrap()
            .coefficient();
        assert_relative_eq!(
            coefficient,
            cells.clone().map(given).sum::<f64>() * 0.02,
            max_relative = 2e-4
        );
        assert!(coefficient <= certificate.stationary_beta_mixing_bound(gap as u64).value());
    }
    // For a small correlation ϱ, β is ϱ·E|XY|/2 = ϱ/π.
    let far = GaussianBerbee::new(&kernel, None, 2000)
        .unwrap()
        .coefficient();
    assert_relative_eq!(
        far / 0.9f64.powi(2000),
        std::f64::consts::FRAC_1_PI,
        max_relative = 1e-9
    );
}

#[test]
fn the_gaussian_blocked_sequence_has_the_three_properties() {
    let kernel = GaussianAutoregression::companion(&[1.2, -0.5], 1.0).unwrap();
    let start = [6.0, -2.0];
    let mut rng = stream(4, 0);
    let draws = 6000;
    let mut coupling = GaussianBerbee::new(&kernel, Some(&start), 2).unwrap();
    // At time 1 the law of the state is still singular.
    coupling.advance(1).unwrap();
    let draw = |_| {
        let path = path(&kernel, start.to_vec(), 5, &mut rng);
        (
            coupling.blocked_sequence(&path[1..], &mut rng).unwrap(),
            path,
        )
    };
    let samples: Vec<_> = (0..draws).map(draw).collect();
    // Whether the newest value lies more than `level` deviations above its mean.
    let above = |time: usize, level: f64| {
        let (power, covariance) = kernel.after(time as u64);
        let threshold =
            power[(0, 0)] * start[0] + power[(0, 1)] * start[1] + level * covariance[(0, 0)].sqrt();
        move |state: &Vec<f64>| state[0] > threshold
    };
    for (block, time) in [1, 3].into_iter().enumerate() {
        let mismatches = samples
            .iter()
            .filter(|(star, path)| star[block] != path[time])
            .count();
        assert_frequency(mismatches, draws, coupling.coefficient());
        for (level, tail) in [(-1.0, 0.841345), (0.0, 0.5), (1.0, 0.158655)] {
            let now = above(time, level);
            let later = above(time + 2, level);
            assert_frequency(
                samples.iter().filter(|(star, _)| now(&star[block])).count(),
                draws,
                tail,
            );
            let both = samples
                .iter()
                .filter(|(star, path)| now(&star[block]) && later(&path[time + 2]));
            assert_frequency(both.count(), draws, tail * tail);
        }
        coupling.advance(2).unwrap();
    }
}

#[test]
fn mismatches_in_fifty_dimensions_come_at_the_rate_of_the_coefficient() {
    let identity = surestep_linalg::identity(50);
    let transition = surestep_linalg::scaled(0.5, identity.as_ref());
    let kernel = GaussianAutoregression::new(transition.as_ref(), identity.as_ref()).unwrap();
    let mut rng = stream(5, 0);
    for gap in [1, 3] {
        let coupling = GaussianBerbee::new(&kernel, None, gap as u64).unwrap();
        let differs = |_: &usize| {
            let path = path(&kernel, kernel.sample_stationary(&mut rng), gap, &mut rng);
            coupling.decouple(&path[0], &path[gap], &mut rng).unwrap() != path[0]
        };
        assert_frequency(
            (0..4000).filter(differs).count(),
            4000,
            coupling.coefficient(),
        );
    }
}

#[test]
fn the_coefficient_of_a_large_chain_is_that_of_its_dense_power() {
    // Its powers are found in strips of columns, of which the last two overlap.
    const STATES: usize = 300;
    let chain = ladder(STATES, |_| 0.45);
    for gap in [1, 7, 90] {
        let power = power(&chain, gap);
        let distance = |j: usize| {
            let column = power.col_as_slice(j);
            let mean = column.iter().sum::<f64>() / STATES as f64;
            column.iter().map(|p| (p - mean).abs()).sum::<f64>()
        };
        let expected = 0.5 * (0..STATES).map(distance).sum::<f64>() / STATES as f64;
        let found = FiniteBerbee::new(&chain, &Distribution::uniform(STATES), gap as u64).unwrap();
        assert_relative_eq!(found.coefficient(), expected, max_relative = 1e-12);
    }
}
