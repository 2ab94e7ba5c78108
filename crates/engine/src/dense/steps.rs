//! Runs a code at each step of a tape.

use surestep_simd::{Arithmetic, Isa, Vectorised};

use super::code::{Code, Pass, Place};
use super::passes::Loops;
use super::rows;
use super::store::{Area, DenseStore};
use crate::members::Members;
use crate::numbers::Numbers;
use crate::table::Table;
use crate::tape::Tape;

pub(crate) struct Steps<'a> {
    pub(crate) store: &'a mut DenseStore,
    pub(crate) code: &'a Code,
    pub(crate) numbers: &'a mut Numbers,
    pub(crate) members: &'a Members,
    pub(crate) tape: &'a Tape<'a>,
    /// Otherwise the runs stay as they are.
    pub(crate) moves: bool,
}

impl Vectorised for Steps<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let Self {
            store,
            code,
            numbers,
            members,
            tape,
            moves,
        } = self;
        let dimension = store.dimension;
        let [own, shared] = store
            .areas
            .each_mut()
            .map(|area| RawArea::new::<S>(area, dimension));
        let is_across = own.across > 1;
        assert!(shared.across == 1 && shared.members <= own.members);
        let registers = numbers.registers(simd);
        let stride = own.members;
        let mut starts = vec![std::ptr::null_mut(); code.places.len() * stride];
        // Those that change from step to step, with the table of a row.
        let mut moving = Vec::new();
        for (index, &(place, is_shared)) in code.places.iter().enumerate() {
            let buffers = if is_shared { shared } else { own };
            let starts = &mut starts[index * stride..][..buffers.members];
            match place {
                Place::Buffer(buffer) => buffers.point_at(buffer, starts),
                Place::List(list) => starts.fill(buffers.list(list)),
                Place::Past(..) => moving.push((index, place, buffers, Table::OneHot, is_shared)),
                Place::Row { slot, buffer } => {
                    buffers.point_at(buffer, starts);
                    moving.push((index, place, buffers, tape.table(slot), is_shared));
                }
            }
        }
        let [by_run, by_path] = [[own.members, 1], [shared.members, members.spread]];
        let by_vector = [
            own.members * usize::from(is_across),
            members.spread.div_ceil(S::WIDTH),
        ];
        let sizes = if is_across { by_path } else { by_run };
        let along = Loops::<S, false>::new(simd, registers, stride, sizes, dimension);
        let across = Loops::<S, true>::new(simd, registers, stride, by_vector, dimension);
        for step in 0..tape.len {
            registers.begin(&code.numbers, members, tape, step);
            for &(index, place, buffers, table, is_shared) in &moving {
                let starts = &mut starts[index * stride..][..buffers.members];
                match place {
                    Place::Past(ring, lag) => {
                        buffers.point_at(ring.buffer(store.turns + step as u64, lag), starts);
                    }
                    Place::Row { slot, .. } => {
                        let of_path = members.rows(tape, step, slot);
                        // SAFETY: the starts are those of buffers, unless the table is dense and read
                        // where it is. No pass is under way.
                        unsafe {
                            if is_shared
                                || (members.spread == 1 && of_path.len() == members.path_of.len())
                            {
                                buffers.fetch(simd, table, starts, |lane| of_path[lane]);
                            } else {
                                buffers.fetch(simd, table, starts, |lane| {
                                    of_path[members.path_of[lane]]
                                });
                            }
                        }
                    }
                    Place::Buffer(_) | Place::List(_) => {}
                }
            }
            // SAFETY: each start is that of a buffer, which `RawArea::new` found long enough, or of a
            // row that its table did. A pass writes only to buffers, those of a shared pass are all
            // shared, and the others' are shared only where they are broadcast.
            unsafe {
                for (pass, is_shared) in &code.passes {
                    match pass {
                        Pass::Numbers(instructions) => registers.run(instructions, step),
                        _ if is_across && !is_shared => across.run(pass, &starts),
                        _ => along.run(pass, &starts),
                    }
                }
            }
            if moves {
                registers.end(&code.numbers);
            }
        }
        if moves {
            numbers.steps += tape.len as u64;
            store.turns += tape.len as u64;
        }
    }
}

/// An area that is reached through several pointers at once.
#[derive(Clone, Copy)]
struct RawArea {
    base: *mut f64,
    /// The number of buffers of a member, and of lists.
    counts: [usize; 2],
    members: usize,
    buffer_len: usize,
    across: usize,
    dimension: usize,
}

impl RawArea {
    #[inline(always)]
    fn new<S: Isa>(area: &mut Area, dimension: usize) -> Self {
        let all = area.values.len() / area.buffer_len;
        assert!([1, S::WIDTH].contains(&area.across) && area.members * area.buffers <= all);
        assert!(dimension.next_multiple_of(S::WIDTH) * area.across <= area.buffer_len);
        Self {
            base: area.values.as_mut_ptr(),
            counts: [area.buffers, all - area.members * area.buffers],
            members: area.members,
            buffer_len: area.buffer_len,
            across: area.across,
            dimension,
        }
    }

    /// Writes where each member's buffer with this number begins.
    #[inline(always)]
    fn point_at(self, buffer: usize, starts: &mut [*mut f64]) {
        assert!(buffer < self.counts[0]);
        let mut next = self.base.wrapping_add(buffer * self.buffer_len);
        for start in &mut starts[..self.members] {
            *start = next;
            next = next.wrapping_add(self.counts[0] * self.buffer_len);
        }
    }

    fn list(self, index: usize) -> *mut f64 {
        assert!(index < self.counts[1]);
        (self.base).wrapping_add((self.members * self.counts[0] + index) * self.buffer_len)
    }

    /// Makes each member's start that of its lanes' rows.
    ///
    /// # Safety
    /// Unless the table is dense and a member is one run, each start is that of a buffer which
    /// nothing else is using.
    #[inline(always)]
    unsafe fn fetch<S: Isa>(
        self,
        simd: S,
        table: Table<'_>,
        starts: &mut [*mut f64],
        row_of_lane: impl Fn(usize) -> u32,
    ) {
        if let (Table::Dense(table), 1) = (table, self.across) {
            let start_of = table.starts(self.dimension.next_multiple_of(S::WIDTH));
            for (member, start) in starts.iter_mut().enumerate() {
                *start = start_of(row_of_lane(member)).cast_mut();
            }
            return;
        }
        for (member, &start) in starts.iter().enumerate() {
            // SAFETY: as the caller vouches.
            let buffer = unsafe { std::slice::from_raw_parts_mut(start, self.buffer_len) };
            let own = |lane: usize| row_of_lane(member * self.across + lane);
            match table {
                Table::Dense(table) => rows::transpose(simd, table, own, self.dimension, buffer),
                _ => rows::scatter(table, self.across, own, self.dimension, buffer),
            }
        }
    }
}
