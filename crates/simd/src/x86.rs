//! AVX2 and AVX-512.

use std::arch::asm;
use std::arch::x86_64::{__m256d, __m256i, __m512d, _MM_HINT_T0};

use pulp::cast;
use pulp::x86::{V3, V4};

use crate::arithmetic::Arithmetic;
use crate::in_memory;
use crate::isa::{FourSums, Gather, Isa, record_at};

/// The records of lanes `k` and `k + 4`, for each `k` below 4. Loads are quicker than the gather
/// instructions on many processors.
///
/// # Safety
/// As for [`Gather::gather_records`].
#[inline(always)]
unsafe fn eight_records(simd: V3, records: &[[u32; 4]], offsets: &[u32]) -> [__m256i; 4] {
    // Two offsets are read in one load, as loads are what a gather runs out of.
    let pairs: &[u64] = bytemuck::cast_slice(&offsets[..8]);
    let mut both = [simd.avx._mm256_setzero_si256(); 4];
    for pair in 0..2 {
        let low = in_memory::read(&pairs[pair]);
        let high = in_memory::read(&pairs[pair + 2]);
        for k in 0..2 {
            // SAFETY: the caller vouches that each offset is that of a record.
            let [low, high] = unsafe {
                [
                    record_at(records, (low >> (32 * k)) as u32),
                    record_at(records, (high >> (32 * k)) as u32),
                ]
            };
            both[2 * pair + k] = simd.avx._mm256_set_m128i(cast(high), cast(low));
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
        let ab = avx._mm256_unpacklo_epi32(a, b);
        let cd = avx._mm256_unpacklo_epi32(c, d);
        let ab_high = avx._mm256_unpackhi_epi32(a, b);
        let cd_high = avx._mm256_unpackhi_epi32(c, d);
        cast([
            avx._mm256_unpacklo_epi64(ab, cd),
            avx._mm256_unpackhi_epi64(ab, cd),
            avx._mm256_unpacklo_epi64(ab_high, cd_high),
            avx._mm256_unpackhi_epi64(ab_high, cd_high),
        ])
    }
}

impl Isa for V3 {
    type Gathering = Self;
    const FUSED: bool = true;
    const PLACES_OF_SUMS: [usize; 4] = [0, 1, 2, 3];

    #[inline(always)]
    fn gathering(self) -> Self {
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
        let avx = self.avx;
        let a = cast(vector);
        let halves = avx._mm256_add_pd(a, avx._mm256_permute2f128_pd::<1>(a, a));
        cast(avx._mm256_add_pd(halves, avx._mm256_permute_pd::<0b0101>(halves)))
    }

    #[inline(always)]
    fn sum_four(self, vectors: [Self::f64s; 4], scale: Self::f64s, out: &mut FourSums) {
        let avx = self.avx;
        let [a, b, c, d]: [__m256d; 4] = cast(vectors);
        let ab = avx._mm256_add_pd(avx._mm256_unpacklo_pd(a, b), avx._mm256_unpackhi_pd(a, b));
        let cd = avx._mm256_add_pd(avx._mm256_unpacklo_pd(c, d), avx._mm256_unpackhi_pd(c, d));
        let crossed = avx._mm256_permute2f128_pd::<0x21>(ab, cd);
        let sums = avx._mm256_add_pd(avx._mm256_blend_pd::<0b1100>(ab, cd), crossed);
        self.store(&mut out.0, 0, self.mul(cast(sums), scale));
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
        let avx = self.avx512f;
        let mut whole = [avx._mm512_setzero_si512(); 4];
        for k in 0..4 {
            whole[k] = avx._mm512_inserti64x4::<1>(avx._mm512_castsi256_si512(low[k]), high[k]);
        }
        let [a, b, c, d] = whole;
        let ab = avx._mm512_unpacklo_epi32(a, b);
        let cd = avx._mm512_unpacklo_epi32(c, d);
        let ab_high = avx._mm512_unpackhi_epi32(a, b);
        let cd_high = avx._mm512_unpackhi_epi32(c, d);
        cast([
            avx._mm512_unpacklo_epi64(ab, cd),
            avx._mm512_unpackhi_epi64(ab, cd),
            avx._mm512_unpacklo_epi64(ab_high, cd_high),
            avx._mm512_unpackhi_epi64(ab_high, cd_high),
        ])
    }
}

impl Isa for V4 {
    type Gathering = Self;
    const FUSED: bool = true;
    const PLACES_OF_SUMS: [usize; 4] = [0, 1, 4, 5];

    #[inline(always)]
    fn gathering(self) -> Self {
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
        let avx = self.avx512f;
        let a = cast(vector);
        let near = avx._mm512_add_pd(a, avx._mm512_shuffle_f64x2::<0x4e>(a, a));
        let far = avx._mm512_add_pd(
            avx._mm512_shuffle_f64x2::<0xb1>(a, a),
            avx._mm512_shuffle_f64x2::<0x1b>(a, a),
        );
        let quarters = avx._mm512_add_pd(near, far);
        cast(avx._mm512_add_pd(quarters, avx._mm512_permute_pd::<0x55>(quarters)))
    }

    #[inline(always)]
    fn sum_four(self, vectors: [Self::f64s; 4], scale: Self::f64s, out: &mut FourSums) {
        let avx = self.avx512f;
        let [a, b, c, d]: [__m512d; 4] = cast(vectors);
        let ab = avx._mm512_add_pd(avx._mm512_unpacklo_pd(a, b), avx._mm512_unpackhi_pd(a, b));
        let cd = avx._mm512_add_pd(avx._mm512_unpacklo_pd(c, d), avx._mm512_unpackhi_pd(c, d));
        let crossed = avx._mm512_shuffle_f64x2::<0x4e>(ab, cd);
        let halves = avx._mm512_add_pd(avx._mm512_mask_blend_pd(0xf0, ab, cd), crossed);
        let sums = avx._mm512_add_pd(halves, avx._mm512_permutex_pd::<0x4e>(halves));
        out.0 = cast(self.mul(cast(sums), scale));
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
