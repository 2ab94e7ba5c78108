//! Small vector loops, to be inlined into a function that is compiled for one instruction set.

use surestep_sa::Row;
use surestep_simd::{Arithmetic, Isa};

/// Adjacent columns of a matrix that is stored by rows: a `WHOLE` vector of them, or the last few.
#[derive(Clone, Copy)]
pub(super) struct Strip<S, const WHOLE: bool> {
    pub simd: S,
    pub start: usize,
    pub width: usize,
}

impl<S: Isa, const WHOLE: bool> Strip<S, WHOLE> {
    /// The strip's part of the row that starts at `values[row]`, with zeros after it.
    #[inline(always)]
    pub fn load(self, values: &[f64], row: usize) -> S::f64s {
        if WHOLE {
            self.simd.load(values, row + self.start)
        } else {
            self.simd
                .load_partial(&values[row + self.start..][..self.width])
        }
    }

    /// The strip's part of a vector that may end before it does.
    #[inline(always)]
    pub fn load_short(self, values: &[f64]) -> S::f64s {
        if self.start + S::WIDTH <= values.len() {
            self.simd.load(values, self.start)
        } else {
            self.simd
                .load_partial(values.get(self.start..).unwrap_or_default())
        }
    }

    #[inline(always)]
    pub fn store(self, values: &mut [f64], row: usize, vector: S::f64s) {
        if WHOLE {
            self.simd.store(values, row + self.start, vector);
        } else {
            self.simd
                .store_partial(&mut values[row + self.start..][..self.width], vector);
        }
    }
}

/// Runs the body for each [`Strip`] of this many columns.
macro_rules! for_each_strip {
    ($simd:ident: $S:ty, $columns:expr, $strip:ident => $body:block) => {{
        let columns: usize = $columns;
        let width = <$S>::WIDTH;
        for index in 0..columns / width {
            let $strip = Strip::<$S, true> {
                simd: $simd,
                start: index * width,
                width,
            };
            $body
        }
        let width = columns % width;
        if width > 0 {
            let $strip = Strip::<$S, false> {
                simd: $simd,
                start: columns - width,
                width,
            };
            $body
        }
    }};
}
pub(super) use for_each_strip;

/// `out += scale·x`, where `x` may be longer. The product is rounded apart from the sum, as in
/// scalar code, so mirrored entries stay equal whichever loop reaches them.
#[inline(always)]
pub fn add_scaled<S: Isa>(simd: S, out: &mut [f64], scale: f64, x: &[f64]) {
    let factor = simd.splat(scale);
    let mut inputs = x[..out.len()].chunks_exact(S::WIDTH);
    let mut outputs = out.chunks_exact_mut(S::WIDTH);
    for (out, x) in (&mut outputs).zip(&mut inputs) {
        let product = simd.mul(factor, simd.load(x, 0));
        simd.store(out, 0, simd.add(simd.load(out, 0), product));
    }
    for (out, x) in outputs.into_remainder().iter_mut().zip(inputs.remainder()) {
        *out += scale * x;
    }
}

#[inline(always)]
pub(super) fn add_row<S: Isa>(simd: S, out: &mut [f64], scale: f64, row: Row<'_>) {
    match row {
        Row::Dense(values) => add_scaled(simd, out, scale, values),
        _ => row.add_to(scale, out),
    }
}

/// The inner product of `row` with the start of `x`.
#[inline(always)]
pub fn row_dot<S: Isa>(simd: S, row: Row<'_>, x: &[f64]) -> f64 {
    let Row::Dense(values) = row else {
        return row.dot(x);
    };
    let mut sum = simd.splat(0.0);
    for_each_strip!(simd: S, values.len(), strip => {
        sum = simd.add_product(strip.load(values, 0), strip.load(x, 0), sum);
    });
    simd.sum(sum)
}

/// Visits the index and value of each stored entry, inlined into the caller's instruction set.
macro_rules! for_each_entry {
    ($row:expr, $index:ident, $value:ident => $body:block) => {
        match $row {
            Row::Dense(values) => for ($index, &$value) in values.iter().enumerate() $body,
            Row::Sparse(indices, values) => for (&index, &$value) in indices.iter().zip(values) {
                let $index = index as usize;
                $body
            },
            Row::Unit($index) => {
                let $value = 1.0;
                $body
            }
        }
    };
}
pub(super) use for_each_entry;
