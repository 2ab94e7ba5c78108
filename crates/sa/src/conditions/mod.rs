//! The step-size assumptions A4 and A5, which limit how fast a schedule may decay.
//!
//! ```
//! use surestep_sa::Schedule;
//! use surestep_sa::conditions::StepCondition;
//!
//! let rate = 0.5; // the `a` of (7)
//! let harmonic = Schedule::polynomial(10.0, 99.0, 1.0)?;
//! assert!(StepCondition::A4.check(&harmonic, rate).is_err()); // 1/n needs a scale above 16/a
//!
//! let repaired = StepCondition::A4.nearest(&harmonic, rate)?;
//! assert!((repaired.step(1) - 0.1).abs() < 1e-15);
//! assert!(StepCondition::A4.check(&repaired, rate)? <= rate / 16.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod tail;

pub use tail::tail_sum;

use crate::{Schedule, ScheduleShape};

/// An assumption of the paper on the step sizes, with `α_1` as the first step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepCondition {
    /// The steps never increase, and `α_k/α_{k+1} ≤ 1 + c_α·α_{k+1}` with `c_α ≤ a/16`.
    A4,
    /// A4 with `c_α ≤ a/32`, and `α_k ≤ (2/3)·c_α·𝒜_{k+1}` for the finite [`tail_sum`] `𝒜`.
    A5,
}

/// Why a schedule does not satisfy a [`StepCondition`].
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ScheduleFault {
    /// The step with this number is larger than the one before.
    #[error("step {0} is larger than the one before")]
    Increases(u64),
    /// `Σ α_n²` is infinite.
    #[error("the squares of the steps have no finite sum, which needs a power above 1/2")]
    NotSquareSummable,
    /// The smallest `c_α` is above the limit.
    #[error("the steps decay too fast: c_α is {constant:.3e}, above the limit of {limit:.3e}")]
    TooFast {
        /// The smallest `c_α` that works.
        constant: f64,
        /// The largest that is allowed.
        limit: f64,
    },
    /// A rate or a step is not positive, or a power is outside `[0, 1]`.
    #[error("{name} cannot be {value}")]
    OutOfRange {
        /// What the number is.
        name: &'static str,
        /// The number given.
        value: f64,
    },
    /// Only a polynomial schedule has an offset to raise.
    #[error("a listed schedule has no offset to raise")]
    NotPolynomial,
}

impl StepCondition {
    /// The largest `c_α` allowed at the rate `a` of (7).
    pub fn limit(self, rate: f64) -> f64 {
        match self {
            Self::A4 => rate / 16.0,
            Self::A5 => rate / 32.0,
        }
    }

    /// The smallest `c_α` with which the schedule satisfies the inequalities; 0 for a constant step.
    ///
    /// A listed schedule repeats its last step for ever, so it fails A5: give it a decaying end with
    /// [`smallest_constant_after`](Self::smallest_constant_after).
    #[doc(alias = "c_alpha")]
    pub fn smallest_constant(self, schedule: &Schedule) -> Result<f64, ScheduleFault> {
        self.smallest_constant_after(&[], schedule)
    }

    /// The smallest `c_α` for steps that begin with `head`, and then follow `rest` from the next index.
    pub fn smallest_constant_after(
        self,
        head: &[f64],
        rest: &Schedule,
    ) -> Result<f64, ScheduleFault> {
        head.iter().try_for_each(|&step| positive("a step", step))?;
        let step = |k: u64| {
            head.get(k as usize - 1)
                .copied()
                .unwrap_or_else(|| rest.step(k))
        };
        let listed = match rest.shape() {
            ScheduleShape::Listed(steps) => steps.len().max(head.len()),
            _ => head.len(),
        } as u64;
        if let Some(k) = (1..=listed).find(|&k| step(k + 1) > step(k)) {
            return Err(ScheduleFault::Increases(k + 1));
        }
        // Along a polynomial both ratios fall, so its first index is the last one to look at.
        let last = listed + 1;
        let final_drop = match *rest.shape() {
            ScheduleShape::Polynomial { offset, power, .. } => {
                (power * (last as f64 + offset).recip().ln_1p()).exp_m1()
            }
            _ => 0.0,
        };
        let drops = (1..last).map(|k| (step(k) - step(k + 1)) / step(k + 1) / step(k + 1));
        let mut constant = drops.fold(final_drop / step(last + 1), f64::max);
        if self == Self::A5 {
            // In units of the next step's square, so that tiny steps do not underflow.
            let mut tail =
                tail::relative_tail(rest, last + 1).ok_or(ScheduleFault::NotSquareSummable)?;
            for k in (1..=last).rev() {
                let ratio = step(k) / step(k + 1);
                constant = constant.max(1.5 * ratio / (step(k + 1) * tail));
                tail = 1.0 + tail / (ratio * ratio);
            }
        }
        Ok(constant)
    }

    /// The smallest `c_α`, if it is within the limit at the rate `a`.
    pub fn check(self, schedule: &Schedule, rate: f64) -> Result<f64, ScheduleFault> {
        positive("the rate a", rate)?;
        let constant = self.smallest_constant(schedule)?;
        let limit = self.limit(rate);
        if constant <= limit {
            Ok(constant)
        } else {
            Err(ScheduleFault::TooFast { constant, limit })
        }
    }

    /// The polynomial schedule with this first step and power that passes at the rate `a`, and has
    /// the least whole offset, so that it decays soonest.
    pub fn polynomial(
        self,
        rate: f64,
        first_step: f64,
        power: f64,
    ) -> Result<Schedule, ScheduleFault> {
        positive("the first step", first_step)?;
        if !(0.0..=1.0).contains(&power) {
            return Err(ScheduleFault::OutOfRange {
                name: "the power",
                value: power,
            });
        }
        let at = |offset: f64| {
            let out_of_range = ScheduleFault::OutOfRange {
                name: "the offset",
                value: offset,
            };
            let scale = first_step * (1.0 + offset).powf(power);
            let schedule = Schedule::polynomial(scale, offset, power).map_err(|_| out_of_range)?;
            match self.check(&schedule, rate) {
                Err(ScheduleFault::TooFast { .. }) => Ok(None),
                verdict => verdict.map(|_| Some(schedule)),
            }
        };
        // With the first step fixed, c_α falls as the offset grows.
        let mut failing = -1.0;
        let mut passing = 0.0;
        let mut best = loop {
            match at(passing)? {
                Some(schedule) => break schedule,
                None => (failing, passing) = (passing, 2.0 * passing + 1.0),
            }
        };
        loop {
            let middle = f64::midpoint(failing, passing).floor();
            if middle <= failing || middle >= passing {
                return Ok(best);
            }
            match at(middle)? {
                Some(schedule) => (passing, best) = (middle, schedule),
                None => failing = middle,
            }
        }
    }

    /// The schedule itself if it passes, and otherwise the [`polynomial`](Self::polynomial) with the
    /// same first step and power. Keeping the first step keeps the schedule as stable as it was.
    pub fn nearest(self, schedule: &Schedule, rate: f64) -> Result<Schedule, ScheduleFault> {
        match (self.check(schedule, rate), schedule.shape()) {
            (Err(ScheduleFault::TooFast { .. }), &ScheduleShape::Polynomial { power, .. }) => {
                self.polynomial(rate, schedule.step(1), power)
            }
            (Err(ScheduleFault::TooFast { .. }), _) => Err(ScheduleFault::NotPolynomial),
            (verdict, _) => verdict.map(|_| schedule.clone()),
        }
    }
}

fn positive(name: &'static str, value: f64) -> Result<(), ScheduleFault> {
    let valid = value > 0.0 && value.is_finite();
    valid
        .then_some(())
        .ok_or(ScheduleFault::OutOfRange { name, value })
}
