//! Takes each step of a tape on the cells.

use surestep_simd::{Isa, Vectorised};

use super::compile::SparseRule;
use super::store::{SparseStore, add_multiple, identity};
use crate::builder::Register;
use crate::members::Members;
use crate::numbers::{Numbers, RegisterLanes, Registers};
use crate::table::Table;
use crate::tape::Tape;

/// An epoch ends when an entry on the diagonal of `C` leaves this range, so a step loses at most 16 bits.
const SMALLEST_SCALE: f64 = 1.0 / 4096.0;
const LARGEST_SCALE: f64 = 16.0;

pub(crate) struct Steps<'a> {
    pub(crate) store: &'a mut SparseStore,
    pub(crate) compiled: &'a SparseRule,
    pub(crate) numbers: &'a mut Numbers,
    pub(crate) members: &'a Members,
    pub(crate) tape: &'a Tape<'a>,
}

impl Vectorised for Steps<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        match self.store.cell_len {
            4 => self.steps::<S, 4>(simd),
            _ => self.steps::<S, 8>(simd),
        }
    }
}

impl Steps<'_> {
    #[inline(always)]
    fn steps<S: Isa, const N: usize>(self, simd: S) {
        let Self {
            store,
            compiled,
            numbers,
            members,
            tape,
        } = self;
        let registers = numbers.registers(simd);
        let paths = &members.path_of[..registers.lanes()];
        let of_cell = |all: &[Register]| -> [RegisterLanes<'_>; N] {
            std::array::from_fn(|k| registers.of(all[k]))
        };
        // This layout takes no sums of rows, so all slots have one table.
        let table = compiled
            .inputs
            .rows
            .first()
            .map_or(Table::OneHot, |_| tape.table(0));
        for step in 0..tape.len {
            registers.begin(&compiled.numbers, members, tape, step);
            for (slot, outs) in &compiled.gathers {
                let rows = members.rows(tape, step, *slot);
                let outs = of_cell(outs);
                for (lane, (mut run, &path)) in store.runs::<N>().zip(paths).enumerate() {
                    let mut sum = [0.0; N];
                    run.visit(
                        simd,
                        table,
                        rows[path],
                        #[inline(always)]
                        |value, cell| sum = add_multiple(simd, sum, value, cell),
                    );
                    // SAFETY: `paths` has an entry for each lane.
                    (0..N).for_each(|k| unsafe { outs[k].set(lane, sum[k]) });
                }
            }
            for &(slots, out) in &compiled.overlaps {
                let [first, second] = slots.map(|slot| members.rows(tape, step, slot));
                for (path, rows) in first.iter().zip(second).enumerate() {
                    let product = overlap(table, [*rows.0, *rows.1], store.dimension);
                    registers.fill(out, path * members.spread, members.spread, product);
                }
            }
            for (phase, instructions) in compiled.instructions.iter().enumerate() {
                registers.run(instructions, step);
                if phase == 0 {
                    end_epochs::<S, N>(simd, store, compiled, registers);
                }
            }
            for (slot, changes) in &compiled.scatters {
                let rows = members.rows(tape, step, *slot);
                let changes = of_cell(changes);
                for (lane, (mut run, &path)) in store.runs::<N>().zip(paths).enumerate() {
                    // SAFETY: likewise.
                    let change: [f64; N] = std::array::from_fn(|k| unsafe { changes[k].get(lane) });
                    run.visit(
                        simd,
                        table,
                        rows[path],
                        #[inline(always)]
                        |value, cell| *cell = add_multiple(simd, *cell, value, &change),
                    );
                }
            }
            registers.end(&compiled.numbers);
        }
        numbers.steps += tape.len as u64;
    }
}

/// Ends the epoch of each run whose new `C` is badly scaled, and makes that the identity.
#[inline(always)]
fn end_epochs<S: Isa, const N: usize>(
    simd: S,
    store: &mut SparseStore,
    compiled: &SparseRule,
    registers: Registers<'_, S>,
) {
    for diagonal in compiled
        .entries
        .iter()
        .filter(|entry| entry.row == entry.column)
    {
        let scales = registers.of(diagonal.after);
        for (lane, mut run) in (0..registers.lanes()).zip(store.runs::<N>()) {
            // SAFETY: the lane is one of a register's.
            let size = unsafe { scales.get::<f64>(lane) }.abs();
            if !(SMALLEST_SCALE..=LARGEST_SCALE).contains(&size) {
                let mut matrix = identity::<N>();
                for entry in &compiled.entries {
                    let lanes = registers.of(entry.after);
                    let own = &mut matrix[entry.column][entry.row];
                    // SAFETY: likewise.
                    unsafe { lanes.set(lane, std::mem::replace(own, lanes.get(lane))) };
                }
                run.end_epoch(simd, &matrix);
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
