//! The numbers and the vectors of the runs that one call moves.

use surestep_rule::{Input, Line};
use surestep_simd::{Aligned, Arithmetic, InstructionSet, Isa, LINE, as_vectors};

use super::memory::{Buffer, Memory};
use super::rule::{DenseRule, Temporary};
use crate::algebra::Register;
use crate::lower::Atom;
use crate::table::Table;
use crate::variant::{Caller, Members, Stretch, Task};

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
    pub(crate) blocks: usize,
    rings: Vec<usize>,
    values: Aligned,
    /// The [`theta_layout`](Self::theta_layout) of `θ` and of its sum, before any step.
    first_places: [[usize; 3]; 2],
}

impl<'a> DenseStore<'a> {
    pub(crate) fn new(
        rule: &'a DenseRule,
        instructions: InstructionSet,
        start: &[f64],
        members: &Members,
    ) -> Self {
        let width = instructions.width();
        let blocks = if rule.is_across {
            members.schedules.len().div_ceil(width)
        } else {
            1
        };
        let memory = Memory::new(rule, instructions, members.paths.len(), blocks);
        let mut values = Aligned::zeros(memory.len());
        for (&index, &first) in &memory.lists {
            if let Temporary::Scaled { list, .. } = rule.temporary(index) {
                values[first..]
                    .iter_mut()
                    .zip(list)
                    .for_each(|(out, entry)| *out = entry.get());
            }
        }
        let lanes = if rule.is_across { width } else { 1 };
        for team in 0..memory.teams {
            for strand in 0..blocks.max(memory.team) {
                let theta =
                    values[memory.start(team, Buffer::Kept(0), strand, 0)..].chunks_mut(lanes);
                theta.zip(start).for_each(|(out, &weight)| out.fill(weight));
            }
        }
        let first_places = [Buffer::Kept(0), Buffer::Total].map(|buffer| {
            let first = memory.start(0, buffer, 0, 0);
            [
                first,
                memory.start(1, buffer, 0, 0) - first,
                memory.start(0, buffer, 1, 0) - first,
            ]
        });
        Self {
            rule,
            memory: memory.into(),
            blocks,
            rings: rule.ring_lengths(),
            values,
            first_places,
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
        let paths = self.memory.paths_of(self.memory.teams - 1).end;
        assert!(
            stretch.len % 2 == 1
                && (caller.variant.paths, caller.variant.blocks) == (paths, self.blocks)
        );
        let lanes = if self.rule.is_across {
            self.blocks * self.memory.width
        } else {
            1
        };
        // SAFETY: the function was written for a `Memory` of the same rule, paths and blocks.
        unsafe { caller.call(&mut self.values, members, stretch, lanes, &self.rings) }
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

    /// The indices of a variable's value in this place of its ring.
    fn indices(
        &self,
        run: Run,
        variable: usize,
        place: usize,
    ) -> impl Iterator<Item = usize> + use<> {
        let [team, strand, lane, stride] =
            self.locate(run, self.rule.lies_across(Atom::Kept { variable, lag: 0 }));
        let first = self
            .memory
            .start(team, Buffer::Kept(variable), strand, place)
            + lane;
        (first..).step_by(stride).take(self.rule.dimension)
    }

    /// Where the first run's `θ` or its sum begins, and the distances to the next team's and the next strand's.
    #[inline]
    fn theta_layout(&self, is_sum: bool, turns: u64) -> [usize; 3] {
        let [first, team_len, strand_len] = self.first_places[usize::from(is_sum)];
        let ring = self.rule.kept[0].ring;
        let turned = if is_sum || ring == 1 {
            0
        } else {
            earlier(turns, 0, ring) * (strand_len / ring)
        };
        [first + turned, team_len, strand_len]
    }

    /// `θ` after the rings have made this many turns, or its sum over the steps.
    #[inline]
    pub(crate) fn theta(&self, run: Run, is_sum: bool, turns: u64) -> impl Iterator<Item = f64> {
        let [team, strand, lane, stride] = self.locate(run, self.rule.is_across);
        let [first, team_len, strand_len] = self.theta_layout(is_sum, turns);
        let values = &self.values[first + team * team_len + strand * strand_len + lane..];
        let len = if is_sum && !self.rule.sums_theta {
            0
        } else {
            self.rule.dimension
        };
        (0..len).map(move |index| values[index * stride])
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
        let [first, team_len, strand_len] = self.theta_layout(false, turns);
        let len = self.rule.pieces(self.rule.is_across, S::WIDTH) * S::WIDTH;
        for team in 0..memory.teams {
            let paths = memory.paths_of(team);
            for strand in 0..self.blocks.max(paths.len()) {
                let theta = &self.values[first + team * team_len + strand * strand_len..][..len];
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
            self.indices(run, 0, place)
                .zip(weights)
                .for_each(|(at, &weight)| self.values[at] = weight);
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
        let lies_across = self.rule.is_across && self.rule.algebra.provenance(register).is_own;
        let [team, strand, lane, _] = self.locate(run, lies_across);
        let width = self.memory.width;
        let (block, lane, period) = match lies_across {
            true => (strand, lane, width),
            false => (
                0,
                strand,
                self.memory.paths_of(team).len().next_power_of_two(),
            ),
        };
        let first = self.memory.team_start(team)
            + (block * self.rule.algebra.memory_len() + vector) * width;
        (first + lane..first + width).step_by(period)
    }

    /// The sum and the largest of a run's squared errors since the last call.
    pub(crate) fn take_errors(&mut self, run: Run) -> [f64; 2] {
        let carried = &self.rule.algebra.carried;
        [2, 1].map(|from_end| {
            let Some(index) = carried
                .len()
                .checked_sub(from_end)
                .filter(|_| !self.rule.sums_theta)
            else {
                return 0.0;
            };
            let lanes = self.lanes(run, carried[index].present, index);
            lanes
                .map(|at| std::mem::take(&mut self.values[at]))
                .reduce(|first, _| first)
                .unwrap_or(0.0)
        })
    }

    /// The square of the output error that the last call found.
    pub(crate) fn squared_error(&self, run: Run) -> f64 {
        let [team, strand, lane, _] = self.locate(run, self.rule.is_across);
        let [block, lane] = if self.rule.is_across {
            [strand, lane]
        } else {
            [0, strand]
        };
        let part =
            |part: usize| self.values[self.memory.start(team, Buffer::Errors, block, part) + lane];
        part(0).powi(2) + part(1).powi(2)
    }

    /// Computes the remembered products that a run's `task` reads anew, from another past of its data. Where
    /// `θ` has no ring, its past is its present if it `is_held`, and else the zeros before the first step.
    pub(crate) fn recall(
        &mut self,
        run: Run,
        task: Task,
        turns: u64,
        is_held: bool,
        table: Table<'_>,
        row: impl Fn(Input, usize) -> u32,
    ) {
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
                            self.gather(run, origin, table, &mut vectors[side]);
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
            Origin::Row(row) => {
                table.write(row, out);
            }
            Origin::Ring { variable, place } => {
                let indices = self.indices(run, variable, place);
                out.iter_mut()
                    .zip(indices)
                    .for_each(|(out, at)| *out = self.values[at]);
            }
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
