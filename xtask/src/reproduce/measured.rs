//! A number that an experiment found.

use std::fmt;

use surestep_answer::number::{short, significant};
use surestep_sa::Estimate;

/// A measured number and how it is known.
#[derive(Clone, Copy, Debug)]
pub enum Measured {
    Exact(f64),
    Simulated(Estimate),
}

impl Measured {
    pub fn interval(self) -> Estimate {
        match self {
            Measured::Exact(value) => Estimate {
                value,
                lower: value,
                upper: value,
            },
            Measured::Simulated(estimate) => estimate,
        }
    }
}

impl From<f64> for Measured {
    fn from(value: f64) -> Self {
        Measured::Exact(value)
    }
}

impl From<Estimate> for Measured {
    fn from(estimate: Estimate) -> Self {
        Measured::Simulated(estimate)
    }
}

impl fmt::Display for Measured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Measured::Exact(value) => write!(f, "{} (exact)", significant(value, 4)),
            Measured::Simulated(found) => {
                let [value, lower, upper] = [found.value, found.lower, found.upper].map(short);
                write!(f, "{value} [{lower}, {upper}]")
            }
        }
    }
}
