//! The operations that pulp does not offer on every instruction set, and their portable forms.

use bytemuck::Pod;
use pulp::{Scalar, Scalar128b, Simd, cast};

use super::Arithmetic;

/// The lanes in which chains are walked.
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
    /// Its own lanes, or one at a time where that is quicker.
    type Walking: Gather;
    /// Whether a multiply-add rounds only once.
    const FUSED: bool;
    /// Where each number lies among the `f64` of a [`Four`](Self::Four).
    const LANES_OF_FOUR: [usize; 4];
    /// Four numbers, in as few registers as can hold them.
    type Four: Pod;

    /// The instructions of [`Walking`](Self::Walking).
    fn walking(self) -> Self::Walking;
    /// Shifts each word left.
    fn shl(self, a: Self::f64s, by: u32) -> Self::f64s;
    /// Shifts each word right.
    fn shr(self, a: Self::f64s, by: u32) -> Self::f64s;
    /// The sum of the lanes, in every lane, with the least latency.
    fn spread_sum(self, vector: Self::f64s) -> Self::f64s;
    /// For each of four vectors, `offset` plus `scale` times the sum of its lanes. The order of the
    /// additions is the same for all four.
    fn sum_four(
        self,
        vectors: [Self::f64s; 4],
        scale: Self::f64s,
        offset: Self::f64s,
    ) -> Self::Four;
    /// Interleaves four rows of half a vector. The first result has their even entries and the second
    /// their odd ones, each where [`LANES_OF_FOUR`](Self::LANES_OF_FOUR) puts its row, and the
    /// next of a row two lanes on.
    fn interleave_four(self, rows: [&[f64]; 4]) -> [Self::f64s; 2];
    /// In that layout, the sum of each row's entries in all of its lanes.
    fn sum_interleaved(self, vector: Self::f64s) -> Self::f64s;
    /// Has the vector computed by this point. Left alone, the compiler puts off the end of each
    /// replica's step until all have begun theirs, and they then wait together.
    fn finish(self, vector: Self::f64s);
    /// Asks for the cache line at this address, which need not be valid.
    fn prefetch<T>(self, address: *const T);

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
    debug_assert!(offset.is_multiple_of(16) && offset as usize / 16 < records.len());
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
    type Walking = Scalar;
    const FUSED: bool = cfg!(target_arch = "aarch64");
    const LANES_OF_FOUR: [usize; 4] = [0, 2, 4, 6];
    type Four = [Self::f64s; 4];

    #[inline(always)]
    fn walking(self) -> Scalar {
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
    fn sum_four(
        self,
        vectors: [Self::f64s; 4],
        scale: Self::f64s,
        offset: Self::f64s,
    ) -> Self::Four {
        vectors.map(|vector| self.add_product(self.spread_sum(vector), scale, offset))
    }

    /// Half a vector holds no pair of entries.
    #[inline(always)]
    fn interleave_four(self, _: [&[f64]; 4]) -> [Self::f64s; 2] {
        [self.splat(0.0); 2]
    }

    #[inline(always)]
    fn sum_interleaved(self, vector: Self::f64s) -> Self::f64s {
        vector
    }

    #[inline(always)]
    fn finish(self, _: Self::f64s) {}

    #[inline(always)]
    fn prefetch<T>(self, _: *const T) {}
}

/// Two `u32` in one load. Loads are what kernels run out of, and a volatile one is not split in two.
///
/// # Safety
/// The word is aligned and may be read.
#[inline(always)]
pub unsafe fn halves(word: *const u64) -> [u32; 2] {
    // SAFETY: as the caller vouches.
    let both = unsafe { word.read_volatile() };
    let [low, high] = [both as u32, (both >> 32) as u32];
    if cfg!(target_endian = "little") {
        [low, high]
    } else {
        [high, low]
    }
}
