//! The conditions in the proofs of the theorems, and the bounds that they give.

use approx::assert_relative_eq;
use proptest::prelude::*;
use surestep_bounds::drift::PowerDrift;
use surestep_bounds::{
    Error, ErrorBound, Forcing, MatrixGrowth, Mean, Premises, RemainderBound, Stability, StepLimit,
};
use surestep_linalg::from_rows;
use surestep_markov::LogNumber;
use surestep_markov::Reading::{self, Corrected, Printed};
use surestep_sa::Schedule;
use surestep_sa::conditions::StepCondition::{A4, A5};
use surestep_sa::conditions::{ScheduleFault, tail_sum};

use crate::{assumed, config};

/// A scalar mean of 1/2, so that `a = 1/2`. A tiny `C_A` gives an `h` small enough to check exactly.
fn premises(drift: [f64; 4], size: f64, slack: f64, reading: Reading) -> Premises {
    let chain = assumed(drift, |_| (LogNumber::ONE, LogNumber::new(0.3)), [3.0, 0.3]);
    let mean = Mean::new(from_rows(&[vec![0.5]]).unwrap().as_ref()).unwrap();
    let growth = MatrixGrowth {
        constant: LogNumber::new(size),
        exponent: 0.4,
        slack,
    };
    Premises::new(chain, mean, growth, reading).unwrap()
}

const BOUNDED: [f64; 4] = [0.9, std::f64::consts::E, 1.0, 1.0];

fn forcing(order: f64) -> Forcing {
    Forcing {
        order,
        constant: LogNumber::ONE,
        mean_norm: 1.0,
        solution_norm: 2.0,
    }
}

/// The conditions of the proof of Theorem 2 that fail, with the factor `1/c` of Lemmas 23 and 24.
fn broken_conditions(stability: &Stability) -> Vec<&'static str> {
    let Stability {
        premises,
        moment: p,
        block_length: h,
        mean_remainder,
        random_remainder,
        fluctuation,
        ..
    } = stability;
    let drift = premises.chain().drift();
    let mean = premises.mean();
    let slack = premises.growth().slack;
    let a = mean.rate();
    let c = drift.rate();
    let alpha = LogNumber::from_ln(stability.step_limit().ln().unwrap());
    let random = *random_remainder * LogNumber::new(2.0).powf(h.value()) * alpha.powf(slack);
    let linear = *fluctuation * h.sqrt() * alpha;
    let growth = *mean_remainder * *h * alpha
        + (random * drift.offset() + *fluctuation / h.sqrt() * drift.long_run_offset()) / c;
    let conditions = [
        ("a·α ≤ 1", alpha, 1.0 / a),
        ("h·α ≤ 1", *h * alpha, 1.0),
        (
            "Lemma 16",
            alpha,
            0.5 / (mean.weighted_norm.powi(2) * mean.lyapunov_norm),
        ),
        ("Lemma 23", 2.0 * p * random * alpha, c),
        ("Lemma 24", 4.0 * p * linear, c),
        ("D1 ≤ 1/(2p)", (random * alpha + linear) / c, 0.5 / p),
        ("D2 ≤ a/4", growth, a / 4.0),
    ];
    // The logarithms are of the size of h, and carry its rounding.
    let rounding = 1e-12 + 1e-13 * h.value();
    conditions
        .into_iter()
        .filter(|(_, left, right)| left.ln() > right.ln() + rounding)
        .map(|(name, ..)| name)
        .collect()
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn block_length_and_step_limit_meet_every_condition(
        c in 0.02..0.99f64, ln_b in 1.0..6f64, delta in prop_oneof![Just(1.0), 0.8..1f64], level in 1.0..9f64,
        slack in 0.05..0.95f64, p in 1.0..8f64, decades in -1.0..9f64,
    ) {
        let at = |size| Stability::new(&premises([c, ln_b.exp(), delta, level], size, slack, Corrected), p).unwrap();
        // h is proportional to the square of C_A, so this makes it about 10^decades.
        let stability = at((10f64.powf(decades) / at(1.0).block_length).sqrt().value());
        prop_assert_eq!(broken_conditions(&stability), Vec::<&str>::new());
        let h = stability.block_length.value();
        prop_assert!(h >= 1.0 && (h - h.round()).abs() < 1e-12 * h);
    }
}

#[test]
fn printed_block_length_breaks_the_proof() {
    let at = |reading| {
        Stability::new(&premises([0.1, 20.0, 1.0, 2.0], 1e-6, 0.5, reading), 2.0).unwrap()
    };
    assert!(broken_conditions(&at(Printed)).contains(&"D2 ≤ a/4"));
}

#[test]
fn printed_lemma_8_has_no_value_for_a_strong_drift() {
    let chain = assumed(
        [8.0, 20.0, 0.6, 1.0],
        |_| (LogNumber::ONE, LogNumber::ONE),
        [3.0, 0.3],
    );
    assert_eq!(
        PowerDrift::new(chain.drift(), 1.0, Printed),
        Err(Error::NoPrintedValue(8.0))
    );
    assert!(PowerDrift::new(chain.drift(), 1.0, Corrected).unwrap().rate > LogNumber::ZERO);
}

#[test]
fn bounds_follow_their_equations() {
    let error = ErrorBound::new(
        &premises(BOUNDED, 1e-12, 0.5, Corrected),
        forcing(32.0),
        2.0,
        0.01,
    )
    .unwrap();
    let remainder = RemainderBound::new(&error).unwrap();
    let constant = Schedule::constant(0.01).unwrap();
    let decreasing = A5.polynomial(0.32, 0.01, 0.75).unwrap();
    let stability = &error.stability;
    let start = 3.0f64;
    let close = |found: Result<LogNumber, Error>, expected: f64| {
        assert_relative_eq!(found.unwrap().value(), expected, max_relative = 1e-12)
    };

    let last_block = (1.25 * 0.5 * stability.step_limit().ln().unwrap().exp()).exp();
    let at_10 = last_block
        * ((-0.9f64 * 10.0 / 8.0).exp() + (1f64.exp() / (1.0 - (-0.9f64).exp())).powf(0.125));
    close(
        stability.bound(&constant, 10, 810, start),
        at_10 * (-1.0 + start / 8.0).exp(),
    );

    let transient = 7.0 * stability.constant(0).value() * (-1.0 + start / 8.0).exp();
    let fluctuation = (error.leading + error.remainder).value() * 0.1 * (start * 3.0 / 16.0).exp();
    close(
        error.bound(&constant, 800, 7.0, start),
        transient + fluctuation,
    );

    let height = (start * 12.0 / 32.0).exp();
    close(
        remainder.bound(&constant, 800, start),
        height * remainder.fixed.total().value() * 0.01 * 100f64.ln().sqrt(),
    );
    let step = decreasing.step(800);
    let tail = tail_sum(&decreasing, 800).unwrap();
    let scale = (-step * tail * step.ln()).sqrt();
    close(
        remainder.bound(&decreasing, 800, start),
        height * remainder.decreasing.unwrap().total().value() * scale,
    );
}

#[test]
fn a_bound_outside_its_conditions_names_the_condition() {
    let premises = premises(BOUNDED, 1.0, 0.5, Corrected);
    let error = ErrorBound::new(&premises, forcing(32.0), 2.0, 0.01).unwrap();
    let remainder = RemainderBound::new(&error).unwrap();
    let tiny = Schedule::constant(1e-300).unwrap();
    let message = |result: Result<LogNumber, Error>| result.unwrap_err().to_string();
    assert!(
        message(error.stability.bound(&tiny, 0, 9, 1.0))
            .starts_with("the first step must be below α_∞,p = 10^(-")
    );
    assert!(message(error.bound(&tiny, 9, 1.0, 1.0)).contains("α_∞,p⁽⁰⁾"));
    assert!(message(remainder.bound(&tiny, 9, 1.0)).contains("α_∞,p⁽¹⁾"));

    let rising = Schedule::listed(vec![0.1, 0.2]).unwrap();
    assert_eq!(
        error.stability.bound(&rising, 0, 9, 1.0),
        Err(Error::IncreasingSteps)
    );
    let harmonic = Schedule::polynomial(1.0, 0.0, 1.0).unwrap();
    assert!(matches!(
        error.bound(&harmonic, 9, 1.0, 1.0),
        Err(Error::Schedule(A4, ScheduleFault::TooFast { .. }))
    ));
    let slow = Schedule::polynomial(1.0, 1e9, 0.5).unwrap();
    assert_eq!(
        remainder.bound(&slow, 9, 1.0),
        Err(Error::Schedule(A5, ScheduleFault::NotSquareSummable))
    );

    let refused = |order, p, decay| match ErrorBound::new(&premises, forcing(order), p, decay)
        .and_then(|error| RemainderBound::new(&error))
    {
        Err(Error::OutOfRange { name, .. }) => name,
        other => panic!("{other:?}"),
    };
    assert_eq!(refused(7.0, 2.0, 0.01), "K of Theorem 4");
    assert_eq!(refused(32.0, 9.0, 0.01), "the moment p of Theorem 4");
    assert_eq!(refused(32.0, f64::NAN, 0.01), "the moment p of Theorem 4");
    assert_eq!(refused(32.0, 2.0, 0.04), "c_α of A4");
    assert_eq!(refused(16.0, 2.0, 0.01), "K of Theorem 5");
    assert_eq!(refused(32.0, 4.0, 0.01), "the moment p of Theorem 5");
}

#[test]
fn step_limits_order_print_and_serialise_at_every_size() {
    let plain = |step: f64| StepLimit::from(LogNumber::new(step));
    let limits = [
        StepLimit::from_ln_ln(2001.0),
        StepLimit::from_ln_ln(2000.0),
        StepLimit::from_ln_ln(34.45),
        plain(1e-300),
        plain(1.0),
        plain(20.0),
    ];
    assert!(limits.is_sorted_by(|a, b| a < b));
    assert_eq!(
        limits.map(|limit| format!("{limit:.1}")),
        [
            "10^(-4.6e868)",
            "10^(-1.7e868)",
            "10^(-4.0e14)",
            "1.0e-300",
            "1.0",
            "20"
        ]
    );
    let json = serde_json::to_string(&limits[1]).unwrap();
    assert_eq!(
        json,
        r#"{"text":"10^(-1.686e868)","ln":null,"ln_ln":2000.0}"#
    );
    assert!(
        !limits[2].allows(f64::MIN_POSITIVE) && limits[4].allows(0.5) && !limits[4].allows(1.0)
    );
}

#[test]
fn an_overflowing_logarithm_is_an_error() {
    let premises = premises(BOUNDED, 1.0, 0.5, Corrected);
    assert!(
        Stability::new(&premises, 1e100)
            .unwrap()
            .step_limit()
            .ln_ln()
            .unwrap()
            .is_finite()
    );
    assert_eq!(
        Stability::new(&premises, 1e200).unwrap_err(),
        Error::Overflow("C_Ros")
    );
}
