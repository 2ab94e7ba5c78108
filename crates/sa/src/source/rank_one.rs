use std::sync::Arc;

use surestep_markov::Target;

use super::StartedChain;
use crate::Error;
use crate::check::{check_finite, check_index, check_range, check_size};
use crate::{FeatureTable, Observation, TraceRule};

/// The datum on one edge of a [`RankOneChain`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RankOneEdge {
    /// The row of the features `u`.
    pub row: u32,
    /// The row of the next features, if they count.
    pub next_row: Option<u32>,
    /// The reward, or a filter's desired output.
    pub reward: f64,
    /// The importance ratio, or the normalisation of NLMS; otherwise 1.
    pub weight: f64,
}

/// TD or LMS on a finite chain: each edge carries an [`Observation`].
///
/// An edge that leads to a restart clears the trace. The first trace is empty.
#[derive(Clone, Debug)]
pub struct RankOneChain {
    chain: StartedChain,
    edges: Vec<RankOneEdge>,
    features: Arc<FeatureTable>,
    discount: f64,
    trace: TraceRule,
}

impl RankOneChain {
    /// Takes one datum for each edge of the chain, in the chain's order.
    pub fn new(
        chain: StartedChain,
        edges: Vec<RankOneEdge>,
        features: impl Into<Arc<FeatureTable>>,
        discount: f64,
        trace: TraceRule,
    ) -> Result<Self, Error> {
        let features = features.into();
        check_size(
            "the number of edge data",
            edges.len(),
            chain.kernel().edges().len(),
        )?;
        check_range(
            "the discount",
            discount,
            "between 0 and 1",
            (0.0..=1.0).contains(&discount),
        )?;
        for edge in &edges {
            for row in edge.next_row.into_iter().chain([edge.row]) {
                check_index("feature row", row as usize, features.rows())?;
            }
            check_finite("a reward", [&edge.reward])?;
            check_range("a weight", edge.weight, "zero or more", edge.weight >= 0.0)?;
        }
        Ok(Self {
            chain,
            edges,
            features,
            discount,
            trace,
        })
    }

    /// The chain whose edges are taken.
    pub fn chain(&self) -> &StartedChain {
        &self.chain
    }

    /// The datum of each edge, in the chain's order.
    pub fn edges(&self) -> &[RankOneEdge] {
        &self.edges
    }

    /// The rows that the edges point to.
    pub fn features(&self) -> &Arc<FeatureTable> {
        &self.features
    }

    /// `γ`.
    pub fn discount(&self) -> f64 {
        self.discount
    }

    /// The eligibility trace.
    pub fn trace(&self) -> TraceRule {
        self.trace
    }

    /// What a learner sees on the edge with this index.
    #[inline(always)]
    pub fn observation(&self, edge: usize) -> Observation<'_> {
        let data = &self.edges[edge];
        #[expect(
            clippy::manual_map,
            reason = "a closure here is not inlined, and its result is copied"
        )]
        let next_features = match data.next_row {
            Some(row) => Some(self.features.row(row as usize)),
            None => None,
        };
        Observation {
            features: self.features.row(data.row as usize),
            next_features,
            discount: self.discount,
            reward: data.reward,
            weight: data.weight,
            reset: matches!(self.chain.kernel().edges()[edge].to, Target::Restart(_)),
        }
    }
}
