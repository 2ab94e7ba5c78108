//! Certificates of finite chains, against dense powers and direct sums.

use approx::assert_relative_eq;
use surestep_markov::{
    ChainError, Distribution, Doeblin, Drift, DriftFamily, Ergodicity, Error, FiniteChain,
    LogNumber, v_distance,
};

use crate::fixtures::*;

fn doeblin(chain: &FiniteChain) -> Result<Doeblin, Error> {
    Doeblin::new(chain, &Distribution::uniform(chain.states()))
}

fn assert_rate_holds(chain: &FiniteChain, certificate: &Ergodicity, w: impl Fn(usize) -> f64) {
    let limit = stationary(chain);
    for start in 0..chain.states() {
        let mut law = Distribution::point(start).to_dense(chain.states());
        for steps in 0..40 {
            let bound = certificate.mixing().distance_bound(steps, w(start));
            assert!(v_distance(&law, &limit, &w) <= bound + 1e-13);
            law = chain.advance(&law);
        }
    }
}

#[test]
fn minorisations_and_rates_match_the_dense_powers() {
    for chain in [
        random(12, 1, 1),
        random(40, 0, 2),
        ladder(14, |_| 0.5),
        dense([[0.1, 0.9], [0.0, 1.0]]),
        dense([[1.0]]),
    ] {
        let doeblin = doeblin(&chain).unwrap();
        for set in doeblin.small_sets() {
            let power = power(&chain, set.steps.value().round() as usize);
            let least = |to| power.col_as_slice(to).iter().copied().fold(1.0, f64::min);
            let mass: f64 = (0..chain.states()).map(least).sum();
            assert!(set.minorisation.value() <= mass);
            assert_relative_eq!(set.minorisation.value(), mass, max_relative = 1e-10);
        }
        assert_rate_holds(&chain, &doeblin.default_ergodicity().unwrap(), |_| 1.0);
    }
}

#[test]
fn a_nearly_decomposable_chain_has_its_tiny_gap() {
    let certificate = doeblin(&dense([[1.0, 1e-17], [2e-17, 1.0]]))
        .unwrap()
        .default_ergodicity()
        .unwrap();
    assert_relative_eq!(
        certificate.mixing().gap().value() / 3e-17,
        1.0,
        max_relative = 1e-9
    );
}

#[test]
fn large_chains_get_a_valid_minorisation_from_few_columns() {
    let states = 3000;
    let edges = (0..states).flat_map(|x| [edge(x, (x + 1) % states, 0.98), restart(x, 0, 0.02)]);
    let bootstrap =
        FiniteChain::new(states, edges.collect(), vec![Distribution::uniform(states)]).unwrap();
    let best = doeblin(&bootstrap).unwrap().best();
    assert_eq!(best.steps, LogNumber::ONE);
    assert_relative_eq!(best.minorisation.value(), 0.02, max_relative = 1e-9);

    // Every state halves, so all are at 0 after 12 steps, and not before.
    let halving = FiniteChain::new(
        states,
        (0..states).map(|x| edge(x, x / 2, 1.0)).collect(),
        vec![],
    )
    .unwrap();
    assert_eq!(
        doeblin(&halving).unwrap().best().steps,
        LogNumber::new(12.0)
    );
}

#[test]
fn failures_name_the_period_or_the_classes() {
    let cycle = dense([[0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]);
    assert_eq!(doeblin(&cycle).unwrap_err(), Error::Periodic(3));
    let split = dense([[1.0, 0.0], [0.0, 1.0]]);
    assert_eq!(
        doeblin(&split).unwrap_err(),
        ChainError::SeveralClosedClasses(vec![vec![0], vec![1]]).into()
    );
    assert!(Doeblin::new(&split, &Distribution::point(1)).is_ok());
}

#[test]
fn an_own_function_gets_its_best_constants_and_no_better() {
    let chain = ladder(12, |_| 0.02);
    let w: Vec<f64> = (0..12).map(|x| 1.0 + 0.5 * f64::from(x)).collect();
    let next = chain.expectation(&w.iter().map(|w| w.exp()).collect::<Vec<_>>());
    let points: Vec<_> = w
        .iter()
        .zip(next)
        .map(|(&w, next)| (w, next.ln()))
        .collect();
    let drift = chain.best_drift(&w, 0.75, None).unwrap();
    assert_eq!(drift.level(), 1.0);
    assert!(drift_holds(&drift, drift.rate(), &points));
    assert!(!drift_holds(&drift, 1.001 * drift.rate(), &points));

    let certificate = chain.certify(&w, drift).unwrap();
    assert!(certificate.is_proved());
    assert_rate_holds(&chain, &certificate, |state| certificate.w(&state));
    let raised = Drift::new(1.001 * drift.rate(), drift.bound(), 0.75, 1.0).unwrap();
    assert!(matches!(
        chain.certify(&w, raised),
        Err(Error::DriftFails { state: 11, .. })
    ));
}

#[test]
fn an_own_function_fails_at_the_state_that_climbs() {
    let chain = ladder(8, |x| if x == 5 { 0.9 } else { 1e-200 });
    // V itself overflows.
    let w: Vec<f64> = (0..8).map(|x| 1.0 + 200.0 * f64::from(x)).collect();
    assert!(matches!(
        chain.best_drift(&w, 1.0, Some(2.0)),
        Err(Error::DriftFails { state: 5, .. })
    ));
    let drift = chain.best_drift(&w, 1.0, None).unwrap();
    assert_eq!(drift.level(), w[5]);
    assert_relative_eq!(drift.bound().ln(), w[6] + 0.9f64.ln(), max_relative = 1e-14);
    assert!(chain.best_drift(&[0.5; 8], 1.0, None).is_err());
    assert!(chain.best_drift(&[1.0; 7], 1.0, None).is_err());
}
