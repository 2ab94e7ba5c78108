//! Exact errors, critical steps, stability certificates and step-size tuning.
