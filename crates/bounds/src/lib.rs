//! The finite-time constants of Durmus et al. (2021) for linear stochastic approximation.
