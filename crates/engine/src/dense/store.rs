//! The numbers and the vectors of the runs that one call moves.

use surestep_rule::Line;
use surestep_simd::{Aligned, Arithmetic, InstructionSet, Isa, LINE, as_vectors};

use super::memory::{Buffer, Memory};
use super::rule::{DenseRule, Temporary};
use crate::algebra::Register;
use crate::data::{Jump, Paths};
use crate::table::Table;
use crate::variant::{Caller, Members, Stretch, Task, Variant};

/// A run is named by its path and its schedule, both counted from the first of the call.
pub(crate) type Run = [usize; 2];

/// Where a past vector is found.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Row(u32),
    Ring { variable: usize, place: usize },
}

#[derive(Clone, Debug)]
pub(crate) struct DenseStore<'a> {
    rule: &'a DenseRule,
    memory: std::sync::Arc<Memory>,
    values: Aligned,
}

impl<'a> DenseStore<'a> {
    pub(crate) fn new(
        rule: &'a DenseRule,
        instructions: InstructionSet,
        start: &[f64],
        members: &Members,
    ) -> Self {
        let blocks = members.blocks(instructions.width());
        let memory = Memory::new(rule, instructions, members.paths.len(), blocks);
        let mut values = Aligned::zeros(memory.len());
        for (&index, &first) in &memory.lists {
            if let Temporary::Scaled(scaling, _) = rule.temporary(index) {
                let entries = values[first..].iter_mut().zip(&scaling.list);
                entries.for_each(|(out, entry)| *out = entry.get());
            }
        }
        let lanes = if rule.is_across { memory.width } else { 1 };
        for team in 0..memory.teams {
            for strand in 0..blocks.max(memory.team) {
                let first = memory.regions[&Buffer::Kept(0)].start(team, strand, 0);
                let theta = values[first..].chunks_mut(lanes);
                theta.zip(start).for_each(|(out, &weight)| out.fill(weight));
            }
        }
        Self {
            rule,
            memory: memory.into(),
            values,
        }
    }

    /// Runs a function of this rule on a stretch with an odd number of steps.
    ///
    /// # Safety
    /// The caller's function and the tape are this rule's, on these instructions.
    #[inline]
    pub(crate) unsafe fn call(
        &mut self,
        caller: &mut Caller,
        members: &Members,
        stretch: Stretch<'_>,
    ) {
        let Variant { paths, blocks, .. } = caller.variant;
        assert!(stretch.len % 2 == 1 && (paths, blocks) == (self.memory.paths, self.memory.blocks));
        // SAFETY: the function was written for a `Memory` of the same rule, paths and blocks.
        unsafe { caller.call(&mut self.values, members, stretch) }
    }

    /// A run's team, its strand in a buffer, the lane there, and the distance between two coordinates.
    #[inline]
    fn locate(&self, [path, schedule]: Run, lies_across: bool) -> [usize; 4] {
        let Memory { width, team, .. } = *self.memory;
        match lies_across {
            true => [path, schedule / width, schedule % width, width],
            false => [path / team, path % team, 0, 1],
        }
    }

    /// The indices of a run's vector in this place of a buffer.
    #[inline]
    fn indices(
        &self,
        run: Run,
        buffer: Buffer,
        place: usize,
    ) -> impl Iterator<Item = usize> + use<> {
        let is_per_run =
            !matches!(buffer, Buffer::Kept(variable) if !self.rule.is_per_run[variable]);
        let [team, strand, lane, stride] = self.locate(run, self.rule.is_across && is_per_run);
        let first = self.memory.regions[&buffer].start(team, strand, place) + lane;
        (0..self.rule.dimension).map(move |index| first + index * stride)
    }

    #[inline]
    fn copy(&self, run: Run, buffer: Buffer, place: usize, out: &mut [f64]) {
        for (out, at) in out.iter_mut().zip(self.indices(run, buffer, place)) {
            *out = self.values[at];
        }
    }

    /// The place of the present `θ` in its ring, after this many turns.
    #[inline]
    fn theta_place(&self, turns: u64) -> usize {
        match self.rule.kept[0].ring {
            1 => 0,
            ring => earlier(turns, 0, ring),
        }
    }

    /// Writes `θ` after the rings have made this many turns, or its sum over the steps if that is kept.
    #[inline]
    pub(crate) fn read(&self, run: Run, is_sum: bool, turns: u64, out: &mut [f64]) {
        if !is_sum {
            self.copy(run, Buffer::Kept(0), self.theta_place(turns), out);
        } else if self.rule.sums_theta {
            self.copy(run, Buffer::Total, 0, out);
        }
    }

    /// Hands `take` each run with its `‖θ‖²`. Idle lanes count as runs too.
    #[inline(always)]
    pub(crate) fn squared_norms<S: Isa>(
        &self,
        simd: S,
        turns: u64,
        mut take: impl FnMut(Run, f64),
    ) {
        let memory = &*self.memory;
        let region = memory.regions[&Buffer::Kept(0)];
        let place = self.theta_place(turns);
        let len = match self.rule.is_across {
            true => self.rule.dimension * S::WIDTH,
            false => self.rule.dimension.next_multiple_of(S::WIDTH),
        };
        for team in 0..memory.teams {
            let paths = memory.paths_of(team);
            for strand in 0..memory.blocks.max(paths.len()) {
                let theta = &self.values[region.start(team, strand, place)..][..len];
                let mut sum = simd.splat(0.0);
                for &entries in as_vectors::<S::f64s>(theta) {
                    sum = simd.add_product(entries, entries, sum);
                }
                if self.rule.is_across {
                    let mut lanes = [0.0; LINE];
                    simd.store(&mut lanes, 0, sum);
                    (0..S::WIDTH)
                        .for_each(|lane| take([team, strand * S::WIDTH + lane], lanes[lane]));
                } else {
                    take([paths.start + strand, 0], simd.sum(sum));
                }
            }
        }
    }

    /// Makes `θ` and all its past these weights.
    pub(crate) fn hold(&mut self, run: Run, weights: &[f64]) {
        for place in 0..self.rule.kept[0].ring {
            for (at, &weight) in self.indices(run, Buffer::Kept(0), place).zip(weights) {
                self.values[at] = weight;
            }
        }
    }

    /// The indices of the lanes that hold a run's number, in the vector with this index in its team's
    /// memory. The lanes past a team's last path repeat the others.
    fn lanes(
        &self,
        run: Run,
        register: Register,
        vector: usize,
    ) -> impl Iterator<Item = usize> + use<> {
        let lies_across = self.rule.is_across && self.rule.algebra.provenance(register).is_per_run;
        let [team, strand, lane, _] = self.locate(run, lies_across);
        let width = self.memory.width;
        let paths = self.memory.paths_of(team).len();
        let (block, lane, period) = match lies_across {
            true => (strand, lane, width),
            false => (0, strand, paths.next_power_of_two()),
        };
        let first = self.memory.team_start(team)
            + (block * self.rule.algebra.memory_len() + vector) * width;
        (first + lane..first + width).step_by(period)
    }

    /// The sum and the largest of a run's squared errors since the last call.
    pub(crate) fn take_errors(&mut self, run: Run) -> [f64; 2] {
        if self.rule.sums_theta {
            return [0.0; 2];
        }
        let carried = &self.rule.algebra.carried;
        [carried.len() - 2, carried.len() - 1].map(|index| {
            let lanes = self.lanes(run, carried[index].present, index);
            let taken = lanes.map(|at| std::mem::take(&mut self.values[at]));
            taken.reduce(|first, _| first).unwrap_or(0.0)
        })
    }

    /// The square of the output error that the last call found.
    pub(crate) fn squared_error(&self, run: Run) -> f64 {
        let [team, strand, lane, _] = self.locate(run, self.rule.is_across);
        let [block, lane] = match self.rule.is_across {
            true => [strand, lane],
            false => [0, strand],
        };
        let region = self.memory.regions[&Buffer::Errors];
        let part = |part: usize| self.values[region.start(team, block, part) + lane];
        part(0).powi(2) + part(1).powi(2)
    }

    /// Computes the remembered products that a run's `task` reads anew, from the past that a jump has
    /// brought. Where `θ` has no ring, its past is its present if it `is_held`, and else the zeros before
    /// the first step.
    pub(crate) fn recall(
        &mut self,
        run: Run,
        task: Task,
        turns: u64,
        is_held: bool,
        data: &impl Paths,
        jump: Jump,
    ) {
        let row = |input, lag| data.record(jump.step, jump.path, lag).row(input);
        let rule = self.rule;
        let mut vectors = [(); 2].map(|()| vec![0.0; rule.dimension]);
        for remembered in &rule.remembered {
            let Some(line) = rule.algebra.line_of(remembered.newest) else {
                continue;
            };
            let len = rule.algebra.lines[line].depth + 1;
            // A held `θ` is the same at every age, and is gathered once.
            let mut gathered = [None; 2];
            let ages = match task {
                Task::Steps => &Vec::from_iter(1..len),
                Task::Errors => &remembered.in_error,
            };
            for &age in ages {
                let origins = (remembered.pair).map(|(line, lag)| match line {
                    Line::Input(input) => Some(Origin::Row(row(input, lag + age))),
                    Line::Kept(variable) => {
                        let (lag, ring) = (lag + age, rule.kept[&variable].ring);
                        let place = earlier(turns, lag % ring, ring);
                        (lag < ring || is_held).then_some(Origin::Ring { variable, place })
                    }
                });
                let mut product = 0.0;
                if let [Some(first), Some(second)] = origins {
                    for (side, origin) in [first, second].into_iter().enumerate() {
                        if gathered[side].replace(origin) != Some(origin) {
                            self.gather(run, origin, data.table(), &mut vectors[side]);
                        }
                    }
                    product = surestep_linalg::dot(&vectors[0], &vectors[1]);
                }
                let position = rule.algebra.line_start(line) + earlier(turns, age, len);
                for vector in [position, position + len] {
                    self.lanes(run, remembered.newest, vector)
                        .for_each(|at| self.values[at] = product);
                }
            }
        }
    }

    fn gather(&self, run: Run, origin: Origin, table: Table<'_>, out: &mut [f64]) {
        match origin {
            Origin::Row(row) => table.write(row, out),
            Origin::Ring { variable, place } => self.copy(run, Buffer::Kept(variable), place, out),
        }
    }

    pub(crate) fn flush_negligible(&mut self) {
        self.values.flush_negligible();
    }
}

/// The place in a ring of `lag` steps ago.
fn earlier(turns: u64, lag: usize, ring: usize) -> usize {
    ((turns + (ring - lag) as u64) % ring as u64) as usize
}
