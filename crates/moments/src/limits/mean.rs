//! Where the mean loses stability.
//!
//! Its operator preserves no cone, so the eigenvalue that leaves the disc can be negative or
//! complex. The steps from the mean-square limit up are scanned by their spectral radius. The
//! crossing is then approached from above, where that eigenvalue stands out from the slow modes.

use rand::RngExt;
use surestep_linalg::{KrylovOptions, Matrix, combine, dominant_eigenvalue, eigenvalues};
use surestep_markov::{Rng, stream};
use surestep_sa::EdgeModel;

use super::crossing::TOLERANCE;
use crate::Error;
use crate::operator::{Direction, Moment, Operator};

pub(super) const MOMENT: Moment = Moment::First { columns: 1 };
/// The applications of the operator that a search takes at the least.
pub(super) const LEAST_APPLICATIONS: f64 = 3e4;
/// Up to this size all eigenvalues are computed.
const DENSE_SIZE: usize = 40;
const KRYLOV_STEPS: usize = 40;
const LARGEST_POWER: usize = 1 << 14;
/// The accuracy of an eigenvalue during the scan.
const ROUGH: f64 = 1e-4;
const MAX_EVALUATIONS: usize = 3000;

struct Radius {
    operator: Operator,
    dense: Option<[Matrix; 3]>,
    /// Arnoldi's method runs on this power of the operator, in which all but the slow modes are gone.
    power: usize,
    vector: Vec<f64>,
    rng: Rng,
    spent: f64,
    budget: f64,
}

impl Radius {
    /// `ln ρ`, less its error bound: a positive value is unstable for sure. `novelty` is the share
    /// of a random vector in the start, beside the last eigenvector.
    fn ln(&mut self, step: f64, tolerance: f64, novelty: f64) -> Result<f64, Error> {
        if let Some([gap, linear, _]) = &self.dense {
            let matrix = combine(1.0, gap.as_ref(), step, linear.as_ref());
            let rounding = 8.0 * f64::EPSILON * surestep_linalg::frobenius_norm(matrix.as_ref());
            let excess = eigenvalues(matrix.as_ref())?
                .into_iter()
                .map(|z| z.re * (z.re - 2.0) + z.im * z.im);
            return Ok(0.5 * excess.fold(-1.0, f64::max).ln_1p().max(-1e3) - rounding);
        }
        let scale = novelty / (self.vector.len() as f64).sqrt();
        self.vector
            .iter_mut()
            .for_each(|entry| *entry += scale * self.rng.random_range(-1.0..1.0));
        let (operator, mut scratch) = (&self.operator, self.vector.clone());
        loop {
            // A search takes some twenty evaluations, so it is given up as soon as one is too dear.
            let work = self
                .spent
                .max((10 * KRYLOV_STEPS * self.power) as f64 * operator.work());
            if work > self.budget || self.power > LARGEST_POWER {
                return Err(Error::TooCostly {
                    work,
                    bytes: (8 * KRYLOV_STEPS * scratch.len()) as f64,
                });
            }
            let mut power = |x: &[f64], out: &mut [f64]| {
                self.spent +=
                    self.power as f64 * operator.work() + (2 * KRYLOV_STEPS * x.len()) as f64;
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
            match dominant_eigenvalue(&mut power, &self.vector, &options) {
                Ok(pair) => {
                    self.vector = pair.vector;
                    let modulus = pair.value.re.hypot(pair.value.im).max(f64::MIN_POSITIVE);
                    return Ok((modulus.ln() - 10.0 * tolerance) / self.power as f64);
                }
                Err(surestep_linalg::Error::NoConvergence { .. }) => self.power *= 2,
                // The power has overflowed.
                Err(surestep_linalg::Error::NotFinite { .. }) => return Ok(f64::INFINITY),
                Err(error) => return Err(error.into()),
            }
        }
    }
}

/// The first crossing above the step `stable`, below which every step is.
pub(super) fn first_crossing(model: &EdgeModel, stable: f64, budget: f64) -> Result<f64, Error> {
    let operator = Operator::new(model, MOMENT, Direction::Adjoint);
    // Strides are as short as the budget allows, since an unstable window between two is missed.
    let longest = (LEAST_APPLICATIONS * operator.work() / budget).clamp(0.025, 0.1);
    let mut radius = Radius {
        dense: (operator.size() <= DENSE_SIZE).then(|| operator.matrices()),
        power: 16,
        vector: vec![0.0; operator.size()],
        rng: stream(0, 0),
        operator,
        spent: 0.0,
        budget,
    };
    let (mut step, mut stride) = (stable, 0.2 * longest);
    let mut scanned: Vec<(f64, f64)> = Vec::new();
    for _ in 0..MAX_EVALUATIONS {
        step *= 1.0 + stride;
        stride = longest.min(1.5 * stride);
        scanned.push((step, radius.ln(step, ROUGH, 1.0)?));
        let peak = match scanned[..] {
            [.., last] if last.1 > 0.0 => last,
            [.., a, b, c] => climb(&mut radius, [a, b, c])?,
            _ => continue,
        };
        if peak.1 > 0.0 {
            return descend(&mut radius, stable, peak);
        }
    }
    Err(Error::NoCrossing {
        lower: step,
        upper: f64::INFINITY,
    })
}

/// Looks for the top of a bump in the radius that might reach 1 between the steps of the scan.
fn climb(radius: &mut Radius, [mut a, mut b, mut c]: [(f64, f64); 3]) -> Result<(f64, f64), Error> {
    let promising = |a: f64, b: f64, c: f64| b > a.max(c) && b <= 0.0 && 2.0 * b - a.min(c) > 0.0;
    let noise = if radius.dense.is_some() {
        0.0
    } else {
        20.0 * ROUGH / radius.power as f64
    };
    while promising(a.1 + noise, b.1, c.1 + noise) && c.0 - a.0 > TOLERANCE * b.0 {
        let step = 0.5 * (b.0 + if b.0 - a.0 > c.0 - b.0 { a.0 } else { c.0 });
        let new = (step, radius.ln(step, ROUGH, 1.0)?);
        [a, b, c] = match (new.1 > b.1, step < b.0) {
            (true, true) => [a, new, b],
            (true, false) => [b, new, c],
            (false, true) => [new, b, c],
            (false, false) => [a, b, new],
        };
    }
    Ok(b)
}

/// The secant method through unstable steps only, as below the crossing `ρ` is that of other modes.
fn descend(radius: &mut Radius, mut lower: f64, mut upper: (f64, f64)) -> Result<f64, Error> {
    let (mut root, mut step) = (None::<f64>, (0.998 * upper.0).max(0.5 * (lower + upper.0)));
    for _ in 0..100 {
        let tolerance = (1e-5 * upper.1 * radius.power as f64).clamp(1e-12, 0.01 * ROUGH);
        let value = radius.ln(step, tolerance, 1e-3)?;
        let earlier = root;
        if value > 0.0 {
            root = Some(step - value * (upper.0 - step) / (upper.1 - value));
            upper = (step, value);
        } else {
            lower = step;
        }
        root = root.filter(|&root| lower - TOLERANCE * lower < root && root < upper.0);
        let change = root
            .zip(earlier)
            .filter(|_| value > 0.0)
            .map_or(f64::INFINITY, |(new, old)| (new - old).abs());
        step = match root {
            Some(root) if change < TOLERANCE * root && upper.0 - root < 1e-3 * root => {
                return Ok(root);
            }
            _ if upper.0 - lower < TOLERANCE * lower => return Ok(root.unwrap_or(lower)),
            Some(root) => {
                root + (0.5 * change).clamp(0.02 * (upper.0 - root), 0.2 * (upper.0 - root))
            }
            None => (0.5 * (lower + upper.0)).max(0.97 * upper.0),
        };
    }
    Err(Error::NoCrossing {
        lower,
        upper: upper.0,
    })
}
