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

/// The change `weight·(f(y − step·(rightᵀy)·left) − f(y))` of a quartic `form`. The `rows` are left and right.
pub(super) struct Shear<'a> {
    pub form: &'a [f64],
    pub rows: [Row<'a>; 2],
    pub step: f64,
    pub weight: f64,
}

#[inline(always)]
fn add_product<const N: usize>(sum: &mut [f64; N], a: [f64; N], b: [f64; N]) {
    *sum = std::array::from_fn(|lane| sum[lane] + a[lane] * b[lane]);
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
                let is_raised = |&&other: &&usize| other == variable;
                let power = monomial[..=degree].iter().filter(is_raised).count();
                (at as u32, power as f32)
            };
            let row = |variable| monomials.iter().map(|&old| raise(old, variable)).collect();
            let table = (0..dimension).map(row).collect();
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
        let cached = self.raised.get(degree).and_then(|table| table.first());
        cached.map_or(self.quartics.len(), Vec::len)
    }

    /// Adds `scale·y_variable·form`, for `N` forms of this degree side by side.
    #[inline(always)]
    fn add_multiple<const N: usize>(
        &self,
        degree: usize,
        form: &[[f64; N]],
        variable: usize,
        scale: [f64; N],
        out: &mut [[f64; N]],
    ) {
        for (&(at, _), &entry) in self.raised[degree][variable].iter().zip(form) {
            add_product(&mut out[at as usize], scale, entry);
        }
    }

    /// Adds what each of the `shears` changes, as a Taylor series in Horner's form. They go side by side, so
    /// that each index into the monomials serves them all.
    #[inline(always)]
    pub fn add_shears<const N: usize>(&self, shears: [Shear<'_>; N], out: &mut [f64]) {
        let d = self.dimension;
        let counts = [0, 1, 2, 3, 4].map(|degree| self.count(degree));
        let mut scratch = vec![[0.0; N]; 2 * d + counts.iter().sum::<usize>()];
        let mut rest = &mut scratch[..];
        let mut take = |count: usize| rest.split_off_mut(..count).unwrap_or_default();
        let [left, right] = [d, d].map(&mut take);
        let mut terms = counts.map(take);
        for (lane, shear) in shears.iter().enumerate() {
            shear.rows[0].for_each(|i, value| left[i][lane] = -shear.step * value);
            shear.rows[1].for_each(|i, value| right[i][lane] = value);
            for (entry, value) in terms[4].iter_mut().zip(shear.form) {
                entry[lane] = shear.weight * value;
            }
        }
        let is_used = |entry: &(usize, &[f64; N])| *entry.1 != [0.0; N];
        for degree in (0..4).rev() {
            let (lower, higher) = terms.split_at_mut(degree + 1);
            for (variable, values) in left.iter().enumerate().filter(is_used) {
                let scale = values.map(|value| value / (4 - degree) as f64);
                let places = self.raised[degree][variable].iter();
                for (&(at, power), entry) in places.zip(&mut *lower[degree]) {
                    let scale = scale.map(|scale| scale * f64::from(power));
                    add_product(entry, scale, higher[0][at as usize]);
                }
            }
        }
        terms[4].fill([0.0; N]);
        for degree in 0..4 {
            let (lower, higher) = terms.split_at_mut(degree + 1);
            for (variable, &scale) in right.iter().enumerate().filter(is_used) {
                self.add_multiple(degree, lower[degree], variable, scale, higher[0]);
            }
        }
        for (out, changes) in out.iter_mut().zip(&*terms[4]) {
            *out += changes.iter().sum::<f64>();
        }
    }

    /// Adds `weight·(f(y − matrix·y) − f(y))`.
    pub fn add_substitution(
        &self,
        form: &[f64],
        matrix: MatRef<'_, f64>,
        weight: f64,
        out: &mut [f64],
    ) {
        let d = self.dimension;
        let images = Matrix::from_fn(d, d, |j, i| f64::from(i == j) - matrix[(i, j)]);
        let form: Vec<f64> = form.iter().map(|entry| weight * entry).collect();
        let mut scratch = vec![0.0; (0..4).map(|degree| self.count(degree)).sum()];
        self.add_composed(4, &form, &images, &mut scratch, out);
        Row::Dense(&form).add_to(-1.0, out);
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
            let (quotient, out) = (quotient.as_chunks().0, out.as_chunks_mut().0);
            for (variable, &scale) in image.iter().enumerate() {
                self.add_multiple(degree - 1, quotient, variable, [scale], out);
            }
        }
    }

    /// `‖y‖⁴`.
    pub fn squared_norm_squared(&self) -> Vec<f64> {
        let coefficient =
            |&[i, j, k, l]: &[usize; 4]| f64::from(i == j && k == l) * (1.0 + f64::from(j != k));
        self.quartics.iter().map(coefficient).collect()
    }

    /// Calls `visit` for each entry of the matrix `E[θ_iθ_j·θ_kθ_l]`, by pairs of `leading`
    /// variables, with the monomial of `E(yᵀθ)⁴` that holds it and 24 over its multiplicity there.
    pub fn for_each_moment(&self, leading: usize, mut visit: impl FnMut(usize, f64)) {
        for (i, j) in pairs(leading) {
            for (pair, (k, l)) in pairs(leading).enumerate() {
                let (cubic, third) = self.raised[2][i][pair];
                let (quartic, fourth) = self.raised[3][j][cubic as usize];
                let factor = (1.0 + f64::from(k == l)) * f64::from(third * fourth);
                visit(quartic as usize, factor);
            }
        }
    }
}

fn pairs(dimension: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..dimension).flat_map(|j| (0..=j).map(move |i| (i, j)))
}

/// The matrix by which the products `θ_kθ_l` move when `θ` moves by `matrix·θ`, to first order.
pub(super) fn pair_derivation(matrix: MatRef<'_, f64>) -> Matrix {
    let d = matrix.nrows();
    let mut out = Matrix::zeros(count(d, 2), count(d, 2));
    for (pair, (k, l)) in pairs(d).enumerate() {
        for (i, (moved, other)) in (0..d).flat_map(|i| [(i, (k, l)), (i, (l, k))]) {
            out[(pair, position(&[i.min(other), i.max(other)]))] += matrix[(moved, i)];
        }
    }
    out
}
