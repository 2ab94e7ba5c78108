//! The mass that all standard Gaussians with a mean in a ball have in common.

use std::f64::consts::LN_2;
use std::num::NonZeroUsize;
use std::sync::LazyLock;

use gauss_quad::GaussLegendre;
use statrs::function::gamma::ln_gamma;

use crate::LogNumber;

static RULE: LazyLock<GaussLegendre> =
    LazyLock::new(|| GaussLegendre::new(const { NonZeroUsize::new(128).unwrap() }));

/// Near the peak of `t^n·exp(−(t + r)²/2)`.
fn peak(dimension: f64, radius: f64) -> f64 {
    2.0 * dimension / (radius + radius.hypot(2.0 * dimension.sqrt()))
}

/// The integral over `‖y‖ ≤ limit` of the least density of `N(μ, I)` among `‖μ‖ ≤ radius`:
/// `∫ t^(n−1)·exp(−(t + r)²/2) dt / (2^(n/2−1)·Γ(n/2))`.
pub(super) fn overlap(dimension: usize, radius: f64, limit: f64) -> LogNumber {
    if !(radius * radius).is_finite() || limit <= 0.0 {
        return LogNumber::ZERO;
    }
    let n = dimension as f64;
    let peak = peak(n, radius);
    let centre = peak.min(limit);
    let width = peak / n.sqrt();
    let ln_integrand = |t: f64| (n - 1.0) * t.ln() - t * (radius + t / 2.0);
    let scale = ln_integrand(centre);
    // The integrand is log-concave, and negligible outside these ends.
    let ends = [
        (centre - 12.0 * width).max(0.0),
        (centre + 42.0 * width).min(limit),
    ];
    let integral = RULE.integrate(ends[0], ends[1], |t| (ln_integrand(t) - scale).exp());
    let ln_constant = (n / 2.0 - 1.0) * LN_2 + ln_gamma(n / 2.0);
    LogNumber::from_ln((integral.ln() + scale - radius * radius / 2.0 - ln_constant).min(0.0))
}

/// Laplace's approximation of `ln overlap` without a limit, up to a constant: enough to compare radii.
pub(super) fn rough_ln_overlap(dimension: usize, radius: f64) -> f64 {
    let n = dimension as f64;
    let peak = peak(n, radius);
    n * peak.ln() - (peak + radius).powi(2) / 2.0 - (n + peak * peak).ln() / 2.0
}

/// `Φ(−x)` for `x ≥ 0`, far into the tail.
pub(super) fn normal_tail(x: f64) -> LogNumber {
    overlap(1, x, f64::INFINITY) / 2.0
}
