use std::ops::Range;
use std::sync::Arc;

use rand::RngExt;
use rand_distr::Exp1;
use surestep_markov::{Distribution, Edge, FiniteChain, Rng, Target};

use crate::Error;
use crate::check::{check_limit, check_range, check_size};
use crate::outer_sum::{OuterSum, UpdateSum};
use crate::source::{RankOneChain, RankOneEdge, StartedChain};
use crate::{FeatureTable, Lsa, MAX_DENSE_DIMENSION, Span, Trace, TraceRule};

/// A bootstrap with fewer independent pieces than this says little about the spread.
const FEWEST_PIECES: usize = 10;

/// Recorded observations in their order, divided into episodes. A recording is one episode.
#[derive(Clone, Debug)]
pub struct Sequence {
    data: Vec<RankOneEdge>,
    /// Where each episode begins, and where the last ends.
    bounds: Vec<usize>,
}

impl Sequence {
    /// `ends` holds the index just past each episode, in increasing order. No episode is empty.
    pub fn new(data: Vec<RankOneEdge>, ends: Vec<usize>) -> Result<Self, Error> {
        check_range(
            "the number of observations",
            data.len() as f64,
            "positive",
            !data.is_empty(),
        )?;
        check_size(
            "the end of the last episode",
            ends.last().copied().unwrap_or(0),
            data.len(),
        )?;
        let bounds = [&[0], &ends[..]].concat();
        for pair in bounds.windows(2) {
            check_range(
                "the end of an episode",
                pair[1] as f64,
                "past its start",
                pair[0] < pair[1],
            )?;
        }
        Ok(Self { data, bounds })
    }

    /// The observations.
    pub fn data(&self) -> &[RankOneEdge] {
        &self.data
    }

    /// The observations of each episode.
    pub fn episodes(&self) -> impl ExactSizeIterator<Item = Range<usize>> + '_ {
        self.bounds.windows(2).map(|pair| pair[0]..pair[1])
    }

    /// The observations in these `ranges`, each of which becomes an episode.
    ///
    /// # Panics
    /// If a range lies outside the observations.
    pub fn select(&self, ranges: impl IntoIterator<Item = Range<usize>>) -> Result<Self, Error> {
        let mut data = Vec::new();
        let mut ends = Vec::new();
        for range in ranges {
            data.extend_from_slice(&self.data[range]);
            ends.push(data.len());
        }
        Self::new(data, ends)
    }

    /// The same observations, with each row `i` of features replaced by `renumbered(i)`.
    pub fn with_rows(&self, renumbered: impl Fn(u32) -> u32) -> Self {
        let data = self.data.iter().map(|step| RankOneEdge {
            row: renumbered(step.row),
            next_row: step.next_row.map(&renumbered),
            ..*step
        });
        Self {
            data: data.collect(),
            bounds: self.bounds.clone(),
        }
    }

    /// A mean block length to start from. Short blocks hide dependence, so double it until the
    /// answer stops moving.
    pub fn suggested_block(&self) -> f64 {
        suggested_block(self.data.len())
    }

    /// The chain that replays the observations in order, and picks an episode at random whenever one
    /// ends. With a `block` it also jumps to a random observation once in that many steps on average.
    /// On one episode that is the circular stationary bootstrap of Politis and Romano (1994).
    ///
    /// State `i` is observation `i`, and all are equally likely in the long run.
    pub fn replay(
        &self,
        block: Option<f64>,
        features: Arc<FeatureTable>,
        discount: f64,
        trace: TraceRule,
    ) -> Result<RankOneChain, Error> {
        let jump = block
            .map(|block| check_range("block", block, "at least 1", block >= 1.0).map(f64::recip));
        let jump = jump.transpose()?;
        let size = self.data.len();
        let per_state = if jump.is_some() { 2 } else { 1 };
        let mut edges = Vec::with_capacity(per_state * size);
        let mut data = Vec::with_capacity(per_state * size);
        for episode in self.episodes() {
            for from in episode.clone() {
                let to = if from + 1 < episode.end {
                    Target::State(from + 1)
                } else {
                    Target::Restart(0)
                };
                edges.push(Edge {
                    from,
                    to,
                    probability: 1.0 - jump.unwrap_or(0.0),
                });
                edges.extend(jump.map(|probability| Edge {
                    from,
                    to: Target::Restart(1),
                    probability,
                }));
                data.resize(edges.len(), self.data[from]);
            }
        }
        let mut restarts = vec![Distribution::new(
            self.episodes().map(|episode| (episode.start, 1.0)),
        )?];
        restarts.extend(jump.map(|_| Distribution::uniform(size)));
        let start = restarts[per_state - 1].clone();
        let kernel = FiniteChain::new(size, edges, restarts)?;
        let chain = StartedChain::irreducible(kernel, start, vec![(size as f64).recip(); size]);
        RankOneChain::new(chain, data, features, discount, trace)
    }

    /// The LSA on the chain of [`replay`](Self::replay). Its means take one pass, for any trace.
    pub fn lsa(
        &self,
        block: Option<f64>,
        features: Arc<FeatureTable>,
        discount: f64,
        trace: TraceRule,
        theta0: Option<Vec<f64>>,
    ) -> Result<Lsa, Error> {
        let dimension = features.dimension();
        let share = (self.data.len() as f64).recip();
        check_limit("the number of features", dimension, MAX_DENSE_DIMENSION)?;
        let source = self.replay(block, features, discount, trace)?;
        // A jump clears the trace, which on average is a faster decay.
        let survival = 1.0 - block.map_or(0.0, f64::recip);
        let mut mean_trace = Trace::new(
            TraceRule::new(trace.decay() * survival, trace.length())?,
            dimension,
        );
        let mut means = UpdateSum::new(dimension);
        let mut moves = vec![false; source.features().rows()];
        let edges_per_state = source.edges().len() / self.data.len();
        for (state, step) in self.data.iter().enumerate() {
            let seen = source.observation(state * edges_per_state);
            let scale = share * seen.weight;
            means.add(scale, mean_trace.advance(&seen), &seen);
            moves[step.row as usize] |= scale > 0.0;
        }
        // The span needs each row of features only once, however many observations share it.
        let mut second_moment = OuterSum::new(dimension);
        for index in (0..moves.len()).filter(|&index| moves[index]) {
            let row = source.features().row(index);
            second_moment.add(1.0, row, row);
        }
        let span = Span::of_second_moment(second_moment.finish().as_ref())?;
        let (matrix, vector) = means.finish();
        Lsa::with_means(source, theta0, matrix, vector, span)
    }

    /// One bootstrap replicate, for intervals.
    ///
    /// Without a `block` it draws as many episodes as there are. With one, or with too few episodes,
    /// it draws blocks of geometric length until it is as long as this sequence. Each block then
    /// ends an episode.
    pub fn resample(&self, block: Option<f64>, rng: &mut Rng) -> Self {
        let size = self.data.len();
        let episodes = self.episodes().len();
        let mut drawn = Self {
            data: Vec::with_capacity(size),
            bounds: vec![0],
        };
        if block.is_none() && episodes >= FEWEST_PIECES {
            for _ in 0..episodes {
                let episode = rng.random_range(0..episodes);
                drawn.append(&self.data[self.bounds[episode]..self.bounds[episode + 1]]);
            }
            return drawn;
        }
        let longest = (size / FEWEST_PIECES).max(1) as f64;
        let mean = (size as f64).sqrt().max(block.unwrap_or(0.0)).min(longest);
        let rate = -(-mean.recip()).ln_1p();
        while drawn.data.len() < size {
            let length = 1 + (rng.sample::<f64, _>(Exp1) / rate) as usize;
            let mut at = rng.random_range(0..size);
            let goal = size.min(drawn.data.len() + length);
            while drawn.data.len() < goal {
                let episode_end = self.bounds[self.bounds.partition_point(|&bound| bound <= at)];
                let end = episode_end.min(at + goal - drawn.data.len());
                drawn.append(&self.data[at..end]);
                at = end % size;
            }
        }
        drawn
    }

    fn append(&mut self, episode: &[RankOneEdge]) {
        self.data.extend_from_slice(episode);
        self.bounds.push(self.data.len());
    }
}

/// A mean block length to start from, for this many observations.
pub fn suggested_block(observations: usize) -> f64 {
    let observations = observations as f64;
    observations.sqrt().ceil().max(32.0).min(observations)
}
