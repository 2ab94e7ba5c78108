//! The linear maps that move the moments of the error one step on, and their equations.
//!
//! The maps act on one *block* of numbers for each state, stored one block after another. With the
//! factor `M_e` of each edge, those of the second moment are
//!
//! ```text
//! forward   S′(y) = Σ p_e·M_e·S(x)·M_eᵀ   over the edges into y
//! adjoint   P′(x) = Σ p_e·M_eᵀ·P(y)·M_e   over the edges out of x
//! ```
//!
//! No matrix is ever formed. A rank-one term costs `O(d²)`, and a restart costs one pass.

mod coarse;
mod cost;
mod kernel;
mod map;
mod moment;
mod network;
mod packing;
mod preconditioner;
mod quartic;
mod rank_one;
mod solver;
mod sweep;
mod vectors;

pub use self::cost::{Cost, WORK_PER_SECOND, step_work};
pub use self::kernel::BlockMap;
pub(crate) use self::map::DenseOperator;
pub use self::map::Operator;
pub(crate) use self::moment::Weights;
pub use self::moment::{BlockShape, Direction, Moment};
pub use self::network::Network;
pub use self::solver::Solver;
pub(crate) use self::solver::{Goal, MAX_ITERATIONS};
pub use self::vectors::{add_scaled, row_dot};
