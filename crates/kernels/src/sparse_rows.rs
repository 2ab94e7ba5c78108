//! Sparse rows, and their products with a table of cells.

use std::borrow::Cow;

use surestep_sa::{FeatureLayout, FeatureTable};
use surestep_simd::{Arithmetic, Isa, LINE};

/// Rows by their index. The index after the last stands for an empty row. Among one-hot rows
/// that is the coordinate after the last, which must hold zero.
pub(crate) struct SparseRows<'a> {
    /// Where each row starts, and where the empty one ends. One-hot rows need none.
    starts: Vec<usize>,
    indices: Cow<'a, [u32]>,
    /// Empty if every entry is 1, as in tile coding.
    values: &'a [f64],
    /// The size of the least entry.
    pub(crate) least: f64,
}

impl<'a> SparseRows<'a> {
    /// The features are one-hot or sparse.
    pub(crate) fn new(features: &'a FeatureTable) -> Self {
        let mut rows = match features.layout() {
            FeatureLayout::Sparse {
                starts,
                indices,
                values,
            } => Self {
                starts: [&starts[..], &[indices.len()]].concat(),
                indices: indices.into(),
                values: if values.iter().all(|&value| value == 1.0) {
                    &[]
                } else {
                    values
                },
                least: 1.0,
            },
            _ => Self {
                starts: Vec::new(),
                indices: Cow::default(),
                values: &[],
                least: 1.0,
            },
        };
        rows.least = rows
            .values
            .iter()
            .map(|value| value.abs())
            .reduce(f64::min)
            .unwrap_or(1.0);
        rows
    }

    #[inline(always)]
    pub(crate) fn prefetch(&self, simd: impl Isa, row: u32) {
        let Some(&start) = self.starts.get(row as usize) else {
            return;
        };
        simd.prefetch(self.indices.as_ptr().wrapping_add(start));
        if !self.values.is_empty() {
            simd.prefetch(self.values.as_ptr().wrapping_add(start));
            simd.prefetch(self.values.as_ptr().wrapping_add(start + LINE));
        }
    }

    /// Calls `visit` with the index and the value of each entry of a row.
    #[inline(always)]
    pub(crate) fn for_each(&self, row: u32, mut visit: impl FnMut(usize, f64)) {
        if self.starts.is_empty() {
            return visit(row as usize, 1.0);
        }
        let range = self.starts[row as usize]..self.starts[row as usize + 1];
        let indices = &self.indices[range.clone()];
        if self.values.is_empty() {
            for &index in indices {
                visit(index as usize, 1.0);
            }
        } else {
            for (&index, &value) in indices.iter().zip(&self.values[range]) {
                visit(index as usize, value);
            }
        }
    }

    /// The inner product of a row with the coordinates in these cells.
    #[inline(always)]
    pub(crate) fn dot<A: Arithmetic>(&self, simd: A, row: u32, cells: &[[A::V; 2]]) -> A::V {
        let mut sum = simd.splat(0.0);
        self.for_each(
            row,
            #[inline(always)]
            |index, value| {
                sum = simd.add_product(simd.splat(value), cells[index][0], sum);
            },
        );
        sum
    }

    /// Adds `scale` times a row to these cells.
    #[inline(always)]
    pub(crate) fn add_to<A: Arithmetic>(&self, simd: A, row: u32, scale: A::V, cells: &mut [A::V]) {
        self.for_each(
            row,
            #[inline(always)]
            |index, value| {
                cells[index] = simd.add_product(simd.splat(value), scale, cells[index]);
            },
        );
    }
}
