//! The paths of any other source, drawn one at a time.

use std::ops::Range;

use surestep_engine::{DenseTable, Jump, NO_ROW, Paths, Record, Table};
use surestep_markov::{Rng, stream};
use surestep_sa::Row;
use surestep_sa::rule::{RuleSource, observed};
use surestep_sa::source::Path;

use super::draws::{Draws, History};

/// The most steps that are prepared at a time.
const MOST_PREPARED: usize = 15;

struct Stream {
    path: Box<dyn Path>,
    rng: Rng,
}

impl Clone for Stream {
    fn clone(&self) -> Self {
        Self {
            path: self.path.duplicate(),
            rng: self.rng.clone(),
        }
    }
}

#[derive(Clone)]
pub(super) struct StreamDraws {
    streams: Vec<Stream>,
    records: History<Record>,
    /// For each record, its features and its next features.
    rows: DenseTable,
    dimension: usize,
}

impl StreamDraws {
    pub(super) fn new(source: &RuleSource, seed: u64, replicas: Range<usize>) -> Self {
        let program = source.program();
        let start = |replica: usize| {
            let mut rng = stream(seed, replica as u64);
            let path = source.data().path(&mut rng);
            Stream { path, rng }
        };
        let skipped = program.lag() * usize::from(source.is_filter());
        let records = History::new(
            Record::ZERO,
            replicas.len(),
            MOST_PREPARED,
            program.lag(),
            skipped,
        );
        let mut draws = Self {
            rows: DenseTable::zeros(2 * records.len(), program.dimension()),
            records,
            dimension: program.dimension(),
            streams: replicas.map(start).collect(),
        };
        draws.skip(skipped);
        draws
    }
}

impl Paths for StreamDraws {
    fn prepare(&mut self, most: usize) -> usize {
        let steps = most.min(MOST_PREPARED);
        self.records.advance(steps);
        for (index, Stream { path, rng }) in self.streams.iter_mut().enumerate() {
            for step in 0..steps {
                let Some(datum) = observed(&mut **path, rng) else {
                    continue;
                };
                let seen = datum.observation;
                let first = 2 * self.records.index(step, index, 0);
                let mut store = |at: usize, row: Row<'_>| {
                    let out = &mut self.rows.from_row_mut(at)[..self.dimension];
                    out.fill(0.0);
                    row.add_to(1.0, out);
                    at as u32
                };
                let record = Record {
                    features: store(first, seen.features),
                    next: seen
                        .next_features
                        .map_or(NO_ROW, |row| store(first + 1, row)),
                    reward: [seen.reward, datum.imaginary],
                    weight: seen.weight,
                    continues: f64::from(!seen.reset),
                };
                self.records.set(step, index, record);
            }
        }
        steps
    }

    #[inline(always)]
    fn record(&self, step: usize, path: usize, lag: usize) -> Record {
        self.records.get(step, path, lag)
    }

    fn jumps(&self) -> &[Jump] {
        self.records.jumps()
    }

    fn table(&self) -> Table<'_> {
        Table::Dense(&self.rows)
    }
}

impl Draws for StreamDraws {
    fn drift(&self, path: usize, coordinate: usize) -> f64 {
        let drift = self.streams[path].path.drift();
        drift.get(coordinate).copied().unwrap_or(0.0)
    }

    fn next_noise(&mut self) -> Vec<f64> {
        let noise = |Stream { mut path, mut rng }| {
            path.advance(&mut rng);
            path.independent_noise()
        };
        self.streams.iter().cloned().map(noise).collect()
    }
}
