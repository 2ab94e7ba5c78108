//! TD on a Gaussian state, described so that an analysis can choose the states itself.

use std::sync::Arc;

use surestep_markov::GaussianAutoregression;

use crate::TraceRule;

/// Writes every entry of `ψ(x)` for the state `x`.
pub type FeatureMap = dyn Fn(&[f64], &mut [f64]) + Send + Sync;

/// What the matrices `Ā` of TD on a Gaussian autoregression are made of.
#[derive(Clone)]
pub struct GaussianTd {
    /// The law of the state.
    pub kernel: GaussianAutoregression,
    /// `ψ`.
    pub features: Arc<FeatureMap>,
    /// The power of the state with which the features grow, or 0 if they are bounded.
    pub degree: f64,
    /// `γ`.
    pub discount: f64,
    /// The eligibility trace.
    pub trace: TraceRule,
}
