//! AVX2 and AVX-512.

use std::arch::asm;
use std::arch::x86_64::{__m256d, __m256i, __m512d, _MM_HINT_T0};

use pulp::x86::{V3, V4};
use pulp::{Simd, cast};

use super::Arithmetic;
use super::isa::{Gather, Isa, record_at};
use crate::halves;

/// The records of lanes `k` and `k + 4`, for each `k` below 4. Loads are quicker than the gather
/// instructions on many processors.
///
/// # Safety
/// As for [`Gather::gather_records`].
#[inline(always)]
unsafe fn eight_records(simd: V3, records: &[[u32; 4]], offsets: &[u32]) -> [__m256i; 4] {
    let mut both = [simd.avx._mm256_setzero_si256(); 4];
    for pair in 0..2 {
        // SAFETY: as the caller vouches.
        unsafe {
            let words = offsets[..8].as_ptr().cast::<u64>();
            let (low, high) = (halves(words.add(pair)), halves(words.add(pair + 2)));
            for k in 0..2 {
                let (low, high) = (record_at(records, low[k]), record_at(records, high[k]));
                both[2 * pair + k] = simd.avx._mm256_set_m128i(cast(high), cast(low));
            }
        }
    }
    both
}

/// No instruction, but the compiler must have the vector in a register here.
#[inline]
#[target_feature(enable = "avx")]
fn demand_256(vector: __m256d) {
    // SAFETY: it is a comment.
    unsafe { asm!("/* {} */", in(ymm_reg) vector, options(nomem, nostack, preserves_flags)) }
}

/// Likewise.
#[inline]
#[target_feature(enable = "avx512f")]
fn demand_512(vector: __m512d) {
    // SAFETY: it is a comment.
    unsafe { asm!("/* {} */", in(zmm_reg) vector, options(nomem, nostack, preserves_flags)) }
}

impl Gather for V3 {
    #[inline(always)]
    fn lanes_set(self, mask: Self::m32s) -> u32 {
        self.avx._mm256_movemask_ps(cast(mask)) as u32
    }

    #[inline(always)]
    unsafe fn gather_records(self, records: &[[u32; 4]], at: &[u32]) -> [Self::u32s; 4] {
        // SAFETY: as the caller vouches.
        let [a, b, c, d] = unsafe { eight_records(self, records, at) };
        let avx = self.avx2;
        let (ab, cd) = (
            avx._mm256_unpacklo_epi32(a, b),
            avx._mm256_unpacklo_epi32(c, d),
        );
        let (ab_high, cd_high) = (
            avx._mm256_unpackhi_epi32(a, b),
            avx._mm256_unpackhi_epi32(c, d),
        );
        cast([
            avx._mm256_unpacklo_epi64(ab, cd),
            avx._mm256_unpackhi_epi64(ab, cd),
            avx._mm256_unpacklo_epi64(ab_high, cd_high),
            avx._mm256_unpackhi_epi64(ab_high, cd_high),
        ])
    }
}

impl Isa for V3 {
    type Walking = Self;
    const FUSED: bool = true;
    const LANES_OF_FOUR: [usize; 4] = [0, 1, 2, 3];
    type Four = Self::f64s;

    #[inline(always)]
    fn walking(self) -> Self {
        self
    }

    #[inline(always)]
    fn shl(self, a: Self::f64s, by: u32) -> Self::f64s {
        cast(
            self.avx2
                ._mm256_sllv_epi64(cast(a), cast([u64::from(by); 4])),
        )
    }

    #[inline(always)]
    fn shr(self, a: Self::f64s, by: u32) -> Self::f64s {
        cast(
            self.avx2
                ._mm256_srlv_epi64(cast(a), cast([u64::from(by); 4])),
        )
    }

    #[inline(always)]
    fn spread_sum(self, vector: Self::f64s) -> Self::f64s {
        let (avx, a) = (self.avx, cast(vector));
        let halves = avx._mm256_add_pd(a, avx._mm256_permute2f128_pd::<1>(a, a));
        cast(avx._mm256_add_pd(halves, avx._mm256_permute_pd::<0b0101>(halves)))
    }

    #[inline(always)]
    fn sum_four(
        self,
        vectors: [Self::f64s; 4],
        scale: Self::f64s,
        offset: Self::f64s,
    ) -> Self::Four {
        let (avx, [a, b, c, d]): (_, [__m256d; 4]) = (self.avx, cast(vectors));
        let ab = avx._mm256_add_pd(avx._mm256_unpacklo_pd(a, b), avx._mm256_unpackhi_pd(a, b));
        let cd = avx._mm256_add_pd(avx._mm256_unpacklo_pd(c, d), avx._mm256_unpackhi_pd(c, d));
        let crossed = avx._mm256_permute2f128_pd::<0x21>(ab, cd);
        let sums = avx._mm256_add_pd(avx._mm256_blend_pd::<0b1100>(ab, cd), crossed);
        self.mul_add_f64s(cast(sums), scale, offset)
    }

    #[inline(always)]
    fn interleave_four(self, [a, b, c, d]: [&[f64]; 4]) -> [Self::f64s; 2] {
        let (ac, bd) = (
            cast([a[0], a[1], c[0], c[1]]),
            cast([b[0], b[1], d[0], d[1]]),
        );
        cast([
            self.avx._mm256_unpacklo_pd(ac, bd),
            self.avx._mm256_unpackhi_pd(ac, bd),
        ])
    }

    #[inline(always)]
    fn sum_interleaved(self, vector: Self::f64s) -> Self::f64s {
        vector
    }

    #[inline(always)]
    fn finish(self, vector: Self::f64s) {
        // SAFETY: the processor has these instructions, or `self` would not exist.
        unsafe { demand_256(cast(vector)) }
    }

    #[inline(always)]
    fn prefetch<T>(self, address: *const T) {
        // SAFETY: a prefetch reads nothing and never faults.
        unsafe { std::arch::x86_64::_mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }
}

impl Gather for V4 {
    #[inline(always)]
    fn lanes_set(self, mask: Self::m32s) -> u32 {
        mask.0.into()
    }

    #[inline(always)]
    unsafe fn gather_records(self, records: &[[u32; 4]], at: &[u32]) -> [Self::u32s; 4] {
        // SAFETY: as the caller vouches.
        let (low, high) = unsafe {
            (
                eight_records(*self, records, at),
                eight_records(*self, records, &at[8..]),
            )
        };
        let (avx, mut whole) = (self.avx512f, [self.avx512f._mm512_setzero_si512(); 4]);
        for k in 0..4 {
            whole[k] = avx._mm512_inserti64x4::<1>(avx._mm512_castsi256_si512(low[k]), high[k]);
        }
        let [a, b, c, d] = whole;
        let (ab, cd) = (
            avx._mm512_unpacklo_epi32(a, b),
            avx._mm512_unpacklo_epi32(c, d),
        );
        let (ab_high, cd_high) = (
            avx._mm512_unpackhi_epi32(a, b),
            avx._mm512_unpackhi_epi32(c, d),
        );
        cast([
            avx._mm512_unpacklo_epi64(ab, cd),
            avx._mm512_unpackhi_epi64(ab, cd),
            avx._mm512_unpacklo_epi64(ab_high, cd_high),
            avx._mm512_unpackhi_epi64(ab_high, cd_high),
        ])
    }
}

impl Isa for V4 {
    type Walking = Self;
    const FUSED: bool = true;
    const LANES_OF_FOUR: [usize; 4] = [0, 1, 4, 5];
    type Four = Self::f64s;

    #[inline(always)]
    fn walking(self) -> Self {
        self
    }

    #[inline(always)]
    fn load_partial(self, values: &[f64]) -> Self::f64s {
        // SAFETY: only the lanes of the mask are read, and they lie within `values`.
        cast(unsafe {
            self.avx512f
                ._mm512_maskz_loadu_pd(first_lanes(values.len()), values.as_ptr())
        })
    }

    #[inline(always)]
    fn store_partial(self, values: &mut [f64], vector: Self::f64s) {
        let mask = first_lanes(values.len());
        // SAFETY: only the lanes of the mask are written, and they lie within `values`.
        unsafe {
            self.avx512f
                ._mm512_mask_storeu_pd(values.as_mut_ptr(), mask, cast(vector))
        }
    }

    #[inline(always)]
    fn shl(self, a: Self::f64s, by: u32) -> Self::f64s {
        cast(
            self.avx512f
                ._mm512_sllv_epi64(cast(a), cast([u64::from(by); 8])),
        )
    }

    #[inline(always)]
    fn shr(self, a: Self::f64s, by: u32) -> Self::f64s {
        cast(
            self.avx512f
                ._mm512_srlv_epi64(cast(a), cast([u64::from(by); 8])),
        )
    }

    #[inline(always)]
    fn spread_sum(self, vector: Self::f64s) -> Self::f64s {
        // Shuffles across quarters are slow, so all three start at once.
        let (avx, a) = (self.avx512f, cast(vector));
        let near = avx._mm512_add_pd(a, avx._mm512_shuffle_f64x2::<0x4e>(a, a));
        let far = avx._mm512_add_pd(
            avx._mm512_shuffle_f64x2::<0xb1>(a, a),
            avx._mm512_shuffle_f64x2::<0x1b>(a, a),
        );
        let quarters = avx._mm512_add_pd(near, far);
        cast(avx._mm512_add_pd(quarters, avx._mm512_permute_pd::<0x55>(quarters)))
    }

    #[inline(always)]
    fn sum_four(
        self,
        vectors: [Self::f64s; 4],
        scale: Self::f64s,
        offset: Self::f64s,
    ) -> Self::Four {
        let (avx, [a, b, c, d]): (_, [__m512d; 4]) = (self.avx512f, cast(vectors));
        let ab = avx._mm512_add_pd(avx._mm512_unpacklo_pd(a, b), avx._mm512_unpackhi_pd(a, b));
        let cd = avx._mm512_add_pd(avx._mm512_unpacklo_pd(c, d), avx._mm512_unpackhi_pd(c, d));
        let crossed = avx._mm512_shuffle_f64x2::<0x4e>(ab, cd);
        let halves = avx._mm512_add_pd(avx._mm512_mask_blend_pd(0xf0, ab, cd), crossed);
        self.mul_add_f64s(self.sum_interleaved(cast(halves)), scale, offset)
    }

    #[inline(always)]
    fn interleave_four(self, [a, b, c, d]: [&[f64]; 4]) -> [Self::f64s; 2] {
        let (avx, half) = (self.avx512f, *self);
        let ac = avx._mm512_insertf64x4::<1>(
            avx._mm512_castpd256_pd512(cast(half.load(a, 0))),
            cast(half.load(c, 0)),
        );
        let bd = avx._mm512_insertf64x4::<1>(
            avx._mm512_castpd256_pd512(cast(half.load(b, 0))),
            cast(half.load(d, 0)),
        );
        cast([
            avx._mm512_unpacklo_pd(ac, bd),
            avx._mm512_unpackhi_pd(ac, bd),
        ])
    }

    #[inline(always)]
    fn sum_interleaved(self, vector: Self::f64s) -> Self::f64s {
        self.add(
            vector,
            cast(self.avx512f._mm512_permutex_pd::<0x4e>(cast(vector))),
        )
    }

    #[inline(always)]
    fn finish(self, vector: Self::f64s) {
        // SAFETY: the processor has these instructions, or `self` would not exist.
        unsafe { demand_512(cast(vector)) }
    }

    #[inline(always)]
    fn prefetch<T>(self, address: *const T) {
        V3::prefetch(*self, address);
    }
}

/// The mask of the first `count` of eight lanes. pulp's own partial moves jump through a table.
#[inline(always)]
fn first_lanes(count: usize) -> u8 {
    ((1u32 << count.min(8)) - 1) as u8
}
