//! Importance sampling for LMS on a Gaussian autoregression.
//!
//! With AR(0.9) input the mean square is carried by long bursts of ten standard deviations, which
//! no number of plain particles meets. Multiplying the law by `exp(θ·Σx²/2)` subtracts `θ` from the
//! inverse spectrum. That is again an autoregression of the same order, and up to terms at the two
//! ends of the path, which leave the growth rate alone, each of its samples has the weight
//! `(σ̃/σ)·exp(−θx²/2)`.

use std::f64::consts::PI;

use surestep_linalg::dot;

use surestep_sa::Error;
use surestep_sa::Source;
use surestep_sa::check::check_range;
use surestep_sa::source::GaussianSignal;

const FREQUENCIES: usize = 4096;
const MAX_ROTATIONS: usize = 1_000_000;

#[derive(Clone)]
pub(super) struct Tilt {
    pub source: Source,
    theta: f64,
    ln_scale: f64,
}

impl Tilt {
    pub fn new(source: &Source, share: f64) -> Result<Self, Error> {
        let name = "the tilt";
        let unsuited = |expected| Error::OutOfRange {
            name,
            expected,
            value: share,
        };
        let Source::Signal(signal) = source else {
            return Err(unsuited("used on a Gaussian signal only"));
        };
        check_range(name, share, "between 0 and 1", (0.0..1.0).contains(&share))?;
        let filter: Vec<f64> = [1.0]
            .into_iter()
            .chain(signal.ar().iter().map(|a| -a))
            .collect();
        let lag = |k: usize| dot(&filter[k..], &filter[..filter.len() - k]) / signal.variance();
        let mut inverse_spectrum: Vec<f64> = (0..filter.len()).map(lag).collect();
        let at = |frequency: f64| {
            let terms = inverse_spectrum
                .iter()
                .zip(0..)
                .map(|(c, k)| c * (f64::from(k) * frequency).cos());
            2.0 * terms.sum::<f64>() - inverse_spectrum[0]
        };
        let grid = (0..=FREQUENCIES).map(|k| at(PI * k as f64 / FREQUENCIES as f64));
        let theta = share * grid.fold(f64::INFINITY, f64::min);
        inverse_spectrum[0] -= theta;
        let factor = spectral_factor(inverse_spectrum).ok_or_else(|| unsuited("further from 1"))?;
        let (ar, variance) = (
            factor[1..].iter().map(|b| -b / factor[0]).collect(),
            factor[0].recip(),
        );
        Ok(Self {
            source: GaussianSignal::new(ar, variance, signal.taps(), None, signal.epsilon())?
                .into(),
            theta,
            ln_scale: 0.5 * (variance / signal.variance()).ln(),
        })
    }

    #[inline]
    pub fn ln_weight(&self, sample: f64) -> f64 {
        self.ln_scale - 0.5 * self.theta * sample * sample
    }
}

/// Schur's algorithm: `s·(1, b_1, …)` such that `s·|1 + Σ b_k·z^k|²` has these Fourier coefficients.
fn spectral_factor(mut factor: Vec<f64>) -> Option<Vec<f64>> {
    let mut rest = factor.clone();
    for _ in 0..MAX_ROTATIONS {
        rest[0] = 0.0;
        rest.rotate_left(1);
        let reflection = rest[0] / factor[0];
        if factor[0] <= 0.0 || reflection.abs() >= 1.0 {
            return None;
        }
        if rest.iter().all(|entry| entry.abs() <= 1e-12 * factor[0]) {
            return Some(factor);
        }
        for (u, v) in factor.iter_mut().zip(&mut rest) {
            (*u, *v) = (*u - reflection * *v, *v - reflection * *u);
        }
    }
    None
}
