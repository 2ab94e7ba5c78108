//! Random reward processes, in a form that the peers can read.

use anyhow::Result;
use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::StandardNormal;
use serde::Serialize;
use surestep_markov::{Distribution, Edge, FiniteChain, Rng, Target};
use surestep_sa::source::{RankOneChain, RankOneEdge, StartedChain};
use surestep_sa::{FeatureTable, Lsa, TraceRule};

pub const SUCCESSORS: usize = 4;

pub fn normal(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

pub fn random_law(size: usize, rng: &mut Rng) -> Vec<f64> {
    let weights: Vec<f64> = (0..size).map(|_| rng.random_range(0.1..1.0)).collect();
    let sum: f64 = weights.iter().sum();
    weights.iter().map(|weight| weight / sum).collect()
}

/// TD(0) from the state 0, with one row for each state in every table.
#[derive(Serialize)]
pub struct Process {
    pub successors: Vec<Vec<usize>>,
    pub probabilities: Vec<Vec<f64>>,
    pub rewards: Vec<Vec<f64>>,
    pub features: Vec<Vec<f64>>,
    pub discount: f64,
}

impl Process {
    /// The edges are a union of permutations, which lets NumPy batch them with no padding.
    pub fn random(states: usize, dimension: usize, rng: &mut Rng) -> Self {
        let shuffled = |_| {
            let mut order: Vec<usize> = (0..states).collect();
            order.shuffle(rng);
            order
        };
        let orders: Vec<Vec<usize>> = (0..SUCCESSORS).map(shuffled).collect();
        let mut table = |columns: usize, scale: f64| {
            (0..states)
                .map(|_| (0..columns).map(|_| scale * normal(rng)).collect())
                .collect()
        };
        Self {
            successors: (0..states)
                .map(|state| orders.iter().map(|order| order[state]).collect())
                .collect(),
            rewards: table(SUCCESSORS, 1.0),
            features: table(dimension, (dimension as f64).sqrt().recip()),
            probabilities: (0..states).map(|_| random_law(SUCCESSORS, rng)).collect(),
            discount: 0.9,
        }
    }

    /// The state that each edge leaves, and its place among those of that state.
    pub fn edges(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        (0..self.successors.len()).flat_map(|from| (0..SUCCESSORS).map(move |k| (from, k)))
    }

    pub fn chain(&self) -> Result<FiniteChain> {
        let edges = self.edges().map(|(from, k)| Edge {
            from,
            to: Target::State(self.successors[from][k]),
            probability: self.probabilities[from][k],
        });
        let states = self.successors.len();
        Ok(FiniteChain::new(states, edges.collect(), Vec::new())?)
    }

    pub fn lsa(&self) -> Result<Lsa> {
        let datum = |(from, k): (usize, usize)| RankOneEdge {
            row: from as u32,
            next_row: Some(self.successors[from][k] as u32),
            reward: self.rewards[from][k],
            weight: 1.0,
        };
        let data = self.edges().map(datum).collect();
        let chain = StartedChain::new(self.chain()?, Some(Distribution::point(0)))?;
        let features = FeatureTable::from_rows(self.features[0].len(), self.features.concat())?;
        let source = RankOneChain::new(chain, data, features, self.discount, TraceRule::NONE)?;
        Ok(Lsa::finite(source, None)?)
    }
}
