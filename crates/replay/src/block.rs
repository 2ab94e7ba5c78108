//! The block form of LMS that gives the same numbers as the plain one (Benesty and Duhamel, 1992).
//!
//! Within a block of windows, the weights stay as they were. Each output is then corrected for the
//! block's earlier updates through the inner products of the windows, which every step size shares.
//! What is left is two matrix products.

use surestep_simd::{Aligned, Arithmetic, Isa};

/// The samples that must follow the last one of a window. They are read, but change no result.
pub const PADDING: usize = 48;

/// The most vectors that the inner products of one window fill.
const MOST_VECTORS: usize = 8;

/// Repeats `body` for each `index` below a count of at most 16, so that arrays stay in registers.
macro_rules! each_window {
    ($index:ident < $count:ident => $body:block) => {
        surestep_simd::unrolled!($index, $count, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
}

pub(crate) use each_window;

/// Up to `N` consecutive windows.
#[derive(Clone, Copy, Debug)]
pub struct Block<'a, const N: usize> {
    /// The samples of each input in the order of time, with [`PADDING`] more at the end.
    pub inputs: &'a [Vec<f64>],
    /// Where the first window's oldest sample is.
    pub first: usize,
    /// The number of windows.
    pub len: usize,
    /// The output that each window is to give.
    pub desired: [f64; N],
    /// The factor on each window's step. It is 0 past the last window.
    pub weights: [f64; N],
}

/// The inner products of the windows of a block, in `O(N + taps/N²)` steps a window.
///
/// Each is a sum over the samples that all the windows share, over older ones, and over newer ones.
/// Nothing is subtracted, so a loud passage leaves no rounding in a quiet one.
#[derive(Clone, Debug)]
pub(crate) struct Overlaps<const N: usize> {
    /// By window, its inner products with itself and with those after it in the block.
    products: Aligned,
    inputs: Vec<Shared>,
    /// The first sample of the block that would follow the last one.
    next: Option<usize>,
}

/// The samples of one input that all windows of a block hold.
#[derive(Clone, Debug)]
struct Shared {
    taps: usize,
    /// The sums by lag over each run of `N` samples, in a ring.
    sums: Aligned,
    /// Where the oldest run's sums begin.
    oldest: usize,
}

impl<const N: usize> Overlaps<N> {
    pub(crate) fn new(taps: &[usize]) -> Self {
        let shared = |&taps: &usize| Shared {
            taps,
            sums: Aligned::zeros((taps / N).saturating_sub(1) * N),
            oldest: 0,
        };
        Self {
            products: Aligned::zeros(N * N),
            inputs: taps.iter().map(shared).collect(),
            next: None,
        }
    }

    /// By window and lag. A block that starts where the last one ended must have the same samples.
    #[inline(always)]
    pub(crate) fn of<S: Isa>(&mut self, simd: S, block: &Block<'_, N>) -> &[[f64; N]; N] {
        let follows = self.next.replace(block.first + N) == Some(block.first);
        let products = self.products.as_chunks_mut().0.first_chunk_mut();
        let products: &mut [[f64; N]; N] = products.expect("it holds N rows of N");
        for (index, (shared, samples)) in self.inputs.iter_mut().zip(block.inputs).enumerate() {
            let samples = &samples[block.first..];
            if !follows {
                shared.restart::<S, N>(simd, samples);
            }
            let mut rows = [ByLag::<S, N>::zeros(simd); N];
            if shared.taps < N {
                for tap in 0..shared.taps {
                    let span = &samples[tap..][..2 * N];
                    each_window!(window < N => { rows[window].add_lagged(&span[window..]) });
                }
            } else {
                shared.advance(simd, samples, &mut rows);
            }
            if index > 0 {
                each_window!(window < N => { rows[window].add(&products[window]) });
            }
            each_window!(window < N => { rows[window].store(&mut products[window], N - window) });
        }
        products
    }
}

impl Shared {
    #[inline(always)]
    fn restart<S: Isa, const N: usize>(&mut self, simd: S, samples: &[f64]) {
        let runs = samples[self.taps - self.sums.len()..].windows(2 * N);
        for (sums, run) in self.sums.as_chunks_mut().0.iter_mut().zip(runs.step_by(N)) {
            let mut sum = ByLag::<S, N>::zeros(simd);
            for at in 0..N {
                sum.add_lagged(&run[at..]);
            }
            sum.store(sums, N);
        }
        self.oldest = 0;
    }

    /// Writes the `rows` of a filter with `N` taps or more, and moves on by `N` samples.
    #[inline(always)]
    fn advance<S: Isa, const N: usize>(
        &mut self,
        simd: S,
        samples: &[f64],
        rows: &mut [ByLag<S, N>; N],
    ) {
        let mut older = ByLag::<S, N>::zeros(simd);
        let mut other = older;
        let (pairs, rest) = self.sums.as_chunks().0.as_chunks();
        for [even, odd] in pairs {
            older.add(even);
            other.add(odd);
        }
        for sums in rest {
            older.add(sums);
        }
        for span in samples[N..self.taps - self.sums.len() + N - 1].windows(N) {
            other.add_lagged(span);
        }
        older.merge(other);
        let span = &samples[..2 * N];
        each_window!(from_end < N => {
            older.add_lagged(&span[N - 1 - from_end..]);
            rows[N - 1 - from_end] = older;
        });
        let mut newer = ByLag::<S, N>::zeros(simd);
        let span = &samples[self.taps..][..2 * N];
        each_window!(window < N => {
            rows[window].merge(newer);
            newer.add_lagged(&span[window..]);
        });
        if let Some(sums) = self.sums[self.oldest..].first_chunk_mut() {
            newer.store(sums, N);
            self.oldest += N;
            if self.oldest == self.sums.len() {
                self.oldest = 0;
            }
        }
    }
}

/// A sum of `x[k]·x[k + lag]` over some `k`, for each lag below `N`.
#[derive(Clone, Copy)]
struct ByLag<S: Isa, const N: usize>(S, [S::f64s; MOST_VECTORS]);

impl<S: Isa, const N: usize> ByLag<S, N> {
    #[inline(always)]
    fn zeros(simd: S) -> Self {
        Self(simd, [simd.splat(0.0); MOST_VECTORS])
    }

    /// Adds the terms of the first of these samples.
    #[inline(always)]
    fn add_lagged(&mut self, samples: &[f64]) {
        let Self(simd, sums) = self;
        let samples = &samples[..N];
        let scale = simd.splat(samples[0]);
        for (index, sum) in sums[..N / S::WIDTH].iter_mut().enumerate() {
            *sum = simd.add_product(scale, simd.load(samples, index * S::WIDTH), *sum);
        }
    }

    #[inline(always)]
    fn add(&mut self, terms: &[f64; N]) {
        let Self(simd, sums) = self;
        for (index, sum) in sums[..N / S::WIDTH].iter_mut().enumerate() {
            *sum = simd.add(*sum, simd.load(terms, index * S::WIDTH));
        }
    }

    #[inline(always)]
    fn merge(&mut self, other: Self) {
        let Self(simd, sums) = self;
        for (sum, term) in sums[..N / S::WIDTH].iter_mut().zip(other.1) {
            *sum = simd.add(*sum, term);
        }
    }

    /// Writes the sums of at least this many lags.
    #[inline(always)]
    fn store(self, row: &mut [f64; N], lags: usize) {
        for (index, &sum) in self.1[..lags.div_ceil(S::WIDTH)].iter().enumerate() {
            self.0.store(row, index * S::WIDTH, sum);
        }
    }
}
