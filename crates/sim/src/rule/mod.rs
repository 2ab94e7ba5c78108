//! Any algorithm in normal form: the data are drawn here, and `surestep_engine` takes the steps.

mod batch;
mod chain;
mod draws;
mod plain;
mod recording;
mod score;
mod signal;
mod stream;

use std::ops::Range;

use surestep_draws::LANES;
use surestep_engine::{CompiledRule, Runs, Workload};
use surestep_kernels::{Batch, Job, Plan, StepKernel, entries_per_row, walk_nanoseconds};
use surestep_sa::rule::RuleSource;
use surestep_sa::source::{RankOneChain, SignalModel};
use surestep_sa::{FeatureLayout, Source};

use self::batch::RuleBatch;
use self::chain::{Chain, ChainDraws};
use self::recording::{Recording, RecordingDraws};
use self::signal::SignalDraws;
use self::stream::StreamDraws;

/// The paths of a batch whose draws are not those of a walker, which takes more to hide its latency.
const FEW_PATHS: usize = 8;

/// The numbers that a batch's runs may hold before it takes fewer paths.
const BATCH_ROOM: usize = 1 << 17;

#[derive(Clone, Debug)]
enum Algorithm<'a> {
    Rule(&'a RuleSource),
    Plain(&'a RankOneChain),
}

/// A rule with its data, compiled for the cheapest layout.
#[derive(Clone, Debug)]
pub(crate) struct RuleOnData<'a> {
    algorithm: Algorithm<'a>,
    engine: CompiledRule,
    /// The furthest that a step looks back, and the numbers that one run holds.
    lag: usize,
    storage: usize,
}

impl<'a> RuleOnData<'a> {
    /// With the nanoseconds of one step of one replica on vectors of this width.
    pub(crate) fn new(plan: &Plan<'a>, width: usize) -> Option<(Self, f64)> {
        let (algorithm, program, data) = match (plan.source, plan.source.rule()) {
            (_, Some(rule)) => (Algorithm::Rule(rule), rule.program().clone(), rule.data()),
            (Source::RankOne(chain), _) => {
                (Algorithm::Plain(chain), plain::as_rule(chain)?, plan.source)
            }
            _ => return None,
        };
        let dimension = program.dimension() as f64;
        let mut workload = Workload {
            instructions: plan.instructions,
            ..Workload::new(plan.schedules.len())
        };
        let draw = match (data, &algorithm) {
            (_, Algorithm::Rule(rule)) if rule.recording().is_some() => {
                workload.jumps = true;
                2.5
            }
            (Source::RankOne(chain), _) => {
                let is_sparse = !matches!(chain.features().layout(), FeatureLayout::Dense { .. });
                workload.sparse_entries = is_sparse.then(|| entries_per_row(chain.features()));
                walk_nanoseconds(chain)
            }
            (Source::Signal(_), _) => 8.0,
            _ => 40.0 + 3.0 * dimension,
        };
        let engine = CompiledRule::fastest(&program, workload)?;
        let nanoseconds = draw + workload.schedules as f64 * engine.nanoseconds(width);
        let own = Self {
            algorithm,
            engine,
            lag: program.lag(),
            storage: (program
                .variables()
                .iter()
                .filter(|own| own.is_vector)
                .count()
                + 1)
                * program.dimension(),
        };
        Some((own, nanoseconds))
    }

    pub(crate) fn kernel(&'a self, job: &'a Job<'a>) -> Box<dyn StepKernel + 'a> {
        let data = match self.algorithm {
            Algorithm::Plain(chain) => {
                Data::Chain(Chain::of_plain(chain, &job.origin, &self.engine))
            }
            Algorithm::Rule(source) => {
                let finite = Recording::new(source, &self.engine).map(Data::Recording);
                let finite =
                    finite.or_else(|| Chain::of_rule(source, &self.engine).map(Data::Chain));
                finite.unwrap_or(match source.data() {
                    Source::Signal(signal) => Data::Signal(signal),
                    _ => Data::Stream(source),
                })
            }
        };
        Box::new(RuleKernel {
            job,
            plan: self,
            data,
        })
    }
}

enum Data<'a> {
    Recording(Recording<'a>),
    Chain(Chain<'a>),
    Signal(&'a SignalModel),
    Stream(&'a RuleSource),
}

struct RuleKernel<'a> {
    job: &'a Job<'a>,
    plan: &'a RuleOnData<'a>,
    data: Data<'a>,
}

impl StepKernel for RuleKernel<'_> {
    fn batch_size(&self) -> usize {
        let most = if matches!(self.data, Data::Chain(_)) {
            LANES
        } else {
            FEW_PATHS
        };
        let fit = BATCH_ROOM / (self.job.schedules() * self.plan.storage);
        let together = self.plan.engine.most_paths();
        (fit.min(most) / together).max(1) * together
    }

    fn longest_stretch(&self) -> usize {
        Runs::MOST_PREPARED
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let RuleOnData {
            algorithm,
            engine,
            lag,
            ..
        } = self.plan;
        let job = self.job;
        let plan = &job.plan;
        let source = match algorithm {
            Algorithm::Rule(source) => Some(*source),
            Algorithm::Plain(_) => None,
        };
        let paths = replicas.len();
        macro_rules! batch {
            ($draws:expr) => {
                Box::new(RuleBatch::new(job, source, engine, paths, $draws))
            };
        }
        match &self.data {
            Data::Recording(recording) => {
                batch!(RecordingDraws::new(recording, plan.seed, replicas))
            }
            Data::Chain(chain) => batch!(ChainDraws::new(chain, *lag, plan, replicas)),
            Data::Signal(signal) => batch!(SignalDraws::new(signal, *lag, plan, replicas)),
            Data::Stream(source) => batch!(StreamDraws::new(source, plan.seed, replicas)),
        }
    }
}
