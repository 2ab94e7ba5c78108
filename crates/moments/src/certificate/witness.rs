//! A proposed proof.

/// The matrices `P_α(x)` at one step. On the *piece* between two knots they are linear in `α`.
#[derive(Clone, Debug, PartialEq)]
pub struct Knot {
    /// `α`.
    pub step: f64,
    /// A full symmetric matrix for each state, in the basis of the model.
    pub matrices: Vec<f64>,
}

/// A proposed proof. It shows nothing until [`Certificate::check`](super::Certificate::check) has
/// accepted it.
#[derive(Clone, Debug, PartialEq)]
pub struct Witness {
    /// `r`.
    pub rate: f64,
    /// Knots at increasing steps, from 0 to `ᾱ`.
    pub knots: Vec<Knot>,
}
