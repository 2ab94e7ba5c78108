//! Values from an independent high-precision evaluation of the same formulas.

use surestep_markov::{
    Distribution, Doeblin, Drift, Ergodicity, GaussianAutoregression, GeometricRate, LogNumber,
    Reading, SmallSet, SublinearWalk, TraceGrowth, WindowWeights,
};

use crate::fixtures::*;

#[track_caller]
fn assert_ln(found: impl Into<LogNumber>, ln: f64) {
    let found = found.into().ln();
    assert!(
        (found - ln).abs() <= 1e-9 * ln.abs().max(1.0),
        "{found}, not {ln}"
    );
}

#[track_caller]
fn assert_rate(rate: &GeometricRate, prefactor: f64, gap: f64) {
    assert_ln(rate.prefactor(), prefactor.ln());
    assert_ln(rate.gap(), gap.ln());
}

#[track_caller]
fn assert_drift(drift: &Drift, bound: f64, level: f64) {
    assert_ln(drift.bound(), bound.ln());
    assert_ln(drift.level(), level.ln());
}

fn autoregression() -> GaussianAutoregression {
    GaussianAutoregression::scalar(0.5, 1.0).unwrap()
}

/// The reference takes the fewest steps with `F^m·|x| ≤ 1`, where the kernel minimises `m/ε`.
fn reference_small_set(level: LogNumber) -> SmallSet {
    let steps = (((level.value() - 1.0) / 0.1).ln() / 4f64.ln())
        .ceil()
        .max(1.0);
    autoregression()
        .small_set(0.1, level, steps as u64)
        .unwrap()
}

fn reference_certificate(rate: f64) -> Ergodicity {
    let drift = *autoregression().certificate(0.1, rate).unwrap().drift();
    Ergodicity::assume(
        drift,
        reference_small_set,
        GeometricRate::harris(&drift, reference_small_set).unwrap(),
    )
}

#[test]
fn finite_chains() {
    let doeblin = |chain| Doeblin::new(&chain, &Distribution::point(0)).unwrap();
    let two_state = doeblin(dense([[0.9, 0.1], [0.2, 0.8]]))
        .certificate(0.9, 0)
        .unwrap();
    assert_rate(two_state.mixing(), 2.857142857142857, 0.3);
    assert_ln(two_state.drift().long_run_offset(), 0.41991713461177);

    let three_state = doeblin(dense([[0.5, 0.5, 0.0], [0.0, 0.25, 0.75], [0.6, 0.0, 0.4]]))
        .certificate(0.4, 0)
        .unwrap();
    assert_rate(three_state.mixing(), 3.7914691943127963, 0.2737080476833025);
    assert_ln(three_state.small_set(LogNumber::ONE).steps, 2f64.ln());
    assert_ln(
        three_state.small_set(LogNumber::ONE).minorisation,
        0.4725f64.ln(),
    );
}

#[test]
fn scalar_autoregression() {
    let certificate = reference_certificate(0.6);
    assert_drift(certificate.drift(), 38.586386999466356, 9.132248864652624);
    assert_ln(certificate.drift().contraction(), -5.4793493187916);
    assert_ln(certificate.drift().offset(), 1.2955212483551);
    assert_ln(certificate.drift().long_run_offset(), 1.2966651013548);
    assert_rate(
        certificate.mixing(),
        159.62102467801256,
        0.02829845522759016,
    );

    let certificate = reference_certificate(0.3);
    assert_drift(certificate.drift(), 4.235428476019322, 2.062120711373174);
    assert_rate(certificate.mixing(), 39.96397922657064, 0.05769939958113689);
}

#[test]
fn walk() {
    let certificate = SublinearWalk::new(0.75)
        .unwrap()
        .certificate(1.0, 0.2)
        .unwrap();
    assert_drift(certificate.drift(), 5.207484248055596, 2.0588628777820577);
    assert_ln(certificate.drift().slack(), (0.15f64.powi(4) / 3.0).ln());
    assert_rate(
        certificate.mixing(),
        1713.4597018482436,
        0.0013063422346543856,
    );
}

#[test]
fn window_in_both_readings() {
    let base = reference_certificate(0.68);
    let weights = WindowWeights::new(base.drift(), 3).unwrap();
    assert_ln(weights.share(), -1.772341383371);
    assert_ln(weights.weight(), -2.1580038641829);
    assert_ln(weights.rate(), -1.0986122886681);

    let corrected = base.window(3, Reading::Corrected).unwrap();
    assert_ln(corrected.drift().rate(), -1.7917594692281);
    assert_drift(
        corrected.drift(),
        170.46864547352f64.exp(),
        5.3208729390903f64.exp(),
    );
    assert_rate(
        corrected.mixing(),
        3.913105498777112e74,
        0.010588662085271457,
    );
    let set = corrected.small_set(LogNumber::from_ln(11.494659042992));
    assert_ln(set.steps, 2.5649493574615);
    assert_ln(set.minorisation, -0.91127573941001);

    let printed = autoregression()
        .certificate(0.1, 0.68)
        .unwrap()
        .window(3, Reading::Printed)
        .unwrap();
    assert_drift(
        printed.drift(),
        71.028602280652f64.exp(),
        4.6685477530506f64.exp(),
    );
    assert_ln(
        printed
            .small_set(LogNumber::from_ln(10.619190305639))
            .minorisation,
        -204581.34868599,
    );
    assert_ln(
        printed
            .small_set(LogNumber::from_ln(5.3544555317979))
            .minorisation,
        -1066.1865619484,
    );

    let growth = TraceGrowth {
        feature_bound: LogNumber::ONE,
        feature_exponent: 0.5,
        reward_bound: LogNumber::ONE,
        discount: 0.9,
        lambda: 0.5,
        order: 32.0,
    };
    for (reading, matrix, vector) in [
        (Reading::Printed, 1.239690886928, 1.0409841813156),
        (Reading::Corrected, 2.3186928190195, 1.5804851473613),
    ] {
        let constants = weights.growth(&growth, reading).unwrap();
        assert_ln(constants.matrix_bound, matrix);
        assert_ln(constants.vector_bound, vector);
    }
}
