use surestep_linalg::{Matrix, dot};

use crate::Error;
use crate::check::{check_finite, check_index, check_size};
use crate::outer_sum::OuterSum;
use crate::source::check_coefficients;
use crate::update::quadratic_form;
use crate::{FeatureLayout, FeatureTable, Span};

/// The symmetric matrix `H` of a [`QuadraticLoss`].
#[derive(Clone, Debug)]
pub enum Curvature {
    /// Its diagonal, where all else is zero.
    Diagonal(Vec<f64>),
    /// All of it.
    Dense(Matrix),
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
        match &curvature {
            Curvature::Diagonal(diagonal) => {
                check_size(
                    "the length of the loss's slope",
                    slope.len(),
                    diagonal.len(),
                )?;
                check_finite("an entry of the loss", diagonal.iter().chain(&slope))?;
            }
            Curvature::Dense(matrix) => check_coefficients(matrix, &slope, slope.len())?,
        }
        check_finite("the loss at θ*", [&floor])?;
        Ok(Self {
            curvature,
            slope,
            floor,
        })
    }

    /// `Σ weight·(ψᵀθ − target)²` over terms `(row of ψ, weight, target)`.
    pub fn least_squares(
        features: &FeatureTable,
        terms: impl IntoIterator<Item = (usize, f64, f64)>,
        theta_star: &[f64],
    ) -> Result<Self, Error> {
        let dimension = features.dimension();
        check_size("the length of θ*", theta_star.len(), dimension)?;
        let one_hot = matches!(features.layout(), FeatureLayout::OneHot);
        let mut dense = (!one_hot).then(|| OuterSum::new(dimension));
        let (mut diagonal, mut slope, mut floor) =
            (vec![0.0; dimension], vec![0.0; dimension], 0.0);
        for (index, weight, target) in terms {
            check_index("feature row", index, features.rows())?;
            let row = features.row(index);
            let miss = row.dot(theta_star) - target;
            match &mut dense {
                Some(sum) => sum.add(weight, row, row),
                None => diagonal[index] += weight,
            }
            row.add_to(weight * miss, &mut slope);
            floor += weight * miss * miss;
        }
        let curvature = dense.map_or(Curvature::Diagonal(diagonal), |sum| {
            Curvature::Dense(sum.finish())
        });
        Self::new(curvature, slope, floor)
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
        };
        quadratic + 2.0 * dot(&self.slope, error) + self.floor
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
