//! The constants of the assumptions, from which all others follow.

use surestep_linalg::{LyapunovNorm, MatRef, spectral_norm};
use surestep_markov::{Ergodicity, LogNumber, Reading};

use crate::error::{Error, check, check_at_least_one, check_not_negative};

/// What the theorems use of the mean `A`, whose negative is Hurwitz (A2).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mean {
    /// The dimension `d`.
    pub dimension: usize,
    /// `‖A‖`.
    pub norm: f64,
    /// `‖A‖_Q`.
    pub weighted_norm: f64,
    /// `‖Q‖`, where `AᵀQ + QA = I`.
    pub lyapunov_norm: f64,
    /// `κ_Q` of (7).
    pub condition_number: f64,
}

impl Mean {
    /// Solves (7) for the matrix `A`. It is an error if A2 fails.
    pub fn new(a: MatRef<'_, f64>) -> Result<Self, Error> {
        let norm = LyapunovNorm::new(a)?;
        Ok(Self {
            dimension: a.nrows(),
            norm: spectral_norm(a)?,
            weighted_norm: norm.mean_norm(),
            lyapunov_norm: norm.largest_eigenvalue(),
            condition_number: norm.condition_number(),
        })
    }

    /// The rate `a = 1/(2‖Q‖)` of (7).
    #[doc(alias = "a")]
    pub fn rate(&self) -> f64 {
        0.5 / self.lyapunov_norm
    }

    /// `κ = √κ_Q`.
    pub(crate) fn kappa(&self) -> LogNumber {
        LogNumber::new(self.condition_number).sqrt()
    }
}

/// A1: every entry of `Ā(z)` is at most `C_A·W(z)^β` in size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MatrixGrowth {
    /// `C_A`.
    pub constant: LogNumber,
    /// `β`, with `0 < β < min(2δ − 1, δ/(1 + ε))`.
    pub exponent: f64,
    /// `ε`, in `(0, 1)`.
    pub slack: f64,
}

/// A3: every entry of `b̄(z)` is at most `C_b,K·V(z)^(1/K)` in size. With it, the sizes of `b` and `θ*`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Forcing {
    /// `K`.
    pub order: f64,
    /// `C_b,K`.
    pub constant: LogNumber,
    /// `‖b‖`, the norm of the mean of `b̄`.
    pub mean_norm: f64,
    /// `‖θ*‖`.
    pub solution_norm: f64,
}

impl Forcing {
    pub(crate) fn check(&self) -> Result<(), Error> {
        if !self.constant.is_finite() {
            check_not_negative("C_b,K", self.constant.value())?;
        }
        check_not_negative("‖b‖", self.mean_norm)?;
        check_not_negative("‖θ*‖", self.solution_norm).map(drop)
    }
}

/// UE1, A1 and A2 with their constants, and the reading in which to use them.
#[derive(Clone, Debug)]
pub struct Premises {
    pub(crate) chain: Ergodicity,
    pub(crate) mean: Mean,
    pub(crate) growth: MatrixGrowth,
    pub(crate) reading: Reading,
}

impl Premises {
    /// Checks the ranges of A1 and of the mean's constants.
    pub fn new(
        chain: Ergodicity,
        mean: Mean,
        growth: MatrixGrowth,
        reading: Reading,
    ) -> Result<Self, Error> {
        for (name, value) in [
            ("the dimension", mean.dimension as f64),
            ("‖A‖", mean.norm),
            ("‖A‖_Q", mean.weighted_norm),
            ("‖Q‖", mean.lyapunov_norm),
        ] {
            check(name, value, "positive", value > 0.0)?;
        }
        check_at_least_one("κ_Q", mean.condition_number)?;
        if !growth.constant.ln().is_finite() {
            check("C_A", growth.constant.value(), "positive", false)?;
        }
        let slack = growth.slack;
        let valid = slack > 0.0 && slack < 1.0;
        check("ε of A1", slack, "between 0 and 1", valid)?;
        let beta = growth.exponent;
        let valid = beta > 0.0 && beta < exponent_limit(chain.drift().exponent(), slack);
        let expected = "between 0 and min(2δ − 1, δ/(1 + ε))";
        check("β of A1", beta, expected, valid)?;
        Ok(Self {
            chain,
            mean,
            growth,
            reading,
        })
    }

    /// The certificate of UE1 and (6).
    pub fn chain(&self) -> &Ergodicity {
        &self.chain
    }

    /// The constants of A2.
    pub fn mean(&self) -> &Mean {
        &self.mean
    }

    /// The constants of A1.
    pub fn growth(&self) -> &MatrixGrowth {
        &self.growth
    }

    /// Whether the formulas are the corrected or the printed ones.
    pub fn reading(&self) -> Reading {
        self.reading
    }
}

/// `min(2δ − 1, δ/(1 + ε))`, which `β` must stay below.
pub(crate) fn exponent_limit(delta: f64, slack: f64) -> f64 {
    (2.0 * delta - 1.0).min(delta / (1.0 + slack))
}

/// The one place where the two readings part.
pub(crate) fn by_reading<T>(reading: Reading, printed: T, corrected: T) -> T {
    match reading {
        Reading::Printed => printed,
        Reading::Corrected => corrected,
    }
}
