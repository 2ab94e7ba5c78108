//! The norm in which an autoregression contracts, and its small sets.

use std::sync::Arc;

use surestep_linalg::Error::{Inaccurate, NotPositiveDefinite};
use surestep_linalg::{
    Cholesky, MatRef, Matrix, frobenius_norm, identity, product, scaled, spectral_norm,
};

use super::overlap::{overlap, rough_ln_overlap};
use super::quadratic::Quadratic;
use super::{Covariance, Transition};
use crate::{Error, LogNumber, SmallSet};

/// What the certificates of one autoregression share.
#[derive(Debug)]
pub(super) struct Geometry {
    pub quadratic: Arc<Quadratic>,
    /// Pairs `(m, ln g)`, where the whitened mean after `m` steps has length at most `g·‖x‖_S`.
    /// Each further step multiplies `g` by at most `ϱ`.
    pub gains: Vec<(f64, f64)>,
}

impl Geometry {
    pub fn new(
        transition: &Transition,
        noise: &Covariance,
        spectral_radius: f64,
    ) -> Result<Self, Error> {
        let (metric, rate) = contracting_metric(transition.matrix.as_ref(), spectral_radius)?;
        let root = Cholesky::new(metric.as_ref())?;
        let dimension = metric.nrows();
        let last_single_step = if dimension <= 64 { 64.0 } else { 1.0 };
        let mut power = transition.clone();
        let mut steps = 1.0;
        let mut gains = Vec::new();
        while steps < 1e18 {
            if let Some(noise) = Covariance::new(power.covariance.as_ref())?.density() {
                let mut whitened = power.matrix.clone();
                noise.solve_factor_in_place(whitened.as_mut());
                // A power that has all but vanished is mostly rounding, so the gain has a floor.
                gains.push((steps, norm_from(whitened, &root)?.max(1e-140).ln()));
            }
            if frobenius_norm(power.matrix.as_ref()) < 1e-60
                && (!gains.is_empty() || steps > dimension as f64)
            {
                break;
            }
            (power, steps) = if steps < last_single_step {
                (power.then(transition), steps + 1.0)
            } else {
                (power.then(&power), 2.0 * steps)
            };
        }
        if gains.is_empty() {
            return Err(Error::DegenerateNoise);
        }
        let quadratic = Arc::new(Quadratic::new(metric.as_ref(), noise, rate, 0.0)?);
        Ok(Self { quadratic, gains })
    }

    /// `ln(1/ϱ)`, or a large number for `ϱ = 0`.
    fn decay(&self) -> f64 {
        -self.quadratic.rate.max(1e-300).ln()
    }

    /// The bound on the whitened mean after `steps` steps; infinite while the law has no density.
    fn radius(&self, extent: LogNumber, steps: f64) -> f64 {
        let known = self.gains[..self.gains.partition_point(|gain| gain.0 <= steps)].last();
        known.map_or(f64::INFINITY, |(from, ln_gain)| {
            (extent.ln() + ln_gain - (steps - from) * self.decay()).exp()
        })
    }

    /// The fewest steps after which the radius is at most `exp(ln_radius)`.
    fn steps_for(&self, extent: LogNumber, ln_radius: f64) -> f64 {
        let steps = |(from, ln_gain): &(f64, f64)| {
            from + ((extent.ln() + ln_gain - ln_radius) / self.decay())
                .ceil()
                .max(0.0)
        };
        self.gains.iter().map(steps).fold(f64::INFINITY, f64::min)
    }

    pub fn small_set(&self, extent: LogNumber, steps: f64) -> SmallSet {
        let minorisation = overlap(
            self.quadratic.dimension(),
            self.radius(extent, steps),
            f64::INFINITY,
        );
        SmallSet {
            steps: steps.into(),
            minorisation,
        }
    }

    /// The small set with about the least `m/ε`.
    pub fn best_small_set(&self, extent: LogNumber) -> SmallSet {
        let cost = |steps: f64| match self.radius(extent, steps) {
            radius @ ..1e100 => steps.ln() - rough_ln_overlap(self.quadratic.dimension(), radius),
            _ => f64::INFINITY,
        };
        // A huge m is rounded, so it is raised a little to be sure that it reaches the radius.
        let radii = (-30..6).map(|half_octave| {
            self.steps_for(extent, f64::from(half_octave) * 0.35) * (1.0 + 1e-14)
        });
        let candidates = radii
            .map(f64::floor)
            .chain([self.gains[0].0])
            .map(|steps| (cost(steps), steps));
        let best = candidates
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .map_or(1.0, |best| best.1);
        self.small_set(extent, best)
    }
}

/// The norm of `matrix` from `‖·‖_S` to the Euclidean one, where `S = L·Lᵀ`.
fn norm_from(mut matrix: Matrix, metric: &Cholesky) -> Result<f64, Error> {
    metric.solve_factor_in_place(matrix.as_mut().transpose_mut());
    Ok(spectral_norm(matrix.as_ref())?)
}

/// An `S` of norm 1 and a `ϱ < 1` with `FᵀSF ⪯ ϱ²S`.
fn contracting_metric(matrix: MatRef<'_, f64>, radius: f64) -> Result<(Matrix, f64), Error> {
    let dimension = matrix.nrows();
    let plain = identity(dimension);
    // A rate close to the spectral radius of a long shift, as in a companion form, needs a badly conditioned S.
    let target = radius.midpoint(1.0).max(1.0 - 1.0 / dimension as f64);
    let norm = spectral_norm(matrix)?;
    if norm <= target {
        return Ok((plain, norm));
    }
    let adjoint = Transition {
        matrix: scaled(target.recip(), matrix.transpose()),
        covariance: plain,
    };
    let metric = adjoint.limit().ok_or(NotPositiveDefinite)?;
    let metric = scaled(spectral_norm(metric.as_ref())?.recip(), metric.as_ref());
    let root = Cholesky::new(metric.as_ref())?;
    match norm_from(product(root.factor().transpose(), matrix), &root)? {
        rate @ ..1.0 => Ok((metric, rate)),
        rate => Err(Inaccurate(rate - target).into()),
    }
}
