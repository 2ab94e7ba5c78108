//! Step limits whose logarithm is itself too large for `f64`.

use std::cmp::Ordering;
use std::f64::consts::{LN_2, LN_10};
use std::fmt;

use serde::ser::{Serialize, SerializeStruct, Serializer};
use surestep_markov::LogNumber;

/// A positive step `α`, which may be as small as `2^(−h)` for any [`LogNumber`] `h`.
///
/// ```
/// use surestep_bounds::StepLimit;
/// use surestep_markov::LogNumber;
///
/// let limit = StepLimit::from_ln_ln(2000.0); // α = exp(−exp(2000))
/// assert_eq!(limit.to_string(), "10^(-1.686e868)");
/// assert!(limit < StepLimit::from(LogNumber::new(1e-300)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StepLimit {
    /// `ln α`, which is `−∞` where it overflows.
    ln: f64,
    /// `ln ln(1/α)`, which is `−∞` for `α ≥ 1`.
    ln_ln: f64,
}

impl StepLimit {
    /// The step `exp(−exp(ln_ln))`.
    pub fn from_ln_ln(ln_ln: f64) -> Self {
        Self {
            ln: -ln_ln.exp(),
            ln_ln,
        }
    }

    /// `(factor·2^(−halvings))^(1/root)`.
    pub(crate) fn halved(factor: LogNumber, halvings: LogNumber, root: f64) -> Self {
        let ln = (factor.ln() - halvings.value() * LN_2) / root;
        if ln.is_finite() {
            return LogNumber::from_ln(ln).into();
        }
        let depth =
            (halvings * LN_2 + (-factor.ln()).max(0.0)).saturating_sub(factor.ln().max(0.0).into());
        Self::from_ln_ln((depth / root).ln())
    }

    /// `ln ln(1/α)`, or `None` for `α ≥ 1`.
    pub fn ln_ln(self) -> Option<f64> {
        self.ln_ln.is_finite().then_some(self.ln_ln)
    }

    /// `ln α`, or `None` if it overflows.
    pub fn ln(self) -> Option<f64> {
        self.ln.is_finite().then_some(self.ln)
    }

    /// The step as a factor in a sum or an exponent, where 0 may stand for it if `ln α` overflows.
    pub(crate) fn as_factor(self) -> LogNumber {
        LogNumber::from_ln(self.ln)
    }

    /// Whether `step` lies strictly below the limit, as the theorems ask of `α_1`.
    pub fn allows(self, step: f64) -> bool {
        step.ln() < self.ln
    }

    /// `log10(step/α)`: the number of powers of ten by which `step` exceeds the limit, or 0.
    pub fn decades_below(self, step: f64) -> LogNumber {
        match self.ln() {
            Some(ln) => LogNumber::new((step.ln() - ln).max(0.0)) / LN_10,
            None => LogNumber::from_ln(self.ln_ln) / LN_10,
        }
    }

    /// The smaller of the two.
    pub fn min(self, other: Self) -> Self {
        if other < self { other } else { self }
    }
}

impl From<LogNumber> for StepLimit {
    fn from(step: LogNumber) -> Self {
        Self {
            ln: step.ln(),
            ln_ln: (-step.ln()).max(0.0).ln(),
        }
    }
}

impl PartialOrd for StepLimit {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self.ln, other.ln_ln).partial_cmp(&(other.ln, self.ln_ln))
    }
}

/// Prints as a [`LogNumber`] does, and goes on to `10^(-1.686e868)`.
impl fmt::Display for StepLimit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.ln.is_finite() {
            return self.as_factor().fmt(formatter);
        }
        let digits = formatter.precision().unwrap_or(3);
        let text = format!("10^(-{:.digits$})", self.decades_below(1.0));
        formatter.pad_integral(true, "", &text)
    }
}

/// Writes `{ "text", "ln", "ln_ln" }`, with null for a logarithm that overflows or does not exist.
impl Serialize for StepLimit {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("StepLimit", 3)?;
        fields.serialize_field("text", &self.to_string())?;
        fields.serialize_field("ln", &self.ln())?;
        fields.serialize_field("ln_ln", &self.ln_ln())?;
        fields.end()
    }
}
