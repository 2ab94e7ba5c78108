//! Seeded problems, and their moment operators as plain Kronecker products.

use rand::RngExt;
use rand_distr::StandardNormal;
use surestep_linalg::{Matrix, combine, from_rows, identity, kronecker, spectral_radius};
use surestep_markov::{Distribution, Edge, FiniteChain, Rng, Target, stream};
use surestep_moments::limits::{self, CriticalStep, Limits, Options, Wanted};
use surestep_sa::source::{DenseChain, RankOneChain, RankOneEdge, StartedChain};
use surestep_sa::{EdgeModel, Estimate, FeatureTable, Lsa, TraceRule};

pub fn model(lsa: &Lsa) -> EdgeModel {
    lsa.edge_model(100_000).unwrap()
}

fn normal(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

pub fn dense(transition: &[Vec<f64>], matrices: Vec<Matrix>, start: Option<usize>) -> Lsa {
    let kernel = FiniteChain::from_matrix(from_rows(transition).unwrap().as_ref()).unwrap();
    let chain = StartedChain::new(kernel, start.map(Distribution::point)).unwrap();
    let d = matrices[0].nrows();
    let vectors = (0..matrices.len())
        .map(|x| (0..d).map(|i| ((3 * x + i) as f64).cos()).collect())
        .collect();
    Lsa::finite(
        DenseChain::new(chain, matrices, vectors).unwrap(),
        Some(vec![1.0; d]),
    )
    .unwrap()
}

pub fn random_dense(seed: u64, states: usize, d: usize) -> Lsa {
    let rng = &mut stream(seed, 0);
    let mut row = || {
        let weights: Vec<f64> = (0..states).map(|_| normal(rng).powi(4) + 0.01).collect();
        weights
            .iter()
            .map(|weight| weight / weights.iter().sum::<f64>())
            .collect()
    };
    let transition: Vec<Vec<f64>> = (0..states).map(|_| row()).collect();
    let spread = 0.5 / (d as f64).sqrt();
    let matrices =
        (0..states).map(|_| Matrix::from_fn(d, d, |i, j| f64::from(i == j) + spread * normal(rng)));
    dense(&transition, matrices.collect(), Some(0))
}

/// TD on a graph of `(from, to, probability)`, where `None` ends the episode at state 0.
pub fn td(
    moves: &[(usize, Option<usize>, f64)],
    features: FeatureTable,
    discount: f64,
    trace: TraceRule,
) -> Lsa {
    off_policy(moves, &vec![1.0; moves.len()], features, discount, trace)
}

/// The same, with an importance ratio for each move.
pub fn off_policy(
    moves: &[(usize, Option<usize>, f64)],
    weights: &[f64],
    features: FeatureTable,
    discount: f64,
    trace: TraceRule,
) -> Lsa {
    let edge = |&(from, to, probability): &(usize, Option<usize>, f64)| Edge {
        from,
        to: to.map_or(Target::Restart(0), Target::State),
        probability,
    };
    let datum = |(&(from, to, _), &weight): (&(usize, Option<usize>, f64), &f64)| RankOneEdge {
        row: from as u32,
        next_row: to.map(|to| to as u32),
        reward: (from as f64).cos(),
        weight,
    };
    let start = Distribution::point(0);
    let kernel = FiniteChain::new(
        features.rows(),
        moves.iter().map(edge).collect(),
        vec![start.clone()],
    )
    .unwrap();
    let chain = StartedChain::new(kernel, Some(start)).unwrap();
    let source = RankOneChain::new(
        chain,
        moves.iter().zip(weights).map(datum).collect(),
        features,
        discount,
        trace,
    );
    Lsa::finite(source.unwrap(), None).unwrap()
}

/// Only the transient state 0, which is left with this `chance`, updates the second coordinate.
/// The other two states read it.
pub fn frozen_dense(chance: f64) -> Lsa {
    let matrices = [
        [[0.5, 0.4], [-0.3, 2.0]],
        [[1.0, 0.7], [0.0, 0.0]],
        [[3.0, -0.2], [0.0, 0.0]],
    ];
    let transition = [
        [1.0 - chance, chance, 0.0],
        [0.0, 0.7, 0.3],
        [0.0, 0.5, 0.5],
    ];
    let kernel = FiniteChain::from_matrix(from_rows(&transition.map(Vec::from)).unwrap().as_ref());
    let source = DenseChain::new(
        StartedChain::new(kernel.unwrap(), Some(Distribution::point(0))).unwrap(),
        matrices
            .map(|a| from_rows(&a.map(Vec::from)).unwrap())
            .into(),
        vec![vec![1.0, 1.0], vec![1.0, 0.0], vec![0.0, 0.0]],
    );
    Lsa::finite(source.unwrap(), None).unwrap()
}

pub fn random_features(seed: u64, states: usize, d: usize) -> FeatureTable {
    let rng = &mut stream(seed, 1);
    FeatureTable::from_rows(
        d,
        (0..states * d)
            .map(|_| normal(rng) / (d as f64).sqrt())
            .collect(),
    )
    .unwrap()
}

/// Each state leads to the next, to two others, and rarely to the end of the episode.
pub fn random_moves(seed: u64, states: usize) -> Vec<(usize, Option<usize>, f64)> {
    let rng = &mut stream(seed, 2);
    let row = |from: usize| {
        let [near, far] = [(); 2].map(|()| Some(rng.random_range(0..states)));
        [
            (from, Some((from + 1) % states), 0.4),
            (from, near, 0.3),
            (from, far, 0.25),
            (from, None, 0.05),
        ]
    };
    (0..states).flat_map(row).collect()
}

pub fn random_td(seed: u64, states: usize, d: usize) -> Lsa {
    td(
        &random_moves(seed, states),
        random_features(seed, states, d),
        0.9,
        TraceRule::NONE,
    )
}

pub fn random_tabular(seed: u64, states: usize) -> Lsa {
    td(
        &random_moves(seed, states),
        FeatureTable::one_hot(states),
        0.9,
        TraceRule::NONE,
    )
}

/// The forward map of the moments of this order.
pub fn forward_matrix(model: &EdgeModel, step: f64, order: u32) -> Matrix {
    let (chain, d) = (model.chain().kernel(), model.dimension());
    let block = d.pow(order);
    let mut out = Matrix::zeros(chain.states() * block, chain.states() * block);
    for (index, edge) in chain.edges().iter().enumerate() {
        let factor = combine(
            1.0,
            identity(d).as_ref(),
            -step,
            model.dense_edge(index).0.as_ref(),
        );
        let power = (1..order).fold(factor.clone(), |power, _| {
            kronecker(power.as_ref(), factor.as_ref())
        });
        let targets = match edge.to {
            Target::State(state) => Distribution::point(state),
            Target::Restart(restart) => chain.restarts()[restart].clone(),
        };
        for (to, share) in targets.iter() {
            let corner = out
                .as_mut()
                .submatrix_mut(to * block, edge.from * block, block, block);
            surestep_linalg::add_scaled(corner, edge.probability * share, power.as_ref());
        }
    }
    out
}

pub fn radius(model: &EdgeModel, step: f64, order: u32) -> f64 {
    spectral_radius(forward_matrix(model, step, order).as_ref()).unwrap()
}

pub fn scalar(transition: &[[f64; 2]; 2], values: [f64; 2], start: Option<usize>) -> Lsa {
    let matrices = values.map(|value| Matrix::from_fn(1, 1, |_, _| value));
    dense(&transition.map(Vec::from), matrices.into(), start)
}

/// The limits that are `wanted`, within `budget`.
pub fn find(lsa: &Lsa, wanted: Wanted, budget: f64, seed: u64) -> Limits {
    limits::find(
        lsa,
        &Options {
            wanted,
            budget,
            seed,
            ..Options::default()
        },
        &|_, _| (),
    )
    .unwrap()
}

pub const SOLVED: Wanted = Wanted {
    almost_sure: false,
    ..Wanted::ALL
};

pub const SQUARE: Wanted = Wanted {
    mean_square: true,
    ..Wanted::NONE
};

/// With no memory to solve in, every limit is simulated.
pub fn simulated(lsa: &Lsa, wanted: Wanted, budget: f64, seed: u64) -> Limits {
    limits::find(
        lsa,
        &Options {
            wanted,
            budget,
            seed,
            memory: 1.0,
        },
        &|_, _| (),
    )
    .unwrap()
}

pub fn interval(limit: Option<CriticalStep>) -> Estimate {
    let Some(CriticalStep::Estimated(estimate)) = limit else {
        panic!("{limit:?} is no estimate")
    };
    estimate
}
