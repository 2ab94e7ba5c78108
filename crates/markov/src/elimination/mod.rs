//! Gaussian elimination without subtraction (Grassmann, Taksar and Heyman, 1985), made multifrontal.
//!
//! Eliminating a node censors the chain: its arcs are replaced by the paths through it. The pivot is
//! the sum of the node's remaining rates rather than 1 minus its loop, so nothing ever cancels.
//! The result is `I − P = (D − L)(I − U)` with `L, U ≥ 0`. Only the root, which comes last, has pivot 0.

mod dense;
mod factors;
mod plan;
mod solve;

pub(crate) use dense::add_scaled;
pub(crate) use factors::Factors;

/// A positive transition probability between distinct nodes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Arc {
    pub from: u32,
    pub to: u32,
    pub rate: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Failure {
    /// The factors would exceed the limits on work or memory.
    TooLarge,
    /// This node's pivot is too small for `f64`.
    Underflow(usize),
}
