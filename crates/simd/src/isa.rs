//! The operations that pulp does not offer on every instruction set, and their portable forms.

use pulp::{Scalar, Scalar128b, Simd, cast};

use crate::{Arithmetic, in_memory};

/// What [`Isa::sum_four`] writes. The sums wait in memory, which leaves the registers to other work.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub struct FourSums(pub(crate) [f64; 8]);

/// 32-bit lanes that can each load a record of their own.
pub trait Gather: Simd {
    /// A bit for each 32-bit lane.
    fn lanes_set(self, mask: Self::m32s) -> u32;
    /// Each of the four words of the records at these byte offsets.
    ///
    /// # Safety
    /// There is an offset for each 32-bit lane, and each is that of a record. The offsets are
    /// aligned as a vector is.
    unsafe fn gather_records(self, records: &[[u32; 4]], offsets: &[u32]) -> [Self::u32s; 4];
}

/// An instruction set architecture. A value of this type shows that the processor has it, and
/// carries its [`Arithmetic`] and [`Bits`](crate::Bits).
pub trait Isa: Simd {
    /// The lanes that gather: its own, or one at a time where that is quicker.
    type Gathering: Gather;
    /// Whether a multiply-add rounds only once.
    const FUSED: bool;
    /// Where [`sum_four`](Self::sum_four) leaves each sum.
    #[doc(hidden)]
    const PLACES_OF_SUMS: [usize; 4];

    /// The instructions of [`Gathering`](Self::Gathering).
    fn gathering(self) -> Self::Gathering;
    /// Shifts each word left.
    fn shl(self, a: Self::f64s, by: u32) -> Self::f64s;
    /// Shifts each word right.
    fn shr(self, a: Self::f64s, by: u32) -> Self::f64s;
    /// The sum of the lanes, in every lane, with the least latency.
    fn spread_sum(self, vector: Self::f64s) -> Self::f64s;
    /// For each of four vectors, writes `scale` times the sum of its lanes. All lanes of `scale` are
    /// the same, and so is the order of the additions for all four.
    fn sum_four(self, vectors: [Self::f64s; 4], scale: Self::f64s, out: &mut FourSums);
    /// Has the vector computed by this point. Left alone, the compiler puts off the end of each
    /// replica's step until all have begun theirs, and they then wait together.
    fn finish(self, vector: Self::f64s);
    /// Asks for the cache line at this address, which need not be valid.
    fn prefetch<T>(self, address: *const T);

    /// One of four sums, in every lane.
    #[inline(always)]
    fn splat_sum(self, sums: &FourSums, index: usize) -> Self::f64s {
        self.splat(in_memory::read(&sums.0[Self::PLACES_OF_SUMS[index]]))
    }

    /// The first of these numbers, with zeros after them if they do not fill a vector.
    #[inline(always)]
    fn load_partial(self, values: &[f64]) -> Self::f64s {
        self.partial_load_f64s(values)
    }

    /// Writes as many lanes as `values` has room for.
    #[inline(always)]
    fn store_partial(self, values: &mut [f64], vector: Self::f64s) {
        self.partial_store_f64s(values, vector);
    }
}

/// # Safety
/// The offset, in bytes, is that of a record.
#[inline(always)]
pub(super) unsafe fn record_at(records: &[[u32; 4]], offset: u32) -> [u32; 4] {
    // SAFETY: as the caller vouches.
    unsafe { *records.as_ptr().byte_add(offset as usize) }
}

impl Gather for Scalar {
    #[inline(always)]
    fn lanes_set(self, mask: bool) -> u32 {
        mask.into()
    }

    #[inline(always)]
    unsafe fn gather_records(self, records: &[[u32; 4]], offsets: &[u32]) -> [u32; 4] {
        // SAFETY: as the caller vouches.
        unsafe { record_at(records, offsets[0]) }
    }
}

impl Isa for Scalar128b {
    type Gathering = Scalar;
    const FUSED: bool = cfg!(target_arch = "aarch64");
    const PLACES_OF_SUMS: [usize; 4] = [0, 1, 2, 3];

    #[inline(always)]
    fn gathering(self) -> Scalar {
        Scalar
    }

    #[inline(always)]
    fn shl(self, a: Self::f64s, by: u32) -> Self::f64s {
        let [low, high]: [u64; 2] = cast(a);
        cast([low << by, high << by])
    }

    #[inline(always)]
    fn shr(self, a: Self::f64s, by: u32) -> Self::f64s {
        let [low, high]: [u64; 2] = cast(a);
        cast([low >> by, high >> by])
    }

    #[inline(always)]
    fn spread_sum(self, vector: Self::f64s) -> Self::f64s {
        self.splat(vector.0 + vector.1)
    }

    #[inline(always)]
    fn sum_four(self, vectors: [Self::f64s; 4], scale: Self::f64s, out: &mut FourSums) {
        for (sum, vector) in out.0.iter_mut().zip(vectors) {
            *sum = (vector.0 + vector.1) * scale.0;
        }
    }

    #[inline(always)]
    fn finish(self, _: Self::f64s) {}

    #[inline(always)]
    fn prefetch<T>(self, _: *const T) {}
}
