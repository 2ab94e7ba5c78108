//! The operations that pulp does not offer on every instruction set, and their portable forms.

use pulp::{Simd, cast};

use crate::arithmetic::{Arithmetic, Bits, operations};

/// What [`Isa::sum_four`] writes. On x86 it fills one register.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub struct FourSums(pub(crate) [f64; 8]);

/// 32-bit lanes that can each load a record of their own.
pub trait Gather: Simd {
    /// A bit for each 32-bit lane.
    fn lanes_set(self, mask: Self::m32s) -> u32;
    /// `⌊a·b/2^16⌋`, for `b` below 2^16.
    fn scale_u32s(self, a: Self::u32s, b: Self::u32s) -> Self::u32s;
    /// Each of the four words of the records at these byte offsets.
    ///
    /// # Safety
    /// There is an offset for each 32-bit lane, and each is that of a record.
    unsafe fn gather_records(self, records: &[[u32; 4]], offsets: &[u32]) -> [Self::u32s; 4];
}

/// An instruction set architecture. A value of this type shows that the processor has it, and
/// carries its [`Arithmetic`] and [`Bits`].
pub trait Isa: Simd {
    /// The lanes that gather: its own, or one at a time where that is quicker.
    type Gathering: Gather;
    /// Whether a multiply-add rounds only once.
    const FUSED: bool;

    /// The instructions of [`Gathering`](Self::Gathering).
    fn gathering(self) -> Self::Gathering;
    /// Shifts each word left.
    fn shl(self, a: Self::f64s, by: u32) -> Self::f64s;
    /// Shifts each word right.
    fn shr(self, a: Self::f64s, by: u32) -> Self::f64s;
    /// The sum of the lanes, in every lane, with the least latency.
    fn spread_sum(self, vector: Self::f64s) -> Self::f64s;
    /// The sum of `a`'s lanes in every even lane, and that of `b`'s in every odd one.
    fn sum_two(self, a: Self::f64s, b: Self::f64s) -> Self::f64s;
    /// One of those two sums, in every lane.
    fn splat_of_two(self, sums: Self::f64s, index: usize) -> Self::f64s;
    /// For each of four vectors, writes `scale` times the sum of its lanes. All lanes of `scale` are
    /// the same, and so is the order of the additions for all four, which is that of [`sum_two`](Self::sum_two).
    fn sum_four(self, vectors: [Self::f64s; 4], scale: Self::f64s, out: &mut FourSums);
    /// Transposes the square whose rows are the first [`WIDTH`](Arithmetic::WIDTH) of these vectors.
    fn transpose(self, rows: [Self::f64s; 8]) -> [Self::f64s; 8];
    /// Has the vector computed by this point. Left alone, the compiler puts off the end of each
    /// replica's step until all have begun theirs, and they then wait together.
    fn finish(self, vector: Self::f64s);
    /// Asks for the cache line at this address, which need not be valid.
    fn prefetch<T>(self, address: *const T);

    /// One of four sums, in every lane.
    fn splat_sum(self, sums: &FourSums, index: usize) -> Self::f64s;

    /// The first of these numbers, with zeros after them if they do not fill a vector.
    #[inline(always)]
    fn load_partial(self, values: &[f64]) -> Self::f64s {
        self.partial_load_f64s(values)
    }

    /// Every bit set in the lanes that the last vector of `len` numbers fills, and none in the others.
    #[inline(always)]
    fn mask_of_last(self, len: usize) -> Self::f64s {
        let lanes = len.wrapping_sub(1) % Self::WIDTH + 1;
        self.load_partial(&[f64::from_bits(u64::MAX); crate::LINE][..lanes])
    }

    /// Writes as many lanes as `values` has room for.
    #[inline(always)]
    fn store_partial(self, values: &mut [f64], vector: Self::f64s) {
        self.partial_store_f64s(values, vector);
    }
}

impl<S: Isa> Arithmetic for S {
    type V = S::f64s;

    #[inline(always)]
    fn splat(self, value: f64) -> Self::V {
        self.splat_f64s(value)
    }

    #[inline(always)]
    fn sum(self, a: Self::V) -> f64 {
        self.reduce_sum_f64s(a)
    }

    operations! { self:
        add(a, b) => self.add_f64s(a, b);
        sub(a, b) => self.sub_f64s(a, b);
        mul(a, b) => self.mul_f64s(a, b);
        div(a, b) => self.div_f64s(a, b);
        sqrt(a) => self.sqrt_f64s(a);
        abs(a) => self.abs_f64s(a);
        max(a, b) => self.max_f64s(a, b);
        add_product(a, b, c) =>
            if S::FUSED { self.mul_add_f64s(a, b, c) } else { self.add(c, self.mul(a, b)) };
        sub_product(a, b, c) =>
            if S::FUSED { self.negate_mul_add_f64s(a, b, c) } else { self.sub(c, self.mul(a, b)) };
    }
}

impl<S: Isa> Bits for S {
    operations! { self:
        and(a, b) => self.and_f64s(a, b);
        or(a, b) => self.or_f64s(a, b);
        xor(a, b) => self.xor_f64s(a, b);
        add_words(a, b) => cast(self.add_u64s(cast(a), cast(b)));
        select_if_odd(word, a, b) => {
            let lowest = self.and_u64s(cast(word), self.splat_u64s(1));
            self.select_f64s(self.equal_u64s(lowest, self.splat_u64s(0)), b, a)
        };
    }

    #[inline(always)]
    fn shift_left(self, a: Self::V, by: u32) -> Self::V {
        self.shl(a, by)
    }

    #[inline(always)]
    fn shift_right(self, a: Self::V, by: u32) -> Self::V {
        self.shr(a, by)
    }
}

/// One number at a time, rounded as the instruction set rounds.
#[derive(Clone, Copy)]
pub struct Single<S>(pub S);

impl<S: Isa> Arithmetic for Single<S> {
    type V = f64;

    #[inline(always)]
    fn splat(self, value: f64) -> f64 {
        value
    }

    #[inline(always)]
    fn sum(self, a: f64) -> f64 {
        a
    }

    operations! { self:
        add(a, b) => a + b;
        sub(a, b) => a - b;
        mul(a, b) => a * b;
        div(a, b) => a / b;
        sqrt(a) => a.sqrt();
        abs(a) => a.abs();
        max(a, b) => a.max(b);
        add_product(a, b, c) => if S::FUSED { a.mul_add(b, c) } else { c + a * b };
        sub_product(a, b, c) => self.add_product(-a, b, c);
    }
}

/// # Safety
/// The offset, in bytes, is that of a record.
#[inline(always)]
pub(crate) unsafe fn record_at(records: &[[u32; 4]], offset: usize) -> [u32; 4] {
    // SAFETY: as the caller vouches.
    unsafe { *records.as_ptr().byte_add(offset) }
}
