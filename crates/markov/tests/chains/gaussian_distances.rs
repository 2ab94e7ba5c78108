//! Distances and mixing times of Gaussian autoregressions, against direct integration.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use statrs::distribution::{ChiSquared, ContinuousCDF};
use surestep_linalg::{Cholesky, Matrix, apply, dot, identity, scaled};
use surestep_markov::{Error, GaussianAutoregression};

use crate::fixtures::ln_normal;

/// `∫ weight·|Pⁿ(x, ·) − π|` for `x′ = f·x + ξ`, by the midpoint rule.
fn on_the_line(f: f64, x: f64, steps: i32, weight: impl Fn(f64) -> f64) -> f64 {
    let limit = 1.0 / (1.0 - f * f);
    let gap = |y: f64| {
        let now = ln_normal(y, f.powi(steps) * x, limit * (1.0 - f.powi(2 * steps)));
        weight(y) * (now.exp() - ln_normal(y, 0.0, limit).exp()).abs()
    };
    (-40_000..40_000)
        .map(|k| gap(1e-3 * (f64::from(k) + 0.5)) * 1e-3)
        .sum()
}

#[test]
fn scalar_distances_match_quadrature() {
    for f in [0.0, 0.5, -0.8] {
        let kernel = GaussianAutoregression::scalar(f, 1.0).unwrap();
        for (x, steps) in [0.0, 1.0, -5.0, 20.0]
            .into_iter()
            .flat_map(|x| [1, 2, 5, 20].map(|steps| (x, steps)))
        {
            assert_relative_eq!(
                kernel.total_variation(&[x], steps as u64).unwrap(),
                on_the_line(f, x, steps, |_| 0.5),
                epsilon = 1e-14,
                max_relative = 1e-6
            );
            assert_relative_eq!(
                kernel.v_distance(0.1, &[x], steps as u64).unwrap().value(),
                on_the_line(f, x, steps, |y| (1.0 + 0.1 * y * y).exp()),
                epsilon = 1e-13,
                max_relative = 1e-6
            );
        }
    }
}

#[test]
fn companion_distances_match_a_sum_over_the_plane() {
    let kernel = GaussianAutoregression::companion(&[1.2, -0.7], 0.5).unwrap();
    let start = [3.0, -1.0];
    let scale = 0.02;
    let (power, covariance) = kernel.after(4);
    let mean = apply(power.as_ref(), &start);
    let laws = [covariance.as_ref(), kernel.stationary_covariance()].map(Cholesky::new);
    let [now, limit] = laws.map(Result::unwrap);
    let density = |law: &Cholesky, y: [f64; 2]| {
        (-0.5 * (dot(&y, &law.solve(&y)) + law.ln_determinant())).exp() / std::f64::consts::TAU
    };
    let mut plain = 0.0;
    let mut weighted = 0.0;
    for index in 0..400 * 400 {
        let y = [index % 400, index / 400].map(|k| 0.06 * f64::from(k - 200));
        let gap = density(&now, [y[0] - mean[0], y[1] - mean[1]]) - density(&limit, y);
        let w = 1.0 + scale * dot(&y, &apply(kernel.metric().unwrap().0, &y));
        plain += 0.0036 * gap.abs() / 2.0;
        weighted += 0.0036 * gap.abs() * w.exp();
    }
    let found = kernel.total_variation(&start, 4).unwrap();
    assert_relative_eq!(found, plain, max_relative = 1e-4);
    let found = kernel.v_distance(scale, &start, 4).unwrap().value();
    assert_relative_eq!(found, weighted, max_relative = 1e-4);
    // After one step the law lies on a line.
    assert_eq!(kernel.total_variation(&start, 1), Ok(1.0));
}

/// From the origin both laws are round, so the likelier one changes on a sphere.
#[test]
fn fifty_dimensions_match_the_chi_squared_law() {
    let n = 50.0;
    let scale = 0.05;
    let kernel = GaussianAutoregression::new(
        scaled(0.9, identity(50).as_ref()).as_ref(),
        identity(50).as_ref(),
    )
    .unwrap();
    for steps in [1, 5, 15, 40] {
        let limit = 1.0 / 0.19;
        let now = limit * (1.0 - 0.81f64.powi(steps));
        let sphere = n * (limit / now).ln() / (1.0 / now - 1.0 / limit);
        // The mass inside the sphere less that outside, weighted by exp(s‖x‖²).
        let balance = |variance: f64, s: f64| {
            let room = 1.0 - 2.0 * s * variance;
            let inside = ChiSquared::new(n).unwrap().cdf(sphere * room / variance);
            room.powf(-n / 2.0) * (2.0 * inside - 1.0)
        };
        assert_relative_eq!(
            kernel.total_variation(&[0.0; 50], steps as u64).unwrap(),
            (balance(now, 0.0) - balance(limit, 0.0)) / 2.0,
            max_relative = 1e-8
        );
        assert_relative_eq!(
            kernel
                .v_distance(scale, &[0.0; 50], steps as u64)
                .unwrap()
                .value(),
            1f64.exp() * (balance(now, scale) - balance(limit, scale)),
            max_relative = 1e-8
        );
    }
}

#[test]
fn a_gaussian_mixing_time_is_the_first_within_its_tolerance() {
    let kernel = GaussianAutoregression::scalar(0.8, 1.0).unwrap();
    for (x, tolerance) in [(0.0, 0.25), (10.0, 0.25), (10.0, 1e-6), (1e200, 0.25)] {
        let time = kernel.mixing_time(&[x], tolerance).unwrap() as i32;
        assert!(on_the_line(0.8, x, time, |_| 0.5) <= tolerance);
        assert!(time == 1 || on_the_line(0.8, x, time - 1, |_| 0.5) > tolerance);
    }
    let slow = GaussianAutoregression::scalar(1.0 - 1e-9, 1.0).unwrap();
    // The mean is z·√C, and the distance 2Φ(z/2) − 1 once the variance has settled.
    let time = slow.mixing_time(&[1e6 * 5e8f64.sqrt()], 0.25).unwrap() as f64;
    assert_relative_eq!(
        time,
        1e9 * (1e6 / 0.637_278_728f64).ln(),
        max_relative = 1e-5
    );
    assert_eq!(kernel.total_variation(&[1.0], 0), Ok(1.0));
    let settled = kernel.total_variation(&[1.0], u64::MAX).unwrap();
    assert_abs_diff_eq!(settled, 0.0, epsilon = 1e-14);
}

#[test]
fn a_distance_that_does_not_exist_is_an_error() {
    let kernel = GaussianAutoregression::scalar(0.5, 1.0).unwrap();
    assert!(kernel.total_variation(&[0.0, 0.0], 1).is_err());
    assert!(kernel.total_variation(&[f64::NAN], 1).is_err());
    assert!(kernel.v_distance(0.4, &[0.0], 1).is_err());
    assert!(kernel.mixing_time(&[0.0], 0.0).is_err());
    let noise = Matrix::from_fn(2, 2, |i, j| f64::from(i + j == 0));
    let flat = GaussianAutoregression::new(Matrix::zeros(2, 2).as_ref(), noise.as_ref()).unwrap();
    assert_eq!(
        flat.total_variation(&[0.0, 0.0], 1),
        Err(Error::DegenerateNoise)
    );
}
