//! Temporal-difference learning as a linear stochastic approximation.
