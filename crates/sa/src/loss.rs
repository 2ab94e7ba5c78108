use std::sync::Arc;

use surestep_linalg::{Matrix, difference, dot};

use crate::Error;
use crate::check::{check_coefficients, check_finite, check_index, check_size};
use crate::update::quadratic_form;
use crate::{FeatureLayout, FeatureTable, Span};

/// The symmetric matrix `H` of a [`QuadraticLoss`].
#[derive(Clone, Debug)]
pub enum Curvature {
    /// Its diagonal, where all else is zero.
    Diagonal(Vec<f64>),
    /// All of it.
    Dense(Matrix),
    /// `Σ weight·ψψᵀ` over some rows `ψ` of a table. It takes no `d × d` room.
    Rows {
        /// The table.
        features: Arc<FeatureTable>,
        /// The index of each row that counts, and its weight.
        weights: Vec<(usize, f64)>,
    },
}

/// A loss `θ̃ᵀHθ̃ + 2·gᵀθ̃ + c` of the error `θ̃ = θ − θ*`.
///
/// For TD it is the error of the values, and `c` the approximation error. For a filter it is the
/// excess output error.
#[derive(Clone, Debug)]
pub struct QuadraticLoss {
    curvature: Curvature,
    slope: Vec<f64>,
    floor: f64,
}

impl QuadraticLoss {
    /// Takes `H`, `g` and `c`.
    pub fn new(curvature: Curvature, slope: Vec<f64>, floor: f64) -> Result<Self, Error> {
        let check_slope = |dimension: usize| {
            check_size("the length of the loss's slope", slope.len(), dimension)?;
            check_finite("an entry of the loss", &slope)
        };
        match &curvature {
            Curvature::Diagonal(diagonal) => {
                check_slope(diagonal.len())?;
                check_finite("an entry of the loss", diagonal)?;
            }
            Curvature::Dense(matrix) => check_coefficients(matrix, &slope, slope.len())?,
            Curvature::Rows { features, weights } => {
                check_slope(features.dimension())?;
                for (index, weight) in weights {
                    check_index("feature row", *index, features.rows())?;
                    check_finite("a weight of the loss", [weight])?;
                }
            }
        }
        check_finite("the loss at θ*", [&floor])?;
        Ok(Self {
            curvature,
            slope,
            floor,
        })
    }

    /// The loss `θ̃ᵀ·matrix·θ̃`.
    pub fn of_matrix(matrix: Matrix) -> Result<Self, Error> {
        let slope = vec![0.0; matrix.nrows()];
        Self::new(Curvature::Dense(matrix), slope, 0.0)
    }

    /// `Σ weight·(ψᵀθ − target)²` over terms `(row of ψ, weight, target)`, with `H` written out.
    pub fn least_squares(
        features: &FeatureTable,
        terms: impl IntoIterator<Item = (usize, f64, f64)>,
        theta_star: &[f64],
    ) -> Result<Self, Error> {
        let squares = Squares::new(features, terms, theta_star)?;
        let curvature = match features.layout() {
            FeatureLayout::OneHot => Curvature::Diagonal(squares.weights),
            _ => Curvature::Dense(features.outer_sum(counted(&squares.weights))),
        };
        Self::new(curvature, squares.slope, squares.floor)
    }

    /// The same sum as a function of `θ − origin`, with `H` left as [rows](Curvature::Rows). Its
    /// cost follows the stored entries of the rows, and not `d²`.
    pub fn over_rows(
        features: Arc<FeatureTable>,
        terms: impl IntoIterator<Item = (usize, f64, f64)>,
        origin: &[f64],
    ) -> Result<Self, Error> {
        let squares = Squares::new(&features, terms, origin)?;
        let weights = counted(&squares.weights);
        Self::new(
            Curvature::Rows { features, weights },
            squares.slope,
            squares.floor,
        )
    }

    /// `H`.
    pub fn curvature(&self) -> &Curvature {
        &self.curvature
    }

    /// `H` as a full matrix.
    pub fn curvature_matrix(&self) -> Matrix {
        match &self.curvature {
            Curvature::Diagonal(diagonal) => {
                let size = diagonal.len();
                Matrix::from_fn(size, size, |i, j| if i == j { diagonal[i] } else { 0.0 })
            }
            Curvature::Dense(matrix) => matrix.clone(),
            Curvature::Rows { features, weights } => features.outer_sum(weights.iter().copied()),
        }
    }

    /// `g`.
    pub fn slope(&self) -> &[f64] {
        &self.slope
    }

    /// `c`, the loss at `θ*`.
    pub fn floor(&self) -> f64 {
        self.floor
    }

    /// The loss at `θ* + error`.
    ///
    /// # Panics
    /// If `error` does not have the loss's dimension.
    pub fn at(&self, error: &[f64]) -> f64 {
        let quadratic = match &self.curvature {
            Curvature::Diagonal(diagonal) => {
                diagonal.iter().zip(error).map(|(h, x)| h * x * x).sum()
            }
            Curvature::Dense(matrix) => quadratic_form(matrix, error),
            Curvature::Rows { features, weights } => weights
                .iter()
                .map(|&(index, weight)| weight * features.row(index).dot(error).powi(2))
                .sum(),
        };
        quadratic + 2.0 * dot(&self.slope, error) + self.floor
    }

    /// This loss of `θ − old` as a function of `θ − new`.
    pub fn moved(self, old: &[f64], new: &[f64]) -> Result<Self, Error> {
        let shift = &difference(new, old);
        let floor = self.at(shift).max(0.0);
        let mut slope = self.slope;
        match &self.curvature {
            Curvature::Diagonal(diagonal) => {
                (0..slope.len()).for_each(|i| slope[i] += diagonal[i] * shift[i]);
            }
            Curvature::Dense(matrix) => crate::update::add_product(matrix, 1.0, shift, &mut slope),
            Curvature::Rows { features, weights } => {
                for &(index, weight) in weights {
                    let row = features.row(index);
                    row.add_to(weight * row.dot(shift), &mut slope);
                }
            }
        }
        check_finite("an entry of the loss", slope.iter().chain([&floor]))?;
        Ok(Self {
            slope,
            floor,
            ..self
        })
    }

    /// The same loss in the coordinates of `span`.
    pub(crate) fn project(&self, span: &Span) -> Self {
        let curvature = match (&self.curvature, span.coordinates()) {
            (Curvature::Diagonal(diagonal), Some(_)) => Curvature::Diagonal(span.project(diagonal)),
            _ => Curvature::Dense(span.project_matrix(self.curvature_matrix().as_ref())),
        };
        Self {
            curvature,
            slope: span.project(&self.slope),
            floor: self.floor,
        }
    }
}

/// The parts of a sum of squares, expanded around a point.
struct Squares {
    /// The total weight of each row.
    weights: Vec<f64>,
    slope: Vec<f64>,
    floor: f64,
}

impl Squares {
    fn new(
        features: &FeatureTable,
        terms: impl IntoIterator<Item = (usize, f64, f64)>,
        centre: &[f64],
    ) -> Result<Self, Error> {
        check_size("the length of θ*", centre.len(), features.dimension())?;
        let mut squares = Self {
            weights: vec![0.0; features.rows()],
            slope: vec![0.0; features.dimension()],
            floor: 0.0,
        };
        for (index, weight, target) in terms {
            check_index("feature row", index, features.rows())?;
            let row = features.row(index);
            let miss = row.dot(centre) - target;
            squares.weights[index] += weight;
            row.add_to(weight * miss, &mut squares.slope);
            squares.floor += weight * miss * miss;
        }
        Ok(squares)
    }
}

/// The rows with a weight other than zero.
fn counted(weights: &[f64]) -> Vec<(usize, f64)> {
    let indexed = weights.iter().copied().enumerate();
    indexed.filter(|&(_, weight)| weight != 0.0).collect()
}
