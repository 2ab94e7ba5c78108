//! Simulation against prediction, on generated problems.
//!
//! Each of the 192 comparisons allows 5 standard errors of 4,000 replicas. With the skew of a
//! squared error, all of them together raise a false alarm on about one seed in a thousand.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::RngExt;
use surestep_markov::{Distribution, Edge, FiniteChain, Target, stream};
use surestep_moments::limits::mean_square;
use surestep_sa::source::{RankOneChain, RankOneEdge, StartedChain};
use surestep_sa::{FeatureTable, Lsa, TraceRule};
use surestep_sim::Simulation;

use crate::problems::{last, polynomial, with_loss};
use surestep_fixtures::{model, random_dense, random_features, random_moves};

/// Episodic TD with a start of two states, and importance weights within `spread` of 1.
fn weighted_td(seed: u64, features: FeatureTable, trace_length: usize, spread: f64) -> Lsa {
    let rng = &mut stream(seed, 9);
    let states = features.rows();
    let mut edges = Vec::new();
    let mut data = Vec::new();
    for (from, to, probability) in random_moves(seed, states) {
        edges.push(Edge {
            from,
            to: to.map_or(Target::Restart(0), Target::State),
            probability,
        });
        let reward = rng.random_range(-1.0..1.0);
        let weight = 1.0 + spread * rng.random_range(-1.0..1.0);
        data.push(RankOneEdge {
            row: from as u32,
            next_row: to.map(|to| to as u32),
            reward,
            weight,
        });
    }
    let start = Distribution::new([(0, 0.7), (states - 1, 0.3)]).unwrap();
    let kernel = FiniteChain::new(states, edges, vec![start.clone()]).unwrap();
    let chain = StartedChain::new(kernel, Some(start)).unwrap();
    let trace = TraceRule::new(0.5, Some(trace_length)).unwrap();
    Lsa::finite(
        RankOneChain::new(chain, data, features, 0.7, trace).unwrap(),
        None,
    )
    .unwrap()
}

fn problems() -> impl Strategy<Value = Lsa> {
    let dense = (any::<u64>(), 2..6usize, 1..5usize)
        .prop_map(|(seed, states, d)| random_dense(seed, states, d));
    let td = (any::<u64>(), 3..7usize, 0..4usize, 1..4usize, any::<bool>()).prop_map(
        |(seed, states, d, trace_length, weighted)| {
            let features = if d == 0 {
                FeatureTable::one_hot(states)
            } else {
                random_features(seed, states, d)
            };
            weighted_td(
                seed,
                features,
                trace_length,
                if weighted { 0.3 } else { 0.0 },
            )
        },
    );
    prop_oneof![1 => dense, 3 => td].prop_map(with_loss)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(5), failure_persistence: None, max_shrink_iters: 0, ..ProptestConfig::default() })]

    #[test]
    fn simulation_agrees_with_prediction(lsa in problems(), share in 0.02..0.25, power in prop_oneof![Just(0.0), 0.3..1.0], steps in 5..300u64) {
        let model = model(&lsa);
        let limit = mean_square(&model).unwrap();
        prop_assume!(limit > 0.0);
        let schedule = polynomial(share * limit * 20f64.powf(power), 19.0, power);
        let point = last(&model, &schedule, steps);
        let summary = Simulation::new(&lsa, vec![schedule], steps).replicas(0..4000).run().unwrap().summaries().remove(0);
        for (exact, simulated) in [
            (point.mse, summary.error),
            (point.averaged_mse, summary.averaged_error),
            (point.loss.unwrap().total, summary.loss.unwrap()),
            (point.averaged_loss.unwrap(), summary.averaged_loss.unwrap()),
        ] {
            prop_assert!((simulated.mean - exact).abs() <= 5.0 * simulated.standard_error, "{exact} against {simulated:?}");
        }
    }
}
