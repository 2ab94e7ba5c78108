//! Small vector loops, to be inlined into a function that is compiled for one instruction set.

use aligned_vec::{AVec, avec};
use pulp::Simd;
use surestep_sa::Row;

/// Zeros that start on a cache line, so that a vector of them does not straddle two.
pub(super) fn aligned_zeros(length: usize) -> AVec<f64> {
    avec![0.0; length]
}

/// The vector at the start of `values`, which are `WHOLE` or else followed by zeros.
#[inline(always)]
pub(super) fn load<S: Simd, const WHOLE: bool>(simd: S, values: &[f64]) -> S::f64s {
    if WHOLE {
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[..S::F64_LANES]))
    } else {
        simd.partial_load_f64s(values)
    }
}

/// The inverse of [`load`].
#[inline(always)]
pub(super) fn store<S: Simd, const WHOLE: bool>(simd: S, out: &mut [f64], vector: S::f64s) {
    if WHOLE {
        out[..S::F64_LANES].copy_from_slice(bytemuck::cast_slice(&[vector]));
    } else {
        simd.partial_store_f64s(out, vector);
    }
}

/// `out += scale·x`, where `x` may be longer. Every entry is rounded alike, wherever it lies.
#[inline(always)]
pub(super) fn add_scaled<S: Simd>(simd: S, out: &mut [f64], scale: f64, x: &[f64]) {
    let (x, x_rest) = S::as_simd_f64s(&x[..out.len()]);
    let (out, out_rest) = S::as_mut_simd_f64s(out);
    let factor = simd.splat_f64s(scale);
    for (out, &x) in out.iter_mut().zip(x) {
        *out = simd.add_f64s(*out, simd.mul_f64s(factor, x));
    }
    for (out, x) in out_rest.iter_mut().zip(x_rest) {
        *out += scale * x;
    }
}

/// `out ← scale·x`, where `x` is as long.
#[inline(always)]
pub(super) fn write_scaled<S: Simd>(simd: S, out: &mut [f64], scale: f64, x: &[f64]) {
    let (x, x_rest) = S::as_simd_f64s(x);
    let (out, out_rest) = S::as_mut_simd_f64s(out);
    let factor = simd.splat_f64s(scale);
    for (out, &x) in out.iter_mut().zip(x) {
        *out = simd.mul_f64s(factor, x);
    }
    for (out, x) in out_rest.iter_mut().zip(x_rest) {
        *out = scale * x;
    }
}

#[inline(always)]
pub(super) fn add_row<S: Simd>(simd: S, out: &mut [f64], scale: f64, row: Row<'_>) {
    match row {
        Row::Dense(values) => add_scaled(simd, out, scale, values),
        _ => row.add_to(scale, out),
    }
}

/// The inner product with the start of `x`.
#[inline(always)]
pub(super) fn row_dot<S: Simd>(simd: S, row: Row<'_>, x: &[f64]) -> f64 {
    let Row::Dense(values) = row else {
        return row.dot(x);
    };
    let (x, x_rest) = S::as_simd_f64s(&x[..values.len()]);
    let (values, rest) = S::as_simd_f64s(values);
    let mut sum = simd.mul_f64s(simd.partial_load_f64s(rest), simd.partial_load_f64s(x_rest));
    for (&value, &x) in values.iter().zip(x) {
        sum = simd.mul_add_e_f64s(value, x, sum);
    }
    simd.reduce_sum_f64s(sum)
}
