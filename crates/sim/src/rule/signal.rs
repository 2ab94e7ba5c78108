//! The paths of a model of signals. They are those of plain LMS, from the rule's lag on.

use std::ops::Range;

use surestep_engine::{DenseTable, Jump, NO_ROW, Paths, Record, Table};
use surestep_kernels::{DRAWN, Plan, SignalPaths};
use surestep_sa::source::SignalModel;

use super::draws::{Draws, History};

#[derive(Clone)]
pub(super) struct SignalDraws<'a> {
    signals: SignalPaths<'a>,
    /// The desired output and the weight.
    numbers: History<[f64; 2]>,
    /// Each path's input, newest first, in `room` numbers.
    samples: DenseTable,
    room: usize,
    /// The samples that a step reads.
    reach: usize,
    /// Where the window before the prepared steps begins within a path's room.
    position: usize,
    taps: usize,
    paths: usize,
}

impl<'a> SignalDraws<'a> {
    pub(super) fn new(
        signal: &'a SignalModel,
        lag: usize,
        plan: &Plan<'_>,
        replicas: Range<usize>,
    ) -> Self {
        let paths = replicas.len();
        let reach = signal.taps() + lag;
        let room = 2 * reach + 4 * DRAWN;
        let mut draws = Self {
            signals: SignalPaths::new(signal, plan.instructions, plan.seed, replicas),
            numbers: History::new([0.0; 2], paths, DRAWN, lag, lag),
            samples: DenseTable::overlapping(paths * room, 1, signal.taps()),
            room,
            reach,
            position: room - reach,
            taps: signal.taps(),
            paths,
        };
        draws.skip(lag);
        draws
    }
}

impl Paths for SignalDraws<'_> {
    fn prepare(&mut self, most: usize) -> usize {
        let from = self.position - self.numbers.prepared.len();
        let steps = self.signals.advance(most);
        self.numbers.advance(steps);
        self.position = if from < steps {
            self.room - self.reach
        } else {
            from
        };
        for path in 0..self.paths {
            let samples = &mut self.samples.from_row_mut(path * self.room)[..self.room];
            if from < steps {
                samples.copy_within(from..from + self.reach, self.position);
            }
            for step in 0..steps {
                let (desired, weight, mut window) = self.signals.datum(path, step);
                let own = &mut samples[self.position - 1 - step..];
                // Only the first window has more than one new sample.
                if self.numbers.prepared.start + step == 0 {
                    own[..self.taps]
                        .iter_mut()
                        .zip(window)
                        .for_each(|(out, sample)| *out = sample);
                } else {
                    own[0] = window.next().unwrap_or(0.0);
                }
                self.numbers.set(step, path, [desired, weight]);
            }
        }
        steps
    }

    #[inline(always)]
    fn record(&self, step: usize, path: usize, lag: usize) -> Record {
        let [desired, weight] = self.numbers.get(step, path, lag);
        Record {
            features: (path * self.room + self.position + lag - 1 - step) as u32,
            next: NO_ROW,
            reward: [desired, 0.0],
            weight,
            continues: 1.0,
        }
    }

    fn jumps(&self) -> &[Jump] {
        self.numbers.jumps()
    }

    fn table(&self) -> Table<'_> {
        Table::Dense(&self.samples)
    }
}

impl Draws for SignalDraws<'_> {
    fn drift(&self, path: usize, coordinate: usize) -> f64 {
        self.signals.drift(path, coordinate)
    }

    fn next_noise(&mut self) -> Vec<f64> {
        self.signals.next_noise()
    }
}
