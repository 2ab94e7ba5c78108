//! Gaussian data and symbols, whose limits are set by bursts of many standard deviations.

use approx::assert_relative_eq;
use surestep_limits::{Bracket, Finder, Method, Stable, Unstable, Wanted};
use surestep_linalg::from_rows;
use surestep_markov::GaussianAutoregression;
use surestep_sa::Source;
use surestep_sa::source::{Autoregression, Channel, SignalModel};
use surestep_td::{Function, Reward, Td};

use crate::fixtures::*;

/// By exact expectation analysis (Douglas and Pan, 1995), for one to six taps.
const WHITE: [f64; 6] = [0.6667, 0.4023, 0.2756, 0.2092, 0.1674, 0.1390];

fn filter(ar: &[f64], variance: f64, taps: usize, epsilon: Option<f64>) -> Source {
    let input = Autoregression::new(ar.to_vec(), variance).unwrap();
    SignalModel::predictor(input)
        .epsilon(epsilon)
        .build(taps)
        .unwrap()
        .into()
}

fn polynomial(td: Td, kernel: &GaussianAutoregression, degree: u32) -> Source {
    let n = kernel.dimension();
    let features = Function::polynomial(n, degree).unwrap();
    let reward = Reward::quadratic(0.0, &vec![1.0; n], None).unwrap();
    td.on_gaussian(kernel, features, &reward, None)
        .unwrap()
        .lsa
        .source()
        .clone()
}

#[track_caller]
fn assert_quadrature(source: &Source, exact: f64, digits: f64) {
    let found = square_of(source, 1.5);
    assert_eq!(
        (found.method(), found.proved.evidence),
        (Method::Exact, Stable::Quadrature),
        "{found:?}"
    );
    assert_relative_eq!(found.value(), exact, max_relative = digits);
}

#[test]
fn short_filters_on_white_noise_are_exact_by_quadrature() {
    for taps in 1..=3 {
        assert_quadrature(&filter(&[], 4.0, taps, None), WHITE[taps - 1] / 4.0, 1e-3);
    }
}

#[test]
fn longer_filters_on_white_noise_are_bracketed() {
    for taps in 4..=6 {
        assert_brackets(
            Some(square_of(&filter(&[], 1.0, taps, None), 0.8)),
            WHITE[taps - 1],
            0.15,
        );
    }
}

#[test]
fn a_very_slow_input_has_the_limit_of_a_burst_of_hundreds_of_deviations() {
    assert_quadrature(&filter(&[0.9999], 0.00019999, 1, None), 4.489e-5, 2e-3);
    // Neighbouring samples are all but equal, so more taps only divide it. So does a change of sign.
    for (pole, taps) in [(0.9999, 8), (-0.9999, 40)] {
        let found = square_of(&filter(&[pole], 0.00019999, taps, None), 0.3);
        assert_brackets(Some(found), 4.489e-5 / taps as f64, 0.03);
    }
}

#[test]
fn polynomial_features_are_exact_by_quadrature_and_bracketed_without_it() {
    let kernel = GaussianAutoregression::scalar(0.95, 0.0975).unwrap();
    let source = polynomial(Td::new(0.9).unwrap(), &kernel, 2);
    assert_quadrature(&source, 9.0e-4, 1e-2);
    let finder = Finder::of_source(&source).wanted(SQUARE).without_solves();
    assert_brackets(finder.seconds(0.3).find().unwrap().mean_square, 9.0e-4, 0.1);
    // A trace that all but vanishes is beyond quadrature, and changes next to nothing.
    let traced = polynomial(
        Td::new(0.9).unwrap().with_trace(1e-3, None).unwrap(),
        &kernel,
        2,
    );
    assert_brackets(Some(square_of(&traced, 0.3)), 9.0e-4, 0.1);
}

#[test]
fn quadrature_in_two_coordinates_agrees_with_guided_particles() {
    let transition = from_rows(&[vec![0.2, 0.1], vec![0.0, -0.1]]).unwrap();
    let noise = from_rows(&[vec![1.0, 0.3], vec![0.3, 0.5]]).unwrap();
    let kernel = GaussianAutoregression::new(transition.as_ref(), noise.as_ref()).unwrap();
    for source in [
        polynomial(Td::new(0.5).unwrap(), &kernel, 1),
        filter(&[0.9, -0.5], 1.0, 2, None),
    ] {
        let exact = square_of(&source, 10.0);
        assert_eq!(exact.proved.evidence, Stable::Quadrature);
        let finder = Finder::of_source(&source).wanted(SQUARE).without_solves();
        assert_brackets(
            finder.seconds(0.5).find().unwrap().mean_square,
            exact.value(),
            0.2,
        );
    }
}

/// The bounds are those of the best raised mean. A witness lies above its bound by the margin that it
/// keeps for noise, which shrinks with the budget.
#[test]
fn long_filters_are_shown_unstable_by_a_burst_even_on_a_tiny_budget() {
    let cases = [
        (0.0, 16, 0.0582),
        (0.0, 128, 0.0070),
        (0.9, 512, 9.4e-5),
        (0.0, 4000, 2.25e-4),
    ];
    for (pole, taps, at_most) in cases {
        for (seconds, slack) in [(0.05, 1.15), (0.5, 1.06)] {
            let found = square_of(&filter(&[pole], 1.0 - pole * pole, taps, None), seconds);
            let upper = found.upper_step() / at_most;
            assert!(0.7 < upper && upper < slack, "{taps} taps: {found:?}");
        }
    }
}

#[test]
fn a_sharp_resonance_is_shown_unstable_by_a_tone() {
    // With a tone of power s in a long window, the error's two modes obey
    // z² − (2 − k)·cos ω·z + 1 − k = 0 for k = α·taps·s. The tone costs s/(2·spectrum).
    let radius = 0.999;
    let frequency = 0.5f64;
    let taps = 64;
    let ar = [2.0 * radius * frequency.cos(), -radius * radius];
    let spectrum = (2.0 * (1.0 - radius) * frequency.sin()).powi(-2);
    let step = |k: f64| {
        let half = 0.5 * (k - 2.0) * frequency.cos();
        let growth = 2.0 * (half + (half * half + k - 1.0).sqrt()).ln();
        k / (taps as f64 * 2.0 * spectrum * growth)
    };
    let expected = (30..90)
        .map(|k| step(0.1 * f64::from(k)))
        .fold(f64::INFINITY, f64::min);
    let found = square_of(&filter(&ar, 1.0, taps, None), 0.3);
    assert_relative_eq!(found.upper_step(), expected, max_relative = 0.06);
}

#[test]
fn nlms_is_proved_stable_below_two() {
    for epsilon in [0.0, 1e-6, 5.0] {
        let source = filter(&[0.9], 0.19, 32, Some(epsilon));
        let found = Finder::of_source(&source).seconds(0.2).find().unwrap();
        for limit in [found.mean_square, found.fourth_moment, found.almost_sure] {
            assert_eq!(
                limit.unwrap().proved,
                Bracket::stable(2.0, Stable::NoUpdateLengthens).proved
            );
        }
        let square = found.mean_square.unwrap();
        assert_eq!(
            square.method() == Method::Proved,
            epsilon == 0.0,
            "{square:?}"
        );
        assert!(epsilon > 1.0 || square.value() < 2.000001, "{square:?}");
        assert!(square.upper_step() < 2.5, "{square:?}");
    }
}

#[test]
fn a_run_of_symbols_bounds_an_equalisers_limit() {
    // Each symbol of the run has the chance 1/m, and scales the error by 1 − α·taps·level².
    let side = 0.38874;
    for (symbols, side) in [
        (vec![-1.0, 1.0], side),
        (vec![-1.0, 1.0], -side),
        (vec![-3.0, -1.0, 1.0, 3.0], side),
    ] {
        let level = symbols[0] * (1.0 + 2.0 * f64::abs(side));
        let at_most = (1.0 + (symbols.len() as f64).sqrt()) / (11.0 * level * level);
        let channel = Channel::new(symbols, vec![side, 1.0, side]).unwrap();
        let model = SignalModel::equaliser(channel.with_noise_variance(0.001).unwrap());
        let source = model.desired_delay(6).build(11).unwrap().into();
        let quick = Finder::of_source(&source)
            .wanted(Wanted::MEAN_SQUARE)
            .seconds(0.02);
        let upper = quick.find().unwrap().mean_square.unwrap().upper.unwrap();
        assert_eq!(upper.evidence, Unstable::RunOfSymbols);
        assert_relative_eq!(upper.step, at_most, max_relative = 0.01);
        let found = square_of(&source, 0.5);
        assert!(
            0.75 * at_most < found.value() && found.value() < 1.01 * at_most,
            "{found:?}"
        );
    }
}

#[test]
fn an_equaliser_without_noise_is_stable_up_to_two_over_its_largest_window() {
    let limit = |response: Vec<f64>, taps: usize| {
        let channel = Channel::new(vec![-1.0, 1.0], response).unwrap();
        let model = SignalModel::equaliser(channel).build(taps).unwrap();
        square_of(&model.into(), 0.02)
    };
    let direct = limit(vec![1.0], 1);
    assert_eq!((direct.method(), direct.value()), (Method::Proved, 2.0));
    // Alternating symbols make each of the four samples ±1.5.
    assert_relative_eq!(limit(vec![1.0, -0.5], 4).proved.step, 2.0 / 9.0);
}
