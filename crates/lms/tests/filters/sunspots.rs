//! The yearly sunspot numbers of 1700 to 2008, from the US National Geophysical Data Center (public
//! domain), as shipped in statsmodels 0.15.0. A filter of nine taps predicts the next year.

use approx::assert_abs_diff_eq;
use surestep_lms::{Filter, Normalization, Recording};

use crate::replay;

fn filter(normalization: Normalization) -> Filter {
    let rows = include_str!("sunspots.csv").lines().skip(1);
    let series = rows
        .map(|row| row.split_once(',').unwrap().1.parse().unwrap())
        .collect();
    let builder = Recording::builder(9).input("sunspots", series);
    let recording = builder.normalization(normalization).build().unwrap();
    Filter::on_recording(&recording, 50.0, None).unwrap()
}

/// Stata's AR(9) fit without a constant, as recorded in the test suite of statsmodels.
#[test]
fn the_wiener_solution_is_statas() {
    let stata = [
        1.19582389902985,
        -0.40591818219637,
        -0.15813796884843,
        0.16620079925202,
        -0.08570200254617,
        0.01876298948686,
        0.06130211910707,
        -0.08461507700047,
        0.27995084653313,
    ];
    let plain = filter(Normalization::None);
    assert_eq!(plain.recording().unwrap().windows(), 300);
    assert_abs_diff_eq!(
        plain.lsa().theta_star().unwrap()[..],
        stata[..],
        epsilon = 1e-12
    );
    assert_abs_diff_eq!(
        filter(Normalization::DefaultEpsilon).wiener()[..],
        stata[..],
        epsilon = 1e-12
    );
}

/// From padasip 1.2.2: `FilterLMS(9, mu=3e-6, w="zeros")` and `FilterNLMS(9, mu=0.5, eps=0.001, w="zeros")`.
#[test]
fn the_weights_are_padasips() {
    let lms = replay(&filter(Normalization::None), 3e-6);
    let expected = [
        0.5005370735066088,
        0.19403920272515413,
        -0.007973219980268684,
        -0.08424129583627281,
        -0.10123023835514507,
        -0.07638543844338243,
        -0.004069150330440425,
        0.12623899814408227,
        0.3069356691004224,
    ];
    assert_abs_diff_eq!(lms.weights[..], expected[..], epsilon = 1e-14);
    assert_abs_diff_eq!(
        [lms.mean_squared_error][..],
        [698.5422224529833][..],
        epsilon = 1e-10
    );

    let nlms = replay(&filter(Normalization::Epsilon(0.001)), 0.5);
    let expected = [
        0.633606609736072,
        0.015200040012505982,
        -0.08892325429220488,
        0.03363421155765249,
        -0.02265412904545968,
        -0.09128673466509488,
        -0.15394145704472667,
        -0.06806540240716273,
        0.5131230174257198,
    ];
    assert_abs_diff_eq!(nlms.weights[..], expected[..], epsilon = 1e-14);
    assert_abs_diff_eq!(
        [nlms.mean_squared_error][..],
        [420.06273037061015][..],
        epsilon = 1e-10
    );
}

#[test]
fn the_trace_rule_is_unsafe_and_the_any_order_rule_is_not() {
    const LARGEST_SAMPLE: f64 = 190.2;
    let filter = filter(Normalization::None);
    let rules = filter.rules();
    assert_abs_diff_eq!(
        [rules.trace * 1e4, rules.any_order.unwrap() * 1e5][..],
        [0.53, 1.48][..],
        epsilon = 0.005
    );
    assert!(rules.third_of_trace < rules.trace && rules.trace < rules.eigenvalue);
    // padasip 1.2.2 reaches the same error, 8.8e31 times the largest sample.
    assert_abs_diff_eq!(
        [replay(&filter, rules.trace).largest_error / 1.676215756097462e34][..],
        [1.0][..],
        epsilon = 1e-10
    );
    assert!(replay(&filter, rules.any_order.unwrap()).largest_error < LARGEST_SAMPLE);
    let overflow = replay(&filter, 1.0);
    assert_eq!(overflow.mean_squared_error, f64::INFINITY);
}
