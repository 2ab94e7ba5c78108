//! The kernels that can run a source, and what each would cost.

use surestep_sa::source::{DenseChain, RankOneChain, SignalModel};
use surestep_sa::{FeatureLayout, Source};

use crate::batch::StepKernel;
use crate::edges::TraceKind;
use crate::job::{Job, Plan, entries_per_row};
use crate::recording::{Recording, Resampled};
use crate::{chained, dense_edges, general, matrices, narrow, signal, sparse, sweep, truncated};
use surestep_draws::addressable;

/// A kernel, with the data that it is to run.
#[derive(Clone, Copy, Debug)]
pub enum Choice<'a> {
    /// A truncated trace of this length on any dense features.
    Truncated(&'a RankOneChain, usize),
    /// TD(0) on many dense features.
    Chained(&'a RankOneChain),
    /// Rank-one updates on a few vectors of features.
    Narrow(&'a RankOneChain),
    /// Several schedules on few features, without a trace.
    Sweep(&'a RankOneChain),
    /// Tabular or sparse features, with the number of schedules that move together.
    Sparse(&'a RankOneChain, usize),
    /// LMS on a resampled recording.
    Recording(Resampled<'a>),
    /// A matrix at each state.
    Matrices(&'a DenseChain),
    /// LMS on a model of its signals.
    Signal(&'a SignalModel),
    /// Any source, through its paths.
    General,
}

impl<'a> Choice<'a> {
    /// The cheapest for vectors of this width, and its nanoseconds for a step of one replica.
    pub fn fastest(plan: &Plan<'a>, width: usize) -> (Self, f64) {
        let choices = Self::all(plan, width).into_iter();
        choices
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .unwrap_or((Self::General, f64::INFINITY))
    }

    /// Every kernel that can run the source, with a cost fitted to timings on a Zen 5.
    pub fn all(plan: &Plan<'a>, width: usize) -> Vec<(Self, f64)> {
        let dimension = plan.source.dimension() as f64;
        let runs = plan.schedules.len() as f64;
        match plan.source {
            Source::RankOne(chain) if is_addressable(chain) => {
                let mut choices = Self::of_rank_one(chain, plan, width);
                let priced = |source: Resampled<'a>| {
                    (Self::Recording(source), source.nanoseconds(plan, width))
                };
                choices.extend(Resampled::of(chain).map(priced));
                choices
            }
            Source::Dense(chain) if addressable(chain.chain().kernel()) => {
                let vectors = plan.source.dimension().div_ceil(width) as f64;
                vec![(
                    Self::Matrices(chain),
                    1.0 + runs * (1.0 + 0.16 * vectors * dimension),
                )]
            }
            Source::Signal(model) => {
                vec![(Self::Signal(model), signal::nanoseconds(plan, model, width))]
            }
            _ => vec![(
                Self::General,
                40.0 + runs * (5.0 + dimension + 0.2 * dimension * dimension),
            )],
        }
    }

    fn of_rank_one(chain: &'a RankOneChain, plan: &Plan<'_>, width: usize) -> Vec<(Self, f64)> {
        let mut choices = Vec::new();
        if dense_edges::fit(chain) {
            choices.extend(Self::on_dense_rows(chain, plan, width));
        }
        let features = chain.features();
        if !matches!(features.layout(), FeatureLayout::Dense { .. })
            && features.rows() < u32::MAX as usize
        {
            choices.extend([1, width, 2 * width].map(|lanes| {
                let blocks = plan.schedules.len().div_ceil(lanes) as f64;
                (
                    Self::Sparse(chain, lanes),
                    blocks * sparse_step(chain, lanes / width),
                )
            }));
        }
        if choices.is_empty() {
            choices.push((
                Self::General,
                40.0 + 2.0 * (plan.schedules.len() * features.dimension()) as f64,
            ));
        }
        let walk = walk_nanoseconds(chain);
        choices
            .into_iter()
            .map(|(choice, cost)| (choice, walk + cost))
            .collect()
    }

    fn on_dense_rows(chain: &'a RankOneChain, plan: &Plan<'_>, width: usize) -> Vec<(Self, f64)> {
        let dimension = chain.features().dimension();
        let schedules = plan.schedules.len();
        let vectors = dimension.div_ceil(width) as f64;
        let mut choices = Vec::new();
        if let TraceKind::Truncated(length) = TraceKind::of(chain) {
            let cost = 2.0 + 2.0 * vectors + schedules as f64 * (1.0 + 1.0 * vectors);
            choices.push((Self::Truncated(chain, length), cost));
        }
        if chained::takes(chain, plan, width) {
            choices.push((
                Self::Chained(chain),
                schedules as f64 * (1.0 + 0.5 * vectors),
            ));
        }
        if narrow::takes(chain, width) {
            let step = match chain.trace().is_none() {
                true => 0.65 * vectors,
                false => 0.3 + 0.8 * vectors,
            };
            choices.push((Self::Narrow(chain), schedules as f64 * step));
        }
        if sweep::takes(chain, width) {
            let blocks = schedules.div_ceil(width) as f64;
            choices.push((Self::Sweep(chain), blocks * (0.6 + 0.33 * dimension as f64)));
        }
        choices
    }

    /// Lays out the tables for a job on the same source.
    pub fn build(self, job: &'a Job<'a>) -> Box<dyn StepKernel + 'a> {
        match self {
            Self::Truncated(chain, length) => {
                Box::new(truncated::Truncated::new(job, chain, length))
            }
            Self::Chained(chain) => Box::new(chained::Chained::new(job, chain)),
            Self::Narrow(chain) => Box::new(narrow::Narrow::new(job, chain)),
            Self::Sweep(chain) => Box::new(sweep::Sweep::new(job, chain)),
            Self::Sparse(chain, lanes) => Box::new(sparse::Sparse::new(job, chain, lanes)),
            Self::Recording(source) => Box::new(Recording::new(job, source)),
            Self::Matrices(chain) => Box::new(matrices::Matrices::new(job, chain)),
            Self::Signal(model) => signal::build(job, model),
            Self::General => Box::new(general::General(job)),
        }
    }
}

/// The nanoseconds that one replica takes to draw a step. The tables of a large chain miss the cache.
pub fn walk_nanoseconds(chain: &RankOneChain) -> f64 {
    0.4 + 7.0 * (chain.edge_count() as f64 / 2e5).min(1.0)
}

/// Whether a walker can take the chain. A resampling is judged by its size, which builds no tables.
pub fn is_addressable(chain: &RankOneChain) -> bool {
    match chain.resampling() {
        Some(resampling) => resampling.data().len() <= 1 << 26,
        None => addressable(chain.chain().kernel()),
    }
}

/// The nanoseconds of a sparse step of a block that fills this many vectors, or none.
fn sparse_step(chain: &RankOneChain, vectors: usize) -> f64 {
    let entries = entries_per_row(chain.features());
    let step = match chain.features().layout() {
        _ if !chain.trace().is_none() => {
            return (14.0 + 5.0 * entries) * (1.0 + 0.3 * vectors as f64);
        }
        FeatureLayout::OneHot => return 0.8 + 2.0 * vectors as f64,
        _ => 5.0 + 1.2 * entries,
    };
    step * (1.0 + 0.5 * vectors as f64)
}
