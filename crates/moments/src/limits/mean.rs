//! Where the mean loses stability.
//!
//! Its operator preserves no cone, so the eigenvalue that leaves the disc can be negative or
//! complex. The steps from the mean-square limit up are scanned by their spectral radius. The
//! crossing is then approached from above, where that eigenvalue stands out from the slow modes.

use surestep_sa::EdgeModel;

use super::crossing::TOLERANCE;
use super::radius::{MOMENT, Radius, step_work};
use crate::Error;
use crate::operator::Cost;

/// The applications of the operator that a scan takes at the least.
const LEAST_APPLICATIONS: f64 = 3e4;
/// The accuracy of an eigenvalue during the scan.
const ROUGH: f64 = 1e-4;
const MAX_EVALUATIONS: usize = 3000;
const FEW_PROBES: f64 = 9.0;

/// The spectral radius of the mean's operator, at any step and within a budget of work.
pub struct MeanProber<'m> {
    radius: Radius<'m>,
    /// Strides are as short as the budget allows, since an unstable window between two is missed.
    longest_stride: f64,
}

impl<'m> MeanProber<'m> {
    /// The work and the bytes of [a few probes](Self::evidently_grows). A scan takes six times the work.
    pub fn cost(model: &EdgeModel) -> (f64, f64) {
        let bytes = 50.0 * Cost::of(model, MOMENT).moment_bytes;
        (LEAST_APPLICATIONS / 6.0 * step_work(model), bytes)
    }

    /// Its methods fail with [`Error::TooCostly`] once their work passes `budget`.
    pub fn new(model: &'m EdgeModel, budget: f64) -> Self {
        Self {
            radius: Radius::new(model, budget),
            longest_stride: (LEAST_APPLICATIONS * step_work(model) / budget).clamp(0.025, 0.1),
        }
    }

    /// Makes [`evidently_grows`](Self::evidently_grows) see slower growth, at up to four times the work.
    /// Returns `false` if that is of no use, or the budget would not cover a few calls.
    pub fn look_longer(&mut self) -> bool {
        self.radius.raise_power_for(FEW_PROBES)
    }

    /// The work so far.
    pub fn spent(&self) -> f64 {
        self.radius.spent
    }

    /// Whether an eigenvalue outside the unit disc stands out. At a stable step many eigenvalues
    /// lie near 1 and the radius is costly to find, so `false` does not show stability.
    pub fn evidently_grows(&mut self, step: f64) -> Result<bool, Error> {
        let rate = self.radius.ln_if_evident(step, 10.0 * ROUGH, 0.1)?;
        Ok(rate.is_some_and(|rate| rate > 0.0))
    }

    /// The first crossing above the step `stable`. Every smaller step must be stable.
    pub fn first_crossing(&mut self, stable: f64) -> Result<f64, Error> {
        let radius = &mut self.radius;
        let limit = scan(radius, stable, self.longest_stride)?;
        // A slow mode can grow by less than Arnoldi's method resolves. A larger rate that only the
        // dense eigenvalues show is their rounding, which long cycles magnify.
        if radius.densify() {
            let rate = radius.ln((1.0 - 1e-5) * limit, ROUGH, 1.0);
            if rate.is_ok_and(|rate| 0.0 < rate && rate < ROUGH) {
                return scan(radius, stable, self.longest_stride);
            }
        }
        Ok(limit)
    }
}

/// The first crossing above `stable` that strides of up to the share `longest` meet.
fn scan(radius: &mut Radius<'_>, stable: f64, longest: f64) -> Result<f64, Error> {
    let mut step = stable;
    let mut stride = 0.2 * longest;
    let mut scanned: Vec<(f64, f64)> = Vec::new();
    for _ in 0..MAX_EVALUATIONS {
        step *= 1.0 + stride;
        stride = longest.min(1.5 * stride);
        scanned.push((step, radius.ln(step, ROUGH, 1.0)?));
        let peak = match scanned[..] {
            [.., last] if last.1 > 0.0 => last,
            [.., a, b, c] => climb(radius, [a, b, c])?,
            _ => continue,
        };
        if peak.1 > 0.0 {
            return descend(radius, stable, peak);
        }
    }
    Err(Error::NoCrossing {
        lower: step,
        upper: f64::INFINITY,
    })
}

/// Looks for the top of a bump in the radius that might reach 1 between the steps of the scan.
fn climb(
    radius: &mut Radius<'_>,
    [mut a, mut b, mut c]: [(f64, f64); 3],
) -> Result<(f64, f64), Error> {
    let promising = |a: f64, b: f64, c: f64| b > a.max(c) && b <= 0.0 && 2.0 * b - a.min(c) > 0.0;
    let noise = match radius.is_dense() {
        true => 0.0,
        false => 20.0 * ROUGH / radius.power as f64,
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
fn descend(radius: &mut Radius<'_>, mut lower: f64, mut upper: (f64, f64)) -> Result<f64, Error> {
    let mut root = None::<f64>;
    let mut step = (0.998 * upper.0).max(0.5 * (lower + upper.0));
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
        let change = match (root, earlier) {
            (Some(new), Some(old)) if value > 0.0 => (new - old).abs(),
            _ => f64::INFINITY,
        };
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
