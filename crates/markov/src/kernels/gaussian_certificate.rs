//! The certificate of a Gaussian autoregression.

use std::sync::Arc;

use surestep_linalg::MatRef;

use super::geometry::Geometry;
use super::quadratic::{Choice, extent};
use crate::certificate::unpack_shares;
use crate::parameter::positive;
use crate::{
    Basis, Certificate, DriftFamily, Ergodicity, Error, GaussianAutoregression, LogNumber, SmallSet,
};

impl GaussianAutoregression {
    fn geometry(&self) -> Result<&Arc<Geometry>, Error> {
        self.geometry
            .get_or_init(|| {
                Geometry::new(&self.transition, &self.noise, self.spectral_radius()).map(Arc::new)
            })
            .as_ref()
            .map_err(Clone::clone)
    }

    /// The matrix `S` of the certificates, which has norm 1, and the `ϱ < 1` with `FᵀSF ⪯ ϱ²S`.
    ///
    /// # Errors
    /// As [`certificate`](Self::certificate).
    pub fn metric(&self) -> Result<(MatRef<'_, f64>, f64), Error> {
        let quadratic = &self.geometry()?.quadratic;
        Ok((quadratic.metric.as_ref(), quadratic.rate))
    }

    /// The certificate with `V = exp(1 + s·xᵀSx)` for `s = scale`, `δ = 1` and `c = rate`.
    ///
    /// With `σ² = λ_max(SΣ)`, it needs `s < (1 − ϱ²)/(2σ²)` and `c < 1 − ϱ²/(1 − 2sσ²)`. Each small set
    /// has the `m` that minimises `m/ε`, which grows like `ln R`. M1 holds if `Σ` is regular.
    ///
    /// # Errors
    /// A parameter is past its limit, which the error gives, or the noise misses a direction for ever.
    pub fn certificate(&self, scale: f64, rate: f64) -> Result<Certificate<Vec<f64>>, Error> {
        let squared_rate = self.geometry()?.quadratic.rate.powi(2);
        self.certify(Choice {
            scale,
            rate,
            squared_rate,
        })
    }

    /// The certificate with the default shares.
    ///
    /// # Errors
    /// As [`certificate`](Self::certificate).
    pub fn default_certificate(&self) -> Result<Certificate<Vec<f64>>, Error> {
        self.certify_shares(&self.default_shares())
    }

    /// The minorisation of `{1 + scale·xᵀSx ≤ level}` in a given number of steps.
    ///
    /// # Errors
    /// As [`certificate`](Self::certificate).
    pub fn small_set(&self, scale: f64, level: LogNumber, steps: u64) -> Result<SmallSet, Error> {
        Ok(self.geometry()?.small_set(
            extent(positive("the scale s of W", scale)?, level),
            steps as f64,
        ))
    }

    fn certify_shares(&self, shares: &[f64]) -> Result<Certificate<Vec<f64>>, Error> {
        let [rate, scale] = unpack_shares(shares)?;
        self.certify(self.geometry()?.quadratic.choose(rate, scale, 0.0))
    }

    fn certify(&self, choice: Choice) -> Result<Certificate<Vec<f64>>, Error> {
        let geometry = self.geometry()?;
        let (first, ln_gain) = geometry.gains[0];
        let shared = Arc::clone(geometry);
        let small_sets = move |level| shared.best_small_set(extent(choice.scale, level));
        geometry.quadratic.certificate(
            Basis::Proved,
            choice,
            small_sets,
            (first == 1.0).then(|| (ln_gain.exp(), 0.0)),
        )
    }
}

impl DriftFamily for GaussianAutoregression {
    fn default_shares(&self) -> Vec<f64> {
        vec![0.5, 0.25]
    }

    fn ergodicity(&self, shares: &[f64]) -> Result<Ergodicity, Error> {
        self.certify_shares(shares)
            .map(Certificate::into_ergodicity)
    }
}
