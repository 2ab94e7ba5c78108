//! Autoregressions and their certificates, tested from outside by quadrature.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use rand::RngExt;
use surestep_linalg::{Cholesky, Matrix, apply, dot, identity, scaled, spectral_radius};
use surestep_markov::{
    Basis, Certificate, Contraction, DriftFamily, Error, GaussianAutoregression, Kernel, LogNumber,
    NonlinearAutoregression, stream,
};

use crate::fixtures::*;

/// `(W, ln PV)` on a grid, for a scalar chain with the law `N(mean(x), variance)`.
pub fn scalar_drift(
    certificate: &Certificate<Vec<f64>>,
    mean: impl Fn(f64) -> f64,
    variance: f64,
) -> Vec<(f64, f64)> {
    let scale = certificate.w(&vec![1.0]) - 1.0;
    let point = |x: f64| {
        let peak = mean(x) / (1.0 - 2.0 * scale * variance);
        let ln_f = |y: f64| 1.0 + scale * y * y + ln_normal(y, mean(x), variance);
        (
            certificate.w(&vec![x]),
            ln_integral(peak - 60.0, peak + 60.0, ln_f),
        )
    };
    grid(1e4).map(point).collect()
}

/// `ln ∫ min_x p(x, y) dy` over the extreme means `low` and `high`.
fn ln_common_mass(low: f64, high: f64, variance: f64) -> f64 {
    let middle = low.midpoint(high);
    let reach = 10.0 * variance.sqrt();
    ln_integral(middle - reach, middle + reach, |y| {
        ln_normal(y, low, variance).min(ln_normal(y, high, variance))
    })
}

#[test]
fn scalar_drift_holds_far_into_the_tail_and_fails_past_its_limit() {
    for (f, variance, scale) in [(0.5, 1.0, 0.1), (-0.95, 2.0, 0.01), (0.0, 0.5, 0.4)] {
        let kernel = GaussianAutoregression::scalar(f, variance).unwrap();
        let limit = 1.0 - f * f / (1.0 - 2.0 * scale * variance);
        for share in [0.1, 0.6, 0.99] {
            let certificate = kernel.certificate(scale, share * limit).unwrap();
            let points = scalar_drift(&certificate, |x| f * x, variance);
            assert!(certificate.is_proved());
            assert!(drift_holds(certificate.drift(), share * limit, &points));
            assert!(!drift_holds(certificate.drift(), 1.001 * limit, &points));
        }
        assert!(matches!(
            kernel.certificate(scale, 1.001 * limit),
            Err(Error::Parameter(_))
        ));
        assert!(
            kernel
                .certificate((1.001 - f * f) / (2.0 * variance), 1e-6)
                .is_err()
        );
    }
}

#[test]
fn scalar_small_sets_are_the_true_common_mass_and_near_the_best() {
    let f = 0.9_f64;
    let scale = 0.02;
    let certificate = GaussianAutoregression::scalar(f, 1.0)
        .unwrap()
        .certificate(scale, 0.05)
        .unwrap();
    for level in [1.0_f64, 1.01, 3.0, 1e3, 1e12, 1e100] {
        let ln_mass = |steps: f64| {
            let mean = f.powf(steps) * ((level - 1.0) / scale).sqrt();
            ln_common_mass(-mean, mean, (1.0 - f.powf(2.0 * steps)) / (1.0 - f * f))
        };
        let set = certificate.small_set(level.into());
        let steps = set.steps.value().round();
        assert_abs_diff_eq!(set.minorisation.ln(), ln_mass(steps), epsilon = 1e-7);
        for other in
            [steps * 0.5, steps - 5.0, steps + 5.0, steps * 2.0].map(|steps| steps.max(1.0).round())
        {
            assert!(
                steps.ln() - ln_mass(steps) <= other.ln() - ln_mass(other) + 0.02,
                "{level}: {steps} or {other}"
            );
        }
        if level <= 3.0 {
            let one_step = certificate.one_step_small_set(level.into()).unwrap();
            assert_abs_diff_eq!(one_step.minorisation.ln(), ln_mass(1.0), epsilon = 1e-6);
        }
    }
}

#[test]
fn the_geometric_rate_bounds_the_true_distance() {
    let f = 0.5_f64;
    let scale = 0.1;
    let certificate = GaussianAutoregression::scalar(f, 1.0)
        .unwrap()
        .certificate(scale, 0.3)
        .unwrap();
    let limit = 1.0 / (1.0 - f * f);
    for (x, steps) in [0.0, 1.0, 5.0, 20.0]
        .into_iter()
        .flat_map(|x| [1, 2, 5, 20].map(|steps| (x, steps)))
    {
        let ln_gap = |y: f64| {
            let now = ln_normal(y, f.powi(steps) * x, limit * (1.0 - f.powi(2 * steps))).exp();
            1.0 + scale * y * y + (now - ln_normal(y, 0.0, limit).exp()).abs().ln()
        };
        let bound = certificate
            .mixing()
            .distance_bound(steps as u64, certificate.w(&vec![x]));
        assert!(ln_integral(-35.0, 35.0, ln_gap) <= bound.ln());
    }
    assert!(certificate.mixing().rate().value() >= f);
}

/// An AR(2) with complex roots: `F` has norm above 1, and the noise is singular.
fn resonator() -> GaussianAutoregression {
    GaussianAutoregression::companion(&[1.2, -0.7], 0.5).unwrap()
}

fn circle(radius: f64) -> impl Iterator<Item = Vec<f64>> {
    (0..24)
        .map(|turn| f64::from(turn) * 0.2618)
        .map(move |angle| vec![radius * angle.cos(), radius * angle.sin()])
}

#[test]
fn companion_drift_holds_in_every_direction() {
    let certificate = resonator().default_certificate().unwrap();
    let point = |x: Vec<f64>| {
        let mean = 1.2 * x[0] - 0.7 * x[1];
        let reach = 20.0 + 0.3 * dot(&x, &x).sqrt();
        let ln_f = |y| certificate.w(&vec![y, x[0]]) + ln_normal(y, mean, 0.5);
        let bound = certificate.norm_bound().unwrap();
        assert!(dot(&x, &x).sqrt() <= bound.scale * certificate.w(&x).powf(bound.power));
        (
            certificate.w(&x),
            ln_integral(mean - reach, mean + reach, ln_f),
        )
    };
    let points: Vec<_> = [0.0, 2.0, 6.0, 12.0, 30.0, 1000.0]
        .into_iter()
        .flat_map(circle)
        .map(point)
        .collect();
    assert!(drift_holds(
        certificate.drift(),
        certificate.drift().rate(),
        &points
    ));
    assert!(!drift_holds(certificate.drift(), 0.5, &points));
    assert_eq!(
        certificate.one_step_small_set(LogNumber::E),
        Err(Error::NotSmallInOneStep)
    );
}

#[test]
fn companion_small_sets_lie_under_the_true_densities() {
    let kernel = resonator();
    let certificate = kernel.default_certificate().unwrap();
    for level in [1.05, 4.0, 1e4] {
        let set = certificate.small_set(level.into());
        let (power, covariance) = kernel.after(set.steps.value().round() as u64);
        let noise = Cholesky::new(covariance.as_ref()).unwrap();
        let on_boundary = |x: Vec<f64>| {
            let stretch = ((level - 1.0) / (certificate.w(&x) - 1.0)).sqrt();
            apply(power.as_ref(), &[x[0] * stretch, x[1] * stretch])
        };
        let means: Vec<_> = circle(1.0).map(on_boundary).collect();
        let least_density = |y: [f64; 2]| {
            let distance = |mean: &Vec<f64>| {
                let residual = [y[0] - mean[0], y[1] - mean[1]];
                dot(&residual, &noise.solve(&residual))
            };
            (-0.5 * (means.iter().map(distance).fold(0.0, f64::max) + noise.ln_determinant())).exp()
        };
        let cells = (-40..=40)
            .flat_map(|i| (-40..=40).map(move |j| [f64::from(i) * 0.15, f64::from(j) * 0.15]));
        let mass = cells.map(least_density).sum::<f64>() * 0.15 * 0.15 / std::f64::consts::TAU;
        assert!(
            set.minorisation.value() <= mass && mass <= 2.0 * set.minorisation.value(),
            "{mass}, {set:?}"
        );
    }
}

/// Each sample moment has a standard error under 0.01 of the variance, and is allowed five.
#[test]
fn paths_have_the_yule_walker_covariances() {
    let kernel = resonator();
    let variance = 0.5 * 1.7 / (0.3 * (1.7 * 1.7 - 1.2 * 1.2));
    assert_relative_eq!(
        kernel.stationary_covariance()[(0, 0)],
        variance,
        max_relative = 1e-13
    );
    assert_relative_eq!(
        kernel.autocovariance(1)[(0, 0)],
        variance * 1.2 / 1.7,
        max_relative = 1e-13
    );
    let mut rng = stream(1, 0);
    let mut sums = [0.0; 2];
    for _ in 0..30_000 {
        let mut state = kernel.sample_stationary(&mut rng);
        let newest = state[0];
        kernel.step(&mut state, &mut rng);
        assert_eq!(state[1], newest);
        sums = [sums[0] + state[0] * state[0], sums[1] + state[0] * state[1]];
    }
    assert_abs_diff_eq!(sums[0] / 30_000.0 / variance, 1.0, epsilon = 0.05);
    assert_abs_diff_eq!(sums[1] / 30_000.0 / variance, 1.2 / 1.7, epsilon = 0.05);
}

#[test]
fn large_autoregressions_keep_finite_logarithms() {
    let mut rng = stream(2, 0);
    let random = Matrix::from_fn(50, 50, |_, _| rng.random_range(-1.0..1.0));
    let transition = scaled(
        0.98 / spectral_radius(random.as_ref()).unwrap(),
        random.as_ref(),
    );
    let mut taps = vec![0.0; 100];
    taps[0] = 0.9;
    let dense = GaussianAutoregression::new(transition.as_ref(), identity(50).as_ref());
    for kernel in [dense, GaussianAutoregression::companion(&taps, 1.0)] {
        let certificate = kernel.unwrap().ergodicity(&[0.9999, 0.9]).unwrap();
        assert!(
            certificate.drift().bound().value().is_infinite()
                && certificate.drift().bound().is_finite()
        );
        assert!(
            certificate.mixing().prefactor().is_finite()
                && certificate.mixing().gap() > LogNumber::ZERO
        );
        for ln_level in [0.0, 1e3, 1e9, 1e30] {
            let set = certificate.small_set(LogNumber::from_ln(ln_level));
            assert!(
                set.steps.is_finite() && set.minorisation.value() > 0.1,
                "{set:?}"
            );
        }
    }
}

#[test]
fn small_sets_in_high_dimensions_match_the_radial_integral() {
    let [transition, noise] = [0.5, 1.0].map(|scale| scaled(scale, identity(50).as_ref()));
    let kernel = GaussianAutoregression::new(transition.as_ref(), noise.as_ref()).unwrap();
    let ln_mass =
        |radius: f64| ln_integral(1e-9, 20.0, |t| 49.0 * t.ln() - (t + radius).powi(2) / 2.0);
    for radius in [0.01, 1.0, 30.0] {
        let set = kernel
            .small_set(0.1, (1.0 + 0.4 * radius * radius).into(), 1)
            .unwrap();
        assert_abs_diff_eq!(
            set.minorisation.ln(),
            ln_mass(radius) - ln_mass(0.0),
            epsilon = 1e-9
        );
    }
}

#[test]
fn failures_name_their_cause() {
    for coefficients in [&[1.0][..], &[-1.5], &[0.5, 0.5], &[2.0, -1.0], &[1.0, -1.0]] {
        let error = GaussianAutoregression::companion(coefficients, 1.0).unwrap_err();
        assert!(
            matches!(error, Error::SpectralRadius(radius) if radius > 0.999_999),
            "{error}"
        );
    }
    assert!(GaussianAutoregression::companion(&[], 1.0).is_err());
    assert!(GaussianAutoregression::scalar(f64::NAN, 1.0).is_err());
    let half = scaled(0.5, identity(2).as_ref());
    let with_noise = |rows| GaussianAutoregression::new(half.as_ref(), matrix::<2>(rows).as_ref());
    assert!(matches!(
        with_noise([[1.0, 2.0], [2.0, 1.0]]),
        Err(Error::NotSemidefinite(_))
    ));
    assert!(matches!(
        with_noise([[1.0, 0.5], [0.0, 1.0]]),
        Err(Error::NotSymmetric { .. })
    ));
    for flat in [[[1.0, 1.0], [1.0, 1.0]], [[1.0, 0.0], [0.0, 0.0]]] {
        assert_eq!(
            with_noise(flat).unwrap().default_ergodicity().unwrap_err(),
            Error::DegenerateNoise
        );
    }
    assert!(
        with_noise([[1e-20, 0.0], [0.0, 1.0]])
            .unwrap()
            .default_ergodicity()
            .is_ok()
    );
}

#[test]
fn nonlinear_certificates_hold_where_the_bound_does() {
    let map = |x: f64| 0.6 * x + 2.0 * x.tanh();
    let contraction = Contraction {
        rate: 0.6,
        offset: 2.0,
        metric: None,
    };
    let kernel = NonlinearAutoregression::new(
        |x, out| out[0] = map(x[0]),
        matrix([[0.8]]).as_ref(),
        contraction,
    )
    .unwrap();
    for shares in [kernel.default_shares(), vec![0.95, 0.7, 0.05]] {
        let certificate = kernel.certificate(&shares).unwrap();
        let points = scalar_drift(&certificate, map, 0.8);
        assert_eq!(certificate.basis(), Basis::Assumed);
        assert!(drift_holds(
            certificate.drift(),
            certificate.drift().rate(),
            &points
        ));
        assert!(!drift_holds(certificate.drift(), 1.0 - 0.36, &points));

        let set = certificate.small_set(certificate.w(&vec![5.0]).into());
        assert_abs_diff_eq!(
            set.minorisation.ln(),
            ln_common_mass(map(-5.0), map(5.0), 0.8),
            epsilon = 2e-3
        );
        assert!(set.minorisation.ln() <= ln_common_mass(map(-5.0), map(5.0), 0.8));
    }
    let mut rng = stream(3, 0);
    let lands_above = |_: &usize| {
        let mut state = vec![1.0];
        kernel.step(&mut state, &mut rng);
        state[0] > map(1.0) + 0.8f64.sqrt()
    };
    assert_frequency((0..20_000).filter(lands_above).count(), 20_000, 0.158655);
}
