//! Many runs of one rule.

use std::ops::Range;

use surestep_rule::Input;
use surestep_simd::InstructionSet;

use crate::compiled::{CompiledRule, VectorLayout, Vectors};
use crate::data::{Paths, Sizes};
use crate::dense::{self, DenseRule, DenseStore};
use crate::members::Members;
use crate::numbers::Numbers;
use crate::sparse::{self, SparseRule, SparseStore};
use crate::table::Table;
use crate::tape::TapeWriter;

#[derive(Clone, Debug)]
enum Store<'a> {
    Dense(&'a DenseRule, DenseStore),
    Sparse(&'a SparseRule, SparseStore),
}

/// Runs that take each step together.
#[derive(Clone, Debug)]
struct Group<'a> {
    members: Members,
    numbers: Numbers,
    store: Store<'a>,
}

/// Several paths of data, each under several schedules of step sizes. A *run* is one path under one
/// schedule, and runs are counted through each path's schedules. No run's numbers depend on the others.
///
/// # Panics
/// Like slices, its methods panic on a run, a row or a size that is out of range.
#[derive(Clone, Debug)]
pub struct Runs<'a> {
    compiled: &'a CompiledRule,
    instructions: InstructionSet,
    paths: usize,
    schedules: usize,
    writer: TapeWriter,
    groups: Vec<Group<'a>>,
    /// By run, its group and its lane there.
    places: Vec<[usize; 2]>,
}

impl<'a> Runs<'a> {
    /// The most steps that paths are asked to [`prepare`](Paths::prepare). One group of runs takes
    /// them all before the next has its turn.
    pub const MOST_PREPARED: usize = 16;

    /// Runs before their first step, with `θ` at `start` and all else at zero.
    pub fn new(
        compiled: &'a CompiledRule,
        instructions: InstructionSet,
        start: &[f64],
        [paths, schedules]: [usize; 2],
    ) -> Self {
        let start = &start[..compiled.dimension];
        let width = instructions.width();
        let across = match compiled.layout {
            VectorLayout::Runs | VectorLayout::Schedules => width,
            VectorLayout::Coordinates | VectorLayout::Sparse => 1,
        };
        let padding = if compiled.layout == VectorLayout::Schedules {
            width
        } else {
            1
        };
        let most = compiled.group_size();
        let mut groups = Vec::new();
        let mut places = vec![[0; 2]; paths * schedules];
        for own in pieces(schedules, most, across) {
            let spread = own.len().next_multiple_of(padding);
            for paths in pieces(paths, most / spread, if spread == 1 { width } else { 1 }) {
                for (index, path) in paths.clone().enumerate() {
                    for (lane, schedule) in (index * spread..).zip(own.clone()) {
                        places[path * schedules + schedule] = [groups.len(), lane];
                    }
                }
                let members = Members::new(paths, own.start, spread, width);
                groups.push(Group {
                    numbers: Numbers::new(
                        compiled.registers,
                        &compiled.initial,
                        members.path_of.len(),
                    ),
                    store: match &compiled.vectors {
                        Vectors::Dense(compiled) => Store::Dense(
                            compiled,
                            DenseStore::new(compiled, start, &members, across),
                        ),
                        Vectors::Sparse(compiled) => Store::Sparse(
                            compiled,
                            SparseStore::new(compiled, start, members.runs()),
                        ),
                    },
                    members,
                });
            }
        }
        Self {
            compiled,
            instructions,
            paths,
            schedules,
            writer: TapeWriter::new(
                compiled.inputs(),
                compiled.dimension,
                paths,
                Self::MOST_PREPARED,
            ),
            groups,
            places,
        }
    }

    /// The number of runs.
    pub fn count(&self) -> usize {
        self.places.len()
    }

    /// The steps so far, which `every` and `past` go by.
    pub fn steps(&self) -> u64 {
        self.groups.first().map_or(0, |group| group.numbers.steps)
    }

    /// Sets the steps so far.
    pub fn set_steps(&mut self, steps: u64) {
        for group in &mut self.groups {
            group.numbers.steps = steps;
        }
    }

    /// Takes this many steps along the paths.
    pub fn advance(&mut self, data: &mut impl Paths, steps: usize, sizes: Sizes<'_>) {
        let remembers = matches!(&self.compiled.vectors, Vectors::Dense(compiled) if !compiled.remembered.is_empty());
        let first = self.steps();
        let mut written = 0;
        let mut taken = 0;
        while taken < steps {
            for _ in 0..data.prepare(Self::MOST_PREPARED.min(steps - taken)) {
                data.step();
                if remembers && !data.jumped().is_empty() {
                    self.take_tape(data.table(), sizes.after(taken));
                    taken = written;
                    for &path in data.jumped() {
                        let row = |input: Input, lag: usize| data.records(lag)(path).row(input);
                        self.recall(path, data.table(), &row);
                    }
                }
                self.writer.push(data, first + written as u64);
                written += 1;
            }
            self.take_tape(data.table(), sizes.after(taken));
            taken = written;
        }
    }

    fn take_tape(&mut self, table: Table<'_>, sizes: Sizes<'_>) {
        let tape = &self.writer.tape(table, sizes);
        for Group {
            members,
            numbers,
            store,
        } in &mut self.groups
        {
            match store {
                Store::Dense(compiled, store) => self.instructions.run(dense::Steps {
                    store,
                    code: &compiled.step,
                    numbers,
                    members,
                    tape,
                    moves: true,
                }),
                Store::Sparse(compiled, store) => self.instructions.run(sparse::Steps {
                    store,
                    compiled,
                    numbers,
                    members,
                    tape,
                }),
            }
        }
        self.writer.clear();
    }

    fn recall(&mut self, path: usize, table: Table<'_>, row: &dyn Fn(Input, usize) -> u32) {
        for &[group, lane] in &self.places[path * self.schedules..][..self.schedules] {
            let group = &mut self.groups[group];
            if let Store::Dense(compiled, store) = &group.store {
                let place = [group.members.path_of[lane], lane];
                store.recall(compiled, &mut group.numbers, place, table, row);
            }
        }
    }

    /// Each run's squared output error at the present step of the data, from which it does not learn.
    /// A path's desired output is taken without its entry in `noise`, if it has one. The sparse
    /// layout gives none.
    pub fn errors(&mut self, data: &impl Paths, noise: &[f64], sizes: Sizes<'_>) -> Vec<f64> {
        let Vectors::Dense(compiled) = &self.compiled.vectors else {
            return Vec::new();
        };
        let mut writer = TapeWriter::new(
            &compiled.error.inputs,
            self.compiled.dimension,
            self.paths,
            1,
        );
        writer.push(data, self.steps());
        writer.subtract_from_reward(noise);
        let tape = &writer.tape(data.table(), sizes);
        for Group {
            members,
            numbers,
            store,
        } in &mut self.groups
        {
            if let Store::Dense(_, store) = store {
                self.instructions.run(dense::Steps {
                    store,
                    code: &compiled.error,
                    numbers,
                    members,
                    tape,
                    moves: false,
                });
            }
        }
        let square = |&[group, lane]: &[usize; 2]| {
            let parts = compiled
                .error_parts
                .map(|part| self.groups[group].numbers.get(part)[lane]);
            parts[0].powi(2) + parts[1].powi(2)
        };
        self.places.iter().map(square).collect()
    }

    /// Makes a run a fixed filter for [`errors`](Self::errors): one that has always had these weights.
    pub fn hold(&mut self, run: usize, weights: &[f64]) {
        let [group, lane] = self.places[run];
        if let Store::Dense(compiled, store) = &mut self.groups[group].store {
            store.hold(compiled, lane, weights);
        }
    }

    /// Writes a run's `θ`.
    pub fn theta(&self, run: usize, out: &mut [f64]) {
        self.read(run, false, out);
    }

    /// Writes the sum of a run's `θ` after each step, under [`Tally::Theta`](crate::Tally::Theta).
    pub fn sum_of_theta(&self, run: usize, out: &mut [f64]) {
        self.read(run, true, out);
    }

    fn read(&self, run: usize, is_sum: bool, out: &mut [f64]) {
        let [group, lane] = self.places[run];
        let group = &self.groups[group];
        match &group.store {
            Store::Dense(compiled, store) => store.read(compiled, lane, is_sum, out),
            Store::Sparse(compiled, store) => {
                store.read(compiled, &group.numbers, lane, is_sum, out)
            }
        }
    }

    /// The sum and the largest of a run's squared output errors since the last call, under
    /// [`Tally::Errors`](crate::Tally::Errors).
    pub fn take_errors(&mut self, run: usize) -> [f64; 2] {
        let [group, lane] = self.places[run];
        let numbers = &mut self.groups[group].numbers;
        (self.compiled.squares).map(|register| std::mem::take(&mut numbers.get_mut(register)[lane]))
    }

    /// Zeroes what is on its way to becoming subnormal, which is slow.
    pub fn flush_negligible(&mut self) {
        for group in &mut self.groups {
            if let Store::Dense(compiled, store) = &mut group.store {
                store.flush_negligible();
                group.numbers.flush_negligible(&compiled.step.numbers);
            }
        }
    }
}

/// Cuts `0..count` into the fewest pieces of at most `most`. They are about equal, and whole
/// multiples of `unit` where there is room.
fn pieces(count: usize, most: usize, unit: usize) -> impl Iterator<Item = Range<usize>> {
    let even = count.div_ceil(count.div_ceil(most).max(1));
    let size = even.next_multiple_of(unit).clamp(1, most);
    (0..count)
        .step_by(size)
        .map(move |first| first..count.min(first + size))
}
