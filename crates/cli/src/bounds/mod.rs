//! The paper's assumptions and constants for a problem.
