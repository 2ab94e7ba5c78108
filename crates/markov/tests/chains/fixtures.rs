//! Chains and checks that several tests share.

use rand::RngExt;
use surestep_linalg::{Matrix, identity, product};
use surestep_markov::{Distribution, Drift, Edge, FiniteChain, Target, stream};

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
    FiniteChain::from_matrix(matrix(rows).as_ref()).unwrap()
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

pub fn matrix<const N: usize>(rows: [[f64; N]; N]) -> Matrix {
    Matrix::from_fn(N, N, |x, y| rows[x][y])
}

/// `P^steps`, by plain dense products.
pub fn power(chain: &FiniteChain, steps: usize) -> Matrix {
    let transition = chain.to_matrix();
    (0..steps).fold(identity(chain.states()), |power, _| {
        product(power.as_ref(), transition.as_ref())
    })
}

/// The logarithm of the integral of `exp(ln_f)`, by Simpson's rule on 4,000 intervals.
pub fn ln_integral(low: f64, high: f64, ln_f: impl Fn(f64) -> f64) -> f64 {
    let width = (high - low) / 4000.0;
    let values: Vec<f64> = (0..=4000)
        .map(|i| ln_f(low + f64::from(i) * width))
        .collect();
    let top = values.iter().copied().fold(f64::MIN, f64::max);
    let weight = |i: usize| {
        if i.is_multiple_of(4000) {
            1.0
        } else {
            [2.0, 4.0][i % 2]
        }
    };
    let sum: f64 = values
        .iter()
        .enumerate()
        .map(|(i, value)| weight(i) * (value - top).exp())
        .sum();
    top + (sum * width / 3.0).ln()
}

pub fn ln_normal(x: f64, mean: f64, variance: f64) -> f64 {
    -0.5 * ((x - mean).powi(2) / variance + (std::f64::consts::TAU * variance).ln())
}

/// Points from the centre to `±far`, dense near both.
pub fn grid(far: f64) -> impl Iterator<Item = f64> + Clone {
    let near = (0..60).map(|i| f64::from(i) * 0.25);
    let tail = (0..=40).map(move |i| 15.0 * (far / 15.0).powf(f64::from(i) / 40.0));
    near.chain(tail).flat_map(|x| [x, -x])
}

/// Whether (4) holds, up to quadrature error, at each pair `(W, ln PV)`. Written out from the paper.
pub fn drift_holds(drift: &Drift, rate: f64, points: &[(f64, f64)]) -> bool {
    points.iter().all(|&(w, ln_next)| {
        let bound = if w > drift.level() {
            w - rate * w.powf(drift.exponent())
        } else {
            drift.bound().ln()
        };
        ln_next <= bound + 1e-8
    })
}

/// Asserts that a frequency is within five standard errors: a false alarm has probability 6e-7.
#[track_caller]
pub fn assert_frequency(count: usize, draws: usize, probability: f64) {
    let mean = draws as f64 * probability;
    let deviation = (mean * (1.0 - probability)).sqrt();
    assert!(
        (count as f64 - mean).abs() <= 5.0 * deviation + 1e-6,
        "{count} of {draws}, not {mean:.1}"
    );
}
