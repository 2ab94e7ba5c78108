//! Exact errors, critical steps, stability certificates and step-size tuning.

pub mod operator;
pub mod predict;
pub mod tune;

mod error;

pub use error::Error;
