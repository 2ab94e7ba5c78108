//! The best step and schedule for a budget.
