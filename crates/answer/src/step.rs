use std::fmt;

use serde::{Deserialize, Serialize};
use surestep_sa::{Schedule, ScheduleShape};

use crate::number::significant;

/// A step or a schedule, as in a problem file. It prints as `--step` takes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Step {
    /// The same step every time.
    Constant(f64),
    /// The steps one by one; the last repeats. Only the library takes these.
    Listed(Vec<f64>),
    /// `α_n = scale/(n + offset)^power`.
    Polynomial {
        /// The numerator.
        scale: f64,
        /// What is added to `n`.
        offset: f64,
        /// The exponent.
        power: f64,
    },
}

impl From<&Schedule> for Step {
    fn from(schedule: &Schedule) -> Self {
        match schedule.shape() {
            ScheduleShape::Constant(step) => Self::Constant(*step),
            ScheduleShape::Listed(steps) => Self::Listed(steps.to_vec()),
            &ScheduleShape::Polynomial {
                scale,
                offset,
                power,
            } => Self::Polynomial {
                scale,
                offset,
                power,
            },
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |value: f64| significant(value, out.precision().unwrap_or(6));
        let text = match *self {
            Self::Constant(step) => show(step),
            Self::Listed(ref steps) => format!("{} listed steps", steps.len()),
            Self::Polynomial {
                scale,
                offset,
                power,
            } => {
                let base = match offset {
                    0.0 => "n".to_owned(),
                    ..0.0 => format!("(n{})", show(offset)),
                    _ => format!("(n+{})", show(offset)),
                };
                let exponent = match show(power).as_str() {
                    "1" => String::new(),
                    power => format!("^{power}"),
                };
                format!("{}/{base}{exponent}", show(scale))
            }
        };
        out.write_str(&text)
    }
}
