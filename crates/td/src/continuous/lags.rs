//! Sums over time of the correlations of functions of a stationary Gaussian autoregression.

use itertools::Itertools;
use rayon::prelude::*;
use surestep_linalg::{
    Cholesky, MatRef, Matrix, apply, combine, dot, frobenius_norm, identity, multiply_into, product,
};
use surestep_sa::Row;

use super::expectation::{Factor, product_mean};
use super::quadrature::Integral;
use super::{Function, Reward};
use crate::error::Error;

/// A series stops once all its remaining terms are this small beside the functions' sizes.
const NEGLIGIBLE: f64 = 1e-15;

/// The most work for one series, in units of the simplest expectation: some tens of seconds.
const MAX_WORK: f64 = 1e8;

/// The most work for the variance of the value function, which a problem can do without.
const MAX_VALUE_WORK: f64 = 2e7;

/// The coefficients `c_ℓ` of a sum over the lags `ℓ = 0, 1, …`.
#[derive(Clone, Copy, Debug)]
pub(super) enum Series {
    /// `q^ℓ` for `ℓ < length`, less `discount` times the same one lag later.
    Trace {
        q: f64,
        length: Option<usize>,
        discount: f64,
    },
    /// `(ℓ + 1)·q^ℓ`, the square of a geometric series.
    Squared { q: f64 },
}

impl Series {
    pub(super) fn geometric(q: f64, length: Option<usize>) -> Self {
        Series::Trace {
            q,
            length,
            discount: 0.0,
        }
    }

    fn coefficient(self, lag: usize) -> f64 {
        match self {
            Series::Trace {
                q,
                length,
                discount,
            } => {
                let term = |lag: usize| match length {
                    Some(length) if lag >= length => 0.0,
                    _ => q.powf(lag as f64),
                };
                term(lag) - discount * lag.checked_sub(1).map_or(0.0, term)
            }
            Series::Squared { q } => (lag + 1) as f64 * q.powf(lag as f64),
        }
    }

    fn total(self) -> f64 {
        match self {
            Series::Trace {
                q,
                length,
                discount,
            } => {
                (1.0 - discount) * (1.0 - length.map_or(0.0, |length| q.powf(length as f64)))
                    / (1.0 - q)
            }
            Series::Squared { q } => (1.0 - q).powi(-2),
        }
    }

    /// A bound on the sum of `|c_k|` over `k ≥ lag`.
    fn tail(self, lag: usize) -> f64 {
        match self {
            Series::Trace {
                length: Some(length),
                ..
            } if lag > length => 0.0,
            Series::Trace { q, .. } => 2.0 * q.powf(lag.saturating_sub(1) as f64) / (1.0 - q),
            Series::Squared { .. } => self.coefficient(lag) * self.total(),
        }
    }
}

/// Functions with their stationary means and root mean squares.
pub(super) struct FunctionSet<'a> {
    factors: Vec<Factor<'a>>,
    means: Vec<Integral>,
    sizes: Vec<f64>,
}

impl FunctionSet<'_> {
    /// The work of every product with a function of `other`.
    fn cost(&self, other: &Self) -> f64 {
        let pairs = self.factors.iter().cartesian_product(&other.factors);
        pairs.map(|(f, g)| f.cost().max(g.cost())).sum()
    }
}

/// A table of expectations with their errors, by rows.
pub(super) struct Table(pub(super) Vec<Vec<Integral>>);

impl Table {
    /// The values of a square table.
    pub(super) fn values(&self) -> Matrix {
        Matrix::from_fn(self.0.len(), self.0.len(), |i, j| self.0[i][j].value)
    }

    /// Their errors.
    pub(super) fn errors(&self) -> Matrix {
        Matrix::from_fn(self.0.len(), self.0.len(), |i, j| self.0[i][j].error)
    }

    /// The columns stand for the terms of `reward`, and are added up with its coefficients.
    pub(super) fn against(&self, reward: &Reward) -> Vec<Integral> {
        self.0.iter().map(|row| weighted_sum(reward, row)).collect()
    }
}

fn weighted_sum(reward: &Reward, terms: &[Integral]) -> Integral {
    let mut sum = Integral::default();
    for (term, &entry) in reward.terms.iter().zip(terms) {
        sum.add(term.0, entry);
    }
    sum
}

/// The stationary process `X′ = F·X + ξ`, with `X ~ N(0, C)`.
pub(super) struct Process {
    covariance: Matrix,
    /// `L`, with `L·Lᵀ = C`.
    factor: Matrix,
    /// `G = L⁻¹·F·L`, a contraction. `E[X_j·X_kᵀ] = L·G^j·(L·G^k)ᵀ` if both branch off `X_0`.
    whitened: Matrix,
}

impl Process {
    pub(super) fn new(
        transition: MatRef<'_, f64>,
        covariance: MatRef<'_, f64>,
    ) -> Result<Self, Error> {
        let cholesky = Cholesky::new(covariance).map_err(|_| Error::DegenerateState)?;
        let mut whitened = product(transition, cholesky.factor());
        cholesky.solve_factor_in_place(whitened.as_mut());
        Ok(Self {
            covariance: covariance.to_owned(),
            factor: cholesky.factor().to_owned(),
            whitened,
        })
    }

    pub(super) fn family<'a>(
        &self,
        functions: impl IntoIterator<Item = &'a Function>,
    ) -> FunctionSet<'a> {
        let own = &self.covariance;
        let one = Function::constant(self.covariance.nrows());
        let factors: Vec<Factor<'a>> = functions.into_iter().map(Factor::new).collect();
        let means = factors
            .iter()
            .map(|f| product_mean(f, &Factor::new(&one), own, own))
            .collect();
        let sizes = factors
            .iter()
            .map(|f| product_mean(f, f, own, own).value.max(0.0).sqrt())
            .collect();
        FunctionSet {
            factors,
            means,
            sizes,
        }
    }

    /// `L·G^ℓ` for each lag, with a bound on the correlation of any functions that far apart.
    /// By Gebelein's inequality that is `‖G^ℓ‖`, which never rises.
    fn lags(&self) -> impl Iterator<Item = (Matrix, f64)> + '_ {
        let first = identity(self.whitened.nrows());
        let next = |power: &Matrix| Some(product(self.whitened.as_ref(), power.as_ref()));
        std::iter::successors(Some(first), next).map(|power| {
            let correlation = frobenius_norm(power.as_ref()).min(1.0);
            (product(self.factor.as_ref(), power.as_ref()), correlation)
        })
    }

    /// The number of lags that `series` needs, unless that many would cost more than `budget`.
    fn length(&self, series: Series, cost: f64, budget: f64) -> Option<usize> {
        let most = budget / (cost + self.step_cost());
        let mut lags = self.lags().enumerate().take(most as usize + 1);
        lags.position(|(lag, (_, correlation))| series.tail(lag) * correlation <= NEGLIGIBLE)
    }

    /// The work of moving on by one lag.
    fn step_cost(&self) -> f64 {
        10.0 + (self.whitened.nrows() as f64).powi(3) / 500.0
    }

    /// `Σ_ℓ c_ℓ·E[f(X_0)·g(X_ℓ)]` for each `f` of `left` and `g` of `right`.
    pub(super) fn correlate(
        &self,
        left: &FunctionSet<'_>,
        right: &FunctionSet<'_>,
        series: Series,
    ) -> Result<Table, Error> {
        let length = self
            .length(series, left.cost(right), MAX_WORK)
            .ok_or(Error::TooMuchWork)?;
        let terms = (0..length).zip(self.lags()).map(|(lag, (later, _))| {
            let cross = product(self.factor.as_ref(), later.transpose());
            (series.coefficient(lag), cross)
        });
        Ok(self.sum(left, right, series.total(), terms))
    }

    /// `Σ c·E[f(X)·g(Y)]` over `terms` of `c` and `E[X·Yᵀ]`, and then over independent `X` and `Y`
    /// until the coefficients add up to `total`.
    fn sum(
        &self,
        left: &FunctionSet<'_>,
        right: &FunctionSet<'_>,
        total: f64,
        terms: impl Iterator<Item = (f64, Matrix)>,
    ) -> Table {
        /// Lags are handed to the threads this many at a time.
        const BATCH: usize = 32;
        let columns = right.factors.len();
        let mut rows = vec![vec![Integral::default(); columns]; left.factors.len()];
        let mut rest = total;
        let mut mass = 1.0;
        for batch in &terms.filter(|term| term.0 != 0.0).chunks(BATCH) {
            let batch: Vec<(f64, Matrix)> = batch.collect();
            rows.par_iter_mut().zip(&left.factors).for_each(|(row, f)| {
                for (entry, g) in row.iter_mut().zip(&right.factors) {
                    for (scale, cross) in &batch {
                        entry.add(*scale, product_mean(f, g, &self.covariance, cross));
                    }
                }
            });
            for (scale, _) in &batch {
                rest -= scale;
                mass += scale.abs();
            }
        }
        for (i, row) in rows.iter_mut().enumerate() {
            for (j, entry) in row.iter_mut().enumerate() {
                let f = left.means[i];
                let g = right.means[j];
                let error = f.error * g.value.abs() + g.error * f.value.abs();
                let value = f.value * g.value;
                entry.add(rest, Integral { value, error });
                entry.error += NEGLIGIBLE * mass * left.sizes[i] * right.sizes[j];
            }
        }
        Table(rows)
    }

    /// `E[v(X)²]` for the value function `v = Σ γ^k·P^k·R`, unless it would take too long.
    ///
    /// It is a double sum over two independent futures of one state. For a reversible process, as
    /// every scalar one is, those `j` and `k` steps long are like one of `j + k`.
    pub(super) fn value_power(
        &self,
        terms: &FunctionSet<'_>,
        reward: &Reward,
        discount: f64,
    ) -> Option<f64> {
        if let Some(power) = self.quadratic_value_power(reward, discount) {
            return Some(power);
        }
        let series = Series::Squared { q: discount };
        let g = self.whitened.as_ref();
        let table = if frobenius_norm(combine(1.0, g, -1.0, g.transpose()).as_ref()) <= NEGLIGIBLE {
            self.correlate(terms, terms, series).ok()?
        } else {
            let cost = terms.cost(terms) + self.step_cost();
            let budget = self.step_cost() * (4.0 * MAX_VALUE_WORK / cost).sqrt();
            let length = self.length(Series::geometric(discount, None), 0.0, budget)?;
            let weigh =
                |(lag, (later, correlation))| (discount.powf(lag as f64), later, correlation);
            let lags: Vec<(f64, Matrix, f64)> =
                self.lags().take(length).enumerate().map(weigh).collect();
            let pairs = (0..length)
                .flat_map(|j| (0..=j).map(move |k| (j, k)))
                .filter_map(|(j, k)| {
                    let first = &lags[j];
                    let second = &lags[k];
                    // The reward stands on both sides, so (j, k) and (k, j) add the same.
                    let scale = first.0 * second.0 * if j == k { 1.0 } else { 2.0 };
                    (scale * first.2 * second.2 > NEGLIGIBLE)
                        .then(|| (scale, product(first.1.as_ref(), second.1.transpose())))
                });
            self.sum(terms, terms, series.total(), pairs)
        };
        Some(weighted_sum(reward, &table.against(reward)).value)
    }

    /// The same in closed form, if the reward is `c + lᵀx + xᵀQx`. The value is then quadratic too,
    /// and in whitened coordinates its terms are uncorrelated.
    fn quadratic_value_power(&self, reward: &Reward, discount: f64) -> Option<f64> {
        let n = self.covariance.nrows();
        let mut mean = 0.0;
        let mut linear = vec![0.0; n];
        let mut quadratic = Matrix::zeros(n, n);
        for (coefficient, function) in &reward.terms {
            match function.factors()?[..] {
                [] => mean += coefficient,
                [i] => linear[i] += coefficient,
                [i, j] => {
                    mean += coefficient * self.covariance[(i, j)];
                    quadratic[(i, j)] += 0.5 * coefficient;
                    quadratic[(j, i)] += 0.5 * coefficient;
                }
                _ => return None,
            }
        }
        let series = Series::geometric(discount, None);
        let length = self.length(series, self.step_cost(), MAX_WORK)?;
        let mut slope = vec![0.0; n];
        let mut curvature = Matrix::zeros(n, n);
        for (lag, (later, _)) in self.lags().take(length).enumerate() {
            let weight = discount.powf(lag as f64);
            let bent = product(quadratic.as_ref(), later.as_ref());
            Row::Dense(&apply(later.transpose(), &linear)).add_to(weight, &mut slope);
            multiply_into(
                curvature.as_mut(),
                true,
                later.transpose(),
                bent.as_ref(),
                weight,
            );
        }
        Some(
            (mean / (1.0 - discount)).powi(2)
                + dot(&slope, &slope)
                + 2.0 * frobenius_norm(curvature.as_ref()).powi(2),
        )
    }
}
