//! Any algorithm in normal form: the data are drawn here, and `surestep_engine` takes the steps.

mod batch;
mod chain;
mod draws;
mod recording;
mod score;
mod signal;
mod stream;

use std::ops::Range;

use surestep_draws::LANES;
use surestep_engine::{CompiledRule, Runs, Tally};
use surestep_kernels::{Batch, Job, Plan, StepKernel, entries_per_row};
use surestep_rule::{BuiltIn, Family, Setting};
use surestep_sa::Source;
use surestep_sa::rule::RuleSource;
use surestep_sa::source::SignalModel;

use self::batch::RuleBatch;
use self::chain::{Chain, ChainDraws};
use self::recording::{Recording, RecordingDraws};
use self::signal::SignalDraws;
use self::stream::StreamDraws;

/// With fewer paths in a batch, each draw waits for the last.
const LEAST_PATHS: usize = 8;

/// The numbers that a batch's runs may hold before it takes fewer paths than that.
const BATCH_ROOM: usize = 1 << 20;

/// A rule with its data, compiled for the cheapest layout.
#[derive(Clone, Debug)]
pub(crate) struct RuleOnData {
    source: RuleSource,
    engine: CompiledRule,
}

impl RuleOnData {
    /// With the nanoseconds of one step of one replica. Plain TD has a plan only where it can be
    /// quicker than the tuned kernels.
    pub(crate) fn new(plan: &Plan<'_>) -> Option<(Self, f64)> {
        let source = plan.source.rule().cloned().or_else(|| as_rule(plan))?;
        let dimension = plan.source.dimension() as f64;
        let (entries, draw) = match source.data() {
            Source::RankOne(chain) => (entries_per_row(chain.features()), 2.0),
            Source::Signal(_) => (dimension, 8.0),
            _ => (dimension, 40.0 + 3.0 * dimension),
        };
        let schedules = plan.schedules.len();
        let engine = CompiledRule::fastest(source.program(), Tally::Theta, entries, schedules)?;
        let nanoseconds = draw + schedules as f64 * engine.nanoseconds(entries, schedules);
        Some((Self { source, engine }, nanoseconds))
    }

    pub(crate) fn kernel<'a>(&'a self, job: &'a Job<'a>) -> Box<dyn StepKernel + 'a> {
        let source = &self.source;
        let finite = Recording::new(source).map(Data::Recording);
        let finite = finite.or_else(|| Chain::new(source).map(Data::Chain));
        Box::new(RuleKernel {
            job,
            plan: self,
            data: finite.unwrap_or(match source.data() {
                Source::Signal(signal) => Data::Signal(signal),
                _ => Data::Stream,
            }),
        })
    }
}

/// TD with a full trace on sparse features, as a rule.
fn as_rule(plan: &Plan<'_>) -> Option<RuleSource> {
    let Source::RankOne(chain) = plan.source else {
        return None;
    };
    let dimension = plan.source.dimension();
    let trace = chain.trace();
    let is_sparse = entries_per_row(chain.features()) < dimension as f64;
    if !is_sparse || trace.is_none() || trace.length().is_some() || plan.scores_output {
        return None;
    }
    let setting = Setting::td(dimension, chain.discount()).lambda(trace.decay() / chain.discount());
    let program = BuiltIn::plain(Family::Td).rule().compile(&setting).ok()?;
    RuleSource::new(plan.source.clone(), program).ok()
}

enum Data<'a> {
    Recording(Recording<'a>),
    Chain(Chain<'a>),
    Signal(&'a SignalModel),
    Stream,
}

struct RuleKernel<'a> {
    job: &'a Job<'a>,
    plan: &'a RuleOnData,
    data: Data<'a>,
}

impl StepKernel for RuleKernel<'_> {
    fn batch_size(&self) -> usize {
        let schedules = self.job.schedules();
        let fit = BATCH_ROOM / (schedules * self.plan.source.program().storage());
        let one_group = self.plan.engine.group_size() / schedules;
        one_group.max(fit.min(LEAST_PATHS)).clamp(1, LANES)
    }

    fn longest_stretch(&self) -> usize {
        16 * Runs::MOST_PREPARED
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let RuleOnData { source, engine } = self.plan;
        let job = self.job;
        let plan = &job.plan;
        let sizes = [replicas.len(), job.schedules()];
        let runs = Runs::new(engine, plan.instructions, &job.start, sizes);
        let lag = source.program().lag();
        match &self.data {
            Data::Recording(recording) => {
                let draws = RecordingDraws::new(recording, plan.seed, replicas);
                Box::new(RuleBatch::new(job, source, runs, draws))
            }
            Data::Chain(chain) => {
                let draws = ChainDraws::new(chain, lag, plan, replicas);
                Box::new(RuleBatch::new(job, source, runs, draws))
            }
            Data::Signal(signal) => {
                let draws = SignalDraws::new(signal, lag, plan, replicas);
                Box::new(RuleBatch::new(job, source, runs, draws))
            }
            Data::Stream => {
                let draws = StreamDraws::new(source, plan.seed, replicas);
                Box::new(RuleBatch::new(job, source, runs, draws))
            }
        }
    }
}
