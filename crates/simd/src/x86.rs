//! AVX2 and AVX-512.

use std::arch::asm;
use std::arch::x86_64::{__m128i, __m256d, __m512d, _MM_HINT_T0};

use pulp::cast;
use pulp::x86::{V3, V4};

use crate::arithmetic::Arithmetic;
use crate::in_memory::in_one_load;
use crate::isa::{FourSums, Gather, Isa, record_at};

/// The records at the first four offsets. Loads are quicker than the gather instructions on many processors.
///
/// # Safety
/// As for [`Gather::gather_records`].
#[inline(always)]
unsafe fn four_records(records: &[[u32; 4]], offsets: &[u32]) -> [__m128i; 4] {
    let [a, b] = in_one_load([offsets[0], offsets[1]]);
    let [c, d] = in_one_load([offsets[2], offsets[3]]);
    // SAFETY: the caller vouches that each offset is that of a record.
    cast(unsafe {
        [
            record_at(records, a),
            record_at(records, b),
            record_at(records, c),
            record_at(records, d),
        ]
    })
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
    fn scale_u32s(self, a: Self::u32s, b: Self::u32s) -> Self::u32s {
        let [a, b] = cast([a, b]);
        let high = self
            .avx2
            ._mm256_mullo_epi32(self.avx2._mm256_srli_epi32::<16>(a), b);
        cast(
            self.avx2
                ._mm256_add_epi32(high, self.avx2._mm256_mulhi_epu16(a, b)),
        )
    }

    #[inline(always)]
    unsafe fn gather_records(self, records: &[[u32; 4]], at: &[u32]) -> [Self::u32s; 4] {
        // SAFETY: as the caller vouches.
        let (low, high) = unsafe { (four_records(records, at), four_records(records, &at[4..])) };
        let join = |k: usize| cast([low[k], high[k]]);
        let [a, b, c, d] = [join(0), join(1), join(2), join(3)];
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
    fn sum_two(self, a: Self::f64s, b: Self::f64s) -> Self::f64s {
        let avx = self.avx;
        let [a, b] = cast([a, b]);
        let ab = avx._mm256_add_pd(avx._mm256_unpacklo_pd(a, b), avx._mm256_unpackhi_pd(a, b));
        cast(avx._mm256_add_pd(ab, avx._mm256_permute2f128_pd::<1>(ab, ab)))
    }

    #[inline(always)]
    fn splat_of_two(self, sums: Self::f64s, index: usize) -> Self::f64s {
        cast(match index {
            0 => self.avx._mm256_permute_pd::<0>(cast(sums)),
            _ => self.avx._mm256_permute_pd::<0xf>(cast(sums)),
        })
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
    fn splat_sum(self, sums: &FourSums, index: usize) -> Self::f64s {
        let sums = cast(self.load(&sums.0, 0));
        cast(match index {
            0 => self.avx2._mm256_permute4x64_pd::<0x00>(sums),
            1 => self.avx2._mm256_permute4x64_pd::<0x55>(sums),
            2 => self.avx2._mm256_permute4x64_pd::<0xaa>(sums),
            _ => self.avx2._mm256_permute4x64_pd::<0xff>(sums),
        })
    }

    #[inline(always)]
    fn transpose(self, mut rows: [Self::f64s; 8]) -> [Self::f64s; 8] {
        let avx = self.avx;
        let [a, b, c, d, ..]: [__m256d; 8] = cast(rows);
        let even = [avx._mm256_unpacklo_pd(a, b), avx._mm256_unpacklo_pd(c, d)];
        let odd = [avx._mm256_unpackhi_pd(a, b), avx._mm256_unpackhi_pd(c, d)];
        for (k, [upper, lower]) in [even, odd].into_iter().enumerate() {
            rows[k] = cast(avx._mm256_permute2f128_pd::<0x20>(upper, lower));
            rows[k + 2] = cast(avx._mm256_permute2f128_pd::<0x31>(upper, lower));
        }
        rows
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
    fn scale_u32s(self, a: Self::u32s, b: Self::u32s) -> Self::u32s {
        let [a, b] = cast([a, b]);
        let high = self
            .avx512f
            ._mm512_mullo_epi32(self.avx512f._mm512_srli_epi32::<16>(a), b);
        cast(
            self.avx512f
                ._mm512_add_epi32(high, self.avx512bw._mm512_mulhi_epu16(a, b)),
        )
    }

    #[inline(always)]
    unsafe fn gather_records(self, records: &[[u32; 4]], at: &[u32]) -> [Self::u32s; 4] {
        let avx = self.avx512f;
        let mut whole = [avx._mm512_setzero_si512(); 4];
        for quarter in 0..4 {
            // SAFETY: as the caller vouches.
            let four = unsafe { four_records(records, &at[4 * quarter..]) };
            for k in 0..4 {
                whole[k] = match quarter {
                    0 => avx._mm512_castsi128_si512(four[k]),
                    _ => avx._mm512_mask_broadcast_i32x4(whole[k], 0xf << (4 * quarter), four[k]),
                };
            }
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
        let avx = self.avx512f;
        let quarters = sum_quarters(self, cast(vector));
        cast(avx._mm512_add_pd(quarters, avx._mm512_permute_pd::<0x55>(quarters)))
    }

    #[inline(always)]
    fn sum_two(self, a: Self::f64s, b: Self::f64s) -> Self::f64s {
        let avx = self.avx512f;
        let [a, b] = cast([a, b]);
        let ab = avx._mm512_add_pd(avx._mm512_unpacklo_pd(a, b), avx._mm512_unpackhi_pd(a, b));
        cast(sum_quarters(self, ab))
    }

    #[inline(always)]
    fn splat_of_two(self, sums: Self::f64s, index: usize) -> Self::f64s {
        cast(match index {
            0 => self.avx512f._mm512_permute_pd::<0>(cast(sums)),
            _ => self.avx512f._mm512_permute_pd::<0xff>(cast(sums)),
        })
    }

    #[inline(always)]
    fn sum_four(self, vectors: [Self::f64s; 4], scale: Self::f64s, out: &mut FourSums) {
        let avx = self.avx512f;
        let [a, b, c, d]: [__m512d; 4] = cast(vectors);
        let ab = avx._mm512_add_pd(avx._mm512_unpacklo_pd(a, b), avx._mm512_unpackhi_pd(a, b));
        let cd = avx._mm512_add_pd(avx._mm512_unpacklo_pd(c, d), avx._mm512_unpackhi_pd(c, d));
        let crossed = avx._mm512_permutex2var_pd(ab, cast([2u64, 3, 8, 9, 6, 7, 12, 13]), cd);
        let halves = avx._mm512_add_pd(avx._mm512_mask_blend_pd(0xcc, ab, cd), crossed);
        // Each half of the vector ends with all four sums.
        let sums = avx._mm512_add_pd(halves, avx._mm512_shuffle_f64x2::<0x4e>(halves, halves));
        let sums = self.mul(cast(sums), scale);
        self.finish(sums);
        out.0 = cast(sums);
    }

    #[inline(always)]
    fn splat_sum(self, sums: &FourSums, index: usize) -> Self::f64s {
        let sums = cast(sums.0);
        cast(match index {
            0 => self.avx512f._mm512_permutex_pd::<0x00>(sums),
            1 => self.avx512f._mm512_permutex_pd::<0x55>(sums),
            2 => self.avx512f._mm512_permutex_pd::<0xaa>(sums),
            _ => self.avx512f._mm512_permutex_pd::<0xff>(sums),
        })
    }

    /// Three perfect shuffles.
    #[inline(always)]
    fn transpose(self, mut rows: [Self::f64s; 8]) -> [Self::f64s; 8] {
        const HALVES: [[u64; 8]; 2] = [[0, 8, 1, 9, 2, 10, 3, 11], [4, 12, 5, 13, 6, 14, 7, 15]];
        let avx = self.avx512f;
        for _ in 0..3 {
            let before: [__m512d; 8] = cast(rows);
            for (k, after) in rows.iter_mut().enumerate() {
                let places = cast(HALVES[k % 2]);
                *after = cast(avx._mm512_permutex2var_pd(before[k / 2], places, before[k / 2 + 4]));
            }
        }
        rows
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

/// The sum of the four pairs of lanes, in each. Shuffles across them are slow, so all three start at once.
#[inline(always)]
fn sum_quarters(simd: V4, a: __m512d) -> __m512d {
    let avx = simd.avx512f;
    let near = avx._mm512_add_pd(a, avx._mm512_shuffle_f64x2::<0xb1>(a, a));
    let far = avx._mm512_add_pd(
        avx._mm512_shuffle_f64x2::<0x4e>(a, a),
        avx._mm512_shuffle_f64x2::<0x1b>(a, a),
    );
    avx._mm512_add_pd(near, far)
}

/// The mask of the first `count` of eight lanes. pulp's own partial moves jump through a table.
#[inline(always)]
fn first_lanes(count: usize) -> u8 {
    ((1u32 << count.min(8)) - 1) as u8
}
