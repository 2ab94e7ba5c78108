//! The constants against reference values, and the inequalities against exact values.

mod inequalities;
mod problems;
mod reference;
mod theorems;

use proptest::test_runner::{Config, RngSeed};
use surestep_markov::{Drift, Ergodicity, GeometricRate, LogNumber, SmallSet};

fn config() -> Config {
    Config {
        cases: 96,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

/// A certificate from the numbers `[c, b, δ, R0]`, `R ↦ (m, ε)` and `[B_V, 1 − ρ]`.
fn assumed(
    [c, b, delta, level]: [f64; 4],
    small_set: impl Fn(LogNumber) -> (LogNumber, LogNumber) + Send + Sync + 'static,
    [prefactor, gap]: [f64; 2],
) -> Ergodicity {
    let small_sets = move |level| {
        let (steps, minorisation) = small_set(level);
        SmallSet {
            steps,
            minorisation,
        }
    };
    let mixing = GeometricRate::new(prefactor.into(), gap.into()).unwrap();
    Ergodicity::assume(
        Drift::new(c, b.into(), delta, level).unwrap(),
        small_sets,
        mixing,
    )
}
