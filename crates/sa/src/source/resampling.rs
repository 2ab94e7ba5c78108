use std::sync::Arc;

use surestep_markov::{ChainError, Distribution, Edge, FiniteChain, Target};

use super::finite::StartedChain;
use super::rank_one_edge::RankOneEdge;
use crate::Error;
use crate::check::{check_limit, check_range};

/// A chain, and the datum of each of its edges.
pub(super) type Tables = (StartedChain, Arc<Vec<RankOneEdge>>);

/// How [`Sequence::replay`](super::Sequence::replay) goes through its observations. It says all that
/// the chain's tables say, in an eighth of their memory.
#[derive(Clone, Debug)]
pub struct Resampling {
    data: Arc<Vec<RankOneEdge>>,
    /// Where each episode begins, and where the last ends.
    bounds: Vec<usize>,
    jump: Option<f64>,
    breaks: usize,
}

impl Resampling {
    pub(super) fn new(
        data: Arc<Vec<RankOneEdge>>,
        bounds: Vec<usize>,
        block: Option<f64>,
    ) -> Result<Self, Error> {
        let checked = block.map(|block| check_range("block", block, "at least 1", block >= 1.0));
        let is_break = |pair: &&[RankOneEdge]| pair[0].row.abs_diff(pair[1].row) != 1;
        let resampling = Self {
            jump: checked.transpose()?.map(f64::recip),
            breaks: data.windows(2).filter(is_break).count(),
            data,
            bounds,
        };
        let size = resampling.edges().max(resampling.data.len() + 2);
        check_limit("the size of the chain", size, FiniteChain::MAX_SIZE)?;
        Ok(resampling)
    }

    /// The observation of each state.
    pub fn data(&self) -> &[RankOneEdge] {
        &self.data
    }

    /// The number of episodes.
    pub fn episodes(&self) -> usize {
        self.bounds.len() - 1
    }

    /// The probability that a step jumps to a random observation, if the replay is in blocks.
    pub fn jump(&self) -> Option<f64> {
        self.jump
    }

    /// How often an observation's row of features is not next to the last one's, as after a gap in a
    /// recording.
    pub fn breaks(&self) -> usize {
        self.breaks
    }

    /// The number of the chain's edges.
    pub(super) fn edges(&self) -> usize {
        self.data.len() * (1 + usize::from(self.jump.is_some()))
    }

    pub(super) fn tables(&self) -> Result<Tables, ChainError> {
        let size = self.data.len();
        let mut edges = Vec::with_capacity(self.edges());
        for episode in self.bounds.windows(2) {
            for from in episode[0]..episode[1] {
                let to = if from + 1 < episode[1] {
                    Target::State(from + 1)
                } else {
                    Target::Restart(0)
                };
                edges.push(Edge {
                    from,
                    to,
                    probability: 1.0 - self.jump.unwrap_or(0.0),
                });
                edges.extend(self.jump.map(|probability| Edge {
                    from,
                    to: Target::Restart(1),
                    probability,
                }));
            }
        }
        let starts = self.bounds[..self.episodes()].iter();
        let mut restarts = vec![Distribution::new(starts.map(|&start| (start, 1.0)))?];
        restarts.extend(self.jump.map(|_| Distribution::uniform(size)));
        let start = restarts[restarts.len() - 1].clone();
        let kernel = FiniteChain::new(size, edges, restarts)?;
        let chain = StartedChain::irreducible(kernel, start, vec![(size as f64).recip(); size]);
        let data = match self.jump {
            Some(_) => Arc::new(self.data.iter().flat_map(|&datum| [datum; 2]).collect()),
            None => self.data.clone(),
        };
        Ok((chain, data))
    }
}
