//! How far the modes of `A` turn during a leap at a constant step.
//!
//! A real shift resolves decay in a few vectors, but needs one more for every two radians.

use std::f64::consts::LN_10;

use surestep_linalg::Complex;

use crate::options::Precision;

/// The modes `exp(−n·step·rate)`, each until it has decayed below the precision.
#[derive(Clone, Copy)]
pub(crate) struct Rotation<'a> {
    pub rates: &'a [Complex],
    pub step: f64,
    pub precision: Precision,
}

impl Rotation<'_> {
    /// The most radians that a mode which lasts until `first` turns between `start` and `end`.
    pub fn angle(&self, start: u64, first: u64, end: u64) -> f64 {
        let turned = |rate: &Complex| {
            let life = LN_10 * self.precision.digits() / (self.step * rate.re);
            (life > first as f64)
                .then(|| self.step * rate.im.abs() * (life.min(end as f64) - start as f64))
        };
        self.rates.iter().filter_map(turned).fold(0.0, f64::max)
    }

    /// The most radians that a mode turns while it decays by a factor `e`, up to 4.
    pub fn spin(&self) -> f64 {
        self.rates
            .iter()
            .map(|rate| (rate.im / rate.re).abs().min(4.0))
            .fold(0.0, f64::max)
    }

    /// Whether a mode that lasts until `first` turns many times by `last`, and hardly decays meanwhile.
    pub fn is_too_fast(&self, first: u64, last: u64) -> bool {
        self.rates.iter().any(|rate| {
            let turns =
                rate.im.abs() > 10.0 * rate.re && rate.im.abs() * self.step * last as f64 > 5.0;
            turns && rate.re * self.step * (first as f64) < 20.0
        })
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
