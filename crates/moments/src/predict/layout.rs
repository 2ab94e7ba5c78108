//! Where the moments of one state lie in memory.

use std::ops::{Deref, DerefMut, Range};

use surestep_linalg::Matrix;
use surestep_sa::Row;

/// Rows are padded with zeros to whole vectors of the widest instruction set.
const LANES: usize = 8;

/// One kind of moment at a state `x`. The sum `s` is `θ̃_1 + … + θ̃_n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    /// `P(X = x)`.
    Law,
    /// `E[θ̃; x]`.
    Mean,
    /// `E[Γ·θ̃_0; x]`, the share of the mean that is owed to the start.
    Transient,
    /// `E[θ̃θ̃ᵀ; x]`.
    Second,
    /// `E[s; x]`.
    SumMean,
    /// `E[θ̃sᵀ; x]`.
    Cross,
    /// `E[‖s‖²; x]`.
    SumSquare,
    /// `E[sᵀHs; x]`.
    SumLoss,
}

/// A block holds every [`Part`] of one state, as padded rows.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub dimension: usize,
    /// The leading coordinates, which count in the error.
    pub recurrent: usize,
    pub width: usize,
    /// Whether the parts that concern the sum are kept.
    pub averaged: bool,
}

impl Layout {
    pub fn new(dimension: usize, recurrent: usize, averaged: bool) -> Self {
        let width = dimension.next_multiple_of(LANES);
        Self {
            dimension,
            recurrent,
            width,
            averaged,
        }
    }

    /// The numbers in a block.
    #[inline(always)]
    pub fn block(&self) -> usize {
        let sum_rows = if self.averaged { self.dimension + 1 } else { 0 };
        (self.dimension + 3 + sum_rows) * self.width
    }

    /// The parts kept, in groups that each depend only on the groups before.
    pub fn levels(&self) -> &'static [&'static [Part]] {
        use Part::*;
        if self.averaged {
            &[
                &[Law],
                &[Mean, Transient],
                &[Second, SumMean],
                &[Cross],
                &[SumSquare, SumLoss],
            ]
        } else {
            &[&[Law], &[Mean, Transient], &[Second]]
        }
    }

    /// Where a part starts. Each matrix is followed by its mean, as one more row.
    #[inline(always)]
    pub fn start(&self, part: Part) -> usize {
        let (d, width) = (self.dimension, self.width);
        match part {
            Part::Second => 0,
            Part::Mean => d * width,
            Part::Transient => (d + 1) * width,
            Part::Law => (d + 2) * width,
            Part::SumSquare => (d + 2) * width + 1,
            Part::SumLoss => (d + 2) * width + 2,
            Part::Cross => (d + 3) * width,
            Part::SumMean => (2 * d + 3) * width,
        }
    }

    /// The rows of a part, cut down to the leading `size` coordinates.
    pub fn rows(&self, part: Part, size: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let (rows, length) = match part {
            Part::Second | Part::Cross => (size, size),
            Part::Mean | Part::Transient | Part::SumMean => (1, size),
            Part::Law | Part::SumSquare | Part::SumLoss => (1, 1),
        };
        let (start, width) = (self.start(part), self.width);
        (0..rows).map(move |row| start + row * width..start + row * width + length)
    }

    /// The recurrent coordinates of a part that is a vector.
    pub fn vector<'b>(&self, block: &'b [f64], part: Part) -> &'b [f64] {
        &block[self.start(part)..][..self.recurrent]
    }

    /// The trace of a part that is a matrix, over the recurrent coordinates.
    #[inline(always)]
    pub fn trace(&self, block: &[f64], part: Part) -> f64 {
        let start = self.start(part);
        (0..self.recurrent)
            .map(|i| block[start + i * (self.width + 1)])
            .sum()
    }

    /// Makes the second moments exactly symmetric. Rounding errors outside that space never decay.
    pub fn symmetrise(&self, family: &mut [f64]) {
        for block in family.chunks_exact_mut(self.block()) {
            for i in 0..self.dimension {
                for j in 0..i {
                    block[j * self.width + i] = block[i * self.width + j];
                }
            }
        }
    }

    /// The sum of the blocks of the states that `counts`.
    pub fn total(&self, family: &[f64], counts: impl Fn(usize) -> bool) -> Vec<f64> {
        let mut total = vec![0.0; self.block()];
        for (_, block) in family
            .chunks_exact(self.block())
            .enumerate()
            .filter(|(x, _)| counts(*x))
        {
            Row::Dense(block).add_to(1.0, &mut total);
        }
        total
    }
}

/// Numbers that start on a cache line: as a rule, one block for each state.
#[derive(Clone, Debug)]
pub(super) struct Family(Matrix);

impl Family {
    pub fn zeros(length: usize) -> Self {
        Self(Matrix::zeros(length, 1))
    }

    /// The sum of weighted families, each of this length.
    pub fn combine<'f>(length: usize, terms: impl IntoIterator<Item = (f64, &'f Family)>) -> Self {
        let mut sum = Self::zeros(length);
        terms
            .into_iter()
            .for_each(|(weight, family)| sum.add(weight, family));
        sum
    }

    pub fn add(&mut self, weight: f64, other: &[f64]) {
        Row::Dense(other).add_to(weight, self);
    }

    pub fn scale(&mut self, factor: f64) {
        self.iter_mut().for_each(|entry| *entry *= factor);
    }
}

impl Deref for Family {
    type Target = [f64];

    #[inline]
    fn deref(&self) -> &[f64] {
        self.0.col_as_slice(0)
    }
}

impl DerefMut for Family {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f64] {
        self.0.col_as_slice_mut(0)
    }
}
