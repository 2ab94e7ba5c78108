//! Every value of `data/constants.json`, in both readings.

use std::f64::consts::{LN_2, SQRT_2, TAU};

use serde_json::Value as Json;
use statrs::function::erf::erfc;
use surestep_bounds::*;
use surestep_linalg::from_rows;
use surestep_markov::{Drift, Ergodicity, GaussianAutoregression, TraceGrowth, WindowWeights};

use crate::assumed;

pub fn case(name: &str) -> Json {
    serde_json::from_str::<Json>(include_str!("data/constants.json")).unwrap()["cases"][name].take()
}

fn numbers<const N: usize>(object: &Json, keys: [&str; N]) -> [f64; N] {
    keys.map(|key| object[key].as_f64().unwrap_or(f64::NAN))
}

/// The small sets that the file's `about` describes.
fn small_set(inputs: &Json, level: LogNumber) -> (LogNumber, LogNumber) {
    let [m, eps, f, sigma, s] = numbers(&inputs["small_set"], ["m", "eps", "F", "sigma", "s"]);
    let extent = level.saturating_sub(LogNumber::ONE) / s;
    match inputs["small_set"]["kind"].as_str().unwrap() {
        "constant" => (m.into(), eps.into()),
        "ar1" => {
            let u = extent / (sigma * sigma);
            let m = (u.ln() / (-2.0 * f.ln())).ceil().max(1.0);
            let decay = LogNumber::new(f).powf(2.0 * m);
            let radius = (u * decay * (1.0 - f * f) / (1.0 - decay.value()))
                .sqrt()
                .value();
            (m.into(), erfc(radius / SQRT_2).into())
        }
        _ => {
            let room = 1.0 - inputs["drift"]["delta"].as_f64().unwrap();
            let m = (extent.powf(room) / room).ceil().max(LogNumber::ONE);
            (m, (m * LN_2).exp().recip())
        }
    }
}

/// `2·Φ(−x)`, by Laplace's continued fraction where `erfc` would underflow.
fn two_tails(x: f64) -> LogNumber {
    if x < 10.0 {
        return erfc(x / SQRT_2).into();
    }
    let fraction = (1..40).rev().fold(x, |rest, k| x + f64::from(k) / rest);
    LogNumber::from_ln(-x * x / 2.0) * (2.0 / TAU.sqrt() / fraction)
}

fn drift_numbers(drift: &Drift) -> [f64; 4] {
    [
        drift.rate(),
        drift.bound().value(),
        drift.exponent(),
        drift.level(),
    ]
}

fn table(inputs: &Json, reading: Reading) -> (Table, usize) {
    let [p, order, slack, decay] = numbers(inputs, ["p", "K", "eps", "c_alpha"]);
    let [mean_norm, solution_norm] = numbers(inputs, ["norm_b", "norm_theta_star"]);
    let [mut exponent, matrix_bound, vector_bound] = numbers(inputs, ["beta", "C_A", "C_bK"]);
    let mut bounds = [matrix_bound, vector_bound].map(LogNumber::new);
    let mixing = numbers(&inputs["mixing"], ["B_V", "one_minus_rho"]);
    let owned = inputs.clone();
    let drift = numbers(&inputs["drift"], ["c", "b", "delta", "R0"]);
    let mut chain = assumed(drift, move |level| small_set(&owned, level), mixing);

    let mut table = Table::default();
    if let Some(td) = inputs.get("td") {
        let [
            tau,
            lambda,
            discount,
            feature_bound,
            feature_exponent,
            reward_bound,
        ] = numbers(
            td,
            ["tau", "lambda", "discount", "C_psi", "beta_psi", "C_R"],
        );
        let weights = WindowWeights::new(chain.drift(), tau as usize).unwrap();
        let feature_bound = feature_bound.into();
        let reward_bound = reward_bound.into();
        let growth = TraceGrowth {
            feature_bound,
            feature_exponent,
            reward_bound,
            discount,
            lambda,
            order,
        };
        let growth = weights.growth(&growth, reading).unwrap();
        (exponent, bounds) = (growth.exponent, [growth.matrix_bound, growth.vector_bound]);
        table.add_window(&weights);
        let window = window(inputs, &chain, tau as usize, reading);
        let drift = drift_numbers(window.drift());
        let small_set = move |level| {
            (
                window.small_set(level).steps,
                window.small_set(level).minorisation,
            )
        };
        chain = assumed(drift, small_set, mixing);
    }

    let rows: Vec<Vec<f64>> = serde_json::from_value(inputs["A"].clone()).unwrap();
    let mean = Mean::new(from_rows(&rows).unwrap().as_ref()).unwrap();
    let premises = Premises::new(
        chain,
        mean,
        MatrixGrowth {
            constant: bounds[0],
            exponent,
            slack,
        },
        reading,
    )
    .unwrap();
    let stability = Stability::new(&premises, p).unwrap();
    let error = ErrorBound::new(
        &premises,
        Forcing {
            order,
            constant: bounds[1],
            mean_norm,
            solution_norm,
        },
        p,
        decay,
    )
    .unwrap();
    table.add_premises(&premises);
    table.add_stability(&stability);
    table.add_error_bound(&error);
    table.add_remainder_bound(&RemainderBound::new(&error).unwrap());
    (table, stability.binding)
}

/// The printed window needs small sets of one step, which only the kernel's own certificate has.
fn window(inputs: &Json, base: &Ergodicity, tau: usize, reading: Reading) -> Ergodicity {
    if reading == Reading::Corrected {
        return base.window(tau, reading).unwrap();
    }
    let [f, sigma, s] = numbers(&inputs["small_set"], ["F", "sigma", "s"]);
    let kernel = GaussianAutoregression::scalar(f, sigma * sigma).unwrap();
    let window = kernel
        .certificate(s, base.drift().rate())
        .unwrap()
        .window(tau, reading)
        .unwrap();
    for level in [2.0, 300.0, 4e4] {
        let root = ((level - 1.0) / s).sqrt() / sigma;
        let expected = two_tails(f * root)
            .saturating_sub(two_tails((1.0 + f) * root))
            .powf(tau as f64 + 1.0);
        approx::assert_relative_eq!(
            window.small_set(level.into()).minorisation.ln(),
            expected.ln(),
            max_relative = 1e-9
        );
    }
    window
}

/// The stored values that `table` misses by more than 1e-9.
pub fn mismatches(table: &Table, expected: &Json) -> Vec<String> {
    let mut wrong = Vec::new();
    for scale in ["ln", "lnln"] {
        for (name, stored) in expected[scale].as_object().unwrap() {
            // The window's drift is the drift in use.
            let row = [("c_P", "c"), ("R_P", "R0"), ("b_P", "b")]
                .iter()
                .find(|pair| pair.0 == name)
                .map_or(&**name, |pair| pair.1);
            let found = match (
                table.get(row).unwrap_or_else(|| panic!("no row {name}")),
                scale,
            ) {
                (Value::Number(number), "ln") => number.ln(),
                (Value::Step(limit), "ln") => limit.ln().unwrap(),
                (Value::Step(limit), "lnln") => limit.ln_ln().unwrap(),
                other => panic!("{name} is {other:?}"),
            };
            let close = match stored.as_f64() {
                Some(stored) => (found - stored).abs() <= 1e-9 * stored.abs().max(1.0),
                None => found == f64::NEG_INFINITY,
            };
            if !close {
                wrong.push(format!("{name}: {found}, not {stored}"));
            }
        }
    }
    wrong
}

#[test]
fn every_reference_value_matches_in_both_readings() {
    for name in [
        "two_state",
        "non_normal",
        "gaussian_ar1",
        "walk",
        "td_window",
        "large_p",
    ] {
        let case = case(name);
        for (key, reading) in [
            ("corrected", Reading::Corrected),
            ("printed", Reading::Printed),
        ] {
            let (table, binding) = table(&case["inputs"], reading);
            assert_eq!(
                mismatches(&table, &case[key]),
                Vec::<String>::new(),
                "{name}, {key}"
            );
            assert_eq!(case[key]["binds"], format!("t{}", binding + 1));
        }
    }
}
