use std::sync::{Arc, OnceLock};

use surestep_markov::{Distribution, Edge, FiniteChain};

use crate::Error;
use crate::check::check_index;

/// A finite chain with the law of `Z_0`, from which exactly one closed class is within reach. Its clones
/// share the edges.
#[derive(Clone, Debug)]
pub struct StartedChain {
    kernel: Arc<FiniteChain>,
    start: Distribution,
    stationary: Vec<f64>,
    reachable: Vec<bool>,
    recurrent: Vec<bool>,
    /// Built on the first draw from `π`, unless that is the start.
    stationary_law: OnceLock<Option<Distribution>>,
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
    pub fn with_stationary(kernel: FiniteChain, start: Distribution, stationary: Vec<f64>) -> Self {
        let structure = kernel.structure(&start);
        let mut recurrent = vec![false; kernel.states()];
        structure
            .closed_classes
            .iter()
            .flatten()
            .for_each(|&x| recurrent[x] = true);
        Self {
            kernel: Arc::new(kernel),
            start,
            stationary,
            reachable: structure.reachable,
            recurrent,
            stationary_law: OnceLock::new(),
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
            kernel: Arc::new(kernel),
            start,
            stationary,
            reachable: all.clone(),
            recurrent: all,
            stationary_law: OnceLock::new(),
        }
    }

    /// The same transitions between states, written as other `edges` and `restarts`.
    pub fn with_edges(&self, edges: Vec<Edge>, restarts: Vec<Distribution>) -> Result<Self, Error> {
        let kernel = FiniteChain::new(self.kernel.states(), edges, restarts)?;
        Ok(Self::with_stationary(
            kernel,
            self.start.clone(),
            self.stationary.clone(),
        ))
    }

    /// The transitions.
    #[inline]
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

    /// `π`, to draw from.
    pub fn stationary_law(&self) -> &Distribution {
        let build = || {
            let agrees = |(state, p): (usize, f64)| (p - self.stationary[state]).abs() <= 1e-9 * p;
            let is_start = self.start.iter().all(agrees);
            (!is_start).then(|| Distribution::from_dense(&self.stationary).ok())?
        };
        let law = self.stationary_law.get_or_init(build);
        law.as_ref().unwrap_or(&self.start)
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
