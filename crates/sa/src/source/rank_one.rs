use std::sync::{Arc, OnceLock};

use surestep_markov::Target;

use super::resampling::Tables;
use super::{RankOneEdge, Resampling, StartedChain};
use crate::Error;
use crate::check::{check_finite, check_index, check_not_negative, check_share, check_size};
use crate::{FeatureTable, Observation, TraceRule};

/// TD or LMS on a finite chain: each edge carries an [`Observation`].
///
/// An edge that leads to a restart clears the trace. The first trace is empty.
#[derive(Clone, Debug)]
pub struct RankOneChain {
    /// Those of a resampling are built when they are first needed.
    tables: OnceLock<Tables>,
    resampling: Option<Resampling>,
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
        check_data(&edges, &features, discount)?;
        Ok(Self {
            tables: OnceLock::from((chain, Arc::new(edges))),
            resampling: None,
            features,
            discount,
            trace,
        })
    }

    pub(super) fn resampled(
        resampling: Resampling,
        features: Arc<FeatureTable>,
        discount: f64,
        trace: TraceRule,
    ) -> Result<Self, Error> {
        check_data(resampling.data(), &features, discount)?;
        Ok(Self {
            tables: OnceLock::new(),
            resampling: Some(resampling),
            features,
            discount,
            trace,
        })
    }

    #[inline(always)]
    fn tables(&self) -> &Tables {
        self.tables.get_or_init(|| {
            let tables = self.resampling.as_ref().map(Resampling::tables);
            tables
                .and_then(Result::ok)
                .expect("a chain without tables has a checked resampling")
        })
    }

    /// How the chain goes through recorded observations, if it does. Unlike [`chain`](Self::chain) and
    /// [`edges`](Self::edges), this builds no tables.
    pub fn resampling(&self) -> Option<&Resampling> {
        self.resampling.as_ref()
    }

    /// The number of edges. It builds no tables.
    pub fn edge_count(&self) -> usize {
        self.resampling()
            .map_or_else(|| self.edges().len(), Resampling::edges)
    }

    /// The chain whose edges are taken.
    #[inline]
    pub fn chain(&self) -> &StartedChain {
        &self.tables().0
    }

    /// The datum of each edge, in the chain's order.
    #[inline]
    pub fn edges(&self) -> &[RankOneEdge] {
        &self.tables().1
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
        let (chain, data) = self.tables();
        let reset = matches!(chain.kernel().edges()[edge].to, Target::Restart(_));
        self.observe(&data[edge], reset)
    }

    /// What a learner sees of one of the chain's data. A `reset` clears the trace after it.
    #[inline(always)]
    pub fn observe(&self, data: &RankOneEdge, reset: bool) -> Observation<'_> {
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
            reset,
        }
    }
}

fn check_data(data: &[RankOneEdge], features: &FeatureTable, discount: f64) -> Result<(), Error> {
    check_share("the discount", discount)?;
    for edge in data {
        for row in edge.next_row.into_iter().chain([edge.row]) {
            check_index("feature row", row as usize, features.rows())?;
        }
        check_finite("a reward", [&edge.reward])?;
        check_not_negative("a weight", edge.weight)?;
    }
    Ok(())
}
