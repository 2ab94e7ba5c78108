use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use surestep_simd::{Lanes, Pack, Real, vectorised};

/// Numbers of both signs from `10^least` to `10^most`, and then the `special` ones.
fn inputs(least: f64, most: f64, special: [f64; 8]) -> impl Iterator<Item = Lanes> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut draw =
        move |lane: usize| 10f64.powf(rng.random_range(least..most)) * [1.0, -1.0][lane % 2];
    let drawn = (0..5000).map(move |_| Pack(std::array::from_fn(&mut draw)));
    drawn.chain([Pack(std::array::from_fn(|lane| special[lane % 8]))])
}

#[track_caller]
fn assert_lanes(found: Lanes, expected: Lanes, tolerance: impl Fn(f64) -> f64) {
    for (found, expected) in found.0.into_iter().zip(expected.0) {
        let same = found == expected || found.is_nan() && expected.is_nan();
        let close =
            expected.is_finite() && (found - expected).abs() <= f64::EPSILON * tolerance(expected);
        assert!(same || close, "{found:e} for {expected:e}");
    }
}

const INFINITY: f64 = f64::INFINITY;

#[test]
fn the_exponential_is_the_standard_librarys() {
    for x in inputs(
        -5.0,
        2.84,
        [
            0.0,
            709.7,
            709.9,
            1e300,
            -706.9,
            INFINITY,
            -INFINITY,
            f64::NAN,
        ],
    ) {
        assert_lanes(vectorised(|| x.exp()), x.map(f64::exp), |y| 2.0 * y);
    }
    assert_eq!(Lanes::from(-720.0).exp(), Lanes::from(0.0));
}

#[test]
fn sine_and_cosine_are_the_standard_librarys() {
    let pi = std::f64::consts::PI;
    for x in inputs(
        -5.0,
        7.0,
        [0.0, pi, pi / 4.0, -pi / 2.0, 1e6, 1e300, INFINITY, f64::NAN],
    ) {
        let (sine, cosine) = vectorised(|| x.sin_cos());
        assert_lanes(sine, x.map(f64::sin), |_| 1.5);
        assert_lanes(cosine, x.map(f64::cos), |_| 1.5);
    }
}

#[test]
fn powers_are_the_standard_librarys() {
    for exponent in [0.01, 0.4, 1.0, 9.5] {
        for x in inputs(
            -30.0,
            30.0,
            [
                0.0,
                -0.0,
                1.0,
                -2.0,
                1e-320,
                f64::MAX / 2.0,
                INFINITY,
                f64::NAN,
            ],
        ) {
            let power = x.map(|x| x.abs().powf(exponent));
            let expected = power.map(|y| if y.ln() < -707.0 { 0.0 } else { y });
            let tolerance = |y: f64| y * (3.0 + 3.0 * y.ln().abs());
            assert_lanes(vectorised(|| x.abs_pow(exponent)), expected, tolerance);
        }
    }
}

#[test]
fn logarithms_are_the_standard_librarys() {
    for (least, most) in [(-300.0, 300.0), (-0.2, 0.2)] {
        for x in inputs(
            least,
            most,
            [0.0, 1.0, 1e-320, f64::MAX, 0.5, 2.0, INFINITY, f64::NAN],
        ) {
            assert_lanes(vectorised(|| x.ln()), x.map(f64::ln), |y| 3.0 * y.abs());
        }
    }
}

#[test]
fn a_slice_of_any_length_is_mapped_whole() {
    for length in 0..40 {
        let mut values: Vec<f64> = (0..length).map(f64::from).collect();
        Lanes::apply(&mut values, |x| x * x + 1.0);
        assert!(
            values
                .into_iter()
                .eq((0..length).map(|k| f64::from(k * k + 1)))
        );
    }
}
