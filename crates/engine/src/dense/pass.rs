//! Writes one pass over the coordinates. It can end one step and take inner products of the next, so
//! that each vector is read once for both.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use surestep_jit::{Address, Builder, Value};
use surestep_simd::LINE;

use super::memory::{Buffer, Memory};
use super::rule::{Cost, DenseRule, Dot, Temporary};
use crate::algebra::Register;
use crate::lower::{Atom, Scaling};
use crate::tape::RowKind;
use crate::team::{Moment, Team, add_term};
use crate::variant::Task;

const NUMBER: usize = size_of::<f64>();

/// A pass of more operations than this is a loop.
const MOST_UNROLLED: usize = 160;

/// The pieces that a turn of that loop takes. Each sum of an inner product takes as many.
const TURN: usize = 4;

/// The passes whose lanes are `across` schedules, or those whose lanes are coordinates. They take
/// vectors one *piece* at a time: one coordinate in the first case, and a vector of them in the second.
pub(super) struct Side {
    pub(super) across: bool,
    /// The coordinates in a piece.
    piece_len: usize,
    pub(super) pieces: usize,
    pub(super) cost: Cost,
    /// The inner products of each pass.
    pub(super) passes: Vec<Vec<Dot>>,
    /// The atoms that the end of a step writes, each to its buffer.
    pub(super) writes: Vec<(Buffer, Atom)>,
    pub(super) is_unrolled: bool,
    /// The partial sums into which each inner product is split.
    pub(super) chains: usize,
}

impl Side {
    pub(super) fn new(rule: &DenseRule, across: bool, task: Task, width: usize) -> Self {
        let mut writes = Vec::new();
        if !across {
            let written = rule.written_out().into_iter();
            writes.extend(written.map(|atom| (Buffer::Written(atom), atom)));
        }
        if task == Task::Steps {
            let kept = rule.variables(across);
            writes.extend(kept.map(|(variable, own)| (Buffer::Kept(variable), own.next)));
        }
        let cost = rule.cost(across);
        let piece_len = if across { 1 } else { width };
        let pieces = rule.dimension.div_ceil(piece_len);
        let most_unrolled = MOST_UNROLLED * if pieces <= 2 * TURN { 20 } else { 1 };
        // Enough sums to keep the multipliers busy, as long as each takes a few products.
        let least = 1 + usize::from(!across && cost.dots <= 2 && pieces >= 8);
        let chains = 8usize.div_ceil(cost.operations.max(1)).next_power_of_two();
        let chains = chains.max(least).min(pieces / 2);
        Self {
            across,
            piece_len,
            pieces,
            cost,
            passes: rule.passes(across),
            writes,
            is_unrolled: pieces * cost.operations <= most_unrolled,
            chains: 1 << chains.clamp(1, 4).ilog2(),
        }
    }
}

/// A team, with all that it hands from step to step.
pub(super) struct State<'a> {
    pub(super) team: Team<'a>,
    pub(super) index: usize,
    /// By buffer, strand and piece, the vectors that stay in registers.
    pub(super) residents: BTreeMap<(Buffer, usize, usize), Value>,
    /// The step that it has started.
    pub(super) started: Option<Moment>,
}

/// One piece of one strand's vectors.
#[derive(Clone, Copy)]
struct Piece {
    strand: usize,
    /// Within a loop, the bytes of a row before this turn.
    turn: Option<Value>,
    index: usize,
}

// The indices into `Pass::steps`.
const ENDING: usize = 0;
const STARTING: usize = 1;

pub(super) struct Pass<'a, 'b> {
    pub(super) code: &'a mut Builder,
    pub(super) rule: &'a DenseRule,
    pub(super) memory: &'a Memory,
    pub(super) side: &'a Side,
    pub(super) state: &'a mut State<'b>,
    /// The step that it ends, and the one whose inner products it takes. They know all the numbers and
    /// rows that it reads.
    pub(super) steps: [Option<&'a Moment>; 2],
    pub(super) dots: &'a [Dot],
    /// A row of a later step, which it asks the cache for.
    pub(super) coming: Option<Value>,
    /// By step, atom, strand and piece.
    pub(super) known: HashMap<(usize, Atom, usize, usize), Value>,
}

impl<'a> Pass<'a, '_> {
    /// Takes a path through every piece. Returns its inner products for each block, where the lanes are
    /// schedules. Otherwise each is still to be summed across the lanes.
    pub(super) fn write(mut self, path: usize) -> Vec<Value> {
        let side = self.side;
        let place = path - self.state.team.paths.start;
        let strands = match side.across {
            true => 0..self.memory.blocks,
            false => place..place + 1,
        };
        let mut sums = vec![None; strands.len() * self.dots.len() * side.chains];
        // A last piece that is not full is never in the loop.
        let turns = self.rule.dimension / side.piece_len / TURN;
        let looped = if side.is_unrolled { 0 } else { turns * TURN };
        if looped > 0 {
            let bytes = side.piece_len * NUMBER;
            let end = self.code.integer(looped * bytes);
            let mut carried = vec![self.code.splat(0.0); 1 + sums.len()];
            carried[0] = self.code.integer(0);
            self.code.begin_loop(end, carried.iter_mut().collect());
            sums = carried[1..].iter().copied().map(Some).collect();
            self.take(Some(carried[0]), 0..TURN, strands.clone(), &mut sums);
            carried[0] = self.code.locate(carried[0].plus(TURN * bytes));
            carried.splice(1.., sums.iter().flatten().copied());
            self.code.end_loop(carried.iter_mut().collect());
            sums = carried[1..].iter().copied().map(Some).collect();
        }
        self.take(None, looped..side.pieces, strands, &mut sums);
        let dots = sums.chunks(side.chains).zip(self.dots.iter().cycle());
        dots.map(|(sums, dot)| self.total(sums, dot.0)).collect()
    }

    /// The inner product of two atoms, from its partial sums.
    fn total(&mut self, sums: &[Option<Value>], atoms: [Atom; 2]) -> Value {
        let mut parts: Vec<Value> = sums.iter().flatten().copied().collect();
        while parts.len() > 1 {
            let sum = self.code.add(parts[0], parts[1]);
            parts = [&parts[2..], &[sum]].concat();
        }
        let lists = atoms.map(|atom| self.repeating_list(atom));
        let lists = lists.into_iter().flatten();
        lists.fold(parts[0], |sum, list| self.code.mul(sum, list))
    }

    /// `sums` are by strand, by inner product and by chain.
    fn take(
        &mut self,
        turn: Option<Value>,
        indices: Range<usize>,
        strands: Range<usize>,
        sums: &mut [Option<Value>],
    ) {
        let side = self.side;
        let swaps = |own: &Temporary| matches!(own, Temporary::Scaled(scaling, _) if scaling.swaps);
        // A swap reads the other coordinate of a pair.
        let together = 1 + usize::from(side.across && self.rule.temporaries.keys().any(swaps));
        for indices in Vec::from_iter(indices).chunks(together) {
            self.known.clear();
            let piece = |strand, index| Piece {
                strand,
                turn,
                index,
            };
            let begins_line = (indices[0] * side.piece_len).is_multiple_of(LINE);
            if let Some(row) = self.coming.filter(|_| begins_line) {
                let address = self.address(row.into(), piece(0, indices[0]), false);
                self.code.prefetch(address);
            }
            for (place, strand) in strands.clone().enumerate() {
                for &index in indices {
                    self.end(piece(strand, index));
                }
                for &index in indices {
                    let piece = piece(strand, index);
                    for (dot, &(atoms, _)) in self.dots.iter().enumerate() {
                        let factors = atoms.map(|atom| self.without_list(STARTING, atom, piece));
                        let first = (place * self.dots.len() + dot) * side.chains;
                        let sum = &mut sums[first + index % side.chains];
                        *sum = Some(add_term(self.code, *sum, 1.0, factors));
                    }
                }
            }
        }
    }

    /// Writes one piece of what the ending step leaves.
    fn end(&mut self, piece: Piece) {
        let Some(step) = self.steps[ENDING] else {
            return;
        };
        for &(buffer, atom) in &self.side.writes {
            let next = self.vector(ENDING, atom, piece);
            let Buffer::Kept(variable) = buffer else {
                let address = self.place(buffer, step.clock.parity, piece);
                self.code.store(address, next);
                continue;
            };
            let itself = Atom::Kept { variable, lag: 0 };
            // Others may still read the old value.
            let old = self.vector(ENDING, itself, piece);
            let key = (STARTING, itself, piece.strand, piece.index);
            self.known.insert(key, next);
            if let Some(resident) = self.resident(buffer, piece) {
                *resident = next;
            } else {
                let oldest = self.rule.kept[&variable].ring - 1;
                let address = self.in_ring(step, variable, oldest, piece);
                self.code.store(address, next);
            }
            if variable == 0 && self.rule.sums_theta {
                self.add_up([old, next], piece);
            }
        }
    }

    fn resident(&mut self, buffer: Buffer, piece: Piece) -> Option<&mut Value> {
        let key = (buffer, piece.strand, piece.index);
        self.state.residents.get_mut(&key)
    }

    /// Adds `θ` to its sum. A sum in memory takes two values at every other step, which halves its traffic.
    fn add_up(&mut self, [old, new]: [Value; 2], piece: Piece) {
        let key = (Buffer::Total, piece.strand, piece.index);
        if let Some(total) = self.state.residents.get_mut(&key) {
            *total = self.code.add(*total, new);
            return;
        }
        let terms = match self.steps[STARTING].map(|step| step.clock.parity) {
            None => &[new][..],
            Some(0) => &[old, new],
            Some(_) => return,
        };
        let address = self.place(Buffer::Total, 0, piece);
        let mut total = self.code.load(address);
        for &term in terms {
            total = self.code.add(total, term);
        }
        self.code.store(address, total);
    }

    /// The address of a piece of the vector that starts here, and that has a vector for each
    /// coordinate if it `lies_across`.
    fn address(&self, start: Address, piece: Piece, lies_across: bool) -> Address {
        let lanes = if lies_across { self.memory.width } else { 1 };
        let address = start.plus(piece.index * self.side.piece_len * lanes * NUMBER);
        match piece.turn {
            Some(turn) => address.indexed(turn, lanes.ilog2() as u8),
            None => address,
        }
    }

    /// The address of a piece of the vector with this index in a buffer.
    fn place(&self, buffer: Buffer, index: usize, piece: Piece) -> Address {
        let start = self.memory.regions[&buffer].start(self.state.index, piece.strand, index);
        let start = self.state.team.arguments.number_at(start);
        let is_shared = matches!(buffer, Buffer::Written(_));
        self.address(start, piece, self.side.across && !is_shared)
    }

    /// The address of a variable's value of `lag` steps ago. The next value goes where the oldest is.
    fn in_ring(&mut self, step: &Moment, variable: usize, lag: usize, piece: Piece) -> Address {
        let buffer = Buffer::Kept(variable);
        let ring = self.rule.kept[&variable].ring;
        if ring == 1 {
            return self.place(buffer, 0, piece);
        }
        let region = self.memory.regions[&buffer];
        let code = &mut *self.code;
        let position = code.locate(step.clock.positions[&ring].plus(ring - lag));
        let position = code.wrap(position, ring);
        let offset = code.scale(position, region.vector_len * NUMBER);
        let base = code.locate(self.state.team.arguments.memory.indexed(offset, 0));
        let start = region.start(self.state.index, piece.strand, 0);
        self.address(base.plus(start * NUMBER), piece, self.side.across)
    }

    /// A piece of what has its coordinates in order.
    fn read(&mut self, start: Address, piece: Piece) -> Value {
        let address = self.address(start, piece, false);
        match self.side.across {
            true => self.code.broadcast(address),
            false => self.code.load(address),
        }
    }

    /// One piece of an atom at one of the two steps.
    fn vector(&mut self, which: usize, atom: Atom, mut piece: Piece) -> Value {
        let is_shared = self.side.across && !self.rule.lies_across(atom);
        if is_shared {
            piece.strand = 0;
        }
        let key = (which, atom, piece.strand, piece.index);
        let (None, Some(step)) = (self.known.get(&key), self.steps[which]) else {
            return self.known[&key];
        };
        let value = match atom {
            Atom::Row(slot) => self.row(step, slot, piece),
            _ if is_shared => {
                let address = self.place(Buffer::Written(atom), step.clock.parity, piece);
                self.code.broadcast(address)
            }
            Atom::Kept { variable, lag } => match self.resident(Buffer::Kept(variable), piece) {
                Some(resident) => *resident,
                None => {
                    let address = self.in_ring(step, variable, lag, piece);
                    self.code.load(address)
                }
            },
            Atom::Temporary(index) => match self.rule.temporary(index) {
                Temporary::Sum(terms) => {
                    let mut sum = None;
                    for &(factor, number, atom) in terms {
                        let mut number = self.coefficient(step, number, piece.strand);
                        if let Some(list) = self.repeating_list(atom) {
                            number = add_term(self.code, None, 1.0, [number, list]);
                        }
                        let vector = self.without_list(which, atom, piece);
                        sum = Some(add_term(self.code, sum, factor.get(), [vector, number]));
                    }
                    sum.unwrap_or_else(|| self.code.splat(0.0))
                }
                Temporary::Scaled(scaling, vector) => {
                    let vector = self.swapped(scaling.swaps, which, *vector, piece);
                    let list = self.list(index, scaling, piece);
                    add_term(self.code, None, 1.0, [vector, list])
                }
            },
        };
        self.known.insert(key, value);
        value
    }

    /// One piece of an atom, after the two coordinates of each pair are swapped if it `swaps`.
    fn swapped(&mut self, swaps: bool, which: usize, atom: Atom, mut piece: Piece) -> Value {
        piece.index ^= usize::from(swaps && self.side.across);
        let vector = self.vector(which, atom, piece);
        match swaps && !self.side.across {
            true => self.code.cross(1, vector, vector),
            false => vector,
        }
    }

    /// The parts of an atom that is scaled by the same numbers in every piece, as in complex arithmetic.
    /// They can then scale a coefficient or a whole inner product instead.
    fn repeating(&self, atom: Atom) -> Option<(&'a Scaling, Atom)> {
        let Atom::Temporary(index) = atom else {
            return None;
        };
        let Temporary::Scaled(scaling, vector) = self.rule.temporary(index) else {
            return None;
        };
        (!self.side.across && scaling.repeats()).then_some((scaling, *vector))
    }

    /// The factors of a [`repeating`](Self::repeating) atom, as a vector.
    fn repeating_list(&mut self, atom: Atom) -> Option<Value> {
        let (scaling, _) = self.repeating(atom)?;
        Some(self.code.lanes(|lane| scaling.repeated(lane)))
    }

    /// One piece of an atom, but for its [`repeating_list`](Self::repeating_list).
    fn without_list(&mut self, which: usize, atom: Atom, piece: Piece) -> Value {
        match self.repeating(atom) {
            Some((scaling, vector)) => self.swapped(scaling.swaps, which, vector, piece),
            None => self.vector(which, atom, piece),
        }
    }

    fn row(&mut self, step: &Moment, slot: usize, piece: Piece) -> Value {
        let team = &self.state.team;
        let sum = team.arguments.sums.get(&slot);
        let table = sum.map_or(team.arguments.table, |sum| sum.table);
        // What follows such a row in its last vector need not be zeros.
        let overlaps = sum.is_some() || team.arguments.variant.rows == RowKind::Overlapping;
        let mut start = table.indexed(step.rows[&(slot, team.paths.start + piece.strand)], 3);
        if piece.turn.is_some() || self.side.across {
            start = self.code.locate(start).into();
        }
        let entries = self.read(start, piece);
        let left = self.rule.dimension - piece.index * self.side.piece_len;
        if !overlaps || left >= self.side.piece_len {
            return entries;
        }
        let mask = |lane: usize| f64::from_bits(if lane < left { u64::MAX } else { 0 });
        let mask = self.code.lanes(mask);
        self.code.and(entries, mask)
    }

    /// A piece of the list of the temporary with this index.
    fn list(&mut self, index: usize, scaling: &Scaling, piece: Piece) -> Value {
        let arguments = self.state.team.arguments;
        match (scaling.repeats(), self.side.across) {
            (true, true) => self.code.splat(scaling.repeated(piece.index)),
            (true, false) => self.code.lanes(|lane| scaling.repeated(lane)),
            (false, _) => self.read(arguments.number_at(self.memory.lists[&index]), piece),
        }
    }

    fn coefficient(&mut self, step: &Moment, register: Register, strand: usize) -> Value {
        let team = &self.state.team;
        if self.side.across {
            return step.numbers[&(register, strand.min(team.blocks(register).end - 1))];
        }
        let lanes = step.numbers[&(register, 0)];
        team.spread(self.code, lanes, team.paths.start + strand)
    }
}
