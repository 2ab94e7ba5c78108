use surestep_linalg::{MatRef, Matrix, multiply_into};

use crate::Row;

/// Dense terms are gathered until this many make one matrix product.
const BATCH: usize = 256;

/// A running sum of outer products `scale·left·rightᵀ`.
pub(crate) struct OuterSum {
    total: Matrix,
    lefts: Vec<f64>,
    rights: Vec<f64>,
}

impl OuterSum {
    pub(crate) fn new(dimension: usize) -> Self {
        Self {
            total: Matrix::zeros(dimension, dimension),
            lefts: Vec::new(),
            rights: Vec::new(),
        }
    }

    pub(crate) fn add(&mut self, scale: f64, left: Row<'_>, right: Row<'_>) {
        if let (Row::Dense(left), Row::Dense(right)) = (left, right) {
            self.lefts.extend(left.iter().map(|entry| scale * entry));
            self.rights.extend_from_slice(right);
            if self.lefts.len() == BATCH * left.len() {
                self.flush();
            }
        } else {
            right.for_each(|j, entry| left.add_to(scale * entry, self.total.col_as_slice_mut(j)));
        }
    }

    pub(crate) fn finish(mut self) -> Matrix {
        self.flush();
        self.total
    }

    fn flush(&mut self) {
        let dimension = self.total.nrows();
        let terms = self.lefts.len() / dimension.max(1);
        let lefts = MatRef::from_column_major_slice(&self.lefts, dimension, terms);
        let rights = MatRef::from_row_major_slice(&self.rights, terms, dimension);
        multiply_into(self.total.as_mut(), true, lefts, rights, 1.0);
        self.lefts.clear();
        self.rights.clear();
    }
}
