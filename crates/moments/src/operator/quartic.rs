//! Homogeneous polynomials up to degree four: the fourth symmetric power.

use surestep_linalg::{MatRef, Matrix};
use surestep_sa::Row;

/// A monomial is its variables in ascending order. Those of the leading variables come first.
#[derive(Clone, Debug)]
pub(super) struct Monomials {
    dimension: usize,
    quartics: Vec<[usize; 4]>,
    /// For each degree and variable, where each monomial goes when multiplied by it, and the
    /// power of the variable there.
    raised: [Vec<Vec<(u32, f32)>>; 4],
}

/// The number of monomials of this degree.
pub(super) fn count(dimension: usize, degree: usize) -> usize {
    (0..degree).fold(1, |count, k| count.saturating_mul(dimension + k) / (k + 1))
}

fn position(ascending: &[usize]) -> usize {
    ascending
        .iter()
        .enumerate()
        .map(|(k, &variable)| count(variable, k + 1))
        .sum()
}

impl Monomials {
    pub fn new(dimension: usize) -> Self {
        let mut monomials: Vec<[usize; 4]> = vec![[0; 4]];
        let raised = std::array::from_fn(|degree| {
            let mut next = vec![[0; 4]; count(dimension, degree + 1)];
            let mut raise = |mut monomial: [usize; 4], variable: usize| {
                monomial[degree] = variable;
                monomial[..=degree].sort_unstable();
                let at = position(&monomial[..=degree]);
                next[at] = monomial;
                let power = monomial[..=degree]
                    .iter()
                    .filter(|&&other| other == variable)
                    .count();
                (at as u32, power as f32)
            };
            let table = (0..dimension)
                .map(|variable| {
                    monomials
                        .iter()
                        .map(|&monomial| raise(monomial, variable))
                        .collect()
                })
                .collect();
            monomials = next;
            table
        });
        Self {
            dimension,
            quartics: monomials,
            raised,
        }
    }

    pub fn count(&self, degree: usize) -> usize {
        count(self.dimension, degree)
    }

    pub fn variables(&self, quartic: usize) -> [usize; 4] {
        self.quartics[quartic]
    }

    /// Adds `scale·y_variable·form`, for a form of this degree.
    fn add_multiple(
        &self,
        degree: usize,
        form: &[f64],
        variable: usize,
        scale: f64,
        out: &mut [f64],
    ) {
        for (&(at, _), entry) in self.raised[degree][variable].iter().zip(form) {
            out[at as usize] += scale * entry;
        }
    }

    /// Adds `scale·∂form/∂y_variable`, which has this degree.
    fn add_derivative(
        &self,
        degree: usize,
        form: &[f64],
        variable: usize,
        scale: f64,
        out: &mut [f64],
    ) {
        for (&(at, power), entry) in self.raised[degree][variable].iter().zip(out) {
            *entry += scale * f64::from(power) * form[at as usize];
        }
    }

    /// Adds `weight·(f(y − step·(spreadᵀy)·probe) − f(y))`, as a Taylor series in Horner's form.
    pub fn add_shear(
        &self,
        form: &[f64],
        (probe, spread): (Row<'_>, Row<'_>),
        (step, weight): (f64, f64),
        scratch: &mut Vec<f64>,
        out: &mut [f64],
    ) {
        scratch.clear();
        scratch.resize((0..4).map(|degree| self.count(degree)).sum(), 0.0);
        let mut rest = &mut scratch[..];
        let mut terms: [&mut [f64]; 4] = std::array::from_fn(|degree| {
            rest.split_off_mut(..self.count(degree)).unwrap_or_default()
        });
        for degree in (0..4).rev() {
            let (lower, higher) = terms.split_at_mut(degree + 1);
            let above = higher.first().map_or(form, |term| term);
            let scale = -step / (4 - degree) as f64;
            probe.for_each(|i, value| {
                self.add_derivative(degree, above, i, scale * value, lower[degree])
            });
        }
        for degree in 0..4 {
            let (lower, higher) = terms.split_at_mut(degree + 1);
            let (above, scale) = higher
                .first_mut()
                .map_or((&mut *out, weight), |term| (term, 1.0));
            spread.for_each(|i, value| {
                if value != 0.0 {
                    self.add_multiple(degree, lower[degree], i, scale * value, above);
                }
            });
        }
    }

    /// Adds `f(y − step·matrix·y) − f(y)`.
    pub fn add_substitution(
        &self,
        form: &[f64],
        matrix: MatRef<'_, f64>,
        step: f64,
        out: &mut [f64],
    ) {
        let d = self.dimension;
        let images = Matrix::from_fn(d, d, |j, i| f64::from(i == j) - step * matrix[(i, j)]);
        let mut scratch = vec![0.0; (0..4).map(|degree| self.count(degree)).sum()];
        self.add_composed(4, form, &images, &mut scratch, out);
        Row::Dense(form).add_to(-1.0, out);
    }

    /// Horner's rule in the last variable of each monomial. `form` holds those of some leading
    /// variables, and column `i` of `images` is what replaces variable `i`.
    fn add_composed(
        &self,
        degree: usize,
        form: &[f64],
        images: &Matrix,
        scratch: &mut [f64],
        out: &mut [f64],
    ) {
        let (quotient, scratch) = scratch.split_at_mut(self.count(degree - 1));
        for last in (0..self.dimension).take_while(|&last| count(last, degree) < form.len()) {
            let part = &form[count(last, degree)..count(last + 1, degree)];
            let image = images.col_as_slice(last);
            if degree == 1 {
                Row::Dense(image).add_to(part[0], out);
                continue;
            }
            quotient.fill(0.0);
            self.add_composed(degree - 1, part, images, scratch, quotient);
            for (variable, &scale) in image.iter().enumerate() {
                self.add_multiple(degree - 1, quotient, variable, scale, out);
            }
        }
    }

    /// The matrix of `f ↦ (matrix·y)ᵀ∇f`, on forms in as many leading variables as `matrix` has.
    pub fn derivation(&self, matrix: MatRef<'_, f64>) -> Matrix {
        let (d, size) = (matrix.nrows(), count(matrix.nrows(), 4));
        let mut out = Matrix::zeros(size, size);
        for cubic in 0..count(d, 3) {
            for (i, j) in (0..d).flat_map(|i| (0..d).map(move |j| (i, j))) {
                let ((from, power), (to, _)) = (self.raised[3][i][cubic], self.raised[3][j][cubic]);
                out[(to as usize, from as usize)] += f64::from(power) * matrix[(i, j)];
            }
        }
        out
    }

    /// `‖y‖⁴`.
    pub fn squared_norm_squared(&self) -> Vec<f64> {
        let coefficient =
            |&[i, j, k, l]: &[usize; 4]| f64::from(i == j && k == l) * (1.0 + f64::from(j != k));
        self.quartics.iter().map(coefficient).collect()
    }

    /// Where `form` is `E(yᵀθ)⁴`, appends `24·E[θ_iθ_j·θ_kθ_l]` by pairs, and returns their number.
    pub fn moment_matrix(&self, form: &[f64], leading: usize, out: &mut Vec<f64>) -> usize {
        for (i, j) in (0..leading).flat_map(|j| (0..=j).map(move |i| (i, j))) {
            for (pair, (k, l)) in (0..leading)
                .flat_map(|l| (0..=l).map(move |k| (k, l)))
                .enumerate()
            {
                let (cubic, third) = self.raised[2][i][pair];
                let (quartic, fourth) = self.raised[3][j][cubic as usize];
                let factorials = (1.0 + f64::from(k == l)) * f64::from(third * fourth);
                out.push(form[quartic as usize] * factorials);
            }
        }
        count(leading, 2)
    }
}
