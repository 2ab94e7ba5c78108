//! An orthonormal basis that grows one vector at a time.

use std::f64::consts::FRAC_1_SQRT_2;

use crate::dense::{column, column_mut};
use crate::{MatRef, apply, multiply_into, norm};

pub(super) struct Basis {
    length: usize,
    entries: Vec<f64>,
}

impl Basis {
    pub fn new(length: usize) -> Self {
        Self {
            length,
            entries: Vec::new(),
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
        let basis = self.first_columns(self.len());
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
            if after > FRAC_1_SQRT_2 * before {
                coordinates[self.len()] = after;
                self.push(vector, after);
                break;
            }
            before = after;
        }
        coordinates
    }
}
