//! The simulator from outside: closed forms, reproducibility, shards and bad input.

mod answers;
mod filters;
mod options;
mod recordings;
mod rules;
mod shards;

use surestep_linalg::{Matrix, from_rows};
use surestep_markov::{Distribution, Edge, FiniteChain, Target};
use surestep_sa::source::{DenseChain, RankOneChain, RankOneEdge, StartedChain};
use surestep_sa::{FeatureTable, Lsa, Schedule, TraceRule};

fn constant(step: f64) -> Vec<Schedule> {
    vec![Schedule::constant(step).unwrap()]
}

/// `θ += α·(b[Z] − a[Z]·θ)` on two states, from the first.
fn scalar(switch: f64, a: [f64; 2], b: [f64; 2], theta0: f64) -> Lsa {
    let transition = from_rows(&[vec![1.0 - switch, switch], vec![switch, 1.0 - switch]]).unwrap();
    let kernel = FiniteChain::from_matrix(transition.as_ref()).unwrap();
    let chain = StartedChain::new(kernel, Some(Distribution::point(0))).unwrap();
    let source = DenseChain::new(
        chain,
        a.map(|a| Matrix::full(1, 1, a)).into(),
        b.map(|b| vec![b]).into(),
    );
    Lsa::finite(source.unwrap(), Some(vec![theta0])).unwrap()
}

/// Tabular TD(0) from the state 0, on edges `(from, to, probability, reward)`.
fn tabular(states: usize, rows: &[(usize, Target, f64, f64)], restart: Distribution) -> Lsa {
    let edges = rows.iter().map(|&(from, to, probability, _)| Edge {
        from,
        to,
        probability,
    });
    let datum = |&(from, to, _, reward): &(usize, Target, f64, f64)| {
        let next_row = if let Target::State(to) = to {
            Some(to as u32)
        } else {
            None
        };
        RankOneEdge {
            row: from as u32,
            next_row,
            reward,
            weight: 1.0,
        }
    };
    let kernel = FiniteChain::new(states, edges.collect(), vec![restart]).unwrap();
    let chain = StartedChain::new(kernel, Some(Distribution::point(0))).unwrap();
    let data = rows.iter().map(datum).collect();
    let source = RankOneChain::new(
        chain,
        data,
        FeatureTable::one_hot(states),
        0.5,
        TraceRule::NONE,
    );
    Lsa::finite(source.unwrap(), None).unwrap()
}
