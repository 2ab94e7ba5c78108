//! Growth rates of the moments of `Γ`, by interacting particles.
