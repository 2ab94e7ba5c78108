//! Many runs of one rule.

use std::ops::Range;

use surestep_simd::{Isa, Vectorised};

use crate::compiled::{CompiledRule, Vectors};
use crate::data::{Jump, Paths, Sizes};
use crate::dense::DenseStore;
use crate::sparse::SparseStore;
use crate::tape::{MOST_STEPS, TapeWriter};
use crate::variant::{Caller, Members, Stretch, Task, Variant};

#[derive(Clone, Debug)]
enum Store<'a> {
    Dense(DenseStore<'a>),
    Sparse(SparseStore<'a>),
}

/// Runs that take each step together.
#[derive(Clone, Debug)]
struct Group<'a> {
    members: Members,
    store: Store<'a>,
}

/// The functions that some runs have called.
#[derive(Clone, Debug)]
struct Callers<'a> {
    compiled: &'a CompiledRule,
    known: Vec<Caller>,
}

impl Callers<'_> {
    /// Does a task on a stretch of the compiled rule's tape.
    fn run(&mut self, group: &mut Group<'_>, task: Task, mut stretch: Stretch<'_>) {
        let variant = Variant {
            task,
            paths: group.members.paths.len(),
            blocks: group
                .members
                .blocks(self.compiled.workload.instructions.width()),
            rows: stretch.tape.kind,
            is_early: stretch.done + (stretch.first as u64) < self.compiled.lag as u64,
        };
        let index = self.known.iter().position(|own| own.variant == variant);
        let index = index.unwrap_or_else(|| {
            self.known.push(self.compiled.caller(variant));
            self.known.len() - 1
        });
        let caller = &mut self.known[index];
        let end = stretch.first + stretch.len;
        while stretch.first < end {
            // SAFETY: the function, the store and the tape all come from `compiled`.
            unsafe {
                match &mut group.store {
                    Store::Dense(store) => {
                        // A function takes an odd number of steps.
                        stretch.len = (end - stretch.first - 1) | 1;
                        store.call(caller, &group.members, stretch);
                    }
                    Store::Sparse(store) => store.take(caller, &group.members, stretch),
                }
            }
            stretch.first += stretch.len;
        }
    }
}

/// Several paths of data, each under the schedules of a [`Workload`](crate::Workload). A *run* is one path
/// under one schedule, and runs are counted through each path's schedules. No run's numbers depend on
/// the other paths.
///
/// # Panics
/// Like slices, its methods panic on a run, a row or a size that is out of range.
#[derive(Clone, Debug)]
pub struct Runs<'a> {
    callers: Callers<'a>,
    writer: TapeWriter<'a>,
    groups: Vec<Group<'a>>,
    /// By run, its group, and its path and its schedule there.
    places: Vec<(usize, [usize; 2])>,
    steps: u64,
    /// The steps by which the rings have turned.
    turns: u64,
    is_held: bool,
}

impl<'a> Runs<'a> {
    /// The most steps that paths are asked to [`prepare`](Paths::prepare). One group of runs takes
    /// them all before the next has its turn.
    pub const MOST_PREPARED: usize = MOST_STEPS;

    /// Runs on this many paths of these data, before their first step. `θ` is at `start`, and all else at zero.
    pub fn new(compiled: &'a CompiledRule, start: &[f64], paths: usize, data: &impl Paths) -> Self {
        let start = &start[..compiled.dimension];
        let instructions = compiled.workload.instructions;
        let count = compiled.workload.schedules;
        let mut groups: Vec<Group<'a>> = Vec::new();
        let mut places = vec![(0, [0; 2]); paths * count];
        for paths in pieces(paths, compiled.most_paths()) {
            for schedules in pieces(count, compiled.most_schedules()) {
                for (within, path) in paths.clone().enumerate() {
                    for (lane, schedule) in schedules.clone().enumerate() {
                        places[path * count + schedule] = (groups.len(), [within, lane]);
                    }
                }
                let members = Members {
                    paths: paths.clone(),
                    schedules,
                };
                // To copy a store is quicker than to lay out another.
                let sizes = |own: &Members| [own.paths.len(), own.schedules.len()];
                let mut recent = groups.iter().rev().take(count + 1);
                let same = recent.find(|own| sizes(&own.members) == sizes(&members));
                let store = match (same, &compiled.vectors) {
                    (Some(same), _) => same.store.clone(),
                    (None, Vectors::Dense(rule)) => {
                        Store::Dense(DenseStore::new(rule, instructions, start, &members))
                    }
                    (None, Vectors::Sparse(rule)) => {
                        Store::Sparse(SparseStore::new(rule, instructions, start, &members))
                    }
                };
                groups.push(Group { members, store });
            }
        }
        let inputs = compiled.inputs();
        Self {
            callers: Callers {
                compiled,
                known: Vec::new(),
            },
            writer: TapeWriter::new(inputs, compiled.packing(), start.len(), paths, data),
            groups,
            places,
            steps: 0,
            turns: 0,
            is_held: false,
        }
    }

    /// The number of runs.
    pub fn count(&self) -> usize {
        self.places.len()
    }

    /// The steps so far, which `every` and `past` go by.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// Sets the steps so far.
    pub fn set_steps(&mut self, steps: u64) {
        self.steps = steps;
    }

    /// Takes this many steps along the paths.
    pub fn advance(&mut self, data: &mut impl Paths, steps: usize, sizes: Sizes<'_>) {
        let mut taken = 0;
        while taken < steps {
            taken += self.advance_once(data, steps - taken, sizes.after(taken));
        }
    }

    /// Takes as many steps as the paths prepare at one time, up to `most`, and says how many.
    fn advance_once(&mut self, data: &mut impl Paths, most: usize, sizes: Sizes<'_>) -> usize {
        let len = data.prepare(self.writer.capacity.min(most));
        let tape = &self.writer.write(data, self.steps, len, &[]);
        let stretch = |steps: Range<usize>| Stretch {
            tape,
            sizes,
            first: steps.start,
            len: steps.len(),
            done: self.steps,
            turns: self.turns,
        };
        // Only remembered products have to be brought up to date after a jump.
        let mut jumps = match &self.callers.compiled.vectors {
            Vectors::Dense(rule) if !rule.remembered.is_empty() => data.jumps().to_vec(),
            _ => Vec::new(),
        };
        jumps.sort_by_key(|own| own.step);
        for group in &mut self.groups {
            let mut first = 0;
            for &jump in &jumps {
                if group.members.paths.contains(&jump.path) {
                    let before = stretch(first..jump.step);
                    self.callers.run(group, Task::Steps, before);
                    first = jump.step;
                    group.recall(Task::Steps, self.turns + first as u64, false, data, jump);
                }
            }
            self.callers.run(group, Task::Steps, stretch(first..len));
        }
        self.steps += len as u64;
        self.turns += len as u64;
        len
    }

    /// Each run's squared output error at the first step that the data have prepared, from which it does
    /// not learn. A path's desired output is taken without its entry in `noise`, if it has one. The sparse
    /// layout gives none.
    pub fn errors(&mut self, data: &impl Paths, noise: &[f64], sizes: Sizes<'_>) -> Vec<f64> {
        let mut writer = self.writer.clone();
        let stretch = Stretch {
            tape: &writer.write(data, self.steps, 1, noise),
            sizes,
            first: 0,
            len: 1,
            done: self.steps,
            turns: self.turns,
        };
        let is_dense = |group: &&mut Group<'_>| matches!(group.store, Store::Dense(_));
        for group in self.groups.iter_mut().filter(is_dense) {
            for path in group.members.paths.clone() {
                let jump = Jump { step: 0, path };
                if self.is_held || data.jumps().contains(&jump) {
                    group.recall(Task::Errors, self.turns, self.is_held, data, jump);
                }
            }
            self.callers.run(group, Task::Errors, stretch);
        }
        let square = |&(group, run): &(usize, [usize; 2])| match &self.groups[group].store {
            Store::Dense(store) => Some(store.squared_error(run)),
            Store::Sparse(_) => None,
        };
        self.places.iter().filter_map(square).collect()
    }

    /// Makes each run a fixed filter for [`errors`](Self::errors): one that has always had the weights
    /// which `write` gives for its index.
    pub fn hold(&mut self, mut write: impl FnMut(usize, &mut [f64])) {
        let mut weights = vec![0.0; self.callers.compiled.dimension];
        self.is_held = true;
        for (index, &(group, run)) in self.places.iter().enumerate() {
            write(index, &mut weights);
            if let Store::Dense(store) = &mut self.groups[group].store {
                store.hold(run, &weights);
            }
        }
    }

    /// Writes a run's `θ`.
    #[inline]
    pub fn theta(&self, run: usize, out: &mut [f64]) {
        self.read(run, false, out);
    }

    /// Writes the sum of a run's `θ` after each step, under [`Tally::Theta`](crate::Tally::Theta).
    pub fn sum_of_theta(&self, run: usize, out: &mut [f64]) {
        self.read(run, true, out);
    }

    #[inline]
    fn read(&self, run: usize, is_sum: bool, out: &mut [f64]) {
        let (group, run) = self.places[run];
        match &self.groups[group].store {
            Store::Dense(store) => store.read(run, is_sum, self.turns, out),
            Store::Sparse(store) => store.read(run, is_sum, out),
        }
    }

    /// Writes `‖θ‖²` of every run.
    pub fn squared_norms(&self, out: &mut [f64]) {
        let instructions = self.callers.compiled.workload.instructions;
        instructions.run(SquaredNorms(self, out));
    }

    /// The sum and the largest of a run's squared output errors since the last call, under
    /// [`Tally::Errors`](crate::Tally::Errors).
    pub fn take_errors(&mut self, run: usize) -> [f64; 2] {
        let (group, run) = self.places[run];
        match &mut self.groups[group].store {
            Store::Dense(store) => store.take_errors(run),
            Store::Sparse(_) => [0.0; 2],
        }
    }

    /// Zeroes what is on its way to becoming subnormal, which is slow.
    pub fn flush_negligible(&mut self) {
        for group in &mut self.groups {
            if let Store::Dense(store) = &mut group.store {
                store.flush_negligible();
            }
        }
    }
}

struct SquaredNorms<'a>(&'a Runs<'a>, &'a mut [f64]);

impl Vectorised for SquaredNorms<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let Self(runs, out) = self;
        let compiled = runs.callers.compiled;
        let mut theta = Vec::new();
        for Group { members, store } in &runs.groups {
            let mut take = |[path, schedule]: [usize; 2], square: f64| {
                if schedule < members.schedules.len() {
                    let first = (members.paths.start + path) * compiled.workload.schedules;
                    out[first + members.schedules.start + schedule] = square;
                }
            };
            match store {
                Store::Dense(store) => store.squared_norms(simd, runs.turns, take),
                Store::Sparse(store) => {
                    theta.resize(compiled.dimension, 0.0);
                    for path in 0..members.paths.len() {
                        for schedule in 0..members.schedules.len() {
                            store.read([path, schedule], false, &mut theta);
                            take([path, schedule], surestep_linalg::dot(&theta, &theta));
                        }
                    }
                }
            }
        }
    }
}

impl Group<'_> {
    /// Gives a path's runs the past that it has at one of the prepared steps.
    fn recall(&mut self, task: Task, turns: u64, is_held: bool, data: &impl Paths, jump: Jump) {
        if let Store::Dense(store) = &mut self.store {
            for schedule in 0..self.members.schedules.len() {
                let run = [jump.path - self.members.paths.start, schedule];
                store.recall(run, task, turns, is_held, data, jump);
            }
        }
    }
}

fn pieces(count: usize, most: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count)
        .step_by(most)
        .map(move |first| first..count.min(first + most))
}
