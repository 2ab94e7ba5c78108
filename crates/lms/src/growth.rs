//! The paper's assumptions for a filter on a Gaussian signal.
//!
//! LMS grows as the square of the state, which is too fast for A1. NLMS is bounded.

use std::sync::{Arc, OnceLock};

use surestep_linalg::{Matrix, norm};
use surestep_markov::{
    CertificateError, DriftFamily, Ergodicity, GaussianAutoregression, KernelError,
};

use surestep_sa::regularity::{Envelope, Growth, Regularity};
use surestep_sa::source::GaussianSignal;

/// The chain of the samples that one step reads. A simulation never asks for it, and for a long
/// filter it is dear, so it is built on demand.
#[derive(Debug)]
struct Samples {
    signal: Arc<GaussianSignal>,
    kernel: OnceLock<Result<GaussianAutoregression, CertificateError>>,
}

impl Samples {
    /// The state is the signal's memory, then a predictor's one more sample or a system's noise.
    fn kernel(&self) -> Result<&GaussianAutoregression, CertificateError> {
        let build = || {
            let (signal, memory) = (&self.signal, self.signal.memory());
            let samples = memory + usize::from(signal.system().is_none());
            let transition = Matrix::from_fn(memory + 1, memory + 1, |i, j| match i {
                0 => signal.ar().get(j).copied().unwrap_or(0.0),
                _ => f64::from(i == j + 1 && i < samples),
            });
            let mut noise = Matrix::from_fn(memory + 1, memory + 1, |i, j| {
                f64::from(i == j && i == samples)
            });
            noise[(0, 0)] = signal.variance();
            GaussianAutoregression::new(transition.as_ref(), noise.as_ref()).map_err(|error| {
                match error {
                    KernelError::Parameter(error) => error.into(),
                    KernelError::Matrix(error) => error.into(),
                    _ => CertificateError::DegenerateNoise,
                }
            })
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

    fn ergodicity(&self, shares: &[f64]) -> Result<Ergodicity, CertificateError> {
        self.kernel()?.ergodicity(shares)
    }
}

pub(super) fn regularity(signal: Arc<GaussianSignal>) -> Regularity {
    // The desired output is at most this many times the norm of the state.
    let gain = signal.system().map_or(1.0, |system| {
        norm(&system.response).hypot(system.noise_variance.sqrt())
    });
    let envelope = |scale, power| Envelope { scale, power };
    let (matrix, vector) = match signal.epsilon() {
        None => (envelope(1.0, 2.0), envelope(gain, 2.0)),
        // Then b̄ = Ā·response, and Ā has a norm of at most 1.
        Some(_) if is_exactly_learnable(&signal) => (envelope(1.0, 0.0), envelope(gain, 0.0)),
        // ‖u‖/(ε + ‖u‖²) is at most 1/(2√ε). With ε = 0 it has no bound, and A3 fails.
        Some(epsilon) => (
            envelope(1.0, 0.0),
            envelope(0.5 * gain / epsilon.sqrt(), 1.0),
        ),
    };
    Regularity::new(
        Arc::new(Samples {
            signal,
            kernel: OnceLock::new(),
        }),
        Growth::Entries { matrix, vector },
    )
}

/// Whether the desired output is a linear function of the filter's own input.
fn is_exactly_learnable(signal: &GaussianSignal) -> bool {
    signal.system().is_some_and(|system| {
        let mut beyond = system.response.iter().skip(signal.taps());
        system.noise_variance == 0.0 && beyond.all(|&weight| weight == 0.0)
    })
}
