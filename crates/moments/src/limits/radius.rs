//! The spectral radius of the operator of the mean.

use surestep_linalg::{KrylovOptions, dominant_eigenvalue, eigenvalues};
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

enum Map<'m> {
    Dense(Box<Operator>, Box<DenseOperator>),
    Whole(Box<Operator>),
    Renewal(Renewal<'m>),
}

pub(super) struct Radius<'m> {
    map: Map<'m>,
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
        let (size, map) = match Renewal::of(model) {
            _ if operator.size() <= DENSE_SIZE => {
                (0, Map::Dense(Box::new(operator), Box::default()))
            }
            Some(renewal) if renewal.work() < operator.work() => {
                (renewal.size(), Map::Renewal(renewal))
            }
            _ => (operator.size(), Map::Whole(Box::new(operator))),
        };
        Self {
            map,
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
        let Map::Whole(operator) = &self.map else {
            return false;
        };
        let work = 30.0 * (operator.size() as f64).powi(3);
        let affordable = operator.size() <= CHECKED_SIZE && 10.0 * work <= self.budget;
        if affordable {
            self.map = Map::Dense(operator.clone(), Box::default());
            self.spent += work;
        }
        affordable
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
        matches!(self.map, Map::Dense(..))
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
        match &mut self.map {
            Map::Dense(operator, dense) => {
                let matrix = dense.complement(operator, step);
                let rounding =
                    8.0 * f64::EPSILON * surestep_linalg::frobenius_norm(matrix.as_ref());
                let excess = eigenvalues(matrix.as_ref())?
                    .into_iter()
                    .map(|z| z.re * (z.re - 2.0) + z.im * z.im);
                return Ok(Some(
                    0.5 * excess.fold(-1.0, f64::max).ln_1p().max(-1e3) - rounding,
                ));
            }
            Map::Renewal(renewal) => self.spent += renewal.prepare(step),
            Map::Whole(_) => {}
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
            out.copy_from_slice(x);
            match &self.map {
                Map::Renewal(renewal) => renewal.advance(self.power, x, out),
                Map::Whole(operator) => {
                    for _ in 0..self.power / 2 {
                        operator.apply(step, out, &mut scratch);
                        operator.truncate(&mut scratch);
                        operator.apply(step, &scratch, out);
                        operator.truncate(out);
                    }
                }
                Map::Dense(..) => {}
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
