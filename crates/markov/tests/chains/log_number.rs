//! Numbers kept as logarithms.

use approx::assert_relative_eq;
use surestep_markov::LogNumber;

#[test]
fn arithmetic_agrees_with_floating_point() {
    let a = LogNumber::new(7.0);
    let b = LogNumber::new(0.25);
    let results = [
        a + b,
        a * b,
        a / b,
        a.saturating_sub(b),
        b.saturating_sub(a),
        a + 0.0,
        b.sqrt(),
        b.exp(),
    ];
    for (found, expected) in
        results
            .into_iter()
            .zip([7.25, 1.75, 28.0, 6.75, 0.0, 7.0, 0.5, 0.25f64.exp()])
    {
        assert_relative_eq!(found.value(), expected, max_relative = 1e-15);
    }
    assert_eq!(LogNumber::ZERO + LogNumber::ZERO, LogNumber::ZERO);
    assert_eq!(LogNumber::ZERO.powf(0.0), LogNumber::ONE);
    assert!(!(LogNumber::new(-1.0) + a).is_finite());
}

#[test]
fn integers_are_their_own_ceiling() {
    for integer in (0..1000).map(f64::from) {
        assert_eq!(LogNumber::new(integer).ceil(), LogNumber::new(integer));
        assert_eq!(
            LogNumber::new(integer + 1e-6).ceil(),
            LogNumber::new(integer + 1.0)
        );
    }
}

#[test]
fn tiny_gaps_keep_their_digits() {
    for ln in [-1.0, -20.0, -39.0, -41.0, -1e6] {
        let gap = LogNumber::from_ln(ln);
        assert_relative_eq!(
            gap.neg_ln_one_minus().one_minus_exp_neg().ln(),
            ln,
            max_relative = 1e-14
        );
    }
    assert_relative_eq!(
        LogNumber::new(0.5).neg_ln_one_minus().value(),
        2f64.ln(),
        max_relative = 1e-15
    );
}

#[test]
fn every_size_prints_readably() {
    let numbers = [
        0.0, 1.0, 0.0283, 9.9996, 9.9994, 1000.0, 9999.6, 1e-5, 6.6e14,
    ];
    let printed = numbers.map(|value| LogNumber::new(value).to_string());
    assert_eq!(
        printed,
        [
            "0", "1.000", "0.02830", "10.00", "9.999", "1000", "1.000e4", "1.000e-5", "6.600e14"
        ]
    );
    assert_eq!(
        format!("{:>14.1}", LogNumber::new(10.0).powf(-4e14)),
        "  10^(-4.0e14)"
    );
    assert_eq!(
        serde_json::to_string(&LogNumber::ZERO).unwrap(),
        r#"{"text":"0","ln":null}"#
    );
}
