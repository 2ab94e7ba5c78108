//! Exact errors, critical steps, stability certificates and step-size tuning.

pub mod predict;
pub mod tune;
