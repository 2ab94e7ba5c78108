//! A rule's averages over a stream of data, read off by probes.

use rayon::prelude::*;
use surestep_linalg::Matrix;
use surestep_rule::{Cell, Machine};
use surestep_sa::rule::RuleSource;
use surestep_sa::{OuterSum, Row};
use surestep_simd::vectorised;

use crate::averager::{Averager, Averages};
use crate::probe::{self, Changes, LANES, Lanes, SMALL_STEP, WORK_PER_SECOND};
use crate::spans::Spans;
use crate::stored::StoredDatum;

/// The number of data that are buffered, and then run through each group of columns.
const CHUNK: usize = 256;

struct Group {
    machine: Machine<LANES>,
    changes: Changes,
    /// The two parts of the output error at each datum of a chunk.
    errors: Vec<[Lanes; 2]>,
}

pub(crate) struct Probes<'a> {
    source: &'a RuleSource,
    spans: &'a Spans,
    theta: &'a [f64],
    blank: Machine<LANES>,
    cells: Vec<Cell>,
    groups: Vec<Group>,
    waiting: Vec<(StoredDatum, f64)>,
    errors: OuterSum,
}

impl<'a> Probes<'a> {
    pub(crate) fn new(source: &'a RuleSource, spans: &'a Spans, theta: &'a [f64]) -> Self {
        let blank = Machine::holding(source.program(), |variable| variable.is_slow);
        let group = |_| Group {
            machine: blank.clone(),
            changes: Changes::new(spans.slow_blocks()),
            errors: Vec::new(),
        };
        let mut averager = Self {
            source,
            spans,
            theta,
            groups: (0..probe::groups(spans.slow_blocks())).map(group).collect(),
            blank,
            cells: probe::moving_cells(source.program()),
            waiting: Vec::new(),
            errors: OuterSum::new(spans.of_theta().dimension() + 1),
        };
        averager.restart();
        averager
    }

    /// Roughly the seconds of one core that a datum takes, with this many slow coordinates.
    pub(crate) fn seconds_per_datum(source: &RuleSource, coordinates: usize) -> f64 {
        let program = source.program();
        let work = program.work() + 3.0 * program.dimension() as f64;
        (coordinates + 1).div_ceil(LANES) as f64 * work / WORK_PER_SECOND
    }

    fn flush(&mut self) {
        let program = self.source.program();
        let slow = self.spans.slow_blocks();
        let waiting = std::mem::take(&mut self.waiting);
        self.groups.par_iter_mut().for_each(|group| {
            group.errors.clear();
            vectorised(
                #[inline(always)]
                || {
                    for (datum, weight) in &waiting {
                        let machine = &mut group.machine;
                        datum.get().write(program, machine, 0, 0..LANES);
                        RuleSource::set_step(machine, [SMALL_STEP; LANES]);
                        machine.evaluate();
                        group.changes.add(*weight, slow, machine);
                        group.errors.push(machine.error());
                        machine.commit();
                    }
                },
            );
        });
        if !self.source.is_filter() {
            return;
        }
        let parts = 1 + usize::from(program.setting().is_complex());
        let columns = self.spans.of_theta().dimension() + 1;
        let mut row = Vec::with_capacity(columns);
        for (index, (_, weight)) in waiting
            .iter()
            .enumerate()
            .filter(|(_, datum)| datum.1 != 0.0)
        {
            for part in 0..parts {
                row.clear();
                row.extend(
                    self.groups
                        .iter()
                        .flat_map(|group| group.errors[index][part])
                        .take(columns),
                );
                self.errors.add(*weight, Row::Dense(&row), Row::Dense(&row));
            }
        }
    }
}

impl Averager for Probes<'_> {
    fn restart(&mut self) {
        self.flush();
        let program = self.source.program();
        let slow = self.spans.slow_blocks();
        for (index, group) in self.groups.iter_mut().enumerate() {
            group.machine = probe::holding_slow(&self.blank, program, slow, index, self.theta);
            group.machine.set_steps(self.source.with_full_past(0));
        }
    }

    fn clear(&mut self) {
        self.flush();
        self.groups
            .iter_mut()
            .for_each(|group| group.changes.clear());
        self.errors = OuterSum::new(self.spans.of_theta().dimension() + 1);
    }

    fn push(&mut self, datum: StoredDatum, weight: f64) {
        self.waiting.push((datum, weight));
        if self.waiting.len() == CHUNK {
            self.flush();
        }
    }

    fn sizes(&mut self) -> Vec<Lanes> {
        self.flush();
        let of_group = |group: &Group| {
            let lines = self
                .cells
                .iter()
                .map(|cell| group.machine.line(cell.line, cell.lag));
            lines.map(probe::sizes).collect::<Vec<_>>()
        };
        self.groups.iter().flat_map(of_group).collect()
    }

    fn finish(mut self: Box<Self>) -> Averages {
        self.flush();
        let size = self.spans.slow_dimension();
        let mut changes = Matrix::zeros(size, size + 1);
        for (index, group) in self.groups.iter().enumerate() {
            group
                .changes
                .store(index, self.spans.slow_blocks(), &mut changes);
        }
        Averages {
            changes,
            errors: self.source.is_filter().then(|| self.errors.finish()),
        }
    }
}
