//! The kernels that can run a source, and what each would cost.

use super::edges::{self, Recall};
use super::{
    Kernel, LEAST_WIDTH, chained, general, lags, matrices, narrow, quads, resident, short_sweep,
    signal, sparse, sweep, wide,
};
use crate::job::Job;
use crate::random::addressable;
use crate::simulation::{Loss, Simulation};
use surestep_sa::source::SignalModel;
use surestep_sa::source::{DenseChain, RankOneChain};
use surestep_sa::{FeatureLayout, Source};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Method<'a> {
    Quads(&'a RankOneChain),
    Chained(&'a RankOneChain),
    Narrow(&'a RankOneChain),
    Wide(&'a RankOneChain),
    /// With whether the average may come from lags.
    ShortSweep(&'a RankOneChain, bool),
    Sweep(&'a RankOneChain),
    Sparse(&'a RankOneChain),
    SparseSweep(&'a RankOneChain),
    Matrices(&'a DenseChain),
    Signal(&'a SignalModel),
    General,
}

impl<'a> Method<'a> {
    /// The cheapest method for vectors of this width, and its nanoseconds for a step of one replica.
    pub(crate) fn fastest(plan: &Simulation<'a>, width: usize) -> (Self, f64) {
        let methods = Self::all(plan, width).into_iter();
        methods
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .unwrap_or((Self::General, f64::INFINITY))
    }

    /// Every method that can run the source, with a cost fitted to timings on a Zen 5.
    pub(super) fn all(plan: &Simulation<'a>, width: usize) -> Vec<(Self, f64)> {
        let (source, schedules) = (plan.source, plan.schedules.len());
        let (dimension, runs) = (source.dimension() as f64, schedules as f64);
        let vectors = source.dimension().div_ceil(width) as f64;
        match source {
            Source::RankOne(chain) if addressable(chain.chain().kernel()) => {
                Self::of_rank_one(chain, plan, width)
            }
            Source::Dense(chain) if addressable(chain.chain().kernel()) => {
                vec![(
                    Self::Matrices(chain),
                    1.0 + runs * (1.0 + 0.22 * vectors * dimension),
                )]
            }
            Source::Signal(signal)
                if signal.autoregression().is_some()
                    && signal.desired().drift_variance == 0.0
                    && !matches!(plan.loss, Some(Loss::Output | Loss::ExcessOutput(_))) =>
            {
                let (draws, lanes) = (
                    1.0 + f64::from(signal.desired().noise_variance > 0.0),
                    width as f64,
                );
                let sums = signal
                    .autoregression()
                    .map_or(0, |input| input.coefficients().len())
                    + signal.desired().response.len();
                let cost = 5.0 * draws + 0.3 * sums as f64 + runs * (1.0 + 0.55 * dimension);
                vec![(Self::Signal(signal), cost / lanes)]
            }
            _ => {
                vec![(
                    Self::General,
                    40.0 + runs * (5.0 + dimension + 0.2 * dimension * dimension),
                )]
            }
        }
    }

    /// The time to lay out the problem's tables.
    pub(crate) fn setup_nanoseconds(plan: &Simulation<'_>) -> f64 {
        let edges = plan
            .source
            .finite_chain()
            .map_or(0, |chain| chain.kernel().edges().len());
        let entries = match plan.source {
            Source::RankOne(chain) => {
                chain.features().rows() as f64 * crate::measure::entries_per_row(chain.features())
            }
            _ => 0.0,
        };
        2e4 + 60.0 * edges as f64 + 2.0 * entries
    }

    fn of_rank_one(
        chain: &'a RankOneChain,
        plan: &Simulation<'_>,
        width: usize,
    ) -> Vec<(Self, f64)> {
        let (features, recall, schedules) =
            (chain.features(), Recall::of(chain), plan.schedules.len());
        let (runs, sweeps) = (schedules as f64, schedules.div_ceil(width) as f64);
        let packs = features.dimension().div_ceil(width);
        let (vectors, traced) = (packs as f64, recall != Recall::None);
        let walk = 0.35 + 3.0 * (chain.edges().len() as f64 / 1e5).min(1.0);
        let mut methods = Vec::new();
        if edges::fit_dense_rows(chain) {
            let (tuned, separate) = (width >= LEAST_WIDTH, !edges::rows_overlap(chain, width));
            let plain = separate && edges::is_plain(chain);
            if tuned && separate && !traced && packs <= quads::MOST_VECTORS {
                methods.push((Self::Quads(chain), runs * 0.8 * vectors));
            }
            let bootstraps = chain.discount() > 0.0 && !traced;
            if tuned
                && bootstraps
                && packs >= chained::LEAST_VECTORS
                && lags::pay(chain, plan, chained::MOST_LAGGED)
            {
                methods.push((Self::Chained(chain), runs * (1.5 + 0.5 * vectors)));
            }
            if tuned && packs <= narrow::MOST_VECTORS && narrow::takes(recall) {
                methods.push((Self::Narrow(chain), runs * (0.3 + 1.2 * vectors)));
            }
            let feed = f64::from(traced) * (3.0 + 0.7 * vectors);
            let step = 2.5 + 1.2 * packs.next_multiple_of(2) as f64;
            methods.push((Self::Wide(chain), feed + runs * step));
            let feed = feed + 0.3 * vectors;
            if resident::fits(features.dimension(), width) {
                let lagged = plain && lags::pay(chain, plan, short_sweep::MOST_LAGGED);
                let step = if lagged { 0.7 } else { 1.7 } + 0.3 * features.dimension() as f64;
                methods.push((Self::ShortSweep(chain, lagged), feed + sweeps * step));
            }
            let step = 2.0 + 0.6 * features.dimension() as f64;
            methods.push((Self::Sweep(chain), feed + sweeps * step));
        }
        let entries = match features.layout() {
            FeatureLayout::OneHot => Some(1.0),
            FeatureLayout::Sparse { values, .. } => {
                Some(values.len() as f64 / features.rows() as f64)
            }
            FeatureLayout::Dense { .. } => None,
        };
        let indexable =
            |entries: &f64| (entries + 1.0) * (features.rows() as f64) < u32::MAX.into();
        if let Some(entries) = entries.filter(indexable) {
            let step = match features.layout() {
                _ if traced => 15.0 + 10.0 * entries,
                FeatureLayout::OneHot => 1.2,
                _ => 3.0 + 1.8 * entries,
            };
            methods.push((Self::Sparse(chain), runs * step));
            methods.push((Self::SparseSweep(chain), sweeps * (2.5 + 1.2 * step)));
        }
        if methods.is_empty() {
            methods.push((Self::General, 20.0 + runs * features.dimension() as f64));
        }
        methods
            .into_iter()
            .map(|(method, cost)| (method, walk + cost))
            .collect()
    }

    pub(crate) fn build(self, job: &'a Job<'a>) -> Box<dyn Kernel + 'a> {
        match self {
            Self::Quads(chain) => Box::new(quads::Quads::new(job, chain)),
            Self::Chained(chain) => Box::new(chained::Chained::new(job, chain)),
            Self::ShortSweep(chain, lagged) => {
                Box::new(short_sweep::ShortSweep::new(job, chain, lagged))
            }
            Self::Narrow(chain) => Box::new(narrow::Narrow::new(job, chain)),
            Self::Wide(chain) => Box::new(wide::Wide::new(job, chain)),
            Self::Sweep(chain) => Box::new(sweep::Sweep::new(job, chain)),
            Self::Sparse(chain) => Box::new(sparse::Sparse::new(job, chain, 1)),
            Self::SparseSweep(chain) => Box::new(sparse::Sparse::new(
                job,
                chain,
                job.plan.instructions.width(),
            )),
            Self::Matrices(chain) => Box::new(matrices::Matrices::new(job, chain)),
            Self::Signal(signal) => Box::new(signal::Signal::new(job, signal)),
            Self::General => Box::new(general::General(job)),
        }
    }
}
