use crate::Family;
use crate::error::{Error, check_range};

/// What a rule has to know of the problem.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Setting {
    pub(crate) family: Family,
    pub(crate) weights: usize,
    pub(crate) discount: f64,
    pub(crate) lambda: f64,
    pub(crate) trace_length: Option<usize>,
    pub(crate) on_policy: bool,
    pub(crate) epsilon: Option<f64>,
    pub(crate) complex: bool,
}

impl Setting {
    /// TD with this many features, `lambda = 0`, and any importance ratios.
    pub fn td(features: usize, discount: f64) -> Self {
        Self {
            family: Family::Td,
            weights: features,
            discount,
            lambda: 0.0,
            trace_length: None,
            on_policy: false,
            epsilon: None,
            complex: false,
        }
    }

    /// A filter with this many weights, on real samples and not normalized.
    pub fn filter(weights: usize) -> Self {
        Self {
            family: Family::Filter,
            ..Self::td(weights, 0.0)
        }
    }

    /// Sets `lambda`.
    #[must_use]
    pub fn lambda(self, lambda: f64) -> Self {
        Self { lambda, ..self }
    }

    /// Makes the memory in `cleared` what the last `length` steps would give from zero.
    #[must_use]
    pub fn trace_length(self, length: Option<usize>) -> Self {
        Self {
            trace_length: length,
            ..self
        }
    }

    /// States whether every importance ratio is 1, so that `rho` is a constant.
    #[must_use]
    pub fn on_policy(self, on_policy: bool) -> Self {
        Self { on_policy, ..self }
    }

    /// With an `epsilon`, a filter's `rho` is `1/(epsilon + ‖x‖²)`.
    #[must_use]
    pub fn normalized(self, epsilon: Option<f64>) -> Self {
        Self { epsilon, ..self }
    }

    /// States whether samples are complex. A vector then lists the real and the imaginary part of
    /// each weight in turn.
    #[must_use]
    pub fn complex(self, complex: bool) -> Self {
        Self { complex, ..self }
    }

    /// The kind of problem.
    pub fn family(&self) -> Family {
        self.family
    }

    /// The real numbers in a vector.
    pub fn dimension(&self) -> usize {
        self.weights.saturating_mul(1 + usize::from(self.complex))
    }

    /// `gamma`.
    pub fn discount(&self) -> f64 {
        self.discount
    }

    /// `lambda`, and the trace length.
    pub fn trace(&self) -> (f64, Option<usize>) {
        (self.lambda, self.trace_length)
    }

    /// Whether samples are complex.
    pub fn is_complex(&self) -> bool {
        self.complex
    }

    /// The regulariser of a normalized filter.
    pub fn epsilon(&self) -> Option<f64> {
        self.epsilon
    }

    /// Whether `rho` is always 1.
    pub(crate) fn has_unit_rho(&self) -> bool {
        match self.family {
            Family::Td => self.on_policy,
            Family::Filter => self.epsilon.is_none(),
        }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let weights = self.weights as f64;
        let valid = self.weights > 0 && self.dimension() <= crate::limits::MAX_STORAGE;
        check_range(
            "the number of weights",
            weights,
            "between 1 and 2^22",
            valid,
        )?;
        for (name, value) in [("the discount", self.discount), ("lambda", self.lambda)] {
            check_range(name, value, "between 0 and 1", (0.0..=1.0).contains(&value))?;
        }
        let length = self.trace_length.unwrap_or(1);
        check_range("the trace length", length as f64, "at least 1", length >= 1)?;
        let epsilon = self.epsilon.unwrap_or(0.0);
        check_range("epsilon", epsilon, "zero or more", epsilon >= 0.0)
    }
}
