//! Berbee's coupling and the β-mixing coefficients of a Gaussian autoregression.

use std::sync::Arc;

use surestep_linalg::{
    Cholesky, Complex, MatRef, Matrix, apply, check_finite, check_size, column, column_mut,
    difference, dot, product, singular_values,
};

use super::berbee::check_gap;
use super::contour::excess_mass;
use crate::kernels::{Covariance, Transition};
use crate::{BerbeeCoupling, Error, GaussianAutoregression, Rng, couple_maximally};

/// The exact [`BerbeeCoupling`] of a [`GaussianAutoregression`], by rejection between two densities.
#[derive(Clone, Debug)]
pub struct GaussianBerbee<'a> {
    kernel: &'a GaussianAutoregression,
    gap: u64,
    /// The transition over the gap, and the factor of its covariance.
    across: Arc<(Transition, Cholesky)>,
    laws: Arc<Laws>,
    stationary: bool,
}

/// The laws of `Z_k` and `Z_(k+m)`.
#[derive(Debug)]
struct Laws {
    mean: Vec<f64>,
    covariance: Covariance,
    later: Cholesky,
    /// The ratios of signal to noise, in amplitude, along the canonical directions of the pair.
    signals: Vec<f64>,
}

impl Laws {
    fn new(
        mean: Vec<f64>,
        covariance: MatRef<'_, f64>,
        (across, noise): &(Transition, Cholesky),
    ) -> Result<Self, Error> {
        let later = Cholesky::new(across.spread(covariance).as_ref())?;
        let covariance = Covariance::new(covariance)?;
        let mut signal = product(across.matrix.as_ref(), covariance.root().as_ref());
        noise.solve_factor_in_place(signal.as_mut());
        Ok(Self {
            mean,
            covariance,
            later,
            signals: singular_values(signal.as_ref())?,
        })
    }
}

impl<'a> GaussianBerbee<'a> {
    /// The coupling at time 0, for `Z_0 = start`, or for a stationary start if that is none.
    ///
    /// # Errors
    /// `start` is no state of the chain, or the gap is too short for the noise to reach every
    /// direction: an AR(k) needs `k` steps.
    pub fn new(
        kernel: &'a GaussianAutoregression,
        start: Option<&[f64]>,
        gap: u64,
    ) -> Result<Self, Error> {
        check_gap(gap)?;
        let transition = kernel.transition.power(gap);
        let dimension = kernel.dimension();
        let noise = Covariance::new(transition.covariance.as_ref())?.density();
        let across = Arc::new((transition, noise.ok_or(Error::GapTooShort(gap))?));
        let certain = Matrix::zeros(dimension, dimension);
        let (mean, covariance) = match start {
            Some(start) => (start.to_vec(), certain.as_ref()),
            None => (vec![0.0; dimension], kernel.stationary_covariance()),
        };
        check_state(&mean, dimension)?;
        let laws = Laws::new(mean, covariance, &across)?;
        Ok(Self {
            kernel,
            gap,
            across,
            laws: Arc::new(laws),
            stationary: start.is_none(),
        })
    }

    /// The log density at `later`, up to a constant, of a Gaussian with mean `F^m·from`.
    fn ln_density(&self, from: &[f64], covariance: &Cholesky, later: &[f64]) -> f64 {
        let mut residual = difference(&apply(self.across.0.matrix.as_ref(), from), later);
        covariance.solve_factor_in_place(column_mut(&mut residual));
        -0.5 * (dot(&residual, &residual) + covariance.ln_determinant())
    }
}

impl BerbeeCoupling for GaussianBerbee<'_> {
    type State = Vec<f64>;

    fn gap(&self) -> u64 {
        self.gap
    }

    fn advance(&mut self, steps: u64) -> Result<(), Error> {
        if self.stationary || steps == 0 {
            return Ok(());
        }
        let transition = if steps == self.gap {
            &self.across.0
        } else {
            &self.kernel.transition.power(steps)
        };
        let mean = apply(transition.matrix.as_ref(), &self.laws.mean);
        let covariance = transition.spread(self.laws.covariance.matrix.as_ref());
        let limit = self.kernel.stationary_covariance();
        let settled = |(i, mean): (usize, &f64)| {
            mean * mean <= 1e-30 * limit[(i, i)]
                && covariance[(i, i)] >= (1.0 - 1e-14) * limit[(i, i)]
        };
        self.stationary = mean.iter().enumerate().all(settled);
        self.laws = Arc::new(Laws::new(mean, covariance.as_ref(), &self.across)?);
        Ok(())
    }

    fn coefficient(&self) -> f64 {
        beta_coefficient(&self.laws.signals)
    }

    fn decouple(
        &self,
        earlier: &Vec<f64>,
        later: &Vec<f64>,
        rng: &mut Rng,
    ) -> Result<Vec<f64>, Error> {
        check_state(earlier, self.kernel.dimension())?;
        check_state(later, self.kernel.dimension())?;
        let Laws {
            mean, covariance, ..
        } = &*self.laws;
        // A certain state is independent of everything.
        if self.laws.signals[0] == 0.0 {
            return Ok(earlier.clone());
        }
        // By Bayes' rule, this is the density of the backward law with respect to the law of Z_k.
        let marginal = self.ln_density(mean, &self.laws.later, later);
        let ratio =
            |state: &Vec<f64>| (self.ln_density(state, &self.across.1, later) - marginal).exp();
        let sample = |rng: &mut Rng| {
            let mut state = mean.clone();
            covariance.add_noise(&mut state, rng);
            state
        };
        Ok(couple_maximally(earlier.clone(), ratio, sample, rng))
    }
}

pub(super) fn check_state(state: &[f64], dimension: usize) -> Result<(), Error> {
    check_size(state.len(), dimension)?;
    Ok(check_finite(column(state))?)
}

/// `β = E(1 − e^(−L))⁺`, where `L` is the logarithm of the joint density over the product one.
///
/// With canonical correlations `ϱ_i` and mutual information `I`, `L` has the transform
/// `M(z) = e^(zI)·Π(1 − ϱ_i²z²)^(−1/2)`.
fn beta_coefficient(signals: &[f64]) -> f64 {
    let correlations: Vec<f64> = signals
        .iter()
        .map(|signal| signal / signal.hypot(1.0))
        .collect();
    let information: f64 = signals
        .iter()
        .map(|signal| 0.5 * (signal * signal).ln_1p())
        .sum();
    let deviation = surestep_linalg::norm(&correlations);
    if deviation < 1e-280 {
        return 0.0;
    }
    let ln_transform = |z: Complex| {
        let ln_factor =
            |&correlation: &f64| (1.0 - z * correlation).ln() + (1.0 + z * correlation).ln();
        z * information - correlations.iter().map(ln_factor).sum::<Complex>() * 0.5
    };
    excess_mass(ln_transform, (2.0 * deviation).max(information).recip())
}
