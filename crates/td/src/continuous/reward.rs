use surestep_linalg::MatRef;
use surestep_sa::check::check_size;
use surestep_simd::Real;

use super::Function;
use super::function::along;
use crate::error::{Error, check};

/// The paper's `R(x)`, the reward for leaving the state `x`. It need not be bounded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reward {
    /// The reward is the sum of each function times its coefficient.
    pub terms: Vec<(f64, Function)>,
}

impl Reward {
    /// `constant + linearᵀx + xᵀ·quadratic·x`, on a state as long as `linear`.
    pub fn quadratic(
        constant: f64,
        linear: &[f64],
        quadratic: Option<MatRef<'_, f64>>,
    ) -> Result<Self, Error> {
        let n = linear.len();
        let mut terms = vec![(constant, vec![0; n])];
        terms.extend((0..n).map(|i| (linear[i], along(n, i, 1))));
        if let Some(matrix) = quadratic {
            let (rows, columns) = matrix.shape();
            check_size("the number of rows of the quadratic reward", rows, n)?;
            check_size("the number of columns of the quadratic reward", columns, n)?;
            for (i, j) in (0..n).flat_map(|i| (i..n).map(move |j| (i, j))) {
                let coefficient = if i == j {
                    matrix[(i, i)]
                } else {
                    matrix[(i, j)] + matrix[(j, i)]
                };
                if coefficient != 0.0 {
                    let mut powers = along(n, i, 1);
                    powers[j] += 1;
                    terms.push((coefficient, powers));
                }
            }
        }
        let term = |(coefficient, powers)| (coefficient, Function::Monomial { powers });
        Self::checked(terms.into_iter().map(term), n)
    }

    /// `scale·Σ |x_i|^exponent`, on a state of `n` coordinates.
    pub fn power(n: usize, scale: f64, exponent: f64) -> Result<Self, Error> {
        let power = |coordinate| Function::Power {
            coordinate,
            exponent,
            signed: false,
        };
        Self::checked((0..n).map(|i| (scale, power(i))), n)
    }

    /// The reward at `x`, which has the functions' number of coordinates.
    #[inline(always)]
    pub fn at<T: Real>(&self, x: &[T]) -> T {
        let mut sum = T::from(0.0);
        for (coefficient, function) in &self.terms {
            sum = sum + function.at(x) * *coefficient;
        }
        sum
    }

    /// The function of each term.
    pub(super) fn functions(&self) -> impl Iterator<Item = &Function> {
        self.terms.iter().map(|term| &term.1)
    }

    /// The `terms` that are not zero, if all are valid on a state of `n` coordinates.
    pub(super) fn checked(
        terms: impl Iterator<Item = (f64, Function)>,
        n: usize,
    ) -> Result<Self, Error> {
        let terms: Vec<_> = terms.filter(|term| term.0 != 0.0).collect();
        for (coefficient, function) in &terms {
            check("a coefficient of the reward", *coefficient, "finite", true)?;
            function.check(n)?;
        }
        Ok(Self { terms })
    }
}
