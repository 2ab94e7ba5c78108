use std::sync::Arc;

use crate::Error;
use crate::check::{check_count, check_positive, check_range, check_share};

/// The step sizes `α_1, α_2, …` of (1). Every step is positive and finite.
#[derive(Clone, Debug, PartialEq)]
pub struct Schedule(ScheduleShape);

/// The family that a [`Schedule`] belongs to, with its parameters.
#[derive(Clone, Debug, PartialEq)]
pub enum ScheduleShape {
    /// `α_n = α`.
    Constant(f64),
    /// `α_n = scale/(n + offset)^power`.
    Polynomial {
        /// The paper's `C`.
        scale: f64,
        /// The paper's `n0`.
        offset: f64,
        /// The paper's `t`, in `(0, 1]`.
        power: f64,
    },
    /// `α_1, α_2, …` as listed. The last step repeats for ever.
    Listed(Arc<[f64]>),
}

impl Schedule {
    /// The same step every time.
    pub fn constant(step: f64) -> Result<Self, Error> {
        Ok(Self(ScheduleShape::Constant(check_positive(
            "the step", step,
        )?)))
    }

    /// `α_n = scale/(n + offset)^power` for `n = 1, 2, …`. The power 0 gives a constant step.
    pub fn polynomial(scale: f64, offset: f64, power: f64) -> Result<Self, Error> {
        check_positive("the schedule's scale", scale)?;
        check_range("the schedule's offset", offset, "above −1", offset > -1.0)?;
        check_share("the schedule's power", power)?;
        if power == 0.0 {
            return Self::constant(scale);
        }
        let schedule = Self(ScheduleShape::Polynomial {
            scale,
            offset,
            power,
        });
        check_positive("the step", schedule.step(1))?;
        Ok(schedule)
    }

    /// A user's own steps. The last one repeats for ever.
    pub fn listed(steps: Vec<f64>) -> Result<Self, Error> {
        check_count("the number of listed steps", steps.len())?;
        for &step in &steps {
            check_positive("the step", step)?;
        }
        Ok(Self(ScheduleShape::Listed(steps.into())))
    }

    /// The family and its parameters.
    pub fn shape(&self) -> &ScheduleShape {
        &self.0
    }

    /// The step, if it never changes.
    pub fn as_constant(&self) -> Option<f64> {
        match self.0 {
            ScheduleShape::Constant(step) => Some(step),
            _ => None,
        }
    }

    /// `α_n`, counted from `n = 1`. The index 0 gives `α_1` too.
    #[inline]
    pub fn step(&self, n: u64) -> f64 {
        let n = n.max(1);
        match &self.0 {
            ScheduleShape::Constant(step) => *step,
            ScheduleShape::Polynomial {
                scale,
                offset,
                power,
            } => scale / (n as f64 + offset).powf(*power),
            ScheduleShape::Listed(steps) => steps[n.min(steps.len() as u64) as usize - 1],
        }
    }

    /// The largest step of all.
    pub fn largest_step(&self) -> f64 {
        match &self.0 {
            ScheduleShape::Listed(steps) => steps.iter().copied().fold(0.0, f64::max),
            _ => self.step(1),
        }
    }

    /// Whether no step exceeds the one before, as the paper's theorems ask.
    pub fn is_non_increasing(&self) -> bool {
        match &self.0 {
            ScheduleShape::Listed(steps) => steps.is_sorted_by(|a, b| a >= b),
            _ => true,
        }
    }

    /// `α_{m+1} + … + α_n`, the exponent of (8), in time that does not grow with `n`.
    pub fn sum(&self, m: u64, n: u64) -> f64 {
        // Past this many terms the next correction of Euler and Maclaurin is below rounding.
        const SUMMED_TERMS: u64 = 2048;
        if n <= m {
            return 0.0;
        }
        let split = match &self.0 {
            ScheduleShape::Constant(_) => m,
            ScheduleShape::Polynomial { .. } => m.saturating_add(SUMMED_TERMS).min(n),
            ScheduleShape::Listed(steps) => (steps.len() as u64).clamp(m, n),
        };
        let head: f64 = (m..split).map(|k| self.step(k + 1)).sum();
        let ScheduleShape::Polynomial { offset, power, .. } = self.0 else {
            return head + (n - split) as f64 * self.step(n);
        };
        let from = split as f64 + offset;
        let to = n as f64 + offset;
        let first = self.step(split);
        let last = self.step(n);
        let log_ratio = ((n - split) as f64 / from).ln_1p();
        let growth = if power == 1.0 {
            log_ratio
        } else {
            ((1.0 - power) * log_ratio).exp_m1() / (1.0 - power)
        };
        head + first * from * growth
            + (last - first) / 2.0
            + power * (first / from - last / to) / 12.0
    }
}
