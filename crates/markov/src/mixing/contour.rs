//! The distance between two laws, from the transform of the logarithm of their ratio.

use std::f64::consts::PI;

use surestep_linalg::Complex;

const SPACING: f64 = 0.05;
const NODES: i32 = 720;

/// `E(1 − e^(−L))⁺`, given the logarithm of `M(z) = E e^(zL)` for a quadratic form `L` in Gaussians.
///
/// It is the integral of `M(z)/(2πi·z·(1 + z))` upwards across the positive axis, at a `crossing` where
/// that is about least. The path is bent to the left, where `M` decays instead of oscillating.
pub(super) fn excess_mass(ln_transform: impl Fn(Complex) -> Complex, crossing: f64) -> f64 {
    let direction = Complex::from_polar(1.0, 2.0 * PI / 3.0);
    let term = |node: i32| {
        let offset = direction * (SPACING * f64::from(node)).exp();
        let unit = offset + 1.0;
        let transform = ln_transform(unit * crossing).exp();
        (transform * offset / (unit * (unit + crossing.recip())) / crossing).im
    };
    ((-NODES..=NODES).map(term).sum::<f64>() * SPACING / PI).clamp(0.0, 1.0)
}
