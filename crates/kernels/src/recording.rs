//! LMS on a resampled recording, a block of windows at a time.
//!
//! It reads the windows from the samples, and draws the path without the chain's tables. Blocks end at
//! each jump, at each gap, and at fixed numbers of steps, so the checkpoints change no result.

use std::ops::Range;

use surestep_draws::{Bootstrap, BootstrapPath};
use surestep_replay::{Block, Filters, PADDING};
use surestep_sa::FeatureLayout;
use surestep_sa::source::{RankOneChain, RankOneEdge, Resampling};
use surestep_simd::{Isa, Vectorised};

use crate::batch::{BATCH_ROOM, Batch, StepKernel};
use crate::job::{Job, Plan};
use crate::memory::Column;
use crate::output::{OutputError, by_replica};
use crate::step_sizes::Stretch;

const BLOCK: usize = Filters::BLOCK;

/// The most replicas in a batch. They share nothing but their step sizes.
const MOST_REPLICAS: usize = 24;

/// A chain that this kernel can run.
#[derive(Clone, Copy, Debug)]
pub struct Resampled<'a> {
    chain: &'a RankOneChain,
    resampling: &'a Resampling,
    bootstrap: Bootstrap,
    /// Those on each input.
    taps: &'a [usize],
    /// The table of windows, which has the newest first, and the distance between its rows.
    values: &'a [f64],
    stride: usize,
}

impl<'a> Resampled<'a> {
    pub(crate) fn of(chain: &'a RankOneChain) -> Option<Self> {
        let resampling = chain.resampling()?;
        let FeatureLayout::Dense { values, stride } = chain.features().layout() else {
            return None;
        };
        let is_filter = chain.discount() == 0.0 && chain.trace().is_none();
        (is_filter && resampling.episodes() == 1).then_some(Self {
            chain,
            resampling,
            bootstrap: Bootstrap::new(resampling.data().len(), resampling.jump()?)?,
            taps: chain.features().taps()?,
            values,
            stride: *stride,
        })
    }

    /// The nanoseconds of a step of one replica.
    pub(crate) fn nanoseconds(self, plan: &Plan<'_>, width: usize) -> f64 {
        let gaps = (self.resampling.breaks() + 1) as f64 / self.resampling.data().len() as f64;
        let breaks = gaps + self.resampling.jump().unwrap_or(0.0);
        // A break adds a block, and twice starts the inner products afresh.
        let blocks = 1.0 + breaks * BLOCK as f64;
        let restarts = breaks * 4.0 * self.chain.features().dimension() as f64 / width as f64;
        1.5 + blocks * Filters::nanoseconds(self.taps, plan.schedules.len(), true, width) + restarts
    }

    /// The samples of each input in the order of time, and their padding.
    fn inputs(self) -> Vec<Vec<f64>> {
        let rows = self.chain.features().rows();
        let mut start = 0;
        let samples = |&taps: &usize| {
            let column = &self.values[start..];
            start += taps;
            let oldest = column[(rows - 1) * self.stride..][1..taps]
                .iter()
                .rev()
                .copied();
            let newest = (0..rows).rev().map(|row| column[row * self.stride]);
            oldest.chain(newest).chain([0.0; PADDING]).collect()
        };
        self.taps.iter().map(samples).collect()
    }
}

pub(crate) struct Recording<'a> {
    job: &'a Job<'a>,
    source: Resampled<'a>,
    inputs: Vec<Vec<f64>>,
    origin: Filters,
}

impl<'a> Recording<'a> {
    pub(crate) fn new(job: &'a Job<'a>, source: Resampled<'a>) -> Self {
        Self {
            job,
            source,
            inputs: source.inputs(),
            origin: Filters::new(source.taps, &job.origin, 1),
        }
    }

    /// The first of these data, and those after it whose windows follow its own.
    #[inline(always)]
    fn block(&self, data: &[RankOneEdge]) -> Block<'_, BLOCK> {
        let row = data[0].row as usize;
        let mut block = Block {
            inputs: &self.inputs,
            first: self.source.chain.features().rows() - 1 - row,
            len: 0,
            desired: [0.0; BLOCK],
            weights: [0.0; BLOCK],
        };
        let follows = |(window, datum): &(usize, &RankOneEdge)| datum.row as usize + window == row;
        let whole = data.first_chunk::<BLOCK>();
        // Most blocks are whole, and take no branch for each window.
        if let Some(data) = whole.filter(|data| {
            data.iter()
                .enumerate()
                .fold(true, |all, next| all & follows(&next))
        }) {
            return Block {
                len: BLOCK,
                desired: std::array::from_fn(|window| data[window].reward),
                weights: std::array::from_fn(|window| data[window].weight),
                ..block
            };
        }
        for (window, datum) in data.iter().take(BLOCK).enumerate().take_while(follows) {
            block.desired[window] = datum.reward;
            block.weights[window] = datum.weight;
            block.len += 1;
        }
        block
    }
}

impl StepKernel for Recording<'_> {
    fn batch_size(&self) -> usize {
        (BATCH_ROOM / (self.job.schedules() * self.job.dimension())).clamp(1, MOST_REPLICAS)
    }

    fn longest_stretch(&self) -> usize {
        1024
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let job = self.job;
        let start = |index| Replica {
            filters: Filters::new(self.source.taps, &job.start, job.schedules()).averaged(),
            path: self.source.bootstrap.path(job.plan.seed, index),
        };
        Box::new(Replicas {
            kernel: self,
            replicas: replicas.map(start).collect(),
            before_partial: Vec::new(),
            sizes: vec![Vec::new(); job.schedules()],
        })
    }
}

#[derive(Clone)]
struct Replica {
    filters: Filters,
    path: BootstrapPath,
}

struct Replicas<'a> {
    kernel: &'a Recording<'a>,
    replicas: Vec<Replica>,
    /// The replicas at the last multiple of [`BLOCK`] steps, if they have gone past it. They go on from
    /// there, and so round as they would have without the stop.
    before_partial: Vec<Replica>,
    /// By schedule, the step sizes from that multiple on, and those of one more block.
    sizes: Vec<Vec<f64>>,
}

impl Replicas<'_> {
    fn take_steps(&mut self, steps: Range<usize>) {
        for replica in &mut self.replicas {
            self.kernel.job.plan.instructions.run(Steps {
                kernel: self.kernel,
                replica,
                steps: steps.clone(),
                sizes: &self.sizes,
            });
        }
    }
}

impl Batch for Replicas<'_> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        let repeated = (stretch.done % BLOCK as u64) as usize;
        if repeated > 0 {
            self.replicas = std::mem::take(&mut self.before_partial);
        }
        let steps = repeated + stretch.len;
        for (schedule, sizes) in self.sizes.iter_mut().enumerate() {
            if stretch.varies() {
                sizes.truncate(repeated);
                sizes.extend((0..stretch.len).map(|index| stretch.sizes(index)[schedule]));
            }
            sizes.resize(steps + BLOCK, stretch.sizes(0)[schedule]);
        }
        let whole = steps - steps % BLOCK;
        self.take_steps(0..whole);
        if whole < steps {
            self.before_partial = self.replicas.clone();
            self.take_steps(whole..steps);
            for sizes in &mut self.sizes {
                sizes.drain(..whole);
            }
        }
    }

    fn read(&self, replica: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>) {
        let filters = &self.replicas[replica].filters;
        let origin = &self.kernel.job.origin;
        let mut weights = filters.weights(schedule);
        let mut average = average_over.and_then(|_| filters.average(schedule));
        out.fill(|tap| {
            let weight = average
                .as_mut()
                .map_or_else(|| weights.next(), Iterator::next);
            weight.unwrap_or(0.0) - origin[tap]
        });
    }

    fn squared_errors(&self, out: &mut [f64]) -> bool {
        self.kernel
            .job
            .plan
            .instructions
            .run(SquaredErrors(self, out));
        true
    }

    fn output_errors(&self, errors: &[f64], _: bool) -> Option<Vec<OutputError>> {
        let Recording { job, source, .. } = self.kernel;
        Some(by_replica(job, errors, |replica| {
            let datum = &source.resampling.data()[self.replicas[replica].path.state()];
            let datum = source.chain.observe(datum, false);
            move |error: &[f64]| OutputError::on(&datum, &job.origin, error)
        }))
    }

    fn flush_negligible(&mut self) {
        for replica in &mut self.replicas {
            replica.filters.flush_negligible();
        }
    }
}

/// Takes one replica through the `steps` at these indices among the `sizes`.
struct Steps<'a> {
    kernel: &'a Recording<'a>,
    replica: &'a mut Replica,
    steps: Range<usize>,
    sizes: &'a [Vec<f64>],
}

impl Vectorised for Steps<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let Replica { filters, path } = self.replica;
        let data = self.kernel.source.resampling.data();
        let mut done = self.steps.start;
        while done < self.steps.end {
            let mut states = path.walk((BLOCK - done % BLOCK).min(self.steps.end - done));
            // The path is already at the next block, which after a jump is in no cache.
            for datum in data[path.state()..].iter().take(2 * BLOCK).step_by(2) {
                simd.prefetch(datum);
            }
            while !states.is_empty() {
                let block = self.kernel.block(&data[states.clone()]);
                let sizes = |schedule: usize| {
                    let sizes = &self.sizes[schedule][done..][..BLOCK];
                    std::array::from_fn(|window| sizes[window])
                };
                filters.learn(simd, &block, sizes, |_, _| {});
                states.start += block.len;
                done += block.len;
            }
        }
    }
}

struct SquaredErrors<'a>(&'a Replicas<'a>, &'a mut [f64]);

impl Vectorised for SquaredErrors<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let Self(
            Replicas {
                kernel, replicas, ..
            },
            out,
        ) = self;
        for (replica, out) in replicas.iter().zip(out.chunks_mut(kernel.job.schedules())) {
            for (schedule, out) in out.iter_mut().enumerate() {
                *out = replica
                    .filters
                    .squared_distance(simd, schedule, &kernel.origin);
            }
        }
    }
}
