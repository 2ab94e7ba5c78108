use std::fmt;
use std::sync::Arc;

use surestep_linalg::{MatMut, Matrix};
use surestep_markov::{Kernel, Rng};

use super::{Path, Sampler, Source};
use crate::Update;

impl Source {
    /// The LSA (1) over any kernel.
    ///
    /// `start` draws `Z_0`. `coefficients` writes `Ā(z)` and `b̄(z)`; an entry that it never
    /// writes is zero.
    pub fn from_kernel<K, S, C>(kernel: K, dimension: usize, start: S, coefficients: C) -> Self
    where
        K: Kernel + 'static,
        S: Fn(&mut Rng) -> K::State + Send + Sync + 'static,
        C: Fn(&K::State, MatMut<'_, f64>, &mut [f64]) + Send + Sync + 'static,
    {
        let start = Box::new(start);
        Source::Custom(Arc::new(KernelSampler {
            kernel,
            dimension,
            start,
            coefficients,
        }))
    }
}

type Start<State> = Box<dyn Fn(&mut Rng) -> State + Send + Sync>;

struct KernelSampler<K: Kernel, C> {
    kernel: K,
    dimension: usize,
    start: Start<K::State>,
    coefficients: C,
}

impl<K: Kernel, C> fmt::Debug for KernelSampler<K, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KernelSampler")
            .field("dimension", &self.dimension)
            .finish_non_exhaustive()
    }
}

impl<K, C> Sampler for KernelSampler<K, C>
where
    K: Kernel + 'static,
    C: Fn(&K::State, MatMut<'_, f64>, &mut [f64]) + Send + Sync + 'static,
{
    fn dimension(&self) -> usize {
        self.dimension
    }

    fn path(self: Arc<Self>, rng: &mut Rng) -> Box<dyn Path> {
        let state = (self.start)(rng);
        Box::new(KernelPath::new(self, state))
    }
}

struct KernelPath<K: Kernel, C> {
    source: Arc<KernelSampler<K, C>>,
    state: K::State,
    matrix: Matrix,
    vector: Vec<f64>,
}

impl<K: Kernel, C> KernelPath<K, C> {
    fn new(source: Arc<KernelSampler<K, C>>, state: K::State) -> Self {
        let dimension = source.dimension;
        Self {
            source,
            state,
            matrix: Matrix::zeros(dimension, dimension),
            vector: vec![0.0; dimension],
        }
    }
}

impl<K, C> Path for KernelPath<K, C>
where
    K: Kernel + 'static,
    C: Fn(&K::State, MatMut<'_, f64>, &mut [f64]) + Send + Sync + 'static,
{
    fn advance(&mut self, rng: &mut Rng) -> Update<'_> {
        self.source.kernel.step(&mut self.state, rng);
        self.matrix.fill(0.0);
        self.vector.fill(0.0);
        (self.source.coefficients)(&self.state, self.matrix.as_mut(), &mut self.vector);
        Update::Dense {
            matrix: &self.matrix,
            vector: &self.vector,
        }
    }

    fn duplicate(&self) -> Box<dyn Path> {
        Box::new(Self::new(self.source.clone(), self.state.clone()))
    }
}
