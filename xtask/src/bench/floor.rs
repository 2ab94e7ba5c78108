//! The time that an update's arithmetic alone would take.

use std::hint::black_box;

use anyhow::Result;
use pulp::{Arch, Simd, WithSimd};
use surestep_sa::{FeatureLayout, Source};

/// Independent sums: enough to hide the latency, and few enough for the registers.
const CHAINS: usize = 12;
const ROUNDS: usize = 20_000_000;

/// The multiply-adds of the plain update, without its draw and its average.
pub fn multiply_adds(source: &Source) -> f64 {
    let dimension = source.dimension() as f64;
    match source {
        Source::RankOne(chain) if matches!(chain.features().layout(), FeatureLayout::OneHot) => 2.0,
        Source::RankOne(chain) if !chain.trace().is_none() => 4.0 * dimension,
        Source::RankOne(_) | Source::Signal(_) => 2.0 * dimension,
        Source::Dense(_) | Source::Custom(_) => dimension * dimension,
    }
}

/// Does nothing but multiply and add, on the widest vectors. Returns how many it did.
pub fn saturate() -> f64 {
    Arch::new().dispatch(Saturate)
}

/// The multiply-adds that one core does in a nanosecond.
pub fn peak() -> Result<f64> {
    let (seconds, count) = super::timed(|| Ok(saturate()))?;
    Ok(1e-9 * count / seconds)
}

struct Saturate;

impl WithSimd for Saturate {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f64 {
        let half = black_box(simd.splat_f64s(0.5));
        let mut sums = black_box([half; CHAINS]);
        for _ in 0..ROUNDS {
            for sum in &mut sums {
                *sum = simd.mul_add_e_f64s(*sum, half, half);
            }
        }
        black_box(sums);
        (ROUNDS * CHAINS * S::F64_LANES) as f64
    }
}
