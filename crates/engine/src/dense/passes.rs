//! The loops over coordinates.
//!
//! They are the same in every dense layout. A *member* is one run whose coordinates fill the lanes,
//! or, if `ACROSS`, as many runs as there are lanes.

use pulp::cast;
use surestep_simd::{Arithmetic, Bits, Isa};

use super::code::Pass;
use crate::builder::Register;
use crate::numbers::Registers;

/// Where each operand begins, by operand and by member. A shared one has a start for each path instead.
type Starts = [*mut f64];

/// Runs `body` for each `count` members from `first` on, with the place of their path. Where operands
/// are broadcast, two members of a path go together, as loads are what a pass runs out of.
macro_rules! by_members {
    ($loops:expr, $broadcasts:expr, |$first:ident, $count:ident, $path:ident| $body:block) => {{
        let mut $first = 0;
        let mut $path = 0;
        while $first < $loops.members {
            let end = if $broadcasts { $loops.members.min($first + $loops.spread) } else { $loops.members };
            while $broadcasts && $first + 1 < end {
                const $count: usize = 2;
                $body
                $first += $count;
            }
            while $first < end {
                const $count: usize = 1;
                $body
                $first += $count;
            }
            $path += 1;
        }
    }};
}

/// The sizes of the loops over a group's members and their coordinates.
#[derive(Clone, Copy)]
pub(super) struct Loops<'a, S: Isa, const ACROSS: bool> {
    simd: S,
    registers: Registers<'a, S>,
    /// The distance between two operands' starts.
    stride: usize,
    members: usize,
    /// If `ACROSS`, the members that share a path. Otherwise the lanes that a member stands for.
    spread: usize,
    dimension: usize,
}

impl<'a, S: Isa, const ACROSS: bool> Loops<'a, S, ACROSS> {
    #[inline(always)]
    pub(super) fn new(
        simd: S,
        registers: Registers<'a, S>,
        stride: usize,
        [members, spread]: [usize; 2],
        dimension: usize,
    ) -> Self {
        let lanes = members * if ACROSS { S::WIDTH } else { spread };
        assert!(dimension > 0 && spread > 0 && lanes <= registers.lanes() && members <= stride);
        Self {
            simd,
            registers,
            stride,
            members,
            spread,
            dimension,
        }
    }

    #[inline(always)]
    fn of(self, all: &Starts, operand: usize) -> &Starts {
        &all[operand * self.stride..][..self.members]
    }

    /// The vectors in an operand.
    #[inline(always)]
    fn len(self) -> usize {
        match ACROSS {
            true => self.dimension,
            false => self.dimension.div_ceil(S::WIDTH),
        }
    }

    /// The vector of an operand at an index. One that is broadcast has a number there.
    ///
    /// # Safety
    /// The index is below [`len`](Self::len), and `start` is that of an operand of this kind.
    #[inline(always)]
    unsafe fn load(self, start: *mut f64, at: usize, is_broadcast: bool) -> S::f64s {
        // SAFETY: as the caller vouches.
        unsafe {
            match is_broadcast {
                true => self.simd.splat(*start.add(at)),
                false => start.add(at * S::WIDTH).cast::<S::f64s>().read_unaligned(),
            }
        }
    }

    /// # Safety
    /// Likewise, and the pass writes the operand.
    #[inline(always)]
    unsafe fn store(self, start: *mut f64, at: usize, vector: S::f64s) {
        // SAFETY: as the caller vouches.
        unsafe {
            start
                .add(at * S::WIDTH)
                .cast::<S::f64s>()
                .write_unaligned(vector)
        }
    }

    /// # Safety
    /// The pass's operands can be read from their starts: `dimension` vectors if `ACROSS` and not
    /// broadcast, and else as many numbers up to a whole vector. Those that it writes can be written,
    /// and nothing else uses them. The same holds for each kind of pass below.
    #[inline(always)]
    pub(super) unsafe fn run(self, pass: &Pass, all: &Starts) {
        // SAFETY: as the caller vouches.
        unsafe {
            match *pass {
                Pass::Numbers(_) => {}
                Pass::Dots {
                    left,
                    ref others,
                    broadcast,
                } => match (&others[..], ACROSS && broadcast > 0) {
                    (&[a], false) => self.dots::<1, false>(all, left, [a]),
                    (&[a], true) => self.dots::<1, true>(all, left, [a]),
                    (&[a, b], false) => self.dots::<2, false>(all, left, [a, b]),
                    (&[a, b], true) => self.dots::<2, true>(all, left, [a, b]),
                    _ => {}
                },
                Pass::Combine {
                    out,
                    ref terms,
                    broadcast,
                    total,
                } => {
                    macro_rules! by_shape {
                    ($($count:literal: $($broadcast:literal)*),*) => {
                        match (terms.len(), if ACROSS { broadcast } else { 0 }) {
                            $($(($count, $broadcast) => self.combine::<$count, $broadcast>(all, out, terms, total),)*)*
                            _ => {}
                        }
                    };
                }
                    by_shape!(0: 0, 1: 0 1, 2: 0 1 2, 3: 0 1 2 3, 4: 0 1 2 3 4);
                }
                Pass::Scale {
                    out,
                    list,
                    vector,
                    swaps,
                } => self.scale(all, [out, list, vector], swaps),
            }
        }
    }

    #[inline(always)]
    unsafe fn dots<const N: usize, const BROADCAST: bool>(
        self,
        all: &Starts,
        left: usize,
        others: [(usize, Register); N],
    ) {
        let simd = self.simd;
        let left = self.of(all, left);
        let mut starts = [left; N];
        let mut outs = [self.registers.of(others[0].1); N];
        for k in 0..N {
            starts[k] = self.of(all, others[k].0);
            outs[k] = self.registers.of(others[k].1);
        }
        let last = self.len() - 1;
        let tail = simd.load(
            &TAILS,
            TAILS.len() / 2 - 1 - (self.dimension - 1) % S::WIDTH,
        );
        by_members!(self, BROADCAST, |first, K, path| {
            let u: [_; K] = std::array::from_fn(|m| left[first + m]);
            let v: [_; N] =
                std::array::from_fn(|k| starts[k][if BROADCAST { path } else { first }]);
            // Two sums take turns, so that an addition need not wait for the last.
            let mut sums = [[[simd.splat(0.0); N]; K]; 2];
            macro_rules! add {
                ($turn:literal, $at:expr, |$u:ident, $v:ident, $sum:ident| $value:expr) => {
                    for k in 0..N {
                        // SAFETY: the index is below `len`.
                        let $v = unsafe { self.load(v[k], $at, BROADCAST) };
                        for m in 0..K {
                            // SAFETY: likewise.
                            let $u = unsafe { self.load(u[m], $at, false) };
                            let $sum = sums[$turn][m][k];
                            sums[$turn][m][k] = $value;
                        }
                    }
                };
            }
            add!(1, last, |u, v, _zero| if ACROSS {
                simd.mul(u, v)
            } else {
                simd.and(simd.mul(u, v), tail)
            });
            let mut at = 0;
            while at + 1 < last {
                add!(0, at, |u, v, sum| simd.add_product(u, v, sum));
                add!(1, at + 1, |u, v, sum| simd.add_product(u, v, sum));
                at += 2;
            }
            if at < last {
                add!(0, at, |u, v, sum| simd.add_product(u, v, sum));
            }
            for (member, (even, odd)) in (first..).zip(sums[0].iter().zip(&sums[1])) {
                for k in 0..N {
                    let sum = simd.add(even[k], odd[k]);
                    // SAFETY: `new` checked the members' lanes.
                    unsafe {
                        match self.spread {
                            _ if ACROSS => outs[k].set(member * S::WIDTH, sum),
                            1 => outs[k].set(member, simd.sum(sum)),
                            spread => self.registers.fill(
                                others[k].1,
                                member * spread,
                                spread,
                                simd.sum(sum),
                            ),
                        }
                    }
                }
            }
        });
    }

    #[inline(always)]
    unsafe fn combine<const N: usize, const BROADCAST: usize>(
        self,
        all: &Starts,
        out: usize,
        terms: &[(Register, usize)],
        total: Option<usize>,
    ) {
        let simd = self.simd;
        let outs = self.of(all, out);
        let totals = total.map(|total| self.of(all, total));
        let mut starts = [outs; N];
        let mut numbers = [self.registers.of(Register(0)); N];
        for k in 0..N {
            numbers[k] = self.registers.of(terms[k].0);
            starts[k] = self.of(all, terms[k].1);
        }
        let len = self.len();
        let is_broadcast = |k: usize| k + BROADCAST >= N;
        by_members!(self, BROADCAST > 0, |first, K, path| {
            let out: [_; K] = std::array::from_fn(|m| outs[first + m]);
            let mut v = [[out[0]; N]; K];
            let mut factors = [[simd.splat(0.0); N]; K];
            // SAFETY: every index is below `len`, `new` checked the members' lanes, and the pass writes
            // `out` and `total`.
            unsafe {
                for m in 0..K {
                    for k in 0..N {
                        v[m][k] = starts[k][if is_broadcast(k) { path } else { first + m }];
                        factors[m][k] = match ACROSS {
                            true => numbers[k].get((first + m) * S::WIDTH),
                            false => simd.splat(numbers[k].get((first + m) * self.spread)),
                        };
                    }
                }
                macro_rules! sums {
                    ($at:expr) => {{
                        let mut sums = [simd.splat(0.0); K];
                        for m in 0..K {
                            for k in 0..N {
                                let entry = self.load(v[m][k], $at, is_broadcast(k));
                                sums[m] = match k {
                                    0 => simd.mul(factors[m][k], entry),
                                    _ => simd.add_product(factors[m][k], entry, sums[m]),
                                };
                            }
                            simd.finish(sums[m]);
                        }
                        sums
                    }};
                }
                if let Some(totals) = totals {
                    let total: [_; K] = std::array::from_fn(|m| totals[first + m]);
                    for at in 0..len {
                        let sums = sums!(at);
                        for m in 0..K {
                            self.store(
                                total[m],
                                at,
                                simd.add(self.load(total[m], at, false), sums[m]),
                            );
                            self.store(out[m], at, sums[m]);
                        }
                    }
                } else {
                    for at in 0..len {
                        let sums = sums!(at);
                        for m in 0..K {
                            self.store(out[m], at, sums[m]);
                        }
                    }
                }
            }
        });
    }

    #[inline(always)]
    unsafe fn scale(self, all: &Starts, operands: [usize; 3], swaps: bool) {
        let simd = self.simd;
        let [outs, lists, starts] = operands.map(|operand| self.of(all, operand));
        // Across runs, the other half of a pair is the neighbouring vector.
        let flip = usize::from(swaps && ACROSS);
        let len = self.len();
        for ((&out, &list), &vector) in outs.iter().zip(lists).zip(starts) {
            for at in 0..len {
                // SAFETY: every index is below `len`, and the pass writes `out`.
                unsafe {
                    let mut entry = self.load(vector, (at ^ flip).min(len - 1), false);
                    if swaps && !ACROSS {
                        entry = cast(simd.swap_re_im_c64s(cast(entry)));
                    }
                    self.store(out, at, simd.mul(self.load(list, at, false), entry));
                }
            }
        }
    }
}

/// A vector that starts `k` places before the zeros keeps the first `k` lanes of another.
static TAILS: [f64; 16] = {
    let all = f64::from_bits(!0);
    [
        all, all, all, all, all, all, all, all, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0,
    ]
};
