//! The nonlinear autoregression.

use std::fmt;
use std::sync::Arc;

use surestep_linalg::{MatRef, Matrix, identity};

use super::covariance::{Covariance, replace_with};
use super::quadratic::{Choice, Quadratic};
use crate::certificate::unpack_shares;
use crate::parameter::{at_least, within};
use crate::{Basis, Certificate, DriftFamily, Ergodicity, Error, Kernel, LogNumber, Rng, SmallSet};

/// The caller's bound `‖f(x)‖_S ≤ ϱ·‖x‖_S + L` on the map of a [`NonlinearAutoregression`].
#[derive(Clone, Debug)]
pub struct Contraction {
    /// `ϱ`, in `[0, 1)`.
    pub rate: f64,
    /// `L ≥ 0`.
    pub offset: f64,
    /// A positive definite `S`, or none for the Euclidean norm.
    pub metric: Option<Matrix>,
}

/// The chain `X′ = f(X) + ξ` with `ξ ~ N(0, Σ)`.
///
/// No program can check a [`Contraction`] at every point, so its certificates are
/// [`Basis::Assumed`]: they are proofs if that bound is true.
/// As a [`DriftFamily`], its shares choose `c`, `s` and the `η` of Young's inequality.
#[derive(Clone)]
pub struct NonlinearAutoregression<F> {
    map: F,
    noise: Covariance,
    quadratic: Arc<Quadratic>,
}

impl<F: Fn(&[f64], &mut [f64]) + Send + Sync> NonlinearAutoregression<F> {
    /// The chain in which `map(x, out)` writes `f(x)` to `out`, and `Σ = covariance`.
    ///
    /// # Errors
    /// `Σ` is no covariance, or `contraction` is out of range.
    pub fn new(
        map: F,
        covariance: MatRef<'_, f64>,
        contraction: Contraction,
    ) -> Result<Self, Error> {
        let dimension = covariance.nrows();
        let noise = Covariance::checked(covariance, dimension)?;
        let rate = within("the contraction rate ϱ", contraction.rate, 0.0, 1.0, "[)")?;
        let offset = at_least("the contraction offset L", contraction.offset, 0.0)?;
        let metric = contraction.metric.unwrap_or_else(|| identity(dimension));
        let metric = Covariance::checked(metric.as_ref(), dimension)?.matrix;
        let quadratic = Arc::new(Quadratic::new(metric.as_ref(), &noise, rate, offset)?);
        Ok(Self {
            map,
            noise,
            quadratic,
        })
    }

    /// The number of entries of a state.
    pub fn dimension(&self) -> usize {
        self.quadratic.dimension()
    }

    /// The certificate with `V = exp(1 + s·xᵀSx)` and `δ = 1`, at these [shares](DriftFamily).
    /// Its small sets take one step, so M1 holds too.
    ///
    /// # Errors
    /// `Σ` is singular, or a share is out of range.
    pub fn certificate(&self, shares: &[f64]) -> Result<Certificate<Vec<f64>>, Error> {
        let [rate, scale, young] = unpack_shares(shares)?;
        self.noise.density().ok_or(Error::DegenerateNoise)?;
        let quadratic = Arc::clone(&self.quadratic);
        let choice @ Choice { scale, .. } = quadratic.choose(rate, scale, young);
        let mean = (
            quadratic.whitening() * quadratic.rate,
            quadratic.whitening() * quadratic.offset,
        );
        let small_sets = move |level| SmallSet {
            steps: LogNumber::ONE,
            minorisation: quadratic.one_step(scale, level, mean).minorisation,
        };
        self.quadratic
            .certificate(Basis::Assumed, choice, small_sets, Some(mean))
    }
}

impl<F: Fn(&[f64], &mut [f64]) + Send + Sync> Kernel for NonlinearAutoregression<F> {
    type State = Vec<f64>;

    fn step(&self, state: &mut Vec<f64>, rng: &mut Rng) {
        replace_with(state, &self.map);
        self.noise.add_noise(state, rng);
    }
}

impl<F: Fn(&[f64], &mut [f64]) + Send + Sync> DriftFamily for NonlinearAutoregression<F> {
    fn default_shares(&self) -> Vec<f64> {
        vec![0.5, 0.25, 0.25]
    }

    fn ergodicity(&self, shares: &[f64]) -> Result<Ergodicity, Error> {
        self.certificate(shares).map(Certificate::into_ergodicity)
    }
}

impl<F> fmt::Debug for NonlinearAutoregression<F> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("NonlinearAutoregression");
        fields
            .field("covariance", &self.noise.matrix)
            .finish_non_exhaustive()
    }
}
