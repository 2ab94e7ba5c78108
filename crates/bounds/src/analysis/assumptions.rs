//! The verdict on each assumption, in words.

use std::fmt;

use serde::{Deserialize, Serialize};
use surestep_markov::{Basis, Drift, Ergodicity, LogNumber};
use surestep_sa::conditions::{ScheduleFault, StepCondition};
use surestep_sa::{Schedule, ScheduleShape, Span};

use self::AssumptionName::{A1, A2, A3, A4, A5, M1, M2, UE1};
use super::certified::Certified;
use super::model::Obstacle;
use crate::{Forcing, MatrixGrowth, Mean};

/// The paper's name for one of its assumptions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AssumptionName {
    /// The chain has the drift (4), and small sets.
    UE1,
    /// `Ā` grows no faster than a power of `W`.
    A1,
    /// `−A` is Hurwitz.
    A2,
    /// `b̄` grows no faster than a root of `V`.
    A3,
    /// The steps decrease slowly enough for Theorem 4.
    A4,
    /// The steps decrease slowly enough for Theorem 5, and their squares have a finite sum.
    A5,
    /// TD's chain of states has a drift, and sets that are small in one step.
    M1,
    /// TD's features have a positive definite second moment.
    M2,
}

impl fmt::Display for AssumptionName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{self:?}"))
    }
}

/// Whether one assumption of the paper holds for a problem.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Assumption {
    /// Which assumption it is.
    pub name: AssumptionName,
    /// `None` if it does not apply, or could be neither shown nor refuted.
    pub holds: Option<bool>,
    /// Its constants, or the reason that it fails.
    pub detail: String,
}

impl AssumptionName {
    fn verdict(self, holds: Option<bool>, detail: impl ToString) -> Assumption {
        Assumption {
            name: self,
            holds,
            detail: detail.to_string(),
        }
    }

    fn holds(self, constants: impl ToString) -> Assumption {
        self.verdict(Some(true), constants)
    }

    pub(super) fn fails(self, reason: impl ToString) -> Assumption {
        self.verdict(Some(false), reason)
    }

    pub(super) fn undecided(self, reason: impl ToString) -> Assumption {
        self.verdict(None, reason)
    }
}

fn number(value: impl Into<LogNumber>) -> String {
    // The nudge makes a tie such as 1/32 round the same way on every CPU.
    format!("{:.2}", value.into() * (1.0 - 1e-9))
}

fn describe(drift: &Drift) -> String {
    let [c, delta, level] = [drift.rate(), drift.exponent(), drift.level()].map(number);
    let b = number(drift.bound());
    format!("c = {c}, b = {b}, δ = {delta}, R₀ = {level}")
}

pub(super) fn ue1(chain: Result<&Ergodicity, &Obstacle>) -> Assumption {
    let chain = match chain {
        Ok(chain) => chain,
        Err(obstacle) => return UE1.verdict(obstacle.verdict(), obstacle),
    };
    let mut detail = describe(chain.drift());
    for &(symbol, value) in chain.parameters() {
        detail += &match value.fract() {
            0.0 => format!(", {symbol} = {value}"),
            _ => format!(", {symbol} = {}", number(value)),
        };
    }
    detail += match chain.basis() {
        Basis::Proved => "",
        Basis::Assumed => " (on the caller's word)",
        Basis::Printed => " (by the printed Lemma 37, which is no proof)",
    };
    UE1.holds(detail)
}

pub(super) fn a1(growth: &MatrixGrowth) -> Assumption {
    let constant = number(growth.constant);
    let beta = number(growth.exponent);
    let slack = number(growth.slack);
    A1.holds(format!("C_A = {constant}, β = {beta}, ε = {slack}"))
}

pub(super) fn a1_fails(certified: &Certified) -> Assumption {
    let [needed, limit] = [certified.least_exponent(), certified.exponent_limit()].map(number);
    A1.fails(format!(
        "Ā grows like W^β with β = {needed}, but β must be below {limit}"
    ))
}

pub(super) fn a2(mean: &Mean) -> Assumption {
    let a = number(mean.rate());
    let kappa = number(mean.condition_number);
    A2.holds(format!("−A is Hurwitz: a = {a}, κ_Q = {kappa}"))
}

pub(super) fn a3(forcing: &Forcing) -> Assumption {
    if !forcing.constant.is_finite() {
        return A3.fails("b̄ is unbounded on a level set of V");
    }
    let constant = number(forcing.constant);
    A3.holds(format!("C_b,K = {constant} at K = {}", forcing.order))
}

pub(super) fn steps(
    condition: StepCondition,
    schedule: Option<&Schedule>,
    rate: Option<f64>,
) -> Assumption {
    let name = if condition == StepCondition::A4 {
        A4
    } else {
        A5
    };
    let Some(rate) = rate else {
        return name.undecided("needs the rate a of A2");
    };
    let limit = number(condition.limit(rate));
    let Some(schedule) = schedule else {
        return name.undecided(format!("no schedule was given; c_α may be up to {limit}"));
    };
    match condition.check(schedule, rate) {
        Ok(constant) => name.holds(format!(
            "c_α = {}, within the limit of {limit}",
            number(constant)
        )),
        Err(ScheduleFault::NotSquareSummable) if schedule.as_constant().is_some() => {
            name.fails("the step is constant, which Theorem 5 covers without A5")
        }
        Err(fault) => match condition
            .nearest(schedule, rate)
            .as_ref()
            .map(Schedule::shape)
        {
            Ok(&ScheduleShape::Polynomial {
                scale,
                offset,
                power,
            }) => {
                // A larger scale has a smaller c_α, so the digits shown are rounded up.
                let scale = scale * 1.0005;
                let nearest = format!("scale = {scale:.3e}, offset = {offset}, power = {power}");
                name.fails(format!(
                    "{fault}; {nearest} has the same first step and passes"
                ))
            }
            _ => name.fails(fault),
        },
    }
}

pub(super) fn m1(base: Result<Ergodicity, Obstacle>, is_decided: bool) -> Assumption {
    match base {
        Err(obstacle) => M1.verdict(obstacle.verdict(), obstacle),
        Ok(base) => match base.one_step_small_set(LogNumber::ONE) {
            Ok(_) => M1.holds(
                format!("the chain of states has {}", describe(base.drift())),
            ),
            Err(_) if is_decided && base.is_proved() => M1.fails(
                "the level sets are not small in one step; the corrected Lemma 37 does not need that",
            ),
            Err(error) => M1.undecided( error),
        },
    }
}

pub(super) fn m2(span: &Span) -> Assumption {
    let rank = span.recurrent();
    let dimension = span.ambient();
    if rank == dimension {
        return M2.holds("π₀(ψψᵀ) is positive definite");
    }
    M2.fails(format!(
        "π₀(ψψᵀ) has rank {rank} of {dimension}; M2 holds on its range, which is used instead"
    ))
}
