use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::Error;

/// The value of a parameter.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(untagged, expecting = "a number, or a list of numbers")]
pub enum Parameter {
    /// A number.
    Number(f64),
    /// The coefficients of `fir`, or a factor for each coordinate.
    List(Vec<f64>),
    /// Whatever the parameter of this name is.
    SameAs(String),
}

impl From<f64> for Parameter {
    fn from(value: f64) -> Self {
        Self::Number(value)
    }
}

impl From<Vec<f64>> for Parameter {
    fn from(values: Vec<f64>) -> Self {
        Self::List(values)
    }
}

/// A rule as it is written, before any check. The fields are the keys of `[algorithm]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Definition {
    /// The lines of one step.
    pub rule: String,
    /// The vectors that are kept from step to step, besides `theta`. They start at zero.
    pub vectors: Vec<String>,
    /// The numbers that are kept from step to step. They start at zero.
    pub numbers: Vec<String>,
    /// The kept variables that return to zero when an episode ends.
    pub cleared: Vec<String>,
    /// The constants that the lines use.
    pub parameters: IndexMap<String, Parameter>,
    /// Whether data with importance ratios are refused.
    pub on_policy: bool,
}

impl Definition {
    /// These lines, which keep nothing but `theta`.
    pub fn new(rule: impl Into<String>) -> Self {
        Self {
            rule: rule.into(),
            ..Self::default()
        }
    }

    /// Keeps one more vector.
    #[must_use]
    pub fn vector(mut self, name: impl Into<String>) -> Self {
        self.vectors.push(name.into());
        self
    }

    /// Keeps one more number.
    #[must_use]
    pub fn number(mut self, name: impl Into<String>) -> Self {
        self.numbers.push(name.into());
        self
    }

    /// Returns a kept variable to zero whenever an episode ends.
    #[must_use]
    pub fn clear(mut self, name: impl Into<String>) -> Self {
        self.cleared.push(name.into());
        self
    }

    /// Adds a parameter.
    #[must_use]
    pub fn parameter(mut self, name: impl Into<String>, value: impl Into<Parameter>) -> Self {
        self.parameters.insert(name.into(), value.into());
        self
    }

    /// The value of a parameter, which is never [`Parameter::SameAs`].
    pub(crate) fn value_of(&self, name: &str) -> Result<&Parameter, Error> {
        let value = match self.parameters.get(name) {
            Some(Parameter::SameAs(other)) => self.parameters.get(other),
            value => value,
        };
        let expected = match value {
            Some(value @ Parameter::Number(number)) if number.is_finite() => return Ok(value),
            Some(Parameter::List(list)) if list.is_empty() => "a list with at least one entry",
            Some(value @ Parameter::List(list)) if list.iter().all(|entry| entry.is_finite()) => {
                return Ok(value);
            }
            Some(Parameter::Number(_) | Parameter::List(_)) => "finite",
            Some(Parameter::SameAs(_)) | None => {
                "a number, a list of numbers, or the name of a parameter that is one"
            }
        };
        Err(Error::BadParameter {
            name: name.to_owned(),
            expected,
        })
    }
}
