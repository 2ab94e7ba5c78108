//! The error of a linear algorithm on a finite chain, as a Markov jump linear system.

mod coefficients;
mod edge_model;
mod unfolded;
mod windows;

pub use self::coefficients::{Coefficients, EdgeTerms, MatrixTerm, RankOneTerm};
pub use self::edge_model::{EdgeModel, ModelParts, Output};
pub use self::unfolded::{Memory, Unfolded};
pub(crate) use self::windows::Windows;
