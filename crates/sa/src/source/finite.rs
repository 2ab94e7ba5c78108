use surestep_markov::{Distribution, FiniteChain};

use crate::error::{Error, check_index};

/// A finite chain with the law of `Z_0`, from which exactly one closed class is within reach.
#[derive(Clone, Debug)]
pub struct StartedChain {
    kernel: FiniteChain,
    start: Distribution,
    stationary: Vec<f64>,
    reachable: Vec<bool>,
    recurrent: Vec<bool>,
}

impl StartedChain {
    /// Starts `kernel` from `start`, or else from its stationary distribution.
    pub fn new(kernel: FiniteChain, start: Option<Distribution>) -> Result<Self, Error> {
        let stationary = match &start {
            Some(start) => {
                start
                    .states()
                    .iter()
                    .try_for_each(|&x| check_index("state", x, kernel.states()))?;
                kernel.stationary(start)?
            }
            None => kernel.stationary(&Distribution::uniform(kernel.states()))?,
        };
        let start = start.map_or_else(|| Distribution::from_dense(&stationary), Ok)?;
        Ok(Self::with_stationary(kernel, start, stationary))
    }

    /// For a chain whose stationary distribution is known by construction.
    pub(crate) fn with_stationary(
        kernel: FiniteChain,
        start: Distribution,
        stationary: Vec<f64>,
    ) -> Self {
        let structure = kernel.structure(&start);
        let mut recurrent = vec![false; kernel.states()];
        structure
            .closed_classes
            .iter()
            .flatten()
            .for_each(|&x| recurrent[x] = true);
        Self {
            kernel,
            start,
            stationary,
            reachable: structure.reachable,
            recurrent,
        }
    }

    /// For a chain that is also known to be one closed class, which saves the search for it.
    pub(crate) fn irreducible(
        kernel: FiniteChain,
        start: Distribution,
        stationary: Vec<f64>,
    ) -> Self {
        let all = vec![true; kernel.states()];
        Self {
            kernel,
            start,
            stationary,
            reachable: all.clone(),
            recurrent: all,
        }
    }

    /// The transitions.
    pub fn kernel(&self) -> &FiniteChain {
        &self.kernel
    }

    /// The law of `Z_0`.
    pub fn start(&self) -> &Distribution {
        &self.start
    }

    /// `π`, which is zero off the closed class.
    pub fn stationary(&self) -> &[f64] {
        &self.stationary
    }

    /// For each state, whether the chain can ever be there.
    pub fn reachable(&self) -> &[bool] {
        &self.reachable
    }

    /// For each state, whether the chain keeps coming back to it.
    pub fn recurrent(&self) -> &[bool] {
        &self.recurrent
    }

    /// The number of states that the chain can ever be in.
    pub fn visited_states(&self) -> usize {
        self.reachable.iter().filter(|&&reached| reached).count()
    }

    /// `π(x)·p_e`, the long-run share of the steps that take this edge.
    pub fn edge_share(&self, edge: usize) -> f64 {
        let edge = &self.kernel.edges()[edge];
        self.stationary[edge.from] * edge.probability
    }
}
