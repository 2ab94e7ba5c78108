//! The paths of a model of signals. They are those of plain LMS, from the rule's lag on.

use std::ops::Range;

use surestep_engine::{DenseTable, NO_ROW, Paths, Record, Runs, Table};
use surestep_kernels::{Plan, SignalPaths};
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
    /// Where the present window begins within a path's room.
    position: usize,
    taps: usize,
    lag: usize,
    all_paths: Vec<usize>,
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
        let room = 2 * reach + Runs::MOST_PREPARED;
        let mut draws = Self {
            signals: SignalPaths::new(signal, plan.instructions, plan.seed, replicas),
            numbers: History::new([0.0; 2], paths, lag),
            samples: DenseTable::overlapping(paths * room, 1, signal.taps()),
            room,
            reach,
            position: room - reach,
            taps: signal.taps(),
            lag,
            all_paths: (0..paths).collect(),
        };
        draws.skip(lag);
        draws
    }
}

impl Paths for SignalDraws<'_> {
    fn prepare(&mut self, most: usize) -> usize {
        let steps = self.signals.advance(most);
        let from = self.position;
        if from < steps {
            self.position = self.room - self.reach;
        }
        for &path in &self.all_paths {
            let samples = &mut self.samples.from_row_mut(path * self.room)[..self.room];
            if from < steps {
                samples.copy_within(from..from + self.reach, self.position);
            }
            for step in 0..steps {
                let (desired, weight, window) = self.signals.datum(path, step);
                // Only the first window has more than one new sample.
                let new = if self.numbers.steps + step == 0 {
                    self.taps
                } else {
                    1
                };
                let own = &mut samples[self.position - 1 - step..][..new];
                own.iter_mut()
                    .zip(window)
                    .for_each(|(out, sample)| *out = sample);
                self.numbers.at(1 + step as isize)[path] = [desired, weight];
            }
        }
        steps
    }

    #[inline]
    fn step(&mut self) {
        self.numbers.steps += 1;
        self.position -= 1;
    }

    #[inline(always)]
    fn records(&self, lag: usize) -> impl Fn(usize) -> Record {
        let numbers = self.numbers.get(lag);
        let [room, first] = [self.room, self.position + lag];
        move |path| Record {
            features: (path * room + first) as u32,
            next: NO_ROW,
            reward: [numbers[path][0], 0.0],
            weight: numbers[path][1],
            continues: 1.0,
        }
    }

    fn jumped(&self) -> &[usize] {
        match self.numbers.steps == self.lag + 1 {
            true => &self.all_paths,
            false => &[],
        }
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
