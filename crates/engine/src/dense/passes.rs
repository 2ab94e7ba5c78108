//! The loops over coordinates.
//!
//! They are the same in both layouts. A *member* is one run whose coordinates fill the lanes, or,
//! if `ACROSS`, as many runs as there are lanes.

use pulp::cast;
use surestep_simd::{Arithmetic, Bits, Isa, as_vectors};

use super::code::Pass;
use crate::builder::Register;
use crate::numbers::{Numbers, held};

/// Where each operand of each member begins.
pub(super) struct Operands<'a, S: Isa, const ACROSS: bool> {
    simd: S,
    /// By operand and by member.
    starts: &'a [*mut S::f64s],
    members: usize,
    /// The vectors in an operand.
    len: usize,
    /// All ones in the lanes of the last vector that are coordinates.
    tail: S::f64s,
}

impl<'a, S: Isa, const ACROSS: bool> Operands<'a, S, ACROSS> {
    /// # Safety
    /// `len` is positive. For as long as this lives, `len` vectors can be read from each start, and
    /// nothing else uses them. Those of an operand that a pass writes can be written too.
    #[inline(always)]
    pub(super) unsafe fn new(
        simd: S,
        starts: &'a [*mut S::f64s],
        members: usize,
        len: usize,
        tail: S::f64s,
    ) -> Self {
        Self {
            simd,
            starts,
            members,
            len,
            tail,
        }
    }

    #[inline(always)]
    fn of(&self, operand: usize) -> &'a [*mut S::f64s] {
        &self.starts[operand * self.members..][..self.members]
    }

    #[inline(always)]
    pub(super) fn run(&self, pass: &Pass, numbers: &mut Numbers) {
        match *pass {
            Pass::Numbers(ref instructions) => numbers.run(self.simd, instructions),
            Pass::Dots(shared, ref others) => match others[..] {
                [a] => self.dots(shared, [a], numbers),
                [a, b] => self.dots(shared, [a, b], numbers),
                _ => {}
            },
            Pass::Combine {
                out,
                ref terms,
                total,
            } => match terms[..] {
                [a] => self.combine(out, [a], total, numbers),
                [a, b] => self.combine(out, [a, b], total, numbers),
                [a, b, c] => self.combine(out, [a, b, c], total, numbers),
                [a, b, c, d] => self.combine(out, [a, b, c, d], total, numbers),
                _ => self.combine(out, [], total, numbers),
            },
            Pass::Scale {
                out,
                list,
                vector,
                swaps,
            } => self.scale([out, list, vector], swaps),
        }
    }

    #[inline(always)]
    fn dots<const N: usize>(
        &self,
        shared: usize,
        others: [(usize, Register); N],
        numbers: &mut Numbers,
    ) {
        let simd = self.simd;
        let shared = self.of(shared);
        let mut starts = [shared; N];
        for k in 0..N {
            starts[k] = self.of(others[k].0);
        }
        let outs = numbers.several(others.map(|other| other.1));
        let last = self.len - 1;
        for member in 0..self.members {
            let u = shared[member];
            let mut v = [u; N];
            // Two sums take turns, so that an addition need not wait for the last.
            let mut even = [simd.splat(0.0); N];
            let mut odd = even;
            // SAFETY: every index is below `len`.
            unsafe {
                for k in 0..N {
                    v[k] = starts[k][member];
                    even[k] = simd.mul(*u.add(last), *v[k].add(last));
                    if !ACROSS {
                        even[k] = simd.and(even[k], self.tail);
                    }
                }
                let mut at = 0;
                while at + 1 < last {
                    for k in 0..N {
                        odd[k] = simd.add_product(*u.add(at), *v[k].add(at), odd[k]);
                        even[k] = simd.add_product(*u.add(at + 1), *v[k].add(at + 1), even[k]);
                    }
                    at += 2;
                }
                if at < last {
                    for k in 0..N {
                        odd[k] = simd.add_product(*u.add(at), *v[k].add(at), odd[k]);
                    }
                }
            }
            for k in 0..N {
                let sum = simd.add(even[k], odd[k]);
                if ACROSS {
                    outs[k].set_vector(simd, member, sum);
                } else {
                    outs[k].set(member, simd.sum(sum));
                }
            }
        }
    }

    #[inline(always)]
    fn combine<const N: usize>(
        &self,
        out: usize,
        terms: [(Register, usize); N],
        total: Option<usize>,
        numbers: &Numbers,
    ) {
        let simd = self.simd;
        let outs = self.of(out);
        let totals = total.map(|total| self.of(total));
        let mut starts = [outs; N];
        let mut all_factors: [&[f64]; N] = [&[]; N];
        for k in 0..N {
            starts[k] = self.of(terms[k].1);
            all_factors[k] =
                &numbers.get(terms[k].0)[..self.members * [1, S::WIDTH][ACROSS as usize]];
        }
        for member in 0..self.members {
            let out = outs[member];
            let mut v = [out; N];
            let mut factors = [simd.splat(0.0); N];
            for k in 0..N {
                v[k] = starts[k][member];
                factors[k] = match ACROSS {
                    true => as_vectors(all_factors[k])[member],
                    false => simd.splat(all_factors[k][member]),
                };
            }
            // SAFETY: every index is below `len`, and the pass writes `out` and `total`.
            unsafe {
                match totals {
                    None => {
                        for at in 0..self.len {
                            *out.add(at) = sum_at(simd, factors, v, at);
                        }
                    }
                    Some(totals) => {
                        let total = totals[member];
                        for at in 0..self.len {
                            let sum = sum_at(simd, factors, v, at);
                            *total.add(at) = simd.add(*total.add(at), sum);
                            *out.add(at) = sum;
                        }
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn scale(&self, operands: [usize; 3], swaps: bool) {
        let simd = self.simd;
        let [outs, lists, starts] = operands.map(|operand| self.of(operand));
        // Across runs, the other half of a pair is the neighbouring vector.
        let flip = usize::from(swaps && ACROSS);
        let last = self.len - 1;
        for ((&out, &list), &vector) in outs.iter().zip(lists).zip(starts) {
            for at in 0..self.len {
                // SAFETY: every index is below `len`, and the pass writes `out`.
                unsafe {
                    let mut entry = *vector.add((at ^ flip).min(last));
                    if swaps && !ACROSS {
                        entry = cast(simd.swap_re_im_c64s(cast(entry)));
                    }
                    *out.add(at) = simd.mul(*list.add(at), entry);
                }
            }
        }
    }
}

/// # Safety
/// Each of `v` has a vector at this index.
#[inline(always)]
unsafe fn sum_at<S: Isa, const N: usize>(
    simd: S,
    factors: [S::f64s; N],
    v: [*mut S::f64s; N],
    at: usize,
) -> S::f64s {
    let mut sum = simd.splat(0.0);
    for k in 0..N {
        // SAFETY: as the caller vouches.
        let entry = unsafe { *v[k].add(at) };
        sum = match k {
            0 => simd.mul(factors[k], entry),
            _ => simd.add_product(factors[k], entry, sum),
        };
    }
    held(simd, sum)
}
