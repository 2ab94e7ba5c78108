//! Distances and mixing times.

use approx::assert_relative_eq;
use surestep_markov::{
    Distribution, Doeblin, DriftFamily, FiniteChain, MixingTime, total_variation, v_distance,
};

use crate::fixtures::*;

fn mixing_time(chain: &FiniteChain) -> MixingTime {
    chain.mixing_time(&Distribution::point(0), 0.25).unwrap()
}

fn by_stepping(chain: &FiniteChain) -> f64 {
    let limit = stationary(chain);
    let from = |start| {
        let first = Distribution::point(start).to_dense(chain.states());
        let laws = std::iter::successors(Some(first), |law| Some(chain.advance(law)));
        laws.take_while(|law| total_variation(law, &limit) > 0.25)
            .count()
    };
    (0..chain.states()).map(from).max().unwrap() as f64
}

#[test]
fn distances_have_their_textbook_values() {
    assert_eq!(total_variation(&[0.5, 0.5], &[0.25, 0.25, 0.5]), 0.5);
    let distance = v_distance(&[0.5, 0.5], &[0.25, 0.75], |state| [1.0, 1000.0][state]);
    assert_relative_eq!(distance.ln(), 1000.0 + 0.25f64.ln(), max_relative = 1e-15);
}

#[test]
fn mixing_times_match_plain_stepping() {
    for chain in [
        dense([[1.0]]),
        dense([[0.5; 2]; 2]),
        random(30, 0, 1),
        random(60, 2, 2),
        ladder(25, |_| 0.5),
    ] {
        let exact = by_stepping(&chain);
        assert_eq!(
            mixing_time(&chain),
            MixingTime {
                steps: exact,
                exact: true,
                period: 1
            }
        );
        let certificate = Doeblin::new(&chain, &Distribution::point(0))
            .unwrap()
            .default_ergodicity()
            .unwrap();
        assert!(certificate.mixing().mixing_time_bound(1.0, 0.25).value() >= exact);
    }
}

#[test]
fn a_small_budget_gives_a_lower_bound_that_says_so() {
    let chain = random(200, 1, 3);
    let bound = |budget| {
        chain
            .mixing_time_within(&Distribution::point(0), 0.25, budget)
            .unwrap()
    };
    let exact = by_stepping(&chain);
    assert!(!bound(1e8).exact && (0.5 * exact..=exact).contains(&bound(1e8).steps));
    assert_eq!(bound(1e3).to_string(), "at least 2 steps");
}

#[test]
fn astronomical_times_are_exact_too() {
    let time = mixing_time(&dense([[1.0, 1e-17], [2e-17, 1.0]]));
    assert_relative_eq!(time.steps, (8.0f64 / 3.0).ln() / 3e-17, max_relative = 1e-9);
    assert_eq!(time.to_string(), "3.3e16 steps");
}

#[test]
fn a_periodic_chain_is_timed_as_a_lazy_one() {
    let flip = dense([[0.0, 1.0], [1.0, 0.0]]);
    assert_eq!(
        mixing_time(&flip).to_string(),
        "1 step once made lazy (it has period 2)"
    );
    assert!(flip.mixing_time(&Distribution::point(0), 0.0).is_err());
}
