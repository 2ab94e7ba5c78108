use std::fmt;
use std::sync::Arc;

use surestep_linalg::{MatMut, Matrix};
use surestep_markov::{Kernel, Rng};
use surestep_simd::{LaneRows, Lanes, vectorised};

use super::{Bundle, BundledUpdate, Path, Sampler, Source};
use crate::Update;

/// Past this dimension a single path fills the vectors, and gives the same bits sooner.
const LARGEST_BUNDLED: usize = 15;

impl Source {
    /// The LSA (1) over any kernel.
    ///
    /// `start` draws `Z_0`. `coefficients` writes `Ā(z)` and `b̄(z)`, which are zero before each call.
    ///
    /// It is fastest if it is marked `#[inline(always)]`, which compiles it for the processor's widest
    /// vectors, and if it begins with `matrix.get_mut(..D, ..D)`, which spares later checks of bounds.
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

    fn bundle(self: Arc<Self>, rngs: Vec<Rng>) -> Option<Box<dyn Bundle>> {
        let entries = Some(self.dimension)
            .filter(|&d| d <= LARGEST_BUNDLED && rngs.len() != 1)
            .map(|d| d * d + d)?;
        let start = |mut rng| ((self.start)(&mut rng), rng);
        Some(Box::new(KernelBundle {
            paths: rngs.into_iter().take(Lanes::COUNT).map(start).collect(),
            rows: LaneRows::new(entries),
            source: self,
        }))
    }
}

struct KernelBundle<K: Kernel, C> {
    source: Arc<KernelSampler<K, C>>,
    paths: Vec<(K::State, Rng)>,
    rows: LaneRows,
}

impl<K, C> Bundle for KernelBundle<K, C>
where
    K: Kernel,
    C: Fn(&K::State, MatMut<'_, f64>, &mut [f64]),
{
    fn advance(&mut self) -> BundledUpdate<'_> {
        let source = &*self.source;
        let d = self.source.dimension;
        for (state, rng) in &mut self.paths {
            source.kernel.step(state, rng);
        }
        vectorised(
            #[inline(always)]
            || {
                for (lane, (state, _)) in self.paths.iter().enumerate() {
                    let (matrix, vector) = self.rows.row(lane).split_at_mut(d * d);
                    (source.coefficients)(
                        state,
                        MatMut::from_column_major_slice_mut(matrix, d, d),
                        vector,
                    );
                }
            },
        );
        BundledUpdate::Dense(self.rows.take())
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
        let matrix = &mut self.matrix;
        let vector = &mut self.vector;
        (0..vector.len()).for_each(|column| matrix.col_as_slice_mut(column).fill(0.0));
        vector.fill(0.0);
        vectorised(
            #[inline(always)]
            || (self.source.coefficients)(&self.state, matrix.as_mut(), vector),
        );
        Update::Dense {
            matrix: &self.matrix,
            vector: &self.vector,
        }
    }

    fn duplicate(&self) -> Box<dyn Path> {
        Box::new(Self::new(self.source.clone(), self.state.clone()))
    }
}
