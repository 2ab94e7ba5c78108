//! Many runs of one plan.

use surestep_rule::Input;
use surestep_simd::InstructionSet;

use crate::data::{Paths, Sizes};
use crate::dense::DenseStore;
use crate::numbers::{Members, Numbers};
use crate::plan::{Layout, Plan, Vectors};
use crate::sparse::SparseStore;
use crate::table::Table;
use crate::tape::TapeWriter;

#[derive(Clone, Debug)]
enum Store {
    Dense(DenseStore),
    Sparse(SparseStore),
}

/// Runs that take each step together.
#[derive(Clone, Debug)]
struct Group {
    members: Members,
    numbers: Numbers,
    store: Store,
}

/// Several paths of data, each under several schedules of step sizes. A *run* is one path under one
/// schedule, and runs are counted through each path's schedules. No run's numbers depend on the others.
///
/// # Panics
/// Like slices, its methods panic on a run, a row or a size that is out of range.
#[derive(Clone, Debug)]
pub struct Runs<'a> {
    plan: &'a Plan,
    instructions: InstructionSet,
    paths: usize,
    schedules: usize,
    group_size: usize,
    writer: TapeWriter<'a>,
    groups: Vec<Group>,
}

impl<'a> Runs<'a> {
    /// The most steps that paths are asked to [`prepare`](Paths::prepare). One group of runs takes
    /// them all before the next has its turn.
    pub const MOST_PREPARED: usize = 32;

    /// Runs before their first step, with `θ` at `start` and all else at zero.
    pub fn new(
        plan: &'a Plan,
        instructions: InstructionSet,
        start: &[f64],
        [paths, schedules]: [usize; 2],
    ) -> Self {
        let start = &start[..plan.dimension];
        let width = instructions.width();
        let runs = paths * schedules;
        let most = plan.group_size();
        let even = runs.div_ceil(runs.div_ceil(most).max(1)).max(1);
        let group_size = even.next_multiple_of(width).min(most);
        let group = |first: usize| {
            let own = first..runs.min(first + group_size);
            let members = Members::new(own.clone(), paths, schedules, width);
            let across = if plan.layout == Layout::Runs {
                width
            } else {
                1
            };
            Group {
                numbers: Numbers::new(plan.registers, &plan.initial, members.path_of.len()),
                members,
                store: match &plan.vectors {
                    Vectors::Dense(plan) => {
                        Store::Dense(DenseStore::new(plan, start, own.len(), across))
                    }
                    Vectors::Sparse(plan) => {
                        Store::Sparse(SparseStore::new(plan, start, own.len()))
                    }
                },
            }
        };
        Self {
            plan,
            instructions,
            paths,
            schedules,
            group_size,
            writer: TapeWriter::new(plan.inputs(), plan.dimension, paths, Self::MOST_PREPARED),
            groups: (0..runs).step_by(group_size).map(group).collect(),
        }
    }

    /// The number of runs.
    pub fn count(&self) -> usize {
        self.paths * self.schedules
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
        let remembers =
            matches!(&self.plan.vectors, Vectors::Dense(plan) if !plan.remembered.is_empty());
        let first = self.steps();
        let mut written = 0;
        let mut taken = 0;
        while taken < steps {
            for _ in 0..data.prepare(Self::MOST_PREPARED.min(steps - taken)) {
                data.step();
                if remembers && !data.jumped().is_empty() {
                    self.take_tape(data.table(), sizes.after(taken));
                    taken = written;
                    data.jumped()
                        .iter()
                        .for_each(|&path| self.recall(data, path));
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
        for group in &mut self.groups {
            let Group {
                members, numbers, ..
            } = group;
            match (&mut group.store, &self.plan.vectors) {
                (Store::Dense(store), Vectors::Dense(plan)) => {
                    (self.instructions).run(store.work(&plan.step, numbers, members, tape, true));
                }
                (Store::Sparse(store), Vectors::Sparse(plan)) => {
                    (self.instructions).run(store.work(plan, numbers, members, tape));
                }
                _ => {}
            }
        }
        self.writer.clear();
    }

    fn recall(&mut self, data: &impl Paths, path: usize) {
        let row = |input: Input, lag: usize| data.record(path, lag).row(input);
        for run in path * self.schedules..(path + 1) * self.schedules {
            let group = &mut self.groups[run / self.group_size];
            if let (Store::Dense(store), Vectors::Dense(plan)) = (&group.store, &self.plan.vectors)
            {
                let lane = run % self.group_size;
                store.recall(plan, &mut group.numbers, lane, data.table(), &row);
            }
        }
    }

    /// Each run's squared output error at the present step of the data, from which it does not learn.
    /// A path's desired output is taken without its entry in `noise`, if it has one. The sparse
    /// layout gives none.
    pub fn errors(&mut self, data: &impl Paths, noise: &[f64], sizes: Sizes<'_>) -> Vec<f64> {
        let Vectors::Dense(plan) = &self.plan.vectors else {
            return Vec::new();
        };
        let mut writer = TapeWriter::new(&plan.error.inputs, self.plan.dimension, self.paths, 1);
        writer.push(data, self.steps());
        writer.subtract_from_reward(noise);
        let tape = &writer.tape(data.table(), sizes);
        let mut squares = Vec::new();
        for group in &mut self.groups {
            let Group {
                members, numbers, ..
            } = group;
            if let Store::Dense(store) = &mut group.store {
                (self.instructions).run(store.work(&plan.error, numbers, members, tape, false));
                let [real, imaginary] = plan.error_parts.map(|part| numbers.get(part));
                squares
                    .extend((0..members.runs).map(|at| real[at].powi(2) + imaginary[at].powi(2)));
            }
        }
        squares
    }

    /// Makes a run a fixed filter for [`errors`](Self::errors): one that has always had these weights.
    pub fn hold(&mut self, run: usize, weights: &[f64]) {
        let store = &mut self.groups[run / self.group_size].store;
        if let (Store::Dense(store), Vectors::Dense(plan)) = (store, &self.plan.vectors) {
            store.hold(plan, run % self.group_size, weights);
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
        let group = &self.groups[run / self.group_size];
        let lane = run % self.group_size;
        match (&group.store, &self.plan.vectors) {
            (Store::Dense(store), Vectors::Dense(plan)) => store.read(plan, lane, is_sum, out),
            (Store::Sparse(store), Vectors::Sparse(plan)) => {
                store.read(plan, &group.numbers, lane, is_sum, out);
            }
            _ => {}
        }
    }

    /// The sum and the largest of a run's squared output errors since the last call, under
    /// [`Tally::Errors`](crate::Tally::Errors).
    pub fn take_errors(&mut self, run: usize) -> [f64; 2] {
        let numbers = &mut self.groups[run / self.group_size].numbers;
        let lane = run % self.group_size;
        (self.plan.squares).map(|register| std::mem::take(&mut numbers.get_mut(register)[lane]))
    }

    /// Zeroes what is on its way to becoming subnormal, which is slow.
    pub fn flush_negligible(&mut self) {
        for group in &mut self.groups {
            if let (Store::Dense(store), Vectors::Dense(plan)) =
                (&mut group.store, &self.plan.vectors)
            {
                store.flush_negligible();
                group.numbers.flush_negligible(&plan.step.numbers);
            }
        }
    }
}
