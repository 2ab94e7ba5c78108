//! TD on a Gaussian autoregression.

use approx::assert_abs_diff_eq;
use surestep_linalg::{Matrix, combine, from_rows, product, trace};
use surestep_markov::{GaussianAutoregression, Rng, stream};
use surestep_sa::Estimate;
use surestep_sa::regularity::{Envelope, Growth};
use surestep_td::{
    Error, FeatureTable, Function, Note, Reward, RewardProcess, Sampling, Task, TdProblem,
};

use crate::fixtures::{entries, step, td, theta_star};

fn matrix(rows: [[f64; 2]; 2]) -> Matrix {
    from_rows(&rows.map(Vec::from)).unwrap()
}

/// A damped rotation, which is not reversible.
fn spiral() -> GaussianAutoregression {
    GaussianAutoregression::new(
        matrix([[0.6, 0.5], [-0.3, 0.4]]).as_ref(),
        matrix([[1.0, 0.3], [0.3, 0.5]]).as_ref(),
    )
    .unwrap()
}

fn stated_errors(problem: &TdProblem) -> (f64, f64) {
    match problem.notes[0] {
        Note::Integrated { means, theta_star } => (means, theta_star),
        ref other => panic!("{other}"),
    }
}

/// The value of the reward `xᵀQx` is `xᵀPx + γ·tr(PΣ)/(1 − γ)`, with `P = Q + γ·FᵀPF`.
#[test]
fn quadratic_features_find_the_value_of_a_quadratic_reward() {
    let kernel = spiral();
    let cost = matrix([[1.0, 0.25], [0.25, 2.0]]);
    let f = kernel.transition();
    let p = (0..300).fold(cost.clone(), |p, _| {
        combine(
            1.0,
            cost.as_ref(),
            0.9,
            product(f.transpose(), product(p.as_ref(), f).as_ref()).as_ref(),
        )
    });
    let constant = 9.0 * trace(product(p.as_ref(), kernel.noise_covariance()).as_ref());
    let expected = [constant, 0.0, 0.0, p[(0, 0)], 2.0 * p[(0, 1)], p[(1, 1)]];
    let reward = Reward::quadratic(0.0, &[0.0, 0.0], Some(cost.as_ref())).unwrap();
    for (lambda, length) in [(0.0, None), (0.7, Some(4)), (1.0, None)] {
        let features = Function::polynomial(2, 2).unwrap();
        let problem = td(0.9, lambda, length)
            .on_gaussian(&kernel, features, &reward, None)
            .unwrap();
        assert!(stated_errors(&problem).1 < 1e-9 && problem.notes.len() == 1);
        assert_abs_diff_eq!(
            theta_star(&problem)[..],
            expected[..],
            epsilon = stated_errors(&problem).1
        );
        assert_abs_diff_eq!(
            problem.lsa.prediction_loss().unwrap().slope()[..],
            [0.0; 6][..],
            epsilon = 1e-10
        );
        assert!(problem.lsa.prediction_loss().unwrap().floor() < 1e-9);
    }
    // A constant misses the variance of the value, 2·tr(PCPC).
    let flat = td(0.9, 0.0, None)
        .on_gaussian(&kernel, vec![Function::constant(2)], &reward, None)
        .unwrap();
    let pc = product(p.as_ref(), kernel.stationary_covariance());
    let variance = 2.0 * trace(product(pc.as_ref(), pc.as_ref()).as_ref());
    assert_abs_diff_eq!(
        [flat.lsa.prediction_loss().unwrap().floor()][..],
        [variance][..],
        epsilon = 1e-9
    );
}

/// Written with powers, a quadratic reward takes the path of every other: a double sum of integrals.
#[test]
fn the_value_error_of_any_reward_matches_the_quadratic_one() {
    let floor = |reward: &Reward| {
        let problem = td(0.8, 0.0, None).on_gaussian(
            &spiral(),
            Function::fourier(2, 1, 0.7).unwrap(),
            reward,
            None,
        );
        problem.unwrap().lsa.prediction_loss().unwrap().floor()
    };
    let quadratic = Reward::quadratic(
        0.0,
        &[0.0, 1.5],
        Some(matrix([[2.0, 0.0], [0.0, 2.0]]).as_ref()),
    )
    .unwrap();
    let mut powers = Reward::power(2, 2.0, 2.0).unwrap();
    powers.terms.push((
        1.5,
        Function::Power {
            coordinate: 1,
            exponent: 1.0,
            signed: true,
        },
    ));
    assert!(floor(&quadratic) > 1.0);
    assert_abs_diff_eq!(
        [floor(&powers)][..],
        [floor(&quadratic)][..],
        epsilon = 1e-8
    );
}

/// The chain on a grid `x = u³` is the midpoint rule for every integral. Its spacing of 0.016
/// leaves errors of about `0.016^4.5` from the kink of `|x|^(1/2)`.
#[test]
fn every_pair_of_families_agrees_with_a_fine_finite_chain() {
    let nodes: Vec<f64> = (0..260).map(|k| 0.016 * (f64::from(k) - 129.5)).collect();
    let features = [
        Function::fourier(1, 2, 0.9).unwrap(),
        Function::radial(&[vec![-1.0], vec![0.4]], 0.6).unwrap(),
        Function::polynomial(1, 2).unwrap()[1..].to_vec(),
        Function::power_growth(1, &[0.5]).unwrap()[1..].to_vec(),
    ]
    .concat();
    let mut reward = Reward::power(1, -0.5, 1.5).unwrap();
    reward.terms.extend([
        (0.3, features[4].clone()),
        (1.0, features[6].clone()),
        (0.2, features[7].clone()),
    ]);
    let table = nodes
        .iter()
        .flat_map(|u| features.iter().map(|feature| feature.at(&[u.powi(3)])));
    let table = FeatureTable::from_rows(features.len(), table.collect()).unwrap();
    for (pole, lambda, length) in [(0.6, 0.0, None), (-0.6, 0.8, Some(3)), (0.6, 0.8, None)] {
        let mut transitions = Vec::new();
        for (from, x) in nodes.iter().map(|u| u.powi(3)).enumerate() {
            let density = |u: &f64| u * u * (-(u.powi(3) - pole * x).powi(2) / 1.28).exp();
            let total: f64 = nodes.iter().map(density).sum();
            transitions.extend(
                nodes
                    .iter()
                    .enumerate()
                    .map(|(to, u)| step(from, to, density(u) / total, reward.at(&[x]))),
            );
        }
        let method = td(0.8, lambda, length);
        let grid = method
            .on_process(
                &RewardProcess::new(nodes.len(), transitions, None).unwrap(),
                table.clone(),
            )
            .unwrap();
        let kernel = GaussianAutoregression::scalar(pole, 0.64).unwrap();
        let exact = method
            .on_gaussian(&kernel, features.clone(), &reward, None)
            .unwrap();
        assert!(stated_errors(&exact).0 < 1e-11);
        assert_abs_diff_eq!(
            entries(&exact.lsa.mean_matrix().unwrap())[..],
            entries(&grid.lsa.mean_matrix().unwrap())[..],
            epsilon = 1e-8
        );
        assert_abs_diff_eq!(
            exact.lsa.mean_vector()[..],
            grid.lsa.mean_vector()[..],
            epsilon = 1e-8
        );
        let loss_at_a_point = |problem: &TdProblem| {
            let error: Vec<f64> = theta_star(problem)
                .iter()
                .map(|limit| 0.1 - limit)
                .collect();
            problem.lsa.prediction_loss().unwrap().at(&error)
        };
        assert_abs_diff_eq!(
            [loss_at_a_point(&exact)][..],
            [loss_at_a_point(&grid)][..],
            epsilon = 1e-7
        );
    }
}

/// `E[|X|·|Y|] = (2/π)·(√(1 − ρ²) + ρ·asin ρ)` for standard normals of correlation `ρ`.
#[test]
fn the_stated_error_of_a_quadrature_holds() {
    for pole in [0.0, 0.5, -0.9, 0.9999_f64] {
        let kernel = GaussianAutoregression::scalar(pole, (1.0 - pole) * (1.0 + pole)).unwrap();
        let size = vec![Function::Power {
            coordinate: 0,
            exponent: 1.0,
            signed: false,
        }];
        let problem = td(0.5, 0.0, None)
            .on_gaussian(&kernel, size, &Reward::default(), None)
            .unwrap();
        let variance = kernel.stationary_covariance()[(0, 0)];
        let expected =
            1.0 - ((1.0 - pole * pole).sqrt() + pole * pole.asin()) / std::f64::consts::PI;
        assert!(stated_errors(&problem).0 < 1e-12);
        assert_abs_diff_eq!(
            entries(&problem.lsa.mean_matrix().unwrap())[..],
            [variance * expected][..],
            epsilon = stated_errors(&problem).0
        );
    }
}

fn planar_features() -> Vec<Function> {
    vec![
        Function::constant(2),
        Function::Wave {
            frequency: vec![0.5, -0.7],
            phase: 0.4,
        },
        Function::Bump {
            centre: vec![1.0, -0.5],
            width: 1.0,
        },
        Function::Monomial { powers: vec![1, 1] },
        Function::Power {
            coordinate: 1,
            exponent: 0.4,
            signed: true,
        },
    ]
}

fn planar_problem() -> TdProblem {
    let reward = Reward::quadratic(1.0, &[1.0, -2.0], None).unwrap();
    td(0.8, 0.7, Some(3))
        .on_gaussian(&spiral(), planar_features(), &reward, None)
        .unwrap()
}

/// Five means, each held to 2.5 times its 95% margin: a false alarm about once in 100,000 seeds.
#[test]
fn sampled_paths_have_the_integrated_means() {
    let lsa = planar_problem().lsa;
    let theta = [0.5, -3.0, 4.0, 1.0, 2.0];
    let mut expected = lsa.mean_vector().to_vec();
    surestep_sa::Row::Dense(&surestep_linalg::apply(
        lsa.mean_matrix().unwrap().as_ref(),
        &theta,
    ))
    .add_to(-1.0, &mut expected);
    let drift = |replica| {
        let rng = &mut stream(3, replica);
        let mut path = lsa.source().path(rng);
        let mut drift = [0.0; 5];
        (0..4002).for_each(|n| {
            path.advance(rng)
                .add_drift(if n < 2 { 0.0 } else { 2.5e-4 }, 1.0, &theta, &mut drift)
        });
        drift
    };
    let drifts: Vec<[f64; 5]> = (0..200).map(drift).collect();
    for (i, expected) in expected.iter().enumerate() {
        let found = Estimate::of_mean(&drifts.iter().map(|drift| drift[i]).collect::<Vec<_>>());
        assert!(
            (found.value - expected).abs() < 2.5 * (found.upper - found.value),
            "{found:?}, {expected}"
        );
    }
}

struct Planar(Vec<Function>);

impl Task<Vec<f64>> for Planar {
    fn dimension(&self) -> usize {
        self.0.len()
    }

    fn start(&self, _: &mut Rng) -> Vec<f64> {
        vec![30.0, -30.0]
    }

    fn features(&self, state: &Vec<f64>, out: &mut [f64]) {
        out.iter_mut()
            .zip(&self.0)
            .for_each(|(entry, feature)| *entry = feature.at(state));
    }

    fn reward(&self, from: &Vec<f64>, _: &Vec<f64>) -> f64 {
        1.0 + from[0] - 2.0 * from[1]
    }
}

/// At a true rate of 95%, a count outside 86 to 100 of 100 has a chance of about 1e-4.
#[test]
fn the_intervals_on_a_users_kernel_cover_theta_star() {
    let truth = theta_star(&planar_problem()).to_vec();
    let covers = |seed: &u64| {
        let sampling = Sampling {
            steps: 16_000,
            seed: *seed,
        };
        let sampled = td(0.8, 0.7, Some(3))
            .on_kernel(spiral(), Planar(planar_features()), sampling)
            .unwrap();
        let estimate = sampled.theta_star[*seed as usize % 5];
        assert!(estimate.upper - estimate.lower < 2.0, "{estimate:?}");
        assert_abs_diff_eq!(
            [estimate.value][..],
            [theta_star(&sampled.problem)[*seed as usize % 5]][..],
            epsilon = 1e-10
        );
        estimate.covers(truth[*seed as usize % 5])
    };
    let covered = (0..100).filter(covers).count();
    assert!(covered >= 86, "{covered}");
}

#[test]
fn a_copied_path_goes_on_in_the_same_way() {
    let lsa = planar_problem().lsa;
    let rng = &mut stream(0, 0);
    let mut drifts = [[0.0; 5]; 2];
    let mut path = lsa.source().path(rng);
    path.advance(rng);
    for (mut path, drift) in [path.duplicate(), path].into_iter().zip(&mut drifts) {
        path.advance(&mut rng.clone())
            .add_drift(1.0, 1.0, &[1.0; 5], drift);
    }
    assert!(drifts[0] == drifts[1] && drifts[0] != [0.0; 5]);
}

#[test]
fn a_repeated_feature_reduces_the_span() {
    let kernel = GaussianAutoregression::scalar(0.5, 1.0).unwrap();
    let features = [
        Function::polynomial(1, 1).unwrap(),
        Function::power_growth(1, &[1.0]).unwrap(),
    ]
    .concat();
    let reward = Reward::quadratic(0.0, &[1.0], None).unwrap();
    let problem = td(0.4, 0.0, None)
        .on_gaussian(&kernel, features, &reward, Some(vec![2.0]))
        .unwrap();
    assert!(problem.notes.contains(&Note::ReducedSpan {
        span: 3,
        dimension: 5
    }));
    assert_abs_diff_eq!(
        theta_star(&problem)[..],
        [0.0, 0.625, 0.0, 0.0, 0.625][..],
        epsilon = 1e-12
    );
}

#[test]
fn features_have_readable_labels() {
    let labels = |functions: Vec<Function>| {
        functions
            .iter()
            .map(Function::to_string)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        labels(Function::polynomial(2, 2).unwrap()),
        ["1", "x1", "x2", "x1^2", "x1*x2", "x2^2"]
    );
    assert_eq!(
        labels(Function::fourier(1, 1, 0.5).unwrap()),
        ["1", "cos(0.5*x1)", "sin(0.5*x1)"]
    );
    assert_eq!(
        labels(planar_features())[1..],
        [
            "cos(0.5*x1-0.7*x2+0.4)",
            "bump(1 -0.5)",
            "x1*x2",
            "sign(x2)*|x2|^0.4"
        ]
    );
}

#[test]
fn bad_problems_are_refused() {
    let build = |discount, kernel: &GaussianAutoregression, features| {
        td(discount, 0.0, None)
            .on_gaussian(kernel, features, &Reward::default(), None)
            .unwrap_err()
    };
    assert!(matches!(
        build(1.0, &spiral(), planar_features()),
        Error::EndlessEpisodes { .. }
    ));
    assert!(matches!(
        build(0.5, &spiral(), vec![Function::constant(3)]),
        Error::Lsa(surestep_sa::Error::SizeMismatch { .. })
    ));
    assert!(matches!(
        build(0.5, &spiral(), vec![]),
        Error::Setting { .. }
    ));
    let flat = GaussianAutoregression::new(
        Matrix::zeros(2, 2).as_ref(),
        matrix([[1.0, 0.0], [0.0, 0.0]]).as_ref(),
    );
    assert!(matches!(
        build(0.5, &flat.unwrap(), planar_features()),
        Error::DegenerateState
    ));
    assert!(
        Function::polynomial(1000, 10).is_err() && Function::fourier(2, usize::MAX, 1.0).is_err()
    );
    assert!(
        Function::radial(&[vec![0.0]], 0.0).is_err()
            && Function::power_growth(1, &[f64::NAN]).is_err()
    );
}

#[test]
fn the_envelopes_hold_far_into_the_tail() {
    let lsa = planar_problem().lsa;
    let Growth::TemporalDifference {
        features, reward, ..
    } = *lsa.regularity().unwrap().growth()
    else {
        panic!()
    };
    assert_eq!((features.power, reward.power), (2.0, 1.0));
    for k in 0..200 {
        let radius = 1.1_f64.powi(k - 50);
        let x = vec![radius * f64::from(k).cos(), radius * f64::from(k).sin()];
        let bound = |envelope: Envelope| envelope.scale * radius.max(1.0).powf(envelope.power);
        assert!(
            planar_features()
                .iter()
                .map(|feature| feature.at(&x).powi(2))
                .sum::<f64>()
                .sqrt()
                <= bound(features)
        );
        assert!(Planar(Vec::new()).reward(&x, &x).abs() <= bound(reward));
    }
}
