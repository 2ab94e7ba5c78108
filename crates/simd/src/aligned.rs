//! Buffers that can be read as vectors.

use std::ops::{Deref, DerefMut};

use aligned_vec::{AVec, ConstAlign, avec};
use bytemuck::Pod;

/// The `f64` in a cache line. It is a multiple of the width of every instruction set.
pub const LINE: usize = 8;

const LINE_BYTES: usize = LINE * size_of::<f64>();

/// Numbers that start on a cache line, so that no vector of them straddles two lines.
#[derive(Clone, Debug, PartialEq)]
pub struct Aligned(AVec<f64, ConstAlign<LINE_BYTES>>);

impl Aligned {
    /// This many zeros.
    pub fn zeros(len: usize) -> Self {
        Self(avec![[LINE_BYTES] | 0.0; len])
    }

    /// A copy of these numbers.
    pub fn from_slice(values: &[f64]) -> Self {
        Self(AVec::from_slice(LINE_BYTES, values))
    }

    /// Sets entries below 1e-200 in size to zero. Their squares are zero already. Left to decay,
    /// they would turn subnormal, which slows some processors a hundredfold.
    pub fn flush_negligible(&mut self) {
        for value in self.iter_mut() {
            *value = if value.abs() < 1e-200 { 0.0 } else { *value };
        }
    }
}

impl Deref for Aligned {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &self.0
    }
}

impl DerefMut for Aligned {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.0
    }
}

/// The same numbers as vectors, to be changed in place.
///
/// # Panics
/// If their count is not a multiple of the width.
#[inline(always)]
pub fn vectors<V: Pod>(values: &mut [f64]) -> &mut [V] {
    bytemuck::cast_slice_mut(values)
}

/// The same numbers as vectors, to be read.
///
/// # Panics
/// If their count is not a multiple of the width.
#[inline(always)]
pub fn as_vectors<V: Pod>(values: &[f64]) -> &[V] {
    bytemuck::cast_slice(values)
}
