//! The spectral radius of the operator of the mean.

use surestep_linalg::{Complex, KrylovOptions, dominant_eigenvalue, eigenvalues, frobenius_norm};
use surestep_sa::EdgeModel;

use super::renewal::Renewal;
use crate::Error;
use crate::operator::{Cost, DenseOperator, Direction, Moment, Operator};

pub(super) const MOMENT: Moment = Moment::First { columns: 1 };
/// Up to this size all eigenvalues are computed.
const DENSE_SIZE: usize = 40;
/// Up to this size they are worth computing as a check.
const CHECKED_SIZE: usize = 500;
const KRYLOV_STEPS: usize = 40;
const LARGEST_POWER: usize = 1 << 14;

/// The work of one step of the mean.
pub(super) fn step_work(model: &EdgeModel) -> f64 {
    let whole = Cost::of(model, MOMENT).apply;
    Renewal::of(model).map_or(whole, |renewal| renewal.work().min(whole))
}

pub(super) struct Radius<'m> {
    operator: Operator,
    /// Set where all eigenvalues are computed. Otherwise Arnoldi's method finds the largest.
    dense: Option<DenseOperator>,
    /// Set where its steps cost less than those of the operator.
    renewal: Option<Renewal<'m>>,
    step_work: f64,
    /// Arnoldi's method runs on this power of the operator, in which all but the slow modes are gone.
    pub power: usize,
    vector: Vec<f64>,
    /// The entries of [`scattered`] used so far.
    used: u64,
    pub spent: f64,
    budget: f64,
}

impl<'m> Radius<'m> {
    pub fn new(model: &'m EdgeModel, budget: f64) -> Self {
        let operator = Operator::new(model, MOMENT, Direction::Adjoint);
        let is_small = operator.size() <= DENSE_SIZE;
        let renewal = Renewal::of(model).filter(|renewal| renewal.work() < operator.map.work);
        let size = renewal.as_ref().map_or(operator.size(), Renewal::size);
        Self {
            operator,
            dense: is_small.then(DenseOperator::default),
            renewal,
            step_work: step_work(model),
            power: 16,
            vector: vec![0.0; size],
            used: 0,
            spent: 0.0,
            budget,
        }
    }

    /// Switches from Arnoldi's method to computing all eigenvalues, if the budget covers ten
    /// evaluations. Returns whether it switched.
    pub fn densify(&mut self) -> bool {
        let size = self.operator.size();
        let work = 30.0 * (size as f64).powi(3);
        let affordable = size <= CHECKED_SIZE && 10.0 * work <= self.budget;
        let switches = affordable && !self.is_dense() && self.renewal.is_none();
        if switches {
            self.dense = Some(DenseOperator::default());
            self.spent += work;
        }
        switches
    }

    /// Raises the power by a factor of up to four, and to at most 256, as far as the budget covers
    /// these `evaluations`. Returns whether it rose.
    pub fn raise_power_for(&mut self, evaluations: f64) -> bool {
        let affordable = self.budget / (evaluations * KRYLOV_STEPS as f64 * self.step_work);
        let power = (2 * (affordable as usize / 2).min(128)).clamp(self.power, 4 * self.power);
        std::mem::replace(&mut self.power, power) < power && !self.is_dense()
    }

    /// Whether values are exact but for rounding, whatever the tolerance.
    pub fn is_dense(&self) -> bool {
        self.dense.is_some()
    }

    /// `ln ρ`, less its error bound: a positive value is unstable for sure. The iteration starts
    /// from the last eigenvector plus `novelty` times a new pseudo-random vector.
    pub fn ln(&mut self, step: f64, tolerance: f64, novelty: f64) -> Result<f64, Error> {
        loop {
            // A search takes some twenty evaluations, so it is given up as soon as one is too costly.
            self.afford((10 * KRYLOV_STEPS * self.power) as f64 * self.step_work)?;
            match self.ln_if_evident(step, tolerance, novelty)? {
                Some(value) => return Ok(value),
                None => self.power *= 2,
            }
        }
    }

    /// The same, or `None` if no eigenvalue stands out at the present power.
    pub fn ln_if_evident(
        &mut self,
        step: f64,
        tolerance: f64,
        novelty: f64,
    ) -> Result<Option<f64>, Error> {
        self.afford(self.spent)?;
        let operator = &self.operator;
        if let Some(dense) = &mut self.dense {
            let matrix = dense.complement(operator, step);
            let rounding = 8.0 * f64::EPSILON * frobenius_norm(matrix.as_ref());
            // An eigenvalue z of I − L belongs to one of L whose squared modulus is 1 plus this.
            let excess = |z: Complex| z.re * (z.re - 2.0) + z.im * z.im;
            let values = eigenvalues(matrix.as_ref())?;
            let largest = values.into_iter().map(excess).fold(-1.0, f64::max);
            return Ok(Some(0.5 * largest.ln_1p().max(-1e3) - rounding));
        }
        if let Some(renewal) = &mut self.renewal {
            self.spent += renewal.prepare(step);
        }
        let scale = novelty / (self.vector.len() as f64).sqrt();
        let mut start = self.vector.clone();
        for entry in &mut start {
            self.used += 1;
            *entry += scale * scattered(self.used);
        }
        let mut scratch = start.clone();
        let mut power = |x: &[f64], out: &mut [f64]| {
            self.spent += self.power as f64 * self.step_work + (2 * KRYLOV_STEPS * x.len()) as f64;
            if let Some(renewal) = &self.renewal {
                return renewal.advance(self.power, x, out);
            }
            out.copy_from_slice(x);
            for _ in 0..self.power / 2 {
                operator.apply(step, out, &mut scratch);
                operator.truncate(&mut scratch);
                operator.apply(step, &scratch, out);
                operator.truncate(out);
            }
        };
        let options = KrylovOptions {
            tolerance,
            max_iterations: KRYLOV_STEPS,
            restart: KRYLOV_STEPS,
        };
        match dominant_eigenvalue(&mut power, &start, &options) {
            Ok(pair) => {
                self.vector = pair.vector;
                let modulus = pair.value.re.hypot(pair.value.im).max(f64::MIN_POSITIVE);
                Ok(Some((modulus.ln() - 10.0 * tolerance) / self.power as f64))
            }
            Err(surestep_linalg::Error::NoConvergence { .. }) => Ok(None),
            // The power has overflowed.
            Err(surestep_linalg::Error::NotFinite { .. }) => Ok(Some(f64::INFINITY)),
            Err(error) => Err(error.into()),
        }
    }

    fn afford(&self, work: f64) -> Result<(), Error> {
        if !self.is_dense() && (work > self.budget || self.power > LARGEST_POWER) {
            let bytes = (8 * KRYLOV_STEPS * self.vector.len()) as f64;
            return Err(Error::TooCostly { work, bytes });
        }
        Ok(())
    }
}

/// A sequence in `(−1, 1)` with a flat spectrum, so that no eigenvector of a chain is orthogonal to it.
fn scattered(index: u64) -> f64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    index.wrapping_pow(2).wrapping_mul(GOLDEN_RATIO) as i64 as f64 / i64::MAX as f64
}
