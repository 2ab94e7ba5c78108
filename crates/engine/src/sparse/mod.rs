//! The layout whose step costs what its sparse rows hold, however dense the kept vectors are.
//!
//! At each coordinate the kept vectors, with the sum of `θ` last, form a short *cell* `v`. A step
//! does `v ← M·v + Σ u·x_i`, where the small matrix `M` and the vectors `u` are the same at every
//! coordinate, and `x_i` is a row's entry. So the store holds `b` with `v = C·b`, and a step does
//! `C ← M·C` once, and `b += Σ C⁻¹u·x_i` where the rows have entries.
//!
//! That loses as many digits as `C` has shrunk, and an episode's end makes it singular. Time is
//! therefore cut into *epochs*, each of which starts from `C = I`. A cell notes the epoch that last
//! touched it, and is carried through those since when it is next touched.

mod cells;
mod function;
mod plan;
mod store;

pub(crate) use function::write_function;
pub(crate) use plan::{SparseRule, plan};
pub(crate) use store::SparseStore;
