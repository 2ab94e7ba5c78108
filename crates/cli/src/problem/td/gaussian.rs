//! The key `ar`: TD on a Gaussian autoregression.

use super::Settings;
use crate::problem::document::Value;
use crate::problem::{Error, Problem};

pub(super) fn load(value: Value<'_>, _: &Settings<'_>) -> Result<Problem, Error> {
    Err(value.wrong("replaced by `transitions` or `log` in this version"))
}
