//! A chain whose drift has `δ < 1`.

use std::f64::consts::LN_2;
use std::sync::Arc;

use rand::RngExt;
use rand_distr::StandardNormal;

use super::overlap::normal_tail;
use crate::certificate::{OneStep, unpack_shares};
use crate::parameter::{positive, within};
use crate::{
    Basis, Certificate, Drift, DriftFamily, Ergodicity, Error, Kernel, LogNumber, NormBound,
    OutOfRange, Rng, SmallSet,
};

/// The walk `X′ = (X − X^δ + ξ)⁺` on `[0, ∞)`, with standard Gaussian `ξ`.
///
/// It returns from far away more slowly than an autoregression, and satisfies (4) with its own `δ`.
/// As a [`DriftFamily`], its shares choose `c` and `s/(1 + s)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SublinearWalk {
    exponent: f64,
}

impl SublinearWalk {
    /// The walk with `δ = exponent`.
    ///
    /// # Errors
    /// `δ` is not in `(1/2, 1)`.
    pub fn new(exponent: f64) -> Result<Self, OutOfRange> {
        Ok(Self {
            exponent: within("the exponent δ of the walk", exponent, 0.5, 1.0, "()")?,
        })
    }

    /// The exponent `δ`.
    pub fn exponent(&self) -> f64 {
        self.exponent
    }

    /// The certificate with `V = exp(1 + s·x)` for `s = scale`, and `c = rate < s^(1−δ)`. M1 holds too.
    ///
    /// # Errors
    /// A parameter is past its limit.
    pub fn certificate(&self, scale: f64, rate: f64) -> Result<Certificate<f64>, Error> {
        let delta = self.exponent;
        positive("the scale s of W", scale)?;
        within("the drift rate c", rate, 0.0, scale.powf(1.0 - delta), "()")?;
        // PV ≤ exp(1 + noise + s·(x − x^δ)⁺).
        let upward = LogNumber::from_ln(scale * scale / 2.0)
            * LogNumber::ONE.saturating_sub(normal_tail(scale));
        let noise = (upward + 0.5).ln();
        let edge = ((noise + rate) / (scale - rate * scale.powf(delta)))
            .powf(1.0 / delta)
            .max(1.0);
        let bound = LogNumber::from_ln(1.0 + noise + scale * (edge - edge.powf(delta)));
        let drift = Drift::new(rate, bound, delta, 1.0 + scale * edge)?;

        let farthest = move |level: LogNumber| level.saturating_sub(LogNumber::ONE) / scale;
        // This many steps with ξ ≤ 0 end at 0.
        let small_sets = move |level| {
            let steps = (farthest(level).powf(1.0 - delta) / (1.0 - delta))
                .ceil()
                .max(LogNumber::ONE);
            SmallSet {
                steps,
                minorisation: (steps * LN_2).exp().recip(),
            }
        };
        let one_step = move |level| {
            let x = farthest(level);
            let minorisation = normal_tail(x.saturating_sub(x.powf(delta)).value());
            OneStep {
                minorisation,
                returning: minorisation,
            }
        };
        let ergodicity = Ergodicity {
            one_step: Some(Arc::new(one_step)),
            norm_bound: Some(NormBound {
                scale: scale.recip(),
                power: 1.0,
            }),
            parameters: vec![("s", scale)],
            ..Ergodicity::by_harris(Basis::Proved, drift, small_sets)?
        };
        Ok(Certificate::new(ergodicity, move |x| 1.0 + scale * x))
    }
}

impl Kernel for SublinearWalk {
    type State = f64;

    #[inline]
    fn step(&self, x: &mut f64, rng: &mut Rng) {
        let noise: f64 = rng.sample(StandardNormal);
        *x = (*x - x.powf(self.exponent) + noise).max(0.0);
    }
}

impl DriftFamily for SublinearWalk {
    fn default_shares(&self) -> Vec<f64> {
        vec![0.2, 0.5]
    }

    fn ergodicity(&self, shares: &[f64]) -> Result<Ergodicity, Error> {
        let [rate, scale] = unpack_shares(shares)?;
        let scale = scale / (1.0 - scale);
        self.certificate(scale, rate * scale.powf(1.0 - self.exponent))
            .map(Certificate::into_ergodicity)
    }
}
