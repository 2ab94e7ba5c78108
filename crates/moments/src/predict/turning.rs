//! How far the modes of `A` turn during a leap at a constant step.
//!
//! A real shift resolves decay in a few vectors, but needs one more for every two radians.

use std::f64::consts::LN_10;

use surestep_linalg::Complex;

use super::plan::Tolerances;

/// The modes `exp(−n·step·rate)`, each until it has decayed below the precision.
#[derive(Clone, Copy)]
pub(super) struct Turning<'a> {
    pub rates: &'a [Complex],
    pub step: f64,
    pub precision: Tolerances,
}

impl Turning<'_> {
    /// The most radians that a mode which lasts until `first` turns between `start` and `end`.
    pub fn angle(&self, start: u64, first: u64, end: u64) -> f64 {
        let turned = |rate: &Complex| {
            let life = LN_10 * self.precision.digits() / (self.step * rate.re);
            (life > first as f64)
                .then(|| self.step * rate.im.abs() * (life.min(end as f64) - start as f64))
        };
        self.rates.iter().filter_map(turned).fold(0.0, f64::max)
    }

    /// The largest angle that a space of this many vectors resolves.
    pub fn widest(&self, vectors: usize) -> f64 {
        (2.0 * (vectors as f64 - 3.75 * self.precision.digits())).max(8.0)
    }

    /// The `(shift − 1)·span` with which the space is smallest.
    pub fn best_shift(&self, angle: f64) -> f64 {
        2.0 + 1.5 * self.precision.digits() + 0.7 * angle
    }
}
