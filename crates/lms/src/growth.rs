//! The paper's assumptions for a filter on a Gaussian signal.
//!
//! LMS grows as the square of the state, which is too fast for A1. NLMS is bounded.

use std::sync::{Arc, OnceLock};

use surestep_linalg::{Matrix, norm};
use surestep_markov::{DriftFamily, Ergodicity, Error, GaussianAutoregression};
use surestep_sa::regularity::{Envelope, Growth, Regularity};
use surestep_sa::source::{Autoregression, SignalModel};

/// The chain of the samples that one step reads. A simulation never asks for it, and for a long
/// filter it is dear, so it is built on demand.
#[derive(Debug)]
struct Samples {
    input: Autoregression,
    /// The samples in the state.
    count: usize,
    /// Whether the noise on the desired output follows them.
    noisy: bool,
    kernel: OnceLock<Result<GaussianAutoregression, Error>>,
}

impl Samples {
    fn kernel(&self) -> Result<&GaussianAutoregression, Error> {
        let build = || {
            let size = self.count + usize::from(self.noisy);
            let transition = Matrix::from_fn(size, size, |i, j| match i {
                0 => self.input.coefficients().get(j).copied().unwrap_or(0.0),
                _ => f64::from(i == j + 1 && i < self.count),
            });
            let mut noise =
                Matrix::from_fn(size, size, |i, j| f64::from(i == j && i == self.count));
            noise[(0, 0)] = self.input.variance();
            GaussianAutoregression::new(transition.as_ref(), noise.as_ref())
        };
        self.kernel
            .get_or_init(build)
            .as_ref()
            .map_err(Clone::clone)
    }
}

impl DriftFamily for Samples {
    fn default_shares(&self) -> Vec<f64> {
        self.kernel()
            .map_or(Vec::new(), DriftFamily::default_shares)
    }

    fn ergodicity(&self, shares: &[f64]) -> Result<Ergodicity, Error> {
        self.kernel()?.ergodicity(shares)
    }
}

/// What is known of the assumptions. They do not cover a response that drifts, and nothing is derived
/// for a channel.
pub(crate) fn regularity(signal: &SignalModel) -> Option<Regularity> {
    let desired = signal.desired();
    let input = signal
        .autoregression()
        .filter(|_| desired.drift_variance == 0.0)?;
    // The desired output is at most this many times the norm of the state.
    let gain = norm(&desired.response).hypot(desired.noise_variance.sqrt());
    let noisy = desired.noise_variance > 0.0;
    let envelope = |scale, power| Envelope { scale, power };
    let (matrix, vector) = match signal.epsilon() {
        None => (envelope(1.0, 2.0), envelope(gain, 2.0)),
        // Then b̄ = Ā·response, and Ā has a norm of at most 1.
        Some(_) if !noisy && signal.exact_weights().is_some() => {
            (envelope(1.0, 0.0), envelope(gain, 0.0))
        }
        // ‖u‖/(ε + ‖u‖²) is at most 1/(2√ε). With ε = 0 it has no bound, and A3 fails.
        Some(epsilon) => (
            envelope(1.0, 0.0),
            envelope(0.5 * gain / epsilon.sqrt(), 1.0),
        ),
    };
    let samples = Samples {
        input: input.clone(),
        count: signal.memory(),
        noisy,
        kernel: OnceLock::new(),
    };
    Some(Regularity::new(
        Arc::new(samples),
        Growth::Entries { matrix, vector },
    ))
}
