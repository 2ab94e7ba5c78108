//! The solution of `R·θ = b` for a positive semidefinite `R`, by the cheapest factorisation that is safe.

use surestep_linalg::{Cholesky, Lu, Matrix, norm};
use surestep_sa::check::check_finite;
use surestep_sa::{Error, Span};

/// A matrix with a unit diagonal has full rank beyond doubt if its least eigenvalue is this share of
/// its trace. Below that, its eigenvectors decide.
const CLEARLY_REGULAR: f64 = 1e-13;

/// The steps of inverse iteration that estimate the least eigenvalue.
const INVERSE_ITERATIONS: usize = 3;

enum Factors {
    /// Of the matrix with its rows and columns divided by the `scales`, which makes its diagonal 1.
    Regular { factor: Cholesky, scales: Vec<f64> },
    /// Of the matrix within its span.
    Singular(Lu),
}

/// A factorised second moment `R = E[w·u·uᵀ]`.
pub(crate) struct NormalEquations {
    span: Span,
    factors: Factors,
}

impl NormalEquations {
    pub fn new(matrix: &Matrix) -> Result<Self, Error> {
        let dimension = matrix.nrows();
        let scales: Vec<f64> = (0..dimension).map(|i| matrix[(i, i)].sqrt()).collect();
        check_finite("the power of the input", &scales)?;
        let scaled = Matrix::from_fn(dimension, dimension, |i, j| {
            matrix[(i, j)] / scales[i] / scales[j]
        });
        if let Some(factor) = Cholesky::new(scaled.as_ref())
            .ok()
            .filter(is_clearly_regular)
        {
            return Ok(Self {
                span: Span::full(dimension),
                factors: Factors::Regular { factor, scales },
            });
        }
        let span = Span::of_second_moment(matrix.as_ref())?;
        let factor = Lu::new(span.project_matrix(matrix.as_ref()).as_ref())
            .map_err(|_| Error::NoFixedPoint)?;
        Ok(Self {
            span,
            factors: Factors::Singular(factor),
        })
    }

    /// Roughly the seconds that a matrix of full rank takes.
    pub fn seconds(dimension: usize) -> f64 {
        let dimension = dimension as f64;
        1e-9 * dimension * dimension * (40.0 + 0.006 * dimension)
    }

    /// The span of the windows.
    pub fn span(&self) -> &Span {
        &self.span
    }

    /// The shortest solution.
    pub fn solve(&self, vector: &[f64]) -> Vec<f64> {
        match &self.factors {
            Factors::Regular { factor, scales } => {
                let scaled = |vector: &[f64]| -> Vec<f64> {
                    vector
                        .iter()
                        .zip(scales)
                        .map(|(entry, scale)| entry / scale)
                        .collect()
                };
                scaled(&factor.solve(&scaled(vector)))
            }
            Factors::Singular(factor) => self.span.lift(&factor.solve(&self.span.project(vector))),
        }
    }
}

fn is_clearly_regular(factor: &Cholesky) -> bool {
    let dimension = factor.factor().nrows();
    let mut probe: Vec<f64> = (0..dimension)
        .map(|i| (1.0 + (i * i) as f64).sin())
        .collect();
    for _ in 0..INVERSE_ITERATIONS {
        let length = norm(&probe);
        probe.iter_mut().for_each(|entry| *entry /= length);
        probe = factor.solve(&probe);
    }
    norm(&probe).recip() > CLEARLY_REGULAR * dimension as f64
}
