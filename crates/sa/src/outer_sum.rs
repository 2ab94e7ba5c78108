use surestep_linalg::{MatRef, Matrix, multiply_into};

use crate::{FeatureTable, Observation, Row};

/// Dense terms are gathered until this many make one matrix product.
const BATCH: usize = 256;

/// The columns of a symmetric sum's lower triangle that one product fills.
const PANEL: usize = 96;

impl FeatureTable {
    /// `Σ weight·ψψᵀ` over these pairs of the index of a row `ψ` and its weight.
    pub fn outer_sum(&self, weights: impl IntoIterator<Item = (usize, f64)>) -> Matrix {
        let mut sum = OuterSum::new(self.dimension());
        sum.panel = PANEL;
        let mut is_empty = true;
        for (index, weight) in weights.into_iter().filter(|pair| pair.1 != 0.0) {
            sum.add(weight, self.row(index), self.row(index));
            is_empty = false;
        }
        let mut sum = sum.finish();
        for j in (0..self.dimension()).filter(|_| !is_empty) {
            (0..j).for_each(|i| sum[(i, j)] = sum[(j, i)]);
        }
        sum
    }
}

/// A running sum of outer products `scale·left·rightᵀ`.
pub struct OuterSum {
    total: Matrix,
    lefts: Vec<f64>,
    rights: Vec<f64>,
    /// Products fill this many columns at a time, from the row of the first one down.
    panel: usize,
}

impl OuterSum {
    /// The empty sum.
    pub fn new(dimension: usize) -> Self {
        Self {
            total: Matrix::zeros(dimension, dimension),
            lefts: Vec::new(),
            rights: Vec::new(),
            panel: dimension.max(1),
        }
    }

    /// Adds `scale·left·rightᵀ`.
    pub fn add(&mut self, scale: f64, left: Row<'_>, right: Row<'_>) {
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

    /// The sum.
    pub fn finish(mut self) -> Matrix {
        self.flush();
        self.total
    }

    fn flush(&mut self) {
        let dimension = self.total.nrows();
        let terms = self.lefts.len() / dimension.max(1);
        let lefts = MatRef::from_column_major_slice(&self.lefts, dimension, terms);
        let rights = MatRef::from_row_major_slice(&self.rights, terms, dimension);
        for first in (0..dimension).step_by(self.panel).filter(|_| terms > 0) {
            let columns = first..dimension.min(first + self.panel);
            let panel = self.total.get_mut(first.., columns.clone());
            let rights = rights.get(.., columns);
            multiply_into(panel, true, lefts.get(first.., ..), rights, 1.0);
        }
        self.lefts.clear();
        self.rights.clear();
    }
}

/// The running sums `Σ scale·direction·vᵀ` and `Σ scale·reward·direction`, which give `A` and `b`.
pub struct UpdateSum {
    matrix: OuterSum,
    vector: Vec<f64>,
    regressor: Vec<f64>,
}

impl UpdateSum {
    /// The empty sums.
    pub fn new(dimension: usize) -> Self {
        Self {
            matrix: OuterSum::new(dimension),
            vector: vec![0.0; dimension],
            regressor: vec![0.0; dimension],
        }
    }

    /// Adds the terms of one datum, whose regressor is `v`.
    pub fn add(&mut self, scale: f64, direction: Row<'_>, seen: &Observation<'_>) {
        if let Row::Dense(_) = seen.features {
            self.regressor.fill(0.0);
            seen.add_regressor_to(1.0, &mut self.regressor);
            self.matrix
                .add(scale, direction, Row::Dense(&self.regressor));
        } else {
            self.matrix.add(scale, direction, seen.features);
            if let Some(next) = seen.next_features {
                self.matrix.add(-scale * seen.discount, direction, next);
            }
        }
        direction.add_to(scale * seen.reward, &mut self.vector);
    }

    /// The two sums.
    pub fn finish(self) -> (Matrix, Vec<f64>) {
        (self.matrix.finish(), self.vector)
    }
}
