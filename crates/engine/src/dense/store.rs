//! The vectors of a group of runs, with every coordinate stored.

use surestep_rule::{Input, Line};
use surestep_simd::{Aligned, Arithmetic, Isa, LINE, Vectorised, as_vectors, vectors};

use super::code::{Code, DensePlan, Place};
use super::passes::Operands;
use super::remembered::Reading;
use crate::numbers::{Members, Numbers, flush};
use crate::table::{DenseTable, NO_ROW, Table};
use crate::tape::Tape;

#[derive(Clone, Debug)]
pub(crate) struct DenseStore {
    /// By member and by shelf. A row of zeros and the plan's lists follow, a shelf each.
    values: Aligned,
    dimension: usize,
    /// The runs in a member: the width if they fill the lanes, and else 1.
    across: usize,
    members: usize,
    /// The numbers on a shelf. It is an odd number of cache lines, so that shelves do not compete
    /// for a set of the cache.
    shelf_len: usize,
    member_len: usize,
    /// The steps by which the rings have turned.
    turns: u64,
}

impl DenseStore {
    pub(crate) fn new(plan: &DensePlan, start: &[f64], runs: usize, across: usize) -> Self {
        let dimension = start.len();
        let members = runs.div_ceil(across);
        let shelf_len = ((dimension.next_multiple_of(LINE) * across / LINE) | 1) * LINE;
        let shelves = members * plan.shelves + 1 + plan.lists.len();
        let mut store = Self {
            values: Aligned::zeros(shelves * shelf_len),
            dimension,
            across,
            members,
            shelf_len,
            member_len: plan.shelves * shelf_len,
            turns: 0,
        };
        for (index, list) in plan.lists.iter().enumerate() {
            let first = store.constant(1 + index);
            for (lanes, &entry) in store.values[first..].chunks_mut(across).zip(list) {
                lanes.fill(entry);
            }
        }
        for run in 0..runs {
            store.set(run, plan.rings[0].shelf(0, 0), start);
        }
        store
    }

    /// Where the row of zeros, or the list before this index, begins.
    #[inline(always)]
    fn constant(&self, index: usize) -> usize {
        self.members * self.member_len + index * self.shelf_len
    }

    #[inline(always)]
    fn first(&self, run: usize, shelf: usize) -> usize {
        run / self.across * self.member_len + shelf * self.shelf_len + run % self.across
    }

    fn get(&self, run: usize, shelf: usize) -> impl Iterator<Item = f64> {
        let values = self.values[self.first(run, shelf)..].iter();
        values.step_by(self.across).take(self.dimension).copied()
    }

    fn set(&mut self, run: usize, shelf: usize, vector: &[f64]) {
        let first = self.first(run, shelf);
        let values = self.values[first..].iter_mut().step_by(self.across);
        values.zip(vector).for_each(|(out, entry)| *out = *entry);
    }

    /// Writes `θ`, or its sum over the steps.
    pub(crate) fn read(&self, plan: &DensePlan, run: usize, is_sum: bool, out: &mut [f64]) {
        let shelf = match is_sum {
            true => plan.total,
            false => plan.rings[0].shelf(self.turns, 0),
        };
        (out.iter_mut().zip(self.get(run, shelf))).for_each(|(out, entry)| *out = entry);
    }

    /// Makes `θ` and all its past these weights.
    pub(crate) fn hold(&mut self, plan: &DensePlan, run: usize, weights: &[f64]) {
        let ring = plan.rings[0];
        (ring.first..ring.first + ring.len).for_each(|shelf| self.set(run, shelf, weights));
    }

    /// Computes a run's remembered products anew, from another past of its data.
    pub(crate) fn recall(
        &self,
        plan: &DensePlan,
        numbers: &mut Numbers,
        run: usize,
        table: Table<'_>,
        row: &dyn Fn(Input, usize) -> u32,
    ) {
        let mut vectors = [0; 2].map(|_| vec![0.0; self.dimension]);
        let fetch = |(line, lag): Reading, out: &mut [f64]| match line {
            Line::Kept(variable) => {
                let entries = self.get(run, plan.rings[variable].shelf(self.turns, lag));
                out.iter_mut().zip(entries).for_each(|(out, x)| *out = x);
            }
            Line::Input(input) => {
                out.fill(0.0);
                table.add_to(row(input, lag), 1.0, out);
            }
        };
        for remembered in &plan.remembered {
            for age in 1..=remembered.line.depth {
                for ((line, lag), out) in remembered.pair.into_iter().zip(&mut vectors) {
                    fetch((line, lag + age), out);
                }
                let products = vectors[0].iter().zip(&vectors[1]).map(|(u, v)| u * v);
                numbers.get_mut(remembered.line.at(age))[run] = products.sum();
            }
        }
    }

    pub(crate) fn flush_negligible(&mut self) {
        let end = self.constant(0);
        self.values[..end].iter_mut().for_each(flush);
    }

    /// Runs a code at each step of a tape. Unless it `moves`, the runs stay as they are.
    pub(crate) fn work<'a>(
        &'a mut self,
        code: &'a Code,
        numbers: &'a mut Numbers,
        members: &'a Members,
        tape: &'a Tape<'a>,
        moves: bool,
    ) -> impl Vectorised + 'a {
        Work {
            store: self,
            code,
            numbers,
            members,
            tape,
            moves,
        }
    }
}

struct Work<'a> {
    store: &'a mut DenseStore,
    code: &'a Code,
    numbers: &'a mut Numbers,
    members: &'a Members,
    tape: &'a Tape<'a>,
    moves: bool,
}

impl Vectorised for Work<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        match self.store.across {
            1 => self.steps::<S, false>(simd),
            _ => self.steps::<S, true>(simd),
        }
    }
}

impl Work<'_> {
    #[inline(always)]
    fn steps<S: Isa, const ACROSS: bool>(self, simd: S) {
        let Self {
            store,
            code,
            numbers,
            members,
            tape,
            moves,
        } = self;
        let count = store.members;
        let dimension = store.dimension;
        let len = if ACROSS {
            dimension
        } else {
            dimension.div_ceil(S::WIDTH)
        };
        let shelf_len = store.shelf_len;
        let member_len = store.member_len;
        assert!(len > 0 && dimension.next_multiple_of(S::WIDTH) * store.across <= shelf_len);
        assert!(store.across == if ACROSS { S::WIDTH } else { 1 });
        let mut tail = [0.0; LINE];
        tail[..(dimension - 1) % S::WIDTH + 1].fill(f64::from_bits(!0));
        let tail = simd.load(&tail, 0);

        let constants = store.constant(0);
        let shelves = Shelves::new(&mut store.values, shelf_len);
        let zeros = shelves.at(constants);
        let mut starts: Vec<*mut S::f64s> = vec![zeros.cast(); code.places.len() * count];
        for step in 0..tape.len {
            numbers.begin(simd, &code.numbers, members, tape, step);
            for (&place, starts) in code.places.iter().zip(starts.chunks_exact_mut(count)) {
                let (first, stride) = match place {
                    Place::Shelf(_) | Place::List(_) if step > 0 => continue,
                    Place::Shelf(shelf) => (shelf * shelf_len, member_len),
                    Place::List(index) => (constants + (1 + index) * shelf_len, 0),
                    Place::Past(ring, lag) => {
                        (ring.shelf(store.turns, lag) * shelf_len, member_len)
                    }
                    Place::Row { slot, shelf } => {
                        let rows = Rows {
                            table: tape.tables[slot],
                            of_path: members.rows(tape, step, slot),
                            dimension,
                            zeros,
                        };
                        let lanes = members
                            .path_of
                            .chunks_exact(if ACROSS { S::WIDTH } else { 1 });
                        for (member, (start, paths)) in starts.iter_mut().zip(lanes).enumerate() {
                            let own = member * member_len + shelf * shelf_len;
                            // SAFETY: `zeros` is a shelf, as is `own`, and no pass is under way.
                            *start = unsafe { rows.fetch::<S, ACROSS>(simd, paths, &shelves, own) };
                        }
                        continue;
                    }
                };
                for (member, start) in starts.iter_mut().enumerate() {
                    *start = shelves.at(first + member * stride).cast();
                }
            }
            // SAFETY: each start is that of a shelf, which has room for `len` vectors, or of a row
            // that `fetch` found as long. Passes write only to shelves.
            let operands = unsafe { Operands::<S, ACROSS>::new(simd, &starts, count, len, tail) };
            for pass in &code.passes {
                operands.run(pass, numbers);
            }
            if moves {
                numbers.end(simd, &code.numbers);
                store.turns += 1;
            }
        }
    }
}

/// A buffer that is reached through several pointers at once.
struct Shelves {
    base: *mut f64,
    last: usize,
    shelf_len: usize,
}

impl Shelves {
    #[inline(always)]
    fn new(values: &mut [f64], shelf_len: usize) -> Self {
        Self {
            last: values.len() - shelf_len,
            base: values.as_mut_ptr(),
            shelf_len,
        }
    }

    /// The start of a shelf's worth of numbers.
    #[inline(always)]
    fn at(&self, first: usize) -> *mut f64 {
        assert!(first <= self.last);
        self.base.wrapping_add(first)
    }
}

/// The rows of one slot at one step.
struct Rows<'a> {
    table: Table<'a>,
    of_path: &'a [u32],
    dimension: usize,
    zeros: *const f64,
}

impl Rows<'_> {
    /// A path's row, up to the end of its last cache line.
    ///
    /// # Safety
    /// `zeros` points to as many zeros.
    #[inline(always)]
    unsafe fn dense<'b>(&self, table: &'b DenseTable, path: usize) -> &'b [f64] {
        let len = self.dimension.next_multiple_of(LINE);
        let row = self.of_path[path];
        let is_zero = row == NO_ROW;
        let own = &table.from_row(std::hint::select_unpredictable(is_zero, 0, row as usize))[..len];
        // SAFETY: as the caller vouches.
        let zeros = unsafe { std::slice::from_raw_parts(self.zeros, len) };
        std::hint::select_unpredictable(is_zero, zeros, own)
    }

    /// Where the rows of one member's paths can be read, which may be the shelf at `own`.
    ///
    /// # Safety
    /// `zeros` is the start of a shelf of zeros, and nothing else is using that at `own`.
    #[inline(always)]
    unsafe fn fetch<S: Isa, const ACROSS: bool>(
        &self,
        simd: S,
        paths: &[usize],
        shelves: &Shelves,
        own: usize,
    ) -> *mut S::f64s {
        if let (Table::Dense(table), false) = (self.table, ACROSS) {
            // SAFETY: as the caller vouches.
            return unsafe { self.dense(table, paths[0]) }
                .as_ptr()
                .cast_mut()
                .cast();
        }
        // SAFETY: likewise.
        let out = unsafe { std::slice::from_raw_parts_mut(shelves.at(own), shelves.shelf_len) };
        match self.table {
            Table::Dense(table) if paths[0] == paths[S::WIDTH - 1] => {
                // SAFETY: likewise.
                let row = unsafe { self.dense(table, paths[0]) };
                for (out, &entry) in vectors(out).iter_mut().zip(&row[..self.dimension]) {
                    *out = crate::numbers::held(simd, simd.splat(entry));
                }
            }
            Table::Dense(table) => {
                let mut rows: [&[S::f64s]; LINE] = [&[]; LINE];
                let blocks = self.dimension.div_ceil(S::WIDTH);
                for (row, &path) in rows.iter_mut().zip(paths) {
                    // SAFETY: likewise.
                    *row = &as_vectors(unsafe { self.dense(table, path) })[..blocks];
                }
                let out = vectors::<S::f64s>(out).chunks_exact_mut(S::WIDTH);
                for (index, out) in (0..blocks).zip(out) {
                    let mut square = [simd.splat(0.0); LINE];
                    for lane in 0..S::WIDTH {
                        square[lane] = rows[lane][index];
                    }
                    out.copy_from_slice(&simd.transpose(square)[..S::WIDTH]);
                }
            }
            table => {
                out.fill(0.0);
                for (lane, &path) in paths.iter().enumerate() {
                    let write = |index: usize, value| out[index * paths.len() + lane] = value;
                    table.for_each(self.of_path[path], self.dimension, write);
                }
            }
        }
        shelves.at(own).cast()
    }
}
