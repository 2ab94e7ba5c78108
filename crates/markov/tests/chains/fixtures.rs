//! Chains that several tests share.

use rand::RngExt;
use surestep_markov::{Distribution, Edge, FiniteChain, Target, stream};

pub fn edge(from: usize, to: usize, probability: f64) -> Edge {
    Edge {
        from,
        to: Target::State(to),
        probability,
    }
}

pub fn restart(from: usize, restart: usize, probability: f64) -> Edge {
    Edge {
        from,
        to: Target::Restart(restart),
        probability,
    }
}

pub fn dense<const N: usize>(rows: [[f64; N]; N]) -> FiniteChain {
    let matrix = surestep_linalg::Matrix::from_fn(N, N, |x, y| rows[x][y]);
    FiniteChain::from_matrix(matrix.as_ref()).unwrap()
}

/// The chain whose rows are proportional to the edges' weights.
pub fn normalised(states: usize, mut edges: Vec<Edge>, restarts: Vec<Distribution>) -> FiniteChain {
    let mut sums = vec![0.0; states];
    edges
        .iter()
        .for_each(|edge| sums[edge.from] += edge.probability);
    edges
        .iter_mut()
        .for_each(|edge| edge.probability /= sums[edge.from]);
    FiniteChain::new(states, edges, restarts).unwrap()
}

/// A random walk on a weighted graph, whose stationary law is proportional to the degrees.
pub fn reversible(
    states: usize,
    links: impl IntoIterator<Item = (usize, usize, f64)>,
) -> (FiniteChain, Vec<f64>) {
    let edges: Vec<Edge> = links
        .into_iter()
        .flat_map(|(x, y, w)| [edge(x, y, w), edge(y, x, w)])
        .collect();
    let mut law = vec![0.0; states];
    edges
        .iter()
        .for_each(|edge| law[edge.from] += edge.probability);
    let total: f64 = law.iter().sum();
    (
        normalised(states, edges, vec![]),
        law.iter().map(|degree| degree / total).collect(),
    )
}

/// An irreducible chain: a cycle, `degree` random edges per state, and some restarts.
pub fn random(states: usize, degree: usize, seed: u64) -> FiniteChain {
    let mut rng = stream(seed, 0);
    let mut edges = Vec::new();
    for from in (0..states).rev() {
        edges.push(edge(from, (from + 1) % states, 0.5));
        for _ in 0..degree {
            edges.push(edge(from, rng.random_range(0..states), rng.random()));
        }
        if from % 7 == 3 {
            edges.push(restart(from, from % 2, rng.random()));
        }
    }
    let sparse = Distribution::new([(0, 1.0), (states / 2, 2.0)]).unwrap();
    normalised(states, edges, vec![Distribution::uniform(states), sparse])
}

/// A birth and death chain that steps up with probability `up(state)`, and else down.
pub fn ladder(states: usize, up: impl Fn(usize) -> f64) -> FiniteChain {
    let row = |x: usize| {
        [
            edge(x, (x + 1).min(states - 1), up(x)),
            edge(x, x.saturating_sub(1), 1.0 - up(x)),
        ]
    };
    FiniteChain::new(states, (0..states).flat_map(row).collect(), vec![]).unwrap()
}

pub fn stationary(chain: &FiniteChain) -> Vec<f64> {
    chain.stationary(&Distribution::point(0)).unwrap()
}

#[track_caller]
pub fn assert_entrywise(found: &[f64], expected: &[f64], relative: f64) {
    assert_eq!(found.len(), expected.len());
    for (state, (found, expected)) in found.iter().zip(expected).enumerate() {
        let close = (found - expected).abs() <= relative * expected.abs() + 1e-290;
        assert!(close, "state {state}: {found:e}, not {expected:e}");
    }
}
