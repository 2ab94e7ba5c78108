//! Writes one pass over the coordinates. It can end one step and take inner products of the next, so
//! that each vector is read once for both.

use std::collections::BTreeMap;

use foldhash::HashMap;
use surestep_jit::{Address, Builder, Value};
use surestep_simd::LINE;

use super::memory::{Buffer, Memory};
use super::rule::{DenseRule, Dot, Temporary};
use crate::algebra::{Constant, Register};
use crate::lower::Atom;
use crate::team::{Moment, Team, add_term};

const NUMBER: usize = size_of::<f64>();

/// A pass of more operations than this is a loop.
const MOST_UNROLLED: usize = 160;

/// The pieces that a turn of that loop takes. Each sum of an inner product takes as many.
const TURN: usize = 4;

/// By buffer, strand and piece, the vectors that stay in registers from step to step.
pub(super) type Residents = BTreeMap<(Buffer, usize, usize), Value>;

/// Which values of `θ` a step adds to their sum. Adding two at every other step halves its traffic.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Adds {
    Neither,
    New,
    Both,
}

/// One of the steps that a pass works on.
#[derive(Clone, Copy)]
pub(super) struct Step<'a> {
    /// It knows all the numbers and rows that the pass reads.
    pub(super) moment: &'a Moment,
    /// 1 for an odd step of the call.
    pub(super) parity: usize,
}

/// Where a slot's rows are.
#[derive(Clone, Copy)]
pub(super) struct RowPlace {
    pub(super) table: Value,
    /// Whether what follows a row in its last vector need not be zeros.
    pub(super) overlaps: bool,
}

/// A *piece* is a vector of coordinates, or one coordinate where the lanes are `across` schedules.
#[derive(Clone, Copy)]
struct Piece {
    /// Within a loop, the bytes of a row before this turn.
    turn: Option<Value>,
    index: usize,
}

// The two steps.
const ENDING: usize = 0;
const STARTING: usize = 1;

pub(super) struct Pass<'a> {
    pub(super) code: &'a mut Builder,
    pub(super) rule: &'a DenseRule,
    pub(super) memory: &'a Memory,
    pub(super) rows: &'a [RowPlace],
    pub(super) team: &'a Team<'a>,
    pub(super) team_index: usize,
    pub(super) residents: &'a mut Residents,
    pub(super) across: bool,
    /// The step that it ends, and the one whose inner products it takes.
    pub(super) steps: [Option<Step<'a>>; 2],
    /// The atoms of the ending step that it writes, each to its buffer.
    pub(super) writes: &'a [(Buffer, Atom)],
    pub(super) adds: Adds,
    pub(super) dots: &'a [Dot],
    /// A row of a later step, which it asks the cache for.
    pub(super) coming: Option<Value>,
    /// By step, atom, strand and piece.
    pub(super) known: HashMap<(usize, Atom, usize, usize), Value>,
}

impl DenseRule {
    pub(super) fn pieces(&self, across: bool, width: usize) -> usize {
        if across {
            self.dimension
        } else {
            self.dimension.div_ceil(width)
        }
    }

    /// Whether the passes with lanes `across` or not are written out in full.
    pub(super) fn is_unrolled(&self, across: bool, width: usize) -> bool {
        let pieces = self.pieces(across, width);
        pieces <= 2 * TURN && pieces * self.cost(across).operations <= 20 * MOST_UNROLLED
            || pieces * self.cost(across).operations <= MOST_UNROLLED
    }
}

impl Pass<'_> {
    /// Takes these strands through every piece. Returns each one's inner products, still to be summed
    /// across the lanes unless those are schedules. Each is split into this many `chains` of sums.
    pub(super) fn write(
        mut self,
        strands: &[usize],
        is_unrolled: bool,
        chains: usize,
    ) -> Vec<Vec<Value>> {
        let width = self.memory.width;
        let pieces = self.rule.pieces(self.across, width);
        let mut sums = vec![None; strands.len() * self.dots.len() * chains];
        // A last piece that is not full is never in the loop.
        let whole = if self.across {
            pieces
        } else {
            self.rule.dimension / width
        };
        let looped = if is_unrolled { 0 } else { whole / TURN * TURN };
        if looped > 0 {
            let bytes = if self.across { NUMBER } else { width * NUMBER };
            let end = self.code.integer(looped * bytes);
            let mut carried = vec![self.code.splat(0.0); 1 + sums.len()];
            carried[0] = self.code.integer(0);
            self.code.begin_loop(end, carried.iter_mut().collect());
            sums = carried[1..].iter().copied().map(Some).collect();
            self.take(Some(carried[0]), 0..TURN, strands, &mut sums);
            carried[0] = self.code.locate(carried[0].plus(TURN * bytes));
            carried.splice(1.., sums.iter().flatten().copied());
            self.code.end_loop(carried.iter_mut().collect());
            sums = carried[1..].iter().copied().map(Some).collect();
        }
        self.take(None, looped..pieces, strands, &mut sums);
        let dots = self.dots;
        let mut totals = sums
            .chunks(chains)
            .zip(dots.iter().cycle())
            .map(|(parts, dot)| {
                let mut parts: Vec<Value> = parts.iter().flatten().copied().collect();
                while parts.len() > 1 {
                    let sum = self.code.add(parts[0], parts[1]);
                    parts = [&parts[2..], &[sum]].concat();
                }
                let lists = dot.0.map(|atom| self.repeating_list(atom));
                lists
                    .into_iter()
                    .flatten()
                    .fold(parts[0], |sum, list| self.code.mul(sum, list))
            });
        strands
            .iter()
            .map(|_| totals.by_ref().take(dots.len()).collect())
            .collect()
    }

    /// `sums` are by strand, by inner product and by chain.
    fn take(
        &mut self,
        turn: Option<Value>,
        indices: std::ops::Range<usize>,
        strands: &[usize],
        sums: &mut [Option<Value>],
    ) {
        let chains = sums.len() / (strands.len() * self.dots.len()).max(1);
        let swaps = |own: &Temporary| matches!(own, Temporary::Scaled { swaps: true, .. });
        // A swap reads the other coordinate of a pair.
        let together = 1 + usize::from(self.across && self.rule.temporaries.keys().any(swaps));
        let pieces: Vec<Piece> = indices.map(|index| Piece { turn, index }).collect();
        for pieces in pieces.chunks(together) {
            self.known.clear();
            let lanes = if self.across { 1 } else { self.memory.width };
            if let Some(row) = self
                .coming
                .filter(|_| (pieces[0].index * lanes).is_multiple_of(LINE))
            {
                self.code
                    .prefetch(self.address(row.into(), pieces[0], false));
            }
            for (place, &strand) in strands.iter().enumerate() {
                pieces.iter().for_each(|&piece| self.end(strand, piece));
                for &piece in pieces {
                    for (dot, &(atoms, _)) in self.dots.iter().enumerate() {
                        let factors =
                            atoms.map(|atom| self.without_list(STARTING, atom, strand, piece));
                        let sum = &mut sums
                            [(place * self.dots.len() + dot) * chains + piece.index % chains];
                        *sum = Some(add_term(self.code, *sum, 1.0, factors));
                    }
                }
            }
        }
    }

    /// Writes one piece of what the ending step leaves.
    fn end(&mut self, strand: usize, piece: Piece) {
        let Some(step) = self.steps[ENDING] else {
            return;
        };
        for &(buffer, atom) in self.writes {
            let next = self.vector(ENDING, atom, strand, piece);
            let Buffer::Kept(variable) = buffer else {
                let address = self.place(buffer, strand, step.parity, piece);
                self.code.store(address, next);
                continue;
            };
            let itself = Atom::Kept { variable, lag: 0 };
            // Others may still read the old value.
            let old = self.vector(ENDING, itself, strand, piece);
            self.known
                .insert((STARTING, itself, strand, piece.index), next);
            match self.residents.get_mut(&(buffer, strand, piece.index)) {
                Some(resident) => *resident = next,
                None => {
                    let address = self.in_ring(
                        step,
                        variable,
                        self.rule.kept[&variable].ring - 1,
                        strand,
                        piece,
                    );
                    self.code.store(address, next);
                }
            }
            if variable == 0 && self.rule.sums_theta {
                self.add_up([old, next], strand, piece);
            }
        }
    }

    fn add_up(&mut self, [old, new]: [Value; 2], strand: usize, piece: Piece) {
        let address = self.place(Buffer::Total, strand, 0, piece);
        if let Some(total) = self
            .residents
            .get_mut(&(Buffer::Total, strand, piece.index))
        {
            *total = self.code.add(*total, new);
        } else if self.adds != Adds::Neither {
            let mut total = self.code.load(address);
            if self.adds == Adds::Both {
                total = self.code.add(total, old);
            }
            total = self.code.add(total, new);
            self.code.store(address, total);
        }
    }

    /// The address of a piece of the vector that starts here, and that has a vector for each
    /// coordinate if it `lies_across`.
    fn address(&self, start: Address, piece: Piece, lies_across: bool) -> Address {
        let width = self.memory.width;
        let numbers = if self.across && !lies_across {
            1
        } else {
            width
        };
        let shift = if lies_across { width.ilog2() as u8 } else { 0 };
        let address = start.plus(piece.index * numbers * NUMBER);
        piece
            .turn
            .map_or(address, |turn| address.indexed(turn, shift))
    }

    fn lies_across(&self, buffer: Buffer) -> bool {
        self.across && !matches!(buffer, Buffer::Written(_))
    }

    fn place(&self, buffer: Buffer, strand: usize, index: usize, piece: Piece) -> Address {
        let start = self.memory.start(self.team_index, buffer, strand, index);
        self.address(
            self.team.arguments.memory.plus(start * NUMBER),
            piece,
            self.lies_across(buffer),
        )
    }

    /// The address of a variable's value of `lag` steps ago. The next value goes where the oldest is.
    fn in_ring(
        &mut self,
        step: Step<'_>,
        variable: usize,
        lag: usize,
        strand: usize,
        piece: Piece,
    ) -> Address {
        let buffer = Buffer::Kept(variable);
        let ring = self.rule.kept[&variable].ring;
        if ring == 1 {
            return self.place(buffer, strand, 0, piece);
        }
        let position = self
            .code
            .locate(step.moment.clock.positions[&ring].plus(ring - lag));
        let position = self.code.wrap(position, ring);
        let offset = self
            .code
            .scale(position, self.memory.vector_len(buffer) * NUMBER);
        let base = self
            .code
            .locate(self.team.arguments.memory.indexed(offset, 0));
        let start = self.memory.start(self.team_index, buffer, strand, 0);
        self.address(base.plus(start * NUMBER), piece, self.across)
    }

    /// A piece of what has its coordinates in order.
    fn read(&mut self, start: Address, piece: Piece) -> Value {
        let address = self.address(start, piece, false);
        if self.across {
            self.code.broadcast(address)
        } else {
            self.code.load(address)
        }
    }

    /// One piece of an atom at one of the two steps.
    fn vector(&mut self, which: usize, atom: Atom, strand: usize, piece: Piece) -> Value {
        let is_shared = self.across && !self.rule.lies_across(atom);
        let strand = if is_shared { 0 } else { strand };
        let key = (which, atom, strand, piece.index);
        let (None, Some(step)) = (self.known.get(&key), self.steps[which]) else {
            return self.known[&key];
        };
        let value = match atom {
            Atom::Row(slot) => self.row(step, slot, strand, piece),
            _ if is_shared => {
                self.code
                    .broadcast(self.place(Buffer::Written(atom), 0, step.parity, piece))
            }
            Atom::Kept { variable, lag } => {
                match self
                    .residents
                    .get(&(Buffer::Kept(variable), strand, piece.index))
                {
                    Some(&resident) => resident,
                    None => {
                        let address = self.in_ring(step, variable, lag, strand, piece);
                        self.code.load(address)
                    }
                }
            }
            Atom::Temporary(index) => match self.rule.temporary(index) {
                Temporary::Sum(terms) => {
                    let mut sum = None;
                    for &(factor, number, atom) in terms {
                        let mut number = self.coefficient(step, number, strand);
                        if let Some(list) = self.repeating_list(atom) {
                            number = add_term(self.code, None, 1.0, [number, list]);
                        }
                        let vector = self.without_list(which, atom, strand, piece);
                        sum = Some(add_term(self.code, sum, factor.get(), [vector, number]));
                    }
                    sum.unwrap_or_else(|| self.code.splat(0.0))
                }
                Temporary::Scaled {
                    list,
                    swaps,
                    vector,
                } => {
                    let vector = self.swapped(*swaps, which, *vector, strand, piece);
                    let list = self.list(index, list, piece);
                    add_term(self.code, None, 1.0, [vector, list])
                }
            },
        };
        self.known.insert(key, value);
        value
    }

    /// The same, after the two coordinates of each pair are swapped if it `swaps`.
    fn swapped(
        &mut self,
        swaps: bool,
        which: usize,
        atom: Atom,
        strand: usize,
        piece: Piece,
    ) -> Value {
        let index = piece.index ^ usize::from(swaps && self.across);
        let vector = self.vector(which, atom, strand, Piece { index, ..piece });
        if swaps && !self.across {
            self.code.cross(1, vector, vector)
        } else {
            vector
        }
    }

    /// The list that scales an atom, if it is the same in every piece. It can then scale a coefficient or
    /// a whole inner product instead.
    fn repeating_list(&mut self, atom: Atom) -> Option<Value> {
        let (list, ..) = self.rule.repeating(atom).filter(|_| !self.across)?;
        Some(self.code.lanes(|lane| list[lane % 2 % list.len()].get()))
    }

    /// One piece of an atom, but for its [`repeating_list`](Self::repeating_list).
    fn without_list(&mut self, which: usize, atom: Atom, strand: usize, piece: Piece) -> Value {
        match self.rule.repeating(atom).filter(|_| !self.across) {
            Some((_, swaps, vector)) => self.swapped(swaps, which, vector, strand, piece),
            None => self.vector(which, atom, strand, piece),
        }
    }

    fn row(&mut self, step: Step<'_>, slot: usize, strand: usize, piece: Piece) -> Value {
        let place = self.rows[slot];
        let mut start = place
            .table
            .indexed(step.moment.rows[&(slot, self.team.paths.start + strand)], 3);
        if piece.turn.is_some() || self.across {
            start = self.code.locate(start).into();
        }
        let entries = self.read(start, piece);
        let left = self
            .rule
            .dimension
            .saturating_sub(piece.index * self.memory.width);
        if self.across || !place.overlaps || left >= self.memory.width {
            return entries;
        }
        let mask = self
            .code
            .lanes(|lane| f64::from_bits(if lane < left { u64::MAX } else { 0 }));
        self.code.and(entries, mask)
    }

    fn list(&mut self, temporary: usize, list: &[Constant], piece: Piece) -> Value {
        if self.rule.repeating(Atom::Temporary(temporary)).is_some() {
            let across = self.across;
            return self.code.lanes(|lane| {
                list[(if across { piece.index } else { lane }) % 2 % list.len()].get()
            });
        }
        self.read(
            self.team
                .arguments
                .memory
                .plus(self.memory.lists[&temporary] * NUMBER),
            piece,
        )
    }

    fn coefficient(&mut self, step: Step<'_>, register: Register, strand: usize) -> Value {
        if self.across {
            return step.moment.numbers
                [&(register, strand.min(self.team.blocks(register).end - 1))];
        }
        let lanes = step.moment.numbers[&(register, 0)];
        self.team
            .spread(self.code, lanes, self.team.paths.start + strand)
    }
}
