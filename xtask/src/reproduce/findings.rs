//! What an experiment found, and how that is judged.

use std::fmt;

use surestep_answer::number::short;
use surestep_limits::{Bracket, Method};
use surestep_sa::Estimate;

use super::figure::Figure;
use super::measured::Measured;
use crate::table::Table;

/// The range that a statement allows. It is fixed in the code, before anything is measured.
#[derive(Clone, Copy, Debug)]
pub enum Requirement {
    AtLeast(f64),
    AtMost(f64),
    /// A target and its tolerance.
    Near(f64, f64),
}

impl Requirement {
    fn range(self) -> (f64, f64) {
        match self {
            Requirement::AtLeast(least) => (least, f64::INFINITY),
            Requirement::AtMost(most) => (f64::NEG_INFINITY, most),
            Requirement::Near(target, tolerance) => (target - tolerance, target + tolerance),
        }
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Requirement::AtLeast(least) => write!(f, "at least {}", short(least)),
            Requirement::AtMost(most) => write!(f, "at most {}", short(most)),
            Requirement::Near(target, tolerance) => {
                write!(f, "{} ± {}", short(target), short(tolerance))
            }
        }
    }
}

/// One statement put to the test. A control is a false statement, which the same test must reject.
pub struct Check {
    what: String,
    is_control: bool,
    pub requirement: Requirement,
    pub measured: Measured,
}

impl Check {
    /// A claim needs its whole interval inside the range, and a control its whole interval outside.
    pub fn passes(&self) -> bool {
        let (least, most) = self.requirement.range();
        let found = self.measured.interval();
        if self.is_control {
            found.upper < least || found.lower > most
        } else {
            least <= found.lower && found.upper <= most
        }
    }

    pub fn label(&self) -> String {
        let kind = if self.is_control { "control, " } else { "" };
        format!("{kind}{}", self.what)
    }

    pub fn verdict(&self) -> &'static str {
        match (self.is_control, self.passes()) {
            (false, true) => "holds",
            (false, false) => "FAILS",
            (true, true) => "rejected, as it must be",
            (true, false) => "NOT REJECTED",
        }
    }
}

/// All that one experiment reports.
#[derive(Default)]
pub struct Findings {
    pub checks: Vec<Check>,
    pub figures: Vec<Figure>,
    pub tables: Vec<Table>,
    /// Rows of a problem, the steps run on it, and its true limit.
    pub steps: Vec<String>,
}

impl Findings {
    pub fn claim(
        &mut self,
        what: impl Into<String>,
        requirement: Requirement,
        measured: impl Into<Measured>,
    ) {
        self.record(what.into(), false, requirement, measured.into());
    }

    pub fn control(
        &mut self,
        what: impl Into<String>,
        requirement: Requirement,
        measured: impl Into<Measured>,
    ) {
        self.record(what.into(), true, requirement, measured.into());
    }

    fn record(
        &mut self,
        what: String,
        is_control: bool,
        requirement: Requirement,
        measured: Measured,
    ) {
        self.checks.push(Check {
            what,
            is_control,
            requirement,
            measured,
        });
    }

    /// Notes which steps were run on a problem, beside its mean-square limit.
    pub fn used_steps(&mut self, problem: &str, steps: String, limit: &Bracket) {
        let limit = measured_limit(limit);
        self.steps.push(format!("{problem} | {steps} | {limit}"));
    }
}

pub fn measured_limit(limit: &Bracket) -> Measured {
    match limit.method() {
        Method::Estimate => Measured::Simulated(Estimate {
            value: limit.value(),
            lower: limit.lower.step,
            upper: limit.upper_step(),
        }),
        _ => Measured::Exact(limit.value()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_across_the_edge_passes_neither_as_a_claim_nor_as_a_control() {
        let intervals = [
            (0.45, 0.55),
            (0.55, 0.65),
            (0.65, 0.75),
            (f64::NAN, f64::NAN),
        ];
        let mut findings = Findings::default();
        for (lower, upper) in intervals {
            let estimate = Estimate {
                value: lower,
                lower,
                upper,
            };
            findings.claim("", Requirement::Near(0.5, 0.1), estimate);
            findings.control("", Requirement::Near(0.5, 0.1), estimate);
        }
        let passes: Vec<bool> = findings.checks.iter().map(Check::passes).collect();
        assert_eq!(
            passes,
            [true, false, false, false, false, true, false, false]
        );
    }
}
