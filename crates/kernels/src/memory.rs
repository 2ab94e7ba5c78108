//! Buffers for the kernels.

use bytemuck::Pod;
use surestep_simd::{Aligned, vectors};

/// Where a batch writes a vector that is read from it.
pub struct Column<'a> {
    /// From its first coordinate to the end of the row that holds its last.
    pub values: &'a mut [f64],
    /// The distance between two coordinates.
    pub stride: usize,
}

impl Column<'_> {
    /// Writes each coordinate, given its index.
    #[inline(always)]
    pub fn fill(self, mut entry: impl FnMut(usize) -> f64) {
        let mut at = 0;
        let mut index = 0;
        while let Some(out) = self.values.get_mut(at) {
            *out = entry(index);
            at += self.stride;
            index += 1;
        }
    }
}

/// The `N` items from `items[at]` on.
///
/// # Safety
/// They must lie within `items`.
#[inline(always)]
pub(crate) unsafe fn array_unchecked<T, const N: usize>(items: &[T], at: usize) -> &[T; N] {
    debug_assert!(at + N <= items.len());
    // SAFETY: the caller vouches for the range.
    unsafe { &*items.as_ptr().add(at).cast() }
}

/// Where one run's vector lies among the [`Iterates`].
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub(crate) first: usize,
    pub(crate) stride: usize,
}

impl Place {
    /// Where this coordinate lies.
    #[inline(always)]
    pub(crate) fn at(self, index: usize) -> usize {
        self.first + index * self.stride
    }
}

/// How the Polyak average is kept.
#[derive(Clone, Copy)]
pub(crate) enum Average {
    /// As the sum of the iterates. An even step adds `θ_{n−1} + θ_n`, as it holds both anyway, and an
    /// odd step adds nothing. That halves the sum's traffic.
    Sum,
    /// As `θ_n − lag/n`, where `lag = Σ (k − 1)·(θ_k − θ_{k−1})`. It changes only where `θ` does.
    Lag,
}

/// The iterates of many runs, and what is kept of their averages, both in one layout.
pub(crate) struct Iterates {
    values: Aligned,
    len: usize,
    average: Average,
}

impl Iterates {
    /// `len` numbers, which hold `start` at each of these places and zero elsewhere.
    pub(crate) fn new(
        len: usize,
        start: &[f64],
        places: impl Iterator<Item = Place>,
        average: Average,
    ) -> Self {
        let mut values = Aligned::zeros(2 * len);
        for Place { first, stride } in places {
            values[first..]
                .iter_mut()
                .step_by(stride)
                .zip(start)
                .for_each(|(x, y)| *x = *y);
        }
        Self {
            values,
            len,
            average,
        }
    }

    /// The iterates and the sums or the lags.
    #[inline(always)]
    pub(crate) fn split<V: Pod>(&mut self) -> (&mut [V], &mut [V]) {
        let (thetas, totals) = self.values.split_at_mut(self.len);
        (vectors(thetas), vectors(totals))
    }

    /// The iterates, to be read at their places.
    #[inline(always)]
    pub(crate) fn thetas(&self) -> &[f64] {
        &self.values[..self.len]
    }

    /// Writes one iterate, or its average over the steps taken, less what `origin` gives for each coordinate.
    #[inline(always)]
    pub(crate) fn read(
        &self,
        place: Place,
        average_over: Option<u64>,
        out: Column<'_>,
        origin: impl Fn(usize) -> f64,
    ) {
        let (thetas, kept) = self.values.split_at(self.len);
        let Some(steps) = average_over else {
            return out.fill(|j| thetas[place.at(j)] - origin(j));
        };
        out.fill(|j| {
            let theta = thetas[place.at(j)];
            let kept = kept[place.at(j)];
            let average = match self.average {
                Average::Sum if steps % 2 == 0 => kept / steps as f64,
                Average::Sum => (kept + theta) / steps as f64,
                Average::Lag => theta - kept / steps as f64,
            };
            average - origin(j)
        });
    }

    pub(crate) fn flush_negligible(&mut self) {
        self.values.flush_negligible();
    }
}
