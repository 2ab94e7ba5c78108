//! The loops over coordinates.
//!
//! They are the same in every dense layout. A *member* is one run whose coordinates fill the lanes,
//! or, if `ACROSS`, as many runs as there are lanes.

use pulp::cast;
use surestep_simd::{Arithmetic, Bits, Isa};

use super::code::Pass;
use crate::builder::Register;
use crate::numbers::{Registers, held};

/// Where each operand begins, by operand and by member. A shared one has a start for each path instead.
type Starts = [*mut f64];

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

    /// Calls `work` with each member, and the place of its path if operands are broadcast.
    #[inline(always)]
    fn for_each(self, mut work: impl FnMut(usize, usize)) {
        let mut path = 0;
        let mut next_path = self.spread;
        for member in 0..self.members {
            if ACROSS && member == next_path {
                path += 1;
                next_path += self.spread;
            }
            work(member, path.min(member));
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
        self.for_each(
            #[inline(always)]
            |member, path| {
                let u = left[member];
                let mut v = [u; N];
                // Two sums take turns, so that an addition need not wait for the last.
                let mut sums = [[simd.splat(0.0); N]; 2];
                // SAFETY: every index is below `len`, and `new` checked the members' lanes.
                unsafe {
                    for k in 0..N {
                        v[k] = starts[k][if BROADCAST { path } else { member }];
                        let product =
                            simd.mul(self.load(u, last, false), self.load(v[k], last, BROADCAST));
                        sums[1][k] = if ACROSS {
                            product
                        } else {
                            simd.and(product, tail)
                        };
                    }
                    macro_rules! add {
                        ($turn:literal, $at:expr) => {
                            for k in 0..N {
                                let [u, v] =
                                    [self.load(u, $at, false), self.load(v[k], $at, BROADCAST)];
                                sums[$turn][k] = simd.add_product(u, v, sums[$turn][k]);
                            }
                        };
                    }
                    let mut at = 0;
                    while at + 1 < last {
                        add!(0, at);
                        add!(1, at + 1);
                        at += 2;
                    }
                    if at < last {
                        add!(0, at);
                    }
                    for k in 0..N {
                        let sum = simd.add(sums[0][k], sums[1][k]);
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
            },
        );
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
        self.for_each(
            #[inline(always)]
            |member, path| {
                let out = outs[member];
                let mut v = [out; N];
                let mut factors = [simd.splat(0.0); N];
                // SAFETY: every index is below `len`, `new` checked the members' lanes, and the pass
                // writes `out` and `total`.
                unsafe {
                    for k in 0..N {
                        v[k] = starts[k][if k + BROADCAST < N { member } else { path }];
                        factors[k] = match ACROSS {
                            true => numbers[k].get(member * S::WIDTH),
                            false => simd.splat(numbers[k].get(member * self.spread)),
                        };
                    }
                    macro_rules! sum {
                        ($at:expr) => {{
                            let mut sum = simd.splat(0.0);
                            for k in 0..N {
                                let entry = self.load(v[k], $at, k + BROADCAST >= N);
                                sum = match k {
                                    0 => simd.mul(factors[k], entry),
                                    _ => simd.add_product(factors[k], entry, sum),
                                };
                            }
                            held(simd, sum)
                        }};
                    }
                    if let Some(totals) = totals {
                        let total = totals[member];
                        for at in 0..len {
                            let sum = sum!(at);
                            self.store(total, at, simd.add(self.load(total, at, false), sum));
                            self.store(out, at, sum);
                        }
                    } else {
                        for at in 0..len {
                            self.store(out, at, sum!(at));
                        }
                    }
                }
            },
        );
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
