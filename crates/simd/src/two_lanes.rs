//! NEON, and plain Rust on pairs of numbers.

use pulp::{Scalar, Scalar128b, cast};

use crate::arithmetic::Arithmetic;
use crate::isa::{FourSums, Gather, Isa, record_at};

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

macro_rules! two_lanes {
    ($simd:ty, fused: $fused:expr) => {
        impl Isa for $simd {
            type Gathering = Scalar;
            const FUSED: bool = $fused;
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
    };
}

two_lanes!(Scalar128b, fused: false);
#[cfg(target_arch = "aarch64")]
two_lanes!(pulp::aarch64::Neon, fused: true);
