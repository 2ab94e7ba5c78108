//! The certificate of UE1.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use crate::{Drift, Error, GeometricRate, LogNumber, SmallSet};

/// A minorisation of a level set `C` in one step, as M1 asks.
#[derive(Clone, Copy)]
pub(crate) struct OneStep {
    /// `ε`.
    pub minorisation: LogNumber,
    /// `ε·ν(C)`.
    pub returning: LogNumber,
}

/// What a certificate rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// Derived from the kernel.
    Proved,
    /// The caller's word, for the constants or for the bound on a nonlinear map.
    Assumed,
    /// Formulas as the paper prints them, which do not follow from its proof.
    Printed,
}

/// The bound `‖x‖ ≤ scale·W(x)^power` on the Euclidean norm of the state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NormBound {
    /// The factor.
    pub scale: f64,
    /// The power of `W`.
    pub power: f64,
}

type ByLevel<T> = Arc<dyn Fn(LogNumber) -> T + Send + Sync>;

/// A certificate of UE1 and (6): the drift, the small sets and the geometric rate.
///
/// It comes from a kernel's proof, from [`Ergodicity::window`], or from [`Ergodicity::assume`], and
/// [`Ergodicity::basis`] says which.
#[derive(Clone)]
pub struct Ergodicity {
    pub(crate) drift: Drift,
    pub(crate) small_sets: ByLevel<SmallSet>,
    pub(crate) mixing: GeometricRate,
    pub(crate) basis: Basis,
    pub(crate) one_step: Option<ByLevel<OneStep>>,
    pub(crate) norm_bound: Option<NormBound>,
    pub(crate) parameters: Vec<(&'static str, f64)>,
}

impl Ergodicity {
    /// Takes the constants on the caller's word. `small_sets` maps a level `R` to `(m_R, ε_R)`;
    /// [`GeometricRate::harris`] derives `mixing` from the other two.
    pub fn assume(
        drift: Drift,
        small_sets: impl Fn(LogNumber) -> SmallSet + Send + Sync + 'static,
        mixing: GeometricRate,
    ) -> Self {
        Self {
            drift,
            small_sets: Arc::new(small_sets),
            mixing,
            basis: Basis::Assumed,
            one_step: None,
            norm_bound: None,
            parameters: Vec::new(),
        }
    }

    /// A certificate with Harris' rate.
    pub(crate) fn by_harris(
        basis: Basis,
        drift: Drift,
        small_sets: impl Fn(LogNumber) -> SmallSet + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let mixing = GeometricRate::harris(&drift, &small_sets)?;
        Ok(Self {
            basis,
            ..Self::assume(drift, small_sets, mixing)
        })
    }

    /// A proof in which the whole space is small, also in one step if `one_step` is positive.
    pub(crate) fn by_doeblin(
        drift: Drift,
        space: SmallSet,
        one_step: f64,
        spread: LogNumber,
    ) -> Result<Self, Error> {
        let mixing = GeometricRate::doeblin(space, spread)?;
        let minorisation = LogNumber::new(one_step);
        // With a varying V, only the highest level is sure to hold all of ν.
        let in_one_step = move |level: LogNumber| {
            let holds_all =
                spread == LogNumber::ONE || level.value() >= spread.ln() + drift.level();
            let returning = minorisation * f64::from(holds_all);
            OneStep {
                minorisation,
                returning,
            }
        };
        Ok(Self {
            basis: Basis::Proved,
            one_step: (one_step > 0.0).then(|| Arc::new(in_one_step) as ByLevel<OneStep>),
            ..Self::assume(drift, move |_| space, mixing)
        })
    }

    /// The constants of (4).
    pub fn drift(&self) -> &Drift {
        &self.drift
    }

    /// The minorisation `(m_R, ε_R)` of `{W ≤ R}`, for `R = level ≥ 1`.
    pub fn small_set(&self, level: LogNumber) -> SmallSet {
        (self.small_sets)(level.max(LogNumber::ONE))
    }

    /// The constants of (6).
    pub fn mixing(&self) -> &GeometricRate {
        &self.mixing
    }

    /// What the certificate rests on.
    pub fn basis(&self) -> Basis {
        self.basis
    }

    /// Whether every constant is derived from the kernel.
    pub fn is_proved(&self) -> bool {
        self.basis == Basis::Proved
    }

    /// The minorisation of `{W ≤ R}` in one step. M1 is UE1 with such a one for every level.
    ///
    /// # Errors
    /// [`Error::NotSmallInOneStep`], at every level or at none.
    #[doc(alias = "M1")]
    pub fn one_step_small_set(&self, level: LogNumber) -> Result<SmallSet, Error> {
        let one_step = self.one_step.as_ref().ok_or(Error::NotSmallInOneStep)?;
        let OneStep { minorisation, .. } = one_step(level.max(LogNumber::ONE));
        Ok(SmallSet {
            steps: LogNumber::ONE,
            minorisation,
        })
    }

    /// How `W` bounds the state, where that is a vector or a number.
    pub fn norm_bound(&self) -> Option<NormBound> {
        self.norm_bound
    }

    /// The free parameters other than `c` that this certificate was made with, by symbol.
    pub fn parameters(&self) -> &[(&'static str, f64)] {
        &self.parameters
    }

    /// A bound on the mixing coefficient `β(time, gap)` from a state with `W = w`:
    /// `B_V·ρ^gap·(P^time·V + V)/(2e)`. The bound printed in (104) lacks the first term.
    pub fn beta_mixing_bound(&self, time: u64, gap: u64, w: f64) -> LogNumber {
        let start = LogNumber::from_ln(w);
        let later =
            self.drift.contraction().powf(time as f64) * start + self.drift.stationary_bound();
        self.mixing.distance_bound(gap, (later + start).ln()) / (2.0 * LogNumber::E)
    }

    /// A bound on `β(gap)` for a stationary start: `B_V·ρ^gap·π(V)/(2e)`.
    pub fn stationary_beta_mixing_bound(&self, gap: u64) -> LogNumber {
        self.mixing
            .distance_bound(gap, self.drift.stationary_bound().ln())
            / (2.0 * LogNumber::E)
    }
}

impl fmt::Debug for Ergodicity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Ergodicity")
            .field("basis", &self.basis)
            .field("drift", &self.drift)
            .field("mixing", &self.mixing)
            .field("parameters", &self.parameters)
            .finish_non_exhaustive()
    }
}

/// An [`Ergodicity`], to which it dereferences, with its function `W = ln V` on the states `S`.
pub struct Certificate<S> {
    ergodicity: Ergodicity,
    w: Arc<dyn Fn(&S) -> f64 + Send + Sync>,
}

impl<S> Certificate<S> {
    pub(crate) fn new(
        ergodicity: Ergodicity,
        w: impl Fn(&S) -> f64 + Send + Sync + 'static,
    ) -> Self {
        Self {
            ergodicity,
            w: Arc::new(w),
        }
    }

    /// `W(state) = ln V(state)`, which is at least 1.
    ///
    /// # Panics
    /// If `state` is none of the chain's: an index past the last, or a vector of another length.
    pub fn w(&self, state: &S) -> f64 {
        (self.w)(state)
    }

    /// The constants alone, which do not depend on the type of the state.
    pub(crate) fn into_ergodicity(self) -> Ergodicity {
        self.ergodicity
    }
}

impl<S> Deref for Certificate<S> {
    type Target = Ergodicity;

    fn deref(&self) -> &Ergodicity {
        &self.ergodicity
    }
}

impl<S> Clone for Certificate<S> {
    fn clone(&self) -> Self {
        Self {
            ergodicity: self.ergodicity.clone(),
            w: Arc::clone(&self.w),
        }
    }
}

impl<S> fmt::Debug for Certificate<S> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.ergodicity.fmt(formatter)
    }
}
