use rand::RngExt;
use surestep_linalg::{Matrix, from_rows};
use surestep_markov::{Distribution, Edge, FiniteChain, Rng, Target, stream};
use surestep_sa::source::{DenseChain, RankOneChain, RankOneEdge, StartedChain};
use surestep_sa::{FeatureTable, Lsa, TraceRule};

pub fn uniforms(count: usize, rng: &mut Rng) -> Vec<f64> {
    (0..count).map(|_| rng.random_range(-1.0..1.0)).collect()
}

pub fn chain(transition: &[Vec<f64>]) -> StartedChain {
    let kernel = FiniteChain::from_matrix(from_rows(transition).unwrap().as_ref()).unwrap();
    StartedChain::new(kernel, Some(Distribution::point(0))).unwrap()
}

/// A scalar LSA on a chain that starts in state 0.
pub fn scalar(transition: &[Vec<f64>], a: &[f64], b: &[f64]) -> Lsa {
    let matrices = a.iter().map(|&a| Matrix::full(1, 1, a)).collect();
    let vectors = b.iter().map(|&b| vec![b]).collect();
    Lsa::finite(
        DenseChain::new(chain(transition), matrices, vectors).unwrap(),
        None,
    )
    .unwrap()
}

/// Two states with 3 × 3 matrices that neither commute nor are symmetric.
pub fn random_dense(seed: u64) -> Lsa {
    let rng = &mut stream(seed, 0);
    let mut matrix =
        || Matrix::from_fn(3, 3, |i, j| f64::from(i == j) + rng.random_range(-0.5..0.5));
    let matrices = vec![matrix(), matrix()];
    let vectors = vec![uniforms(3, rng), uniforms(3, rng)];
    let source = DenseChain::new(chain(&[vec![0.7, 0.3], vec![0.4, 0.6]]), matrices, vectors);
    Lsa::finite(source.unwrap(), Some(uniforms(3, rng))).unwrap()
}

/// Off-policy episodic TD on three states, with a weight of zero on one edge.
pub fn random_td(seed: u64, features: Option<usize>, trace: TraceRule) -> RankOneChain {
    let rng = &mut stream(seed, 0);
    let mut edges = Vec::new();
    let mut data = Vec::new();
    for from in 0..3 {
        let moves = [
            (Some((from + 1) % 3), 0.5),
            (Some(rng.random_range(0..3)), 0.3),
            (None, 0.2),
        ];
        for (to, probability) in moves {
            let weight = if edges.len() == 4 {
                0.0
            } else {
                rng.random_range(0.7..1.3)
            };
            edges.push(Edge {
                from,
                to: to.map_or(Target::Restart(0), Target::State),
                probability,
            });
            let next_row = to.map(|to| to as u32);
            data.push(RankOneEdge {
                row: from as u32,
                next_row,
                reward: rng.random(),
                weight,
            });
        }
    }
    let start = Distribution::new([(0, 0.75), (2, 0.25)]).unwrap();
    let kernel = FiniteChain::new(3, edges, vec![start.clone()]).unwrap();
    let table = features.map_or(FeatureTable::one_hot(3), |d| {
        FeatureTable::from_rows(d, uniforms(3 * d, rng)).unwrap()
    });
    RankOneChain::new(
        StartedChain::new(kernel, Some(start)).unwrap(),
        data,
        table,
        0.9,
        trace,
    )
    .unwrap()
}

/// On-policy TD(0) with the reward 1 on every edge.
pub fn td(transition: &[Vec<f64>], features: FeatureTable, discount: f64) -> RankOneChain {
    let chain = chain(transition);
    let datum = |edge: &Edge| {
        let Target::State(to) = edge.to else {
            unreachable!()
        };
        RankOneEdge {
            row: edge.from as u32,
            next_row: Some(to as u32),
            reward: 1.0,
            weight: 1.0,
        }
    };
    let data = chain.kernel().edges().iter().map(datum).collect();
    RankOneChain::new(chain, data, features, discount, TraceRule::NONE).unwrap()
}

pub fn entries(matrix: &Matrix) -> Vec<f64> {
    (0..matrix.ncols())
        .flat_map(|j| matrix.col_as_slice(j).to_vec())
        .collect()
}
