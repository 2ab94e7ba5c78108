//! The distance of a Gaussian autoregression from its stationary law, and its mixing time.

use surestep_linalg::{
    Cholesky, Complex, MatRef, Matrix, apply, dot, identity, multiply_into, product, scaled,
    symmetric_eigen,
};

use super::contour::excess_mass;
use super::gaussian::check_state;
use crate::kernels::Covariance;
use crate::parameter::{at_least, within};
use crate::{Error, GaussianAutoregression, LogNumber};

/// A share of the mass with a logarithm below this is lost to rounding.
const NEGLIGIBLE: f64 = -40.0;

impl GaussianAutoregression {
    /// The total variation distance between the law after `steps` steps from `start` and `π`.
    ///
    /// It is exact but for rounding, which is about 1e-15 and grows near a unit root: it is 1e-9
    /// where `F` is within 1e-9 of one.
    ///
    /// # Errors
    /// `start` is no state of the chain, or the noise misses a direction for ever.
    pub fn total_variation(&self, start: &[f64], steps: u64) -> Result<f64, Error> {
        let flat = Matrix::zeros(self.dimension(), self.dimension());
        Ok(self.weighted_distance(flat.as_ref(), start, steps)?.value() / 2.0)
    }

    /// The distance `‖Pⁿ(start, ·) − π‖_V` of (6) for `n = steps`, with the `V` of the
    /// [`certificate`](Self::certificate) at this `scale`. Its rounding is that of
    /// [`total_variation`](Self::total_variation), times `π(V)`.
    ///
    /// # Errors
    /// As `total_variation`, or `scale` is negative or so large that `π(V)` is infinite.
    pub fn v_distance(&self, scale: f64, start: &[f64], steps: u64) -> Result<LogNumber, Error> {
        let scale = at_least("the scale s of W", scale, 0.0)?;
        let tilt = scaled(2.0 * scale, self.metric()?.0);
        Ok(LogNumber::E * self.weighted_distance(tilt.as_ref(), start, steps)?)
    }

    /// The fewest steps from `start` after which [`total_variation`](Self::total_variation) is within
    /// `tolerance`. On an unbounded space no time serves every start.
    ///
    /// # Errors
    /// As `total_variation`, or `tolerance` is not in `[1e-10, 1)` or is too near the rounding.
    pub fn mixing_time(&self, start: &[f64], tolerance: f64) -> Result<u64, Error> {
        let name = "the tolerance of a mixing time";
        let rounding = self.total_variation(start, u64::MAX)?;
        within(name, tolerance, (100.0 * rounding).max(1e-10), 1.0, "[)")?;
        // The distance never grows, and is 1 at the start.
        let mut unmixed = 0;
        let mut mixed = 1_u64;
        while self.total_variation(start, mixed)? > tolerance {
            let steps = mixed as f64;
            let longer = mixed.checked_mul(2);
            unmixed = mixed;
            mixed = longer.ok_or(Error::TooSlow { steps })?;
        }
        while mixed - unmixed > 1 {
            let middle = unmixed.midpoint(mixed);
            if self.total_variation(start, middle)? > tolerance {
                unmixed = middle;
            } else {
                mixed = middle;
            }
        }
        Ok(mixed)
    }

    /// `∫ exp(xᵀ·tilt·x/2)·|Pⁿ(start, dx) − π(dx)|`.
    fn weighted_distance(
        &self,
        tilt: MatRef<'_, f64>,
        start: &[f64],
        steps: u64,
    ) -> Result<LogNumber, Error> {
        check_state(start, self.dimension())?;
        let limit = Covariance::new(self.stationary_covariance())?;
        limit.density().ok_or(Error::DegenerateNoise)?;
        let limit = Tilted::new(vec![0.0; start.len()], &limit, tilt)?;
        let (power, covariance) = self.after(steps);
        let covariance = Covariance::new(covariance.as_ref())?;
        let now = Tilted::new(apply(power.as_ref(), start), &covariance, tilt)?;
        let excess = match covariance.density() {
            Some(_) => now.excess_over(&limit)?,
            None => 1.0,
        };
        // |f − g| = 2·(f − g)⁺ − f + g, arranged so that an overflowing mass is never subtracted.
        Ok(match 2.0 * excess - 1.0 {
            share @ 0.0.. => limit.mass + now.mass * share,
            share => limit.mass.saturating_sub(now.mass * -share),
        })
    }
}

/// A Gaussian law times `exp(xᵀ·tilt·x/2)`, which is `mass·N(mean, covariance)`.
struct Tilted {
    mass: LogNumber,
    mean: Vec<f64>,
    covariance: Matrix,
}

impl Tilted {
    fn new(
        mut mean: Vec<f64>,
        covariance: &Covariance,
        tilt: MatRef<'_, f64>,
    ) -> Result<Self, Error> {
        let mut root = covariance.root();
        let mut room = identity(mean.len());
        let pulled = product(tilt, root.as_ref());
        multiply_into(room.as_mut(), true, root.transpose(), pulled.as_ref(), -1.0);
        let room = Cholesky::new(room.as_ref())?;
        room.solve_factor_in_place(root.as_mut().transpose_mut());
        let covariance = product(root.as_ref(), root.transpose());
        let slope = apply(tilt, &mean);
        let shift = apply(covariance.as_ref(), &slope);
        mean.iter_mut().zip(shift).for_each(|(x, by)| *x += by);
        Ok(Self {
            mass: LogNumber::from_ln(0.5 * (dot(&slope, &mean) - room.ln_determinant())),
            mean,
            covariance,
        })
    }

    /// `∫(f − g)⁺/∫f`, where `f` is this measure and `g` a wider one with the mean 0.
    fn excess_over(&self, wider: &Self) -> Result<f64, Error> {
        let metric = Cholesky::new(wider.covariance.as_ref())?;
        let (variances, mut axes) =
            symmetric_eigen(metric.whiten(self.covariance.as_ref()).as_ref())?;
        axes = metric.solve_matrix(product(metric.factor(), axes.as_ref()).as_ref());
        let means = apply(axes.transpose(), &self.mean);
        let ln_ratio = (self.mass / wider.mass).ln();
        // On these axes g is standard, and ∫f^(1+z)·g^(−z) is a product of Gaussian integrals.
        let ln_transform = |z: Complex| {
            let factor = |(variance, mean): (&f64, &f64)| {
                let variance = variance.clamp(f64::MIN_POSITIVE, 1.0);
                let width = 1.0 + z * (1.0 - variance);
                (z * (1.0 + z) / width * (mean * mean) - z * variance.ln() - width.ln()) * 0.5
            };
            z * ln_ratio + variances.iter().zip(&means).map(factor).sum::<Complex>()
        };
        // This bounds the share that f and g have in common. It is NaN where a mean overflows.
        let common = ln_transform(Complex::from(-0.5)).re;
        if common.is_nan() || common < NEGLIGIBLE {
            return Ok(1.0);
        }
        // Each z > 0 gives an upper bound, and the saddle point about the least.
        let ln_bound = |z: f64| ln_transform(Complex::from(z)).re - z.ln_1p();
        let height = |z: f64| ln_bound(z) - z.ln();
        let scan = (-300..=500).map(|tenths| (0.1 * f64::from(tenths)).exp());
        let saddle = (scan.map(|z| (height(z), z)))
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .map_or(1.0, |least| least.1);
        Ok(if ln_bound(saddle) < NEGLIGIBLE {
            0.0
        } else {
            excess_mass(ln_transform, saddle)
        })
    }
}
