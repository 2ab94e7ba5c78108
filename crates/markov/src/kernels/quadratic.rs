//! The drift of `V = exp(1 + s·xᵀSx)` under `X′ = f(X) + ξ`, with Gaussian `ξ` and `‖f(x)‖_S ≤ ϱ‖x‖_S + L`.

use std::sync::Arc;

use surestep_linalg::{Cholesky, MatRef, Matrix, apply, dot, product, symmetric_eigenvalues};

use super::Covariance;
use super::overlap::overlap;
use crate::certificate::OneStep;
use crate::parameter::within;
use crate::{Basis, Certificate, Drift, Ergodicity, Error, LogNumber, NormBound, SmallSet};

#[derive(Debug)]
pub(super) struct Quadratic {
    /// `S`.
    pub metric: Matrix,
    least_metric_eigenvalue: f64,
    /// The eigenvalues of `SΣ`, ascending. The last is `σ²`.
    noise_spectrum: Vec<f64>,
    /// `ϱ`.
    pub rate: f64,
    /// `L`.
    pub offset: f64,
}

/// The free parameters of the drift.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    /// `s`.
    pub scale: f64,
    /// `c`.
    pub rate: f64,
    /// `(1 + η)·ϱ²`, from Young's inequality.
    pub squared_rate: f64,
}

impl Quadratic {
    pub fn new(
        metric: MatRef<'_, f64>,
        noise: &Covariance,
        rate: f64,
        offset: f64,
    ) -> Result<Self, Error> {
        let root = Cholesky::new(metric)?;
        let scaled = product(root.factor().transpose(), noise.root().as_ref());
        Ok(Self {
            metric: metric.to_owned(),
            least_metric_eigenvalue: symmetric_eigenvalues(metric)?[0],
            noise_spectrum: symmetric_eigenvalues(
                product(scaled.as_ref(), scaled.transpose()).as_ref(),
            )?,
            rate,
            offset,
        })
    }

    pub fn dimension(&self) -> usize {
        self.noise_spectrum.len()
    }

    fn largest_variance(&self) -> f64 {
        self.noise_spectrum[self.dimension() - 1]
    }

    /// The largest `‖Σ^(−1/2)·x‖` with `‖x‖_S = 1`, if the noise is regular.
    pub fn whitening(&self) -> f64 {
        self.noise_spectrum[0].sqrt().recip()
    }

    fn scale_limit(&self, squared_rate: f64) -> f64 {
        (1.0 - squared_rate) / (2.0 * self.largest_variance())
    }

    /// `1 − 2sσ²`.
    fn room(&self, scale: f64) -> f64 {
        1.0 - 2.0 * scale * self.largest_variance()
    }

    /// The parameters at these shares of their ranges. `young` is not used if `L = 0`.
    pub fn choose(&self, rate: f64, scale: f64, young: f64) -> Choice {
        let least = self.rate * self.rate;
        let squared_rate = if self.offset == 0.0 {
            least
        } else {
            least + young * (1.0 - least)
        };
        let scale = scale * self.scale_limit(squared_rate);
        Choice {
            scale,
            rate: rate * (1.0 - squared_rate / self.room(scale)),
            squared_rate,
        }
    }

    /// From `ln PV ≤ 1 + ln D + q·(W − 1)`.
    fn drift(&self, choice: Choice) -> Result<Drift, Error> {
        let squared_rate = choice.squared_rate;
        let largest_scale = self.scale_limit(squared_rate);
        let scale = within("the scale s of W", choice.scale, 0.0, largest_scale, "()")?;
        let slope = squared_rate / self.room(scale);
        let rate = within("the drift rate c", choice.rate, 0.0, 1.0 - slope, "()")?;
        let mut ln_factor: f64 = self
            .noise_spectrum
            .iter()
            .map(|variance| -0.5 * (-2.0 * scale * variance).ln_1p())
            .sum();
        if self.offset > 0.0 {
            ln_factor +=
                scale * self.offset.powi(2) * slope / (squared_rate - self.rate * self.rate);
        }
        let level = (1.0 - slope + ln_factor) / (1.0 - slope - rate);
        let bound = LogNumber::from_ln(1.0 + ln_factor + slope * (level - 1.0));
        Ok(Drift::new(rate, bound, 1.0, level)?)
    }

    /// The one-step minorisation of `{W ≤ level}`, where the whitened mean has length at most
    /// `gain·‖x‖_S + shift`.
    pub fn one_step(&self, scale: f64, level: LogNumber, (gain, shift): (f64, f64)) -> OneStep {
        let extent = extent(scale, level);
        let radius = (gain * extent).value() + shift;
        let inscribed = extent.value() / self.largest_variance().sqrt();
        OneStep {
            minorisation: overlap(self.dimension(), radius, f64::INFINITY),
            returning: overlap(self.dimension(), radius, inscribed),
        }
    }

    /// The certificate, with M1 if `one_step` gives the `(gain, shift)` of [`Quadratic::one_step`].
    pub fn certificate(
        self: &Arc<Self>,
        basis: Basis,
        choice: Choice,
        small_sets: impl Fn(LogNumber) -> SmallSet + Send + Sync + 'static,
        one_step: Option<(f64, f64)>,
    ) -> Result<Certificate<Vec<f64>>, Error> {
        let scale = choice.scale;
        let this = Arc::clone(self);
        let mut ergodicity = Ergodicity::by_harris(basis, self.drift(choice)?, small_sets)?;
        ergodicity.parameters.push(("s", scale));
        let radius = (scale * self.least_metric_eigenvalue).sqrt().recip();
        ergodicity.norm_bound = radius.is_finite().then_some(NormBound {
            scale: radius,
            power: 0.5,
        });
        if let Some(mean) = one_step {
            let this = Arc::clone(self);
            ergodicity.one_step = Some(Arc::new(move |level| this.one_step(scale, level, mean)));
        }
        Ok(Certificate::new(ergodicity, move |x: &Vec<f64>| {
            1.0 + scale * dot(x, &apply(this.metric.as_ref(), x))
        }))
    }
}

/// The largest `‖x‖_S` on `{W ≤ level}`.
pub(super) fn extent(scale: f64, level: LogNumber) -> LogNumber {
    (level.saturating_sub(LogNumber::ONE) / scale).sqrt()
}
