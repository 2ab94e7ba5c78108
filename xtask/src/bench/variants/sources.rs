//! Random sources of each kind and size.

use anyhow::Result;
use rand::RngExt;
use rand_distr::StandardNormal;
use surestep_fixtures::ring;
use surestep_linalg::Matrix;
use surestep_markov::{Edge, Rng, Target};
use surestep_sa::source::{Autoregression, SignalModel};
use surestep_sa::source::{DenseChain, RankOneChain, RankOneEdge, Sequence, StartedChain};
use surestep_sa::{FeatureTable, Source, TraceRule};

const DISCOUNT: f64 = 0.9;

#[derive(Clone, Copy)]
pub struct Td {
    pub states: usize,
    pub successors: usize,
    pub features: Features,
    pub lambda: f64,
    pub length: Option<usize>,
    /// With importance weights, and a restart at any state about every 50 steps.
    pub off_policy: bool,
}

#[derive(Clone, Copy)]
pub enum Features {
    Dense(usize),
    Tabular,
    /// This many tilings of 128 tiles.
    Tiles(usize),
}

/// LMS or NLMS on an autoregression. It predicts its input, unless it `identifies` a noisy system.
pub fn filter(taps: usize, identifies: bool, normalised: bool, rng: &mut Rng) -> Result<Source> {
    let input = Autoregression::new(vec![0.9], 0.19)?;
    let model = match identifies {
        true => SignalModel::identifier(input, normals(taps, 1, rng)).noise_variance(0.1),
        false => SignalModel::predictor(input),
    };
    let epsilon = normalised.then_some(0.01);
    Ok(model.epsilon(epsilon).build(taps)?.into())
}

impl Td {
    pub fn source(self, rng: &mut Rng) -> Result<Source> {
        let restart = if self.off_policy { 0.02 } else { 0.0 };
        let chain = StartedChain::new(ring(self.states, self.successors, restart, rng), None)?;
        let datum = |edge: &Edge| RankOneEdge {
            row: edge.from as u32,
            next_row: if let Target::State(to) = edge.to {
                Some(to as u32)
            } else {
                None
            },
            reward: rng.sample(StandardNormal),
            weight: if self.off_policy {
                rng.random_range(0.5..1.5)
            } else {
                1.0
            },
        };
        let data = chain.kernel().edges().iter().map(datum).collect();
        let features = match self.features {
            Features::Dense(dimension) => {
                FeatureTable::from_rows(dimension, normals(dimension, self.states, rng))?
            }
            Features::Tabular => FeatureTable::one_hot(self.states),
            Features::Tiles(tilings) => {
                let mut values = vec![0.0; self.states * tilings * 128];
                values
                    .chunks_mut(128)
                    .for_each(|tiling| tiling[rng.random_range(0..128)] = 1.0);
                FeatureTable::from_rows(tilings * 128, values)?
            }
        };
        let trace = TraceRule::new(self.lambda * DISCOUNT, self.length)?;
        Ok(RankOneChain::new(chain, data, features, DISCOUNT, trace)?.into())
    }
}

/// Vectors of about unit length, one after the other.
fn normals(dimension: usize, count: usize, rng: &mut Rng) -> Vec<f64> {
    let scale = (dimension as f64).sqrt().recip();
    (0..dimension * count)
        .map(|_| scale * rng.sample::<f64, _>(StandardNormal))
        .collect()
}

pub fn matrices(states: usize, dimension: usize, rng: &mut Rng) -> Result<Source> {
    let mut matrix = |_| {
        let entries = normals(dimension, dimension, rng);
        Matrix::from_fn(dimension, dimension, |i, j| {
            f64::from(i == j) + entries[i * dimension + j]
        })
    };
    let matrices = (0..states).map(&mut matrix).collect();
    let vectors = (0..states).map(|_| normals(dimension, 1, rng)).collect();
    let chain = StartedChain::new(ring(states, states, 0.0, rng), None)?;
    Ok(DenseChain::new(chain, matrices, vectors)?.into())
}

/// White noise, resampled in blocks of 200 windows on average.
pub fn recording(samples: usize, taps: usize, rng: &mut Rng) -> Result<Source> {
    let series = normals(1, samples + taps, rng);
    // The table lists the newest window first.
    let datum = |row: usize| RankOneEdge {
        row: row as u32,
        next_row: None,
        reward: series[row + taps],
        weight: 1.0,
    };
    let data = Sequence::new((0..samples).rev().map(datum).collect(), vec![samples])?;
    let windows = FeatureTable::sliding(taps, series)?.into();
    Ok(data
        .replay(Some(200.0), windows, 0.0, TraceRule::NONE)?
        .into())
}
