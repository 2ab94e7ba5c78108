//! The squared errors of runs whose replicas lie in lanes.

use surestep_simd::{Arithmetic, Isa, Vectorised, as_vectors};

/// Writes `‖θ − θ*‖²` of every run, by replica and then by schedule.
pub(super) struct SquaredErrors<'a> {
    /// By schedule, then by vector of replicas, then by tap.
    pub(super) thetas: &'a [f64],
    pub(super) origin: &'a [f64],
    /// By tap and then by vector of replicas, or empty.
    pub(super) drift: &'a [f64],
    pub(super) schedules: usize,
    pub(super) out: &'a mut [f64],
}

impl Vectorised for SquaredErrors<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let Self {
            thetas,
            origin,
            drift,
            schedules,
            out,
        } = self;
        let drift = as_vectors::<S::f64s>(drift);
        let mut thetas = as_vectors::<S::f64s>(thetas).chunks(origin.len());
        let vectors = thetas.len() / schedules;
        for schedule in 0..schedules {
            for (vector, theta) in thetas.by_ref().take(vectors).enumerate() {
                // Two sums take turns, which halves the latency.
                let mut sums = [simd.splat(0.0); 2];
                for (tap, (&weight, &origin)) in theta.iter().zip(origin).enumerate() {
                    let mut error = simd.sub(weight, simd.splat(origin));
                    if let Some(&drift) = drift.get(tap * vectors + vector) {
                        error = simd.sub(error, drift);
                    }
                    sums = [sums[1], simd.add_product(error, error, sums[0])];
                }
                let sum = [simd.add(sums[0], sums[1])];
                for (lane, &error) in bytemuck::cast_slice(&sum).iter().enumerate() {
                    // The last batch may leave lanes empty.
                    if let Some(out) =
                        out.get_mut((vector * S::WIDTH + lane) * schedules + schedule)
                    {
                        *out = error;
                    }
                }
            }
        }
    }
}
