//! The replicated simulator.
