//! Where the mean loses stability.
//!
//! Its operator preserves no cone, so the eigenvalue that leaves the disc can be negative or
//! complex. The steps from the mean-square limit up are scanned by their spectral radius. The
//! crossing is then approached from above, where that eigenvalue stands out from the slow modes.

use surestep_sa::{EdgeModel, Estimate};

use super::crossing::TOLERANCE;
use super::radius::{Radius, step_work};
use crate::Error;
use crate::error::check_positive;

/// The applications of the operator that a search takes at the least, and that an estimate does.
pub const LEAST_APPLICATIONS: f64 = 3e4;
pub const LEAST_FOR_ESTIMATE: f64 = 5e3;
/// The accuracy of an eigenvalue during the scan.
const ROUGH: f64 = 1e-4;
const MAX_EVALUATIONS: usize = 3000;
/// The evaluations that an estimate plans for.
const ESTIMATE_EVALUATIONS: f64 = 6.0;

/// The first crossing above the step `stable`, below which every step is.
pub fn first_crossing(model: &EdgeModel, stable: f64, budget: f64) -> Result<f64, Error> {
    // Strides are as short as the budget allows, since an unstable window between two is missed.
    let longest = (LEAST_APPLICATIONS * step_work(model) / budget).clamp(0.025, 0.1);
    let mut radius = Radius::new(model, budget);
    let limit = scan(&mut radius, stable, longest)?;
    // A slow mode can grow by less than Arnoldi's method resolves. A larger rate that only the dense
    // eigenvalues show is their rounding, which long cycles magnify.
    if let Some(mut dense) = radius.densified() {
        let rate = dense.ln((1.0 - 1e-5) * limit, ROUGH, 1.0);
        if rate.is_ok_and(|rate| 0.0 < rate && rate < ROUGH) {
            return scan(&mut dense, stable, longest);
        }
    }
    Ok(limit)
}

/// The first crossing above `stable` that strides of up to the share `longest` meet.
fn scan(radius: &mut Radius<'_>, stable: f64, longest: f64) -> Result<f64, Error> {
    let (mut step, mut stride) = (stable, 0.2 * longest);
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

/// An interval from the step `stable` to the least step that the budget shows to be unstable. The
/// value is where the growth there ends, or the middle if the budget ends first.
///
/// At a stable step the slow modes crowd and the radius is dear, so this search does not wait for it.
pub fn enclose(model: &EdgeModel, stable: f64, budget: f64) -> Result<Estimate, Error> {
    let mut radius = Radius::new(model, budget);
    radius.raise_power_for(ESTIMATE_EVALUATIONS);
    let growth = |radius: &mut Radius<'_>, step: f64, novelty: f64| {
        let found = radius.ln_if_evident(step, 10.0 * ROUGH, novelty)?;
        Ok::<_, Error>(found.filter(|&rate| rate > 0.0))
    };
    let mut step = stable;
    let mut upper = loop {
        step = check_positive("the step", 2.0 * step)?;
        if let Some(rate) = growth(&mut radius, step, 1.0)? {
            break (step, rate);
        }
    };
    let (mut root, mut calm) = (None::<f64>, stable);
    let mut value = None;
    for _ in 0..MAX_EVALUATIONS {
        let floor = root.unwrap_or(0.8 * upper.0).max(calm);
        if upper.0 - floor < 2e-3 * upper.0 {
            value = Some(floor);
            break;
        }
        let step = floor + 0.4 * (upper.0 - floor);
        match growth(&mut radius, step, 0.01) {
            Ok(Some(rate)) => {
                let secant = step - rate * (upper.0 - step) / (upper.1 - rate);
                (root, upper) = (Some(secant).filter(|&root| root < step), (step, rate));
            }
            Ok(None) => calm = step,
            Err(Error::TooCostly { .. }) => break,
            Err(error) => return Err(error),
        }
    }
    Ok(Estimate {
        value: value.unwrap_or(stable * (upper.0 / stable).sqrt()),
        lower: stable,
        upper: upper.0,
    })
}

/// Looks for the top of a bump in the radius that might reach 1 between the steps of the scan.
fn climb(
    radius: &mut Radius<'_>,
    [mut a, mut b, mut c]: [(f64, f64); 3],
) -> Result<(f64, f64), Error> {
    let promising = |a: f64, b: f64, c: f64| b > a.max(c) && b <= 0.0 && 2.0 * b - a.min(c) > 0.0;
    let noise = if radius.is_dense() {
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
fn descend(radius: &mut Radius<'_>, mut lower: f64, mut upper: (f64, f64)) -> Result<f64, Error> {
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
