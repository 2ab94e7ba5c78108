//! Lyapunov equations, Q-norms, long matrix products and Krylov solvers.
