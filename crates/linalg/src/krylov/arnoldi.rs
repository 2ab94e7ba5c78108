//! An orthonormal basis that grows one vector at a time.

use crate::dense::{column, column_mut};
use crate::{MatRef, apply, multiply_into, norm};

/// A basis starts with room for this many, so that it is seldom moved.
const USUAL_VECTORS: usize = 16;

pub(super) struct Basis {
    length: usize,
    entries: Vec<f64>,
    /// The factor by which cancellation may still magnify rounding in the overlaps.
    slack: f64,
}

impl Basis {
    /// The overlaps of its vectors may grow to about `slack` times rounding, which saves passes over them.
    pub fn new(length: usize, slack: f64) -> Self {
        Self {
            length,
            entries: Vec::with_capacity(USUAL_VECTORS * length),
            slack,
        }
    }

    pub fn clear(&mut self) {
        self.entries.clear();
    }

    pub fn len(&self) -> usize {
        self.entries.len() / self.length
    }

    pub fn vector(&self, index: usize) -> &[f64] {
        &self.entries[index * self.length..][..self.length]
    }

    pub fn first_columns(&self, count: usize) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.entries[..count * self.length], self.length, count)
    }

    /// The combination of the leading vectors with these weights.
    pub fn combine(&self, weights: &[f64]) -> Vec<f64> {
        apply(self.first_columns(weights.len()), weights)
    }

    /// Appends `vector/length`.
    pub fn push(&mut self, vector: &[f64], length: f64) {
        self.entries.extend(vector.iter().map(|x| x / length));
    }

    /// Appends the part of `vector` outside the span, and returns the coordinates of `vector`.
    ///
    /// The last coordinate is 0, and nothing is appended, if that part is only rounding.
    pub fn extend(&mut self, vector: &mut [f64]) -> Vec<f64> {
        let basis = MatRef::from_column_major_slice(&self.entries, self.length, self.len());
        let mut coordinates = vec![0.0; self.len() + 1];
        let mut before = norm(vector);
        // Classical Gram–Schmidt, repeated once after cancellation, is as accurate as the modified
        // form and runs as matrix products.
        for _ in 0..2 {
            let overlap = apply(basis.transpose(), vector);
            multiply_into(column_mut(vector), true, basis, column(&overlap), -1.0);
            coordinates
                .iter_mut()
                .zip(overlap)
                .for_each(|(sum, part)| *sum += part);
            let after = norm(vector);
            let loss = (before / after).powi(2);
            if loss < self.slack.max(2.0) {
                self.slack /= loss;
                coordinates[self.len()] = after;
                self.push(vector, after);
                break;
            }
            before = after;
        }
        coordinates
    }
}
