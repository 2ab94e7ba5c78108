//! NEON, and plain Rust on pairs of numbers.

use pulp::{Scalar, Scalar128b, cast};

use crate::arithmetic::Arithmetic;
use crate::in_memory::in_one_load;
use crate::isa::{FourSums, Gather, Isa, record_at};

impl Gather for Scalar {
    #[inline(always)]
    fn lanes_set(self, mask: bool) -> u32 {
        mask.into()
    }

    #[inline(always)]
    fn scale_u32s(self, a: u32, b: u32) -> u32 {
        ((u64::from(a) * u64::from(b)) >> 16) as u32
    }

    #[inline(always)]
    unsafe fn gather_records(self, records: &[[u32; 4]], offsets: &[u32]) -> [u32; 4] {
        // SAFETY: as the caller vouches.
        let [a, b, c, d] = unsafe { record_at(records, offsets[0] as usize) };
        // Left alone, the compiler waits to see which word is needed before it loads that.
        let [b, c] = in_one_load([b, c]);
        [a, b as u32, c as u32, d]
    }
}

macro_rules! two_lanes {
    ($simd:ty, fused: $fused:expr) => {
        impl Isa for $simd {
            type Gathering = Scalar;
            const FUSED: bool = $fused;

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
            fn sum_two(self, a: Self::f64s, b: Self::f64s) -> Self::f64s {
                cast([a.0 + a.1, b.0 + b.1])
            }

            #[inline(always)]
            fn splat_of_two(self, sums: Self::f64s, index: usize) -> Self::f64s {
                self.splat([sums.0, sums.1][index])
            }

            #[inline(always)]
            fn sum_four(self, vectors: [Self::f64s; 4], scale: Self::f64s, out: &mut FourSums) {
                for (sum, vector) in out.0.iter_mut().zip(vectors) {
                    *sum = (vector.0 + vector.1) * scale.0;
                }
            }

            #[inline(always)]
            fn splat_sum(self, sums: &FourSums, index: usize) -> Self::f64s {
                self.splat(sums.0[index])
            }

            #[inline(always)]
            fn transpose(self, mut rows: [Self::f64s; 8]) -> [Self::f64s; 8] {
                let [upper, lower, ..] = rows;
                rows[0] = cast([upper.0, lower.0]);
                rows[1] = cast([upper.1, lower.1]);
                rows
            }

            #[inline(always)]
            fn finish(self, _: Self::f64s) {}

            #[inline(always)]
            fn prefetch<T>(self, _: *const T) {}
        }
    };
}

two_lanes!(Scalar128b, fused: false);
#[cfg(target_arch = "aarch64")]
two_lanes!(pulp::aarch64::Neon, fused: true);
