//! Takes a team through its steps: the cells here, and the numbers in compiled code.

use surestep_simd::{Aligned, Arithmetic, InstructionSet, Isa, Single, Vectorised, vectors};

use super::cells::{Cells, add_multiple, identity};
use super::function::Memory;
use super::plan::{CELL, SparseRule, Supply};
use crate::table::Table;
use crate::variant::{Caller, Members, Stretch};

#[derive(Clone, Debug)]
pub(crate) struct SparseStore<'a> {
    rule: &'a SparseRule,
    instructions: InstructionSet,
    cells: Cells,
    memory: Memory,
    values: Aligned,
    /// By slot, the track of its records and the field of its row.
    fields: Vec<[usize; 2]>,
}

impl<'a> SparseStore<'a> {
    pub(crate) fn new(
        rule: &'a SparseRule,
        instructions: InstructionSet,
        start: &[f64],
        members: &Members,
    ) -> Self {
        let memory = Memory::new(rule, instructions.width());
        let mut values = Aligned::zeros(memory.len);
        rule.algebra.initialise(&mut values, memory.width);
        let lanes = if rule.is_across { memory.width } else { 1 };
        values[memory.idle..][members.schedules.len()..lanes].fill(1.0);
        // This layout takes no sums of rows.
        let fields = rule.inputs.rows.iter().map(|sum| sum.0[0]).map(|row| {
            let track = rule.inputs.lags.get_index_of(&row.lag).unwrap_or(0);
            [track, usize::from(row.input == surestep_rule::Input::Next)]
        });
        Self {
            rule,
            instructions,
            cells: Cells::new(rule, start, members.paths.len(), lanes),
            memory,
            values,
            fields: fields.collect(),
        }
    }

    /// Takes the steps of a stretch.
    ///
    /// # Safety
    /// The caller's function and the tape are this rule's, on these instructions.
    pub(crate) unsafe fn take(
        &mut self,
        caller: &mut Caller,
        members: &Members,
        stretch: Stretch<'_>,
    ) {
        self.instructions.run(Steps {
            store: self,
            caller,
            members,
            stretch,
        });
    }

    /// Writes `θ`, or its sum over the steps.
    pub(crate) fn read(&self, [path, schedule]: [usize; 2], is_sum: bool, out: &mut [f64]) {
        let row = if is_sum {
            self.rule.vectors - 1
        } else {
            self.rule.theta
        };
        let mut weights = [0.0; CELL];
        weights[row] = 1.0;
        for entry in self.rule.entries.iter().filter(|entry| entry.row == row) {
            weights[entry.column] =
                self.values[entry.carried * self.memory.width + path + schedule];
        }
        self.cells.read_through(&weights, [path, schedule], out);
    }
}

/// Only [`SparseStore::take`] makes one.
struct Steps<'a, 'b> {
    store: &'a mut SparseStore<'b>,
    caller: &'a mut Caller,
    members: &'a Members,
    stretch: Stretch<'a>,
}

impl Vectorised for Steps<'_, '_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        match (self.store.cells.lanes, self.store.cells.cell_len) {
            (1, 4) => self.steps::<_, 4>(Single(simd)),
            (1, _) => self.steps::<_, CELL>(Single(simd)),
            (_, 3) => self.steps::<S, 3>(simd),
            (_, 4) => self.steps::<S, 4>(simd),
            (_, 5) => self.steps::<S, 5>(simd),
            (_, 6) => self.steps::<S, 6>(simd),
            _ => self.steps::<S, CELL>(simd),
        }
    }
}

impl Steps<'_, '_> {
    #[inline(always)]
    fn steps<A: Arithmetic, const N: usize>(self, simd: A) {
        let Self {
            store,
            caller,
            members,
            stretch,
        } = self;
        let SparseStore {
            rule,
            cells,
            memory,
            values,
            fields,
            ..
        } = store;
        let tape = stretch.tape;
        let width = memory.width;
        for step in stretch.first..stretch.first + stretch.len {
            let rows = |slot: usize| {
                let [track, field] = fields[slot];
                let records = tape.records(track, step, members.paths.start);
                records
                    .map(move |record| record.rows[field % 2])
                    .take(members.paths.len())
            };
            for (index, &supply) in rule.supplies.iter().enumerate() {
                let supplied = &mut values[memory.supplied(index * CELL, 0)..memory.outputs];
                let (outs, _) = vectors::<A::V>(supplied).as_chunks_mut::<CELL>();
                match supply {
                    Supply::Gather(slot) => {
                        for ((mut run, row), out) in
                            cells.paths::<A::V, N>().zip(rows(slot)).zip(outs)
                        {
                            let mut sum = [simd.splat(0.0); N];
                            run.visit(
                                simd,
                                tape.table,
                                row,
                                #[inline(always)]
                                |value, cell| sum = add_multiple(simd, sum, value, (cell, 0)),
                            );
                            out[..N].copy_from_slice(&sum);
                        }
                    }
                    Supply::Overlap([first, second]) => {
                        for (pair, out) in rows(first).zip(rows(second)).zip(outs) {
                            out[0] = simd.splat(overlap(tape.table, pair.into(), cells.dimension));
                        }
                    }
                }
            }
            let one_step = Stretch {
                first: step,
                len: 1,
                ..stretch
            };
            // SAFETY: the caller of `take` vouches for the function, and `values` is a `Memory` of its rule.
            unsafe { caller.call(values, members, one_step) };
            let (goes_on, outputs) = values[memory.outputs..].split_at(width);
            let (entries, changes) = outputs.split_at(rule.entries.len() * width);
            for (lane, mut run) in cells.paths::<A::V, N>().enumerate() {
                if goes_on[lane] == 0.0 {
                    let mut matrix = identity::<A, N>(simd);
                    for (entry, lanes) in rule.entries.iter().zip(entries.chunks(width)) {
                        matrix[entry.column][entry.row] = simd.load(lanes, lane);
                    }
                    run.end_epoch(simd, &matrix);
                }
            }
            for (&slot, changes) in rule.scatters.iter().zip(changes.chunks(CELL * width)) {
                for (lane, (mut run, row)) in cells.paths::<A::V, N>().zip(rows(slot)).enumerate() {
                    let change: [A::V; N] = std::array::from_fn(
                        #[inline(always)]
                        |k| simd.load(changes, k * width + lane),
                    );
                    run.visit(
                        simd,
                        tape.table,
                        row,
                        #[inline(always)]
                        |value, cell| *cell = add_multiple(simd, *cell, value, (&change, 0)),
                    );
                }
            }
        }
    }
}

/// The inner product of two rows.
fn overlap(table: Table<'_>, rows: [u32; 2], dimension: usize) -> f64 {
    let mut sum = 0.0;
    if rows[0] == rows[1] {
        table.for_each(rows[0], dimension, |_, value| sum += value * value);
    } else {
        table.for_each(rows[0], dimension, |at, value| {
            sum += value * table.entry(rows[1], at)
        });
    }
    sum
}
