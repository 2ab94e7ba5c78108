use std::ops::Range;
use std::sync::Arc;

use rand::RngExt;
use rand_distr::Exp1;
use surestep_markov::Rng;

use crate::Error;
use crate::check::{check_count, check_range, check_size};
use crate::source::{RankOneChain, RankOneEdge, Resampling};
use crate::{FeatureTable, TraceRule};

/// A bootstrap with fewer independent pieces than this says little about the spread.
const FEWEST_PIECES: usize = 10;

/// Recorded observations in their order, divided into episodes. A recording is one episode.
///
/// Its clones and its replays share the observations.
#[derive(Clone, Debug)]
pub struct Sequence {
    data: Arc<Vec<RankOneEdge>>,
    /// Where each episode begins, and where the last ends.
    bounds: Vec<usize>,
}

impl Sequence {
    /// `ends` holds the index just past each episode, in increasing order. No episode is empty.
    pub fn new(data: Vec<RankOneEdge>, ends: Vec<usize>) -> Result<Self, Error> {
        check_count("the number of observations", data.len())?;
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
        Ok(Self {
            data: Arc::new(data),
            bounds,
        })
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
            data: Arc::new(data.collect()),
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
        let resampling = Resampling::new(self.data.clone(), self.bounds.clone(), block)?;
        RankOneChain::resampled(resampling, features, discount, trace)
    }

    /// One bootstrap replicate, for intervals.
    ///
    /// Without a `block` it draws as many episodes as there are. With one, or with too few episodes,
    /// it draws blocks of geometric length until it is as long as this sequence. Each block then
    /// ends an episode.
    pub fn resample(&self, block: Option<f64>, rng: &mut Rng) -> Self {
        let size = self.data.len();
        let episodes = self.episodes().len();
        let mut data = Vec::with_capacity(size);
        let mut bounds = vec![0];
        let mut append = |range: Range<usize>| {
            data.extend_from_slice(&self.data[range]);
            bounds.push(data.len());
            data.len()
        };
        if block.is_none() && episodes >= FEWEST_PIECES {
            for _ in 0..episodes {
                let episode = rng.random_range(0..episodes);
                append(self.bounds[episode]..self.bounds[episode + 1]);
            }
        } else {
            let longest = (size / FEWEST_PIECES).max(1) as f64;
            let mean = (size as f64).sqrt().max(block.unwrap_or(0.0)).min(longest);
            let rate = -(-mean.recip()).ln_1p();
            let mut drawn = 0;
            while drawn < size {
                let length = 1 + (rng.sample::<f64, _>(Exp1) / rate) as usize;
                let mut at = rng.random_range(0..size);
                let goal = size.min(drawn + length);
                while drawn < goal {
                    let episode = self.bounds.partition_point(|&bound| bound <= at);
                    let end = self.bounds[episode].min(at + goal - drawn);
                    drawn = append(at..end);
                    at = end % size;
                }
            }
        }
        Self {
            data: Arc::new(data),
            bounds,
        }
    }
}

/// A mean block length to start from, for this many observations.
pub fn suggested_block(observations: usize) -> f64 {
    let observations = observations as f64;
    observations.sqrt().ceil().max(32.0).min(observations)
}
