use surestep_linalg::Matrix;

use super::StartedChain;
use crate::Error;
use crate::Update;
use crate::check::{check_coefficients, check_count, check_size};

/// The LSA (1) on a finite chain: step `n` uses the matrix and vector of the state `Z_n`.
#[derive(Clone, Debug)]
pub struct DenseChain {
    chain: StartedChain,
    matrices: Vec<Matrix>,
    vectors: Vec<Vec<f64>>,
}

impl DenseChain {
    /// Takes `Ā(z)` and `b̄(z)` for each state.
    pub fn new(
        chain: StartedChain,
        matrices: Vec<Matrix>,
        vectors: Vec<Vec<f64>>,
    ) -> Result<Self, Error> {
        let states = chain.kernel().states();
        check_size("the number of matrices", matrices.len(), states)?;
        check_size("the number of vectors", vectors.len(), states)?;
        let dimension = matrices.first().map_or(0, Matrix::nrows);
        check_count("the dimension", dimension)?;
        for (matrix, vector) in matrices.iter().zip(&vectors) {
            check_coefficients(matrix, vector, dimension)?;
        }
        Ok(Self {
            chain,
            matrices,
            vectors,
        })
    }

    /// The chain `Z`.
    pub fn chain(&self) -> &StartedChain {
        &self.chain
    }

    /// `Ā(z)` by state.
    pub fn matrices(&self) -> &[Matrix] {
        &self.matrices
    }

    /// `b̄(z)` by state.
    pub fn vectors(&self) -> &[Vec<f64>] {
        &self.vectors
    }

    /// The coefficients of a step that arrives at `state`.
    pub fn update(&self, state: usize) -> Update<'_> {
        Update::Dense {
            matrix: &self.matrices[state],
            vector: &self.vectors[state],
        }
    }
}
