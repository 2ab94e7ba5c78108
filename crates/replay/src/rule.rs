//! Any algorithm run through a recording in order.

use std::ops::Range;

use surestep_engine::{
    ChainData, CompiledRule, Paths, Record, Runs, Sizes, Table, Tally, VectorLayout, Workload,
};
use surestep_sa::Schedule;
use surestep_sa::rule::RuleSource;
use surestep_sa::source::RankOneEdge;
use surestep_simd::{InstructionSet, LINE};

use crate::passage::Replayed;

/// The schedules that share one pass.
pub(crate) const SCHEDULES: usize = 8;

#[derive(Clone, Debug)]
pub(crate) struct RuleReplay<'a> {
    pub(crate) windows: &'a [RankOneEdge],
    data: ChainData<'a>,
    source: &'a RuleSource,
    /// The seconds that one schedule takes for one window, in a full pass.
    pub(crate) seconds: f64,
}

impl<'a> RuleReplay<'a> {
    /// Nothing unless the source is a recording.
    pub(crate) fn new(source: &'a RuleSource) -> Option<Self> {
        let chain = source.recording()?;
        let compiled = compile(source, InstructionSet::best(), SCHEDULES)?;
        Some(Self {
            windows: chain.resampling()?.data(),
            data: ChainData::new(
                chain.features(),
                source.imaginary_parts(),
                VectorLayout::Coordinates,
            ),
            source,
            seconds: 1e-9 * (2.0 + compiled.nanoseconds(LINE)),
        })
    }

    /// Takes the first `windows`, and sums the errors of each `stretch`. With no schedules it gives
    /// the result of a filter that does not learn.
    pub(crate) fn pass(
        &self,
        instructions: InstructionSet,
        theta0: &[f64],
        [windows, stretch]: [usize; 2],
        schedules: &[Schedule],
        cancelled: &(dyn Fn() -> bool + Sync),
    ) -> Vec<Replayed> {
        let count = schedules.len().max(1);
        let varies = schedules.iter().any(|own| own.as_constant().is_none());
        let Some(compiled) = compile(self.source, instructions, count) else {
            return Vec::new();
        };
        let mut place = Place {
            replay: self,
            prepared: 0..0,
        };
        let mut runs = Runs::new(&compiled, theta0, 1, &place);
        let mut energies = vec![vec![0.0; windows.div_ceil(stretch)]; count];
        let mut peaks = vec![0.0f64; count];
        for (index, first) in (0..windows).step_by(stretch).enumerate() {
            if cancelled() {
                break;
            }
            let steps = stretch.min(windows - first);
            let numbers = (first as u64 + 1..).take(if varies { steps } else { 1 });
            let sizes = Sizes {
                values: &Sizes::list(schedules, numbers),
                stride: count * usize::from(varies),
            };
            runs.advance(&mut place, steps, sizes);
            for (run, peak) in peaks.iter_mut().enumerate() {
                let [sum, largest] = runs.take_errors(run);
                energies[run][index] = sum;
                *peak = peak.max(largest);
            }
        }
        let result = |(run, energies)| {
            let mut weights = theta0.to_vec();
            runs.theta(run, &mut weights);
            Replayed::new(energies, peaks[run], windows, weights)
        };
        energies.into_iter().enumerate().map(result).collect()
    }
}

fn compile(
    source: &RuleSource,
    instructions: InstructionSet,
    schedules: usize,
) -> Option<CompiledRule> {
    let workload = Workload {
        tally: Tally::Errors,
        instructions,
        ..Workload::new(schedules)
    };
    CompiledRule::fastest(source.program(), workload)
}

/// The one path of a replay.
struct Place<'a> {
    replay: &'a RuleReplay<'a>,
    /// The indices of the windows.
    prepared: Range<usize>,
}

impl Paths for Place<'_> {
    fn prepare(&mut self, most: usize) -> usize {
        self.prepared = self.prepared.end..self.prepared.end + most;
        most
    }

    #[inline(always)]
    fn record(&self, step: usize, _: usize, lag: usize) -> Record {
        let RuleReplay { windows, data, .. } = self.replay;
        let window = (self.prepared.start + step).checked_sub(lag);
        window.map_or(Record::ZERO, |window| data.record(&windows[window], false))
    }

    fn table(&self) -> Table<'_> {
        self.replay.data.table()
    }
}
