//! How far the modes of `A` turn during a leap at a constant step.
//!
//! A real shift resolves decay in a few vectors, but needs about two more for every three radians.

use std::f64::consts::LN_10;

use surestep_linalg::Complex;

use crate::options::Precision;

/// A mode that turns this many radians for each factor `e` of its decay is hard for a real shift to
/// see. So it is followed through this many such factors, whatever the precision.
const FAST_SPIN: f64 = 10.0;
const FAST_SPIN_DEPTH: f64 = 20.0;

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
            let life = self.life(rate);
            (life > first as f64)
                .then(|| self.step * rate.im.abs() * (life.min(end as f64) - start as f64))
        };
        self.rates.iter().filter_map(turned).fold(0.0, f64::max)
    }

    /// The steps until a mode is negligible. Turning in finite steps slows its decay.
    fn life(&self, rate: &Complex) -> f64 {
        let turn = self.step * rate.im;
        let decay = self.step * rate.re - 0.5 * turn * turn;
        let depth = match rate.im.abs() > FAST_SPIN * rate.re {
            true => FAST_SPIN_DEPTH,
            false => LN_10 * self.precision.digits(),
        };
        depth / decay.max(f64::MIN_POSITIVE)
    }

    /// The most radians that a mode turns while it decays by a factor `e`, up to 4.
    pub fn spin(&self) -> f64 {
        self.rates
            .iter()
            .map(|rate| (rate.im / rate.re).abs().min(4.0))
            .fold(0.0, f64::max)
    }

    /// The largest angle that a space of this many vectors resolves.
    pub fn widest(&self, vectors: usize) -> f64 {
        (1.5 * (vectors as f64 - 3.75 * self.precision.digits())).max(8.0)
    }

    /// The `(shift − 1)·span` with which the space is smallest.
    pub fn best_shift(&self, angle: f64) -> f64 {
        2.0 + 1.5 * self.precision.digits() + 0.7 * angle
    }
}
