//! What each edge of a chain does to the error.

use std::collections::HashMap;
use std::ops::Range;

use surestep_linalg::{Matrix, add_scaled, apply, frobenius_norm, norm};

use crate::check::{check_coefficients, check_finite, check_index, check_limit, check_size};
use crate::{Error, FeatureTable, Row};

/// The change `α^power·weight·z·(residual − vᵀs)` of the error `s`.
#[derive(Clone, Copy, Debug)]
pub struct RankOneTerm {
    /// The row of `z` among the directions.
    pub direction: usize,
    /// The row of `v` among the regressors.
    pub regressor: usize,
    /// The weight.
    pub weight: f64,
    /// The residual where the error is zero: `reward − vᵀθ*` in TD.
    pub residual: f64,
    /// The power of the step. It is 1 in an LSA (1).
    pub power: u8,
}

/// The change `α^power·(offset − matrix·s)` of the error `s`. A matrix of mostly zeros is cheap.
#[derive(Clone, Debug)]
pub struct MatrixTerm {
    /// `A_e` in an LSA (1).
    pub matrix: Matrix,
    /// `ε_e = b_e − A_e·θ*` in an LSA (1).
    pub offset: Vec<f64>,
    /// The power of the step. It is 1 in an LSA (1).
    pub power: u8,
}

/// Which terms one edge has. Edges that share their range of matrices also share work.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct EdgeTerms {
    /// Its range among all [`MatrixTerm`]s.
    pub matrices: Range<usize>,
    /// Its range among all [`RankOneTerm`]s.
    pub terms: Range<usize>,
}

/// The update `s ← M_e(α)·s + c_e(α)` of every edge `e`, as a sum of changes to the error `s`.
///
/// Methods that take an edge or a term panic, as slices do, if it is not one of these coefficients'.
#[derive(Clone, Debug)]
pub struct Coefficients {
    directions: FeatureTable,
    regressors: FeatureTable,
    matrices: Vec<MatrixTerm>,
    terms: Vec<RankOneTerm>,
    edges: Vec<EdgeTerms>,
    proportional: bool,
    rank_one: bool,
}

impl Coefficients {
    /// Takes the rows `z` and `v`, the terms, and which terms each edge has.
    ///
    /// # Errors
    /// The sizes disagree, an index has no entry, or a number is not finite.
    pub fn new(
        directions: FeatureTable,
        regressors: FeatureTable,
        matrices: Vec<MatrixTerm>,
        terms: Vec<RankOneTerm>,
        edges: Vec<EdgeTerms>,
    ) -> Result<Self, Error> {
        let dimension = directions.dimension();
        check_size(
            "the length of a regressor",
            regressors.dimension(),
            dimension,
        )?;
        for term in &matrices {
            check_coefficients(&term.matrix, &term.offset, dimension)?;
        }
        for term in &terms {
            check_index("direction", term.direction, directions.rows())?;
            check_index("regressor", term.regressor, regressors.rows())?;
            check_finite("a term of an update", [&term.weight, &term.residual])?;
        }
        for edge in &edges {
            for (range, count) in [(&edge.matrices, matrices.len()), (&edge.terms, terms.len())] {
                check_limit("the start of an edge's terms", range.start, range.end)?;
                check_limit("the end of an edge's terms", range.end, count)?;
            }
        }
        let proportional =
            matrices.iter().all(|term| term.power == 1) && terms.iter().all(|term| term.power == 1);
        let has_one_term = |edge: &EdgeTerms| edge.matrices.is_empty() && edge.terms.len() == 1;
        let rank_one = proportional && edges.iter().all(has_one_term);
        Ok(Self {
            directions,
            regressors,
            matrices,
            terms,
            edges,
            proportional,
            rank_one,
        })
    }

    /// The length of the error vector.
    pub fn dimension(&self) -> usize {
        self.directions.dimension()
    }

    /// Whether every change is proportional to the step, so that `M_e = I − α·A_e`.
    pub fn is_proportional(&self) -> bool {
        self.proportional
    }

    /// Whether `M_e = I − α·weight·z·vᵀ`, with one term on every edge, as in TD and LMS.
    pub fn is_rank_one(&self) -> bool {
        self.rank_one
    }

    /// Which terms each edge has.
    #[inline]
    pub fn edges(&self) -> &[EdgeTerms] {
        &self.edges
    }

    /// The matrix terms of all edges.
    #[inline]
    pub fn all_matrices(&self) -> &[MatrixTerm] {
        &self.matrices
    }

    /// The rank-one terms of all edges.
    #[inline]
    pub fn all_terms(&self) -> &[RankOneTerm] {
        &self.terms
    }

    /// The matrix terms of one edge.
    #[inline]
    pub fn matrices(&self, edge: usize) -> &[MatrixTerm] {
        &self.matrices[self.edges[edge].matrices.clone()]
    }

    /// The rank-one terms of one edge.
    #[inline]
    pub fn terms(&self, edge: usize) -> &[RankOneTerm] {
        &self.terms[self.edges[edge].terms.clone()]
    }

    /// The rows `z`.
    #[inline]
    pub fn directions(&self) -> &FeatureTable {
        &self.directions
    }

    /// The rows `v`.
    #[inline]
    pub fn regressors(&self) -> &FeatureTable {
        &self.regressors
    }

    /// The term's `z`.
    #[inline]
    pub fn direction(&self, term: &RankOneTerm) -> Row<'_> {
        self.directions.row(term.direction)
    }

    /// The term's `v`.
    #[inline]
    pub fn regressor(&self, term: &RankOneTerm) -> Row<'_> {
        self.regressors.row(term.regressor)
    }

    /// `I − M_e(step)` in full, for an edge with these terms. At the step 1 it is an LSA's `A_e`.
    pub fn dense_change(&self, edge: &EdgeTerms, step: f64) -> Matrix {
        let mut change = Matrix::zeros(self.dimension(), self.dimension());
        for term in &self.matrices[edge.matrices.clone()] {
            add_scaled(
                change.as_mut(),
                step.powi(term.power.into()),
                term.matrix.as_ref(),
            );
        }
        for term in &self.terms[edge.terms.clone()] {
            let scale = step.powi(term.power.into()) * term.weight;
            self.regressor(term).for_each(|j, entry| {
                self.direction(term)
                    .add_to(scale * entry, change.col_as_slice_mut(j));
            });
        }
        change
    }

    /// Adds `scale·c_e(step)` to `out`. At the step 1 it is an LSA's `ε_e`.
    pub fn add_offset(&self, edge: usize, step: f64, scale: f64, out: &mut [f64]) {
        for term in self.matrices(edge) {
            Row::Dense(&term.offset).add_to(scale * step.powi(term.power.into()), out);
        }
        for term in self.terms(edge) {
            let size = step.powi(term.power.into()) * term.weight * term.residual;
            self.direction(term).add_to(scale * size, out);
        }
    }

    /// Adds `scale·A_e·x` to `out`, where `A_e = I − M_e(1)`.
    pub fn add_product(&self, edge: usize, scale: f64, x: &[f64], out: &mut [f64]) {
        for term in self.matrices(edge) {
            Row::Dense(&apply(term.matrix.as_ref(), x)).add_to(scale, out);
        }
        for term in self.terms(edge) {
            let gain = term.weight * self.regressor(term).dot(x);
            self.direction(term).add_to(scale * gain, out);
        }
    }

    /// For each edge, the sum of the Frobenius norms of its terms of the first power. Where
    /// `M_e = I − α·A_e`, that bounds `‖A_e‖`.
    pub fn edge_norms(&self) -> Vec<f64> {
        let of_matrix =
            |term: &MatrixTerm| f64::from(term.power == 1) * frobenius_norm(term.matrix.as_ref());
        let of_term = |term: &RankOneTerm| {
            let lengths = self.direction(term).squared_norm().sqrt()
                * self.regressor(term).squared_norm().sqrt();
            f64::from(term.power == 1) * term.weight.abs() * lengths
        };
        let matrices: Vec<f64> = self.matrices.iter().map(of_matrix).collect();
        let terms: Vec<f64> = self.terms.iter().map(of_term).collect();
        let of_edge = |edge: &EdgeTerms| {
            matrices[edge.matrices.clone()]
                .iter()
                .chain(&terms[edge.terms.clone()])
                .sum()
        };
        self.edges.iter().map(of_edge).collect()
    }

    /// The same updates as linear maps of `(s, 1)`. They have one more dimension and no offsets.
    pub fn homogeneous(&self) -> Result<Self, Error> {
        let d = self.dimension();
        let mut directions = vec![0.0; self.directions.rows() * (d + 1)];
        for (row, out) in directions.chunks_exact_mut(d + 1).enumerate() {
            self.directions.row(row).add_to(1.0, &mut out[..d]);
        }
        let mut regressors = Vec::new();
        let mut rows = HashMap::new();
        let mut terms = self.terms.clone();
        for term in &mut terms {
            let key = (term.regressor, term.residual.to_bits());
            term.regressor = *rows.entry(key).or_insert_with(|| {
                regressors.extend(self.regressor(term).to_vec(d));
                regressors.push(-term.residual);
                regressors.len() / (d + 1) - 1
            });
            term.residual = 0.0;
        }
        let widened = |term: &MatrixTerm| MatrixTerm {
            matrix: Matrix::from_fn(d + 1, d + 1, |i, j| match (i < d, j < d) {
                (true, true) => term.matrix[(i, j)],
                (true, false) => -term.offset[i],
                (false, _) => 0.0,
            }),
            offset: vec![0.0; d + 1],
            power: term.power,
        };
        Self::new(
            FeatureTable::from_rows(d + 1, directions)?,
            FeatureTable::from_rows(d + 1, regressors)?,
            self.matrices.iter().map(widened).collect(),
            terms,
            self.edges.clone(),
        )
    }

    /// The coefficients of these edges alone.
    pub(super) fn of_edges(&self, kept: &[usize]) -> Self {
        Self {
            edges: kept.iter().map(|&edge| self.edges[edge].clone()).collect(),
            ..self.clone()
        }
    }

    /// Whether the edge's change depends on a coordinate from `first` on.
    pub(super) fn reads_from(&self, edge: usize, first: usize) -> bool {
        // A rotated basis leaves rounding in place of zeros.
        const ROUNDING: f64 = 1e-12;
        let by_matrix = |term: &MatrixTerm| {
            frobenius_norm(term.matrix.get(.., first..))
                > ROUNDING * frobenius_norm(term.matrix.as_ref())
        };
        let by_term = |term: &RankOneTerm| {
            let v = self.regressor(term).to_vec(self.dimension());
            term.weight * self.direction(term).squared_norm() != 0.0
                && norm(&v[first..]) > ROUNDING * norm(&v)
        };
        self.matrices(edge).iter().any(by_matrix) || self.terms(edge).iter().any(by_term)
    }
}
