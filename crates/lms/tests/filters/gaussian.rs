use approx::assert_abs_diff_eq;
use statrs::function::erf::erfc;
use surestep_linalg::{Matrix, to_rows};
use surestep_lms::{Filter, Normalization};
use surestep_markov::stream;
use surestep_sa::Estimate;
use surestep_sa::regularity::Growth;
use surestep_sa::source::{Autoregression, SignalModel};

#[derive(Clone)]
struct NoisySystem {
    response: Vec<f64>,
    noise_variance: f64,
}

fn filter(
    ar: &[f64],
    taps: usize,
    system: Option<NoisySystem>,
    normalization: Normalization,
) -> Filter {
    let input = Autoregression::new(ar.to_vec(), 1.0).unwrap();
    let model = match system {
        Some(system) => {
            SignalModel::identifier(input, system.response).noise_variance(system.noise_variance)
        }
        None => SignalModel::predictor(input),
    };
    let signal = model.build(taps).unwrap();
    Filter::on_signal(signal, normalization, None).unwrap()
}

fn mean(filter: &Filter) -> Matrix {
    filter.lsa().mean_matrix().unwrap()
}

#[test]
fn a_predictor_learns_the_coefficients_with_their_sign() {
    let one_tap = filter(&[0.99], 1, None, Normalization::None);
    assert_abs_diff_eq!(
        one_tap.lsa().theta_star().unwrap()[..],
        [0.99][..],
        epsilon = 1e-14
    );
    assert_abs_diff_eq!(
        [one_tap.minimum_error(), one_tap.desired_power()][..],
        [1.0, 1.0 / 0.0199][..],
        epsilon = 1e-11
    );
    assert_eq!(one_tap.rules().any_order, None);
    assert_abs_diff_eq!(
        filter(&[0.5, -0.3], 3, None, Normalization::DefaultEpsilon)
            .lsa()
            .theta_star()
            .unwrap()[..],
        [0.5, -0.3, 0.0][..],
        epsilon = 1e-14
    );
}

#[test]
fn a_short_filter_keeps_what_it_cannot_model_in_its_minimum_error() {
    let predictor = filter(&[0.5, -0.3], 1, None, Normalization::None);
    assert_abs_diff_eq!(
        [predictor.wiener()[0], predictor.minimum_error()][..],
        [0.5 / 1.3, 1.0 / 0.91][..],
        epsilon = 1e-14
    );
    let system = NoisySystem {
        response: vec![1.0, 0.5, 0.25],
        noise_variance: 0.01,
    };
    let identifier = filter(&[], 2, Some(system), Normalization::None);
    assert_abs_diff_eq!(identifier.wiener()[..], [1.0, 0.5][..], epsilon = 1e-15);
    assert_abs_diff_eq!(
        [identifier.misadjustment(0.0725).unwrap()][..],
        [1.0][..],
        epsilon = 1e-14
    );
    assert_abs_diff_eq!(
        [
            identifier.rules().eigenvalue,
            identifier.rules().third_of_trace,
        ][..],
        [2.0, 1.0 / 3.0][..],
        epsilon = 1e-15
    );
}

#[test]
fn the_nlms_mean_has_its_closed_forms() {
    let white = mean(&filter(&[], 5, None, Normalization::Epsilon(0.0)));
    assert_abs_diff_eq!(
        [white[(0, 0)], white[(4, 4)], white[(1, 3)]][..],
        [0.2, 0.2, 0.0][..],
        epsilon = 1e-15
    );
    // In two dimensions the eigenvalues are √λ_i/(√λ_1 + √λ_2), here with λ ∝ 1 ± pole.
    for pole in [0.6, 0.999_999] {
        let coloured = mean(&filter(&[pole], 2, None, Normalization::Epsilon(0.0)));
        let high = f64::sqrt(1.0 + pole);
        let low = f64::sqrt(1.0 - pole);
        assert_abs_diff_eq!(
            [coloured[(0, 0)], coloured[(0, 1)]][..],
            [0.5, 0.5 * (high - low) / (high + low)][..],
            epsilon = 1e-12
        );
    }
    // E[x²/(2 + x²)] = 1 − √π·e·erfc(1).
    let expected = 1.0 - std::f64::consts::PI.sqrt() * 1f64.exp() * erfc(1.0);
    assert_abs_diff_eq!(
        to_rows(mean(&filter(&[], 1, None, Normalization::Epsilon(2.0))).as_ref())[0][..],
        [expected][..],
        epsilon = 1e-9
    );
}

/// Twelve means, each held to 2.5 times its 95% margin: a false alarm about once in 20,000 seeds.
#[test]
fn sampled_paths_have_the_stated_means() {
    let system = NoisySystem {
        response: vec![1.0, -0.5, 0.3, 0.8],
        noise_variance: 0.1,
    };
    for system in [None, Some(system)] {
        for normalization in [Normalization::None, Normalization::Epsilon(0.5)] {
            let filter = filter(&[0.9, -0.4], 3, system.clone(), normalization);
            let lsa = filter.lsa();
            let theta = [1.0, 2.0, -1.0];
            let mut expected = lsa.mean_vector().to_vec();
            surestep_sa::Row::Dense(&surestep_linalg::apply(
                lsa.mean_matrix().unwrap().as_ref(),
                &theta,
            ))
            .add_to(-1.0, &mut expected);
            let drift = |replica| {
                let rng = &mut stream(1, replica);
                let mut path = lsa.source().path(rng);
                let mut drift = [0.0; 3];
                (0..500).for_each(|_| path.advance(rng).add_drift(0.002, 1.0, &theta, &mut drift));
                drift
            };
            let drifts: Vec<[f64; 3]> = (0..200).map(drift).collect();
            for (i, expected) in expected.iter().enumerate() {
                let found =
                    Estimate::of_mean(&drifts.iter().map(|drift| drift[i]).collect::<Vec<_>>());
                assert!(
                    (found.value - expected).abs() < 2.5 * (found.upper - found.value),
                    "{found:?}, {expected}"
                );
            }
        }
    }
}

#[test]
fn an_autoregression_that_is_not_stationary_is_refused() {
    for (ar, pole) in [
        (vec![1.0], "is 1"),
        (vec![-1.2], "is 1.2"),
        (vec![1.5, -0.5], "is 1"),
        (vec![0.0, -1.0], "is 1"),
    ] {
        let message = Autoregression::new(ar, 1.0).unwrap_err().to_string();
        assert!(
            message.contains("not stationary") && message.ends_with(pole),
            "{message}"
        );
    }
}

#[test]
fn only_nlms_has_a_bounded_matrix() {
    let system = NoisySystem {
        response: vec![2.0, 2.0],
        noise_variance: 1.0,
    };
    for (system, gain) in [(None, 1.0), (Some(system), 3.0)] {
        for (normalization, expected) in [
            (Normalization::None, [1.0, 2.0, gain, 2.0]),
            (Normalization::Epsilon(4.0), [1.0, 0.0, gain / 4.0, 1.0]),
        ] {
            let filter = filter(&[0.5], 3, system.clone(), normalization);
            let regularity = filter.lsa().regularity().unwrap();
            assert!(regularity.chain().default_ergodicity().is_ok());
            let Growth::Entries { matrix, vector } = regularity.growth() else {
                panic!()
            };
            assert_abs_diff_eq!(
                [matrix.scale, matrix.power, vector.scale, vector.power][..],
                expected[..],
                epsilon = 1e-15
            );
        }
    }
}

#[test]
fn without_epsilon_nlms_is_bounded_only_if_it_can_be_exact() {
    for (taps, noise_variance, expected) in [
        (2, 0.0, 5.0),
        (1, 0.0, f64::INFINITY),
        (2, 0.1, f64::INFINITY),
    ] {
        let system = NoisySystem {
            response: vec![3.0, 4.0, 0.0],
            noise_variance,
        };
        let filter = filter(&[0.5], taps, Some(system), Normalization::Epsilon(0.0));
        let Growth::Entries { vector, .. } = filter.lsa().regularity().unwrap().growth() else {
            panic!()
        };
        assert!(vector.scale == expected || (vector.scale - expected).abs() < 1e-14);
    }
}
