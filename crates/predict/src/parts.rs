//! Where the moments of one state lie in its block.
//!
//! With the error `s` and a constant 1 after it, the law, the mean and the second moment are one
//! second moment of `(s, 1)`. The running sum `Σ = θ̃_1 + … + θ̃_n` is not updated, only added to, so
//! its products with `(s, 1)` move as first moments do.

use std::ops::Range;

use surestep_moments::operator::{BlockShape, Moment};
use surestep_sa::EdgeModel;
use surestep_simd::{Aligned, LINE, vectorised};

use crate::options::{Options, Precision};

/// One kind of moment at a state `x`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    /// `P(X = x)`.
    Law,
    /// `E[s; x]`.
    Mean,
    /// `E[Γ·s_0; x]`, the share of the mean that is owed to the start.
    Transient,
    /// `E[ssᵀ; x]`.
    Second,
    /// `E[Σ; x]`.
    SumMean,
    /// `E[sΣᵀ; x]`.
    Cross,
    /// `E[ΣΣᵀ; x]`. Only an output error needs more of it than two [`Scalar`]s.
    SumSecond,
    /// The [`Scalar`]s that add up over time.
    Sums,
}

/// One number at a state `x`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Scalar {
    /// `E[‖Σ‖²; x]`.
    SquareOfSum,
    /// `E[ΣᵀHΣ; x]`.
    LossOfSum,
    /// `E[‖θ̃_1‖² + … + ‖θ̃_n‖²; x]`.
    SumOfSquares,
    /// The same for the loss above its floor.
    SumOfLosses,
    /// The output error above its floor. Like the next two, it is only found for a total over states.
    Output,
    /// The part of the output error of `Σ` that is quadratic in it.
    OutputOfSumSquared,
    /// The part that is linear in it.
    OutputOfSumLinear,
}

/// The scalars of [`Part::Sums`].
const SUMS: usize = 4;

/// The parts, in groups that each depend only on the groups before.
pub(crate) const LEVELS: [&[Part]; 5] = [
    &[Part::Law],
    &[Part::Mean, Part::Transient],
    &[Part::Second, Part::SumMean],
    &[Part::Cross],
    &[Part::Sums, Part::SumSecond],
];

/// Which parts a block holds, and where.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Parts {
    /// The length of `s`.
    pub dimension: usize,
    /// Its leading coordinates, `θ̃`, which count in the error.
    pub judged: usize,
    /// The distance between the rows of the second moment, and of the cross moment. Both are whole
    /// cache lines, so that no vector is partial.
    pub stride: usize,
    pub cross_stride: usize,
    /// The numbers in a block: a whole number of cache lines.
    pub block: usize,
    pub mean_loss: bool,
    cross: Option<usize>,
    transient: Option<usize>,
    sum_second: Option<usize>,
    scalars: usize,
}

impl Parts {
    /// The parts that the `options` need. Those of the sum of the iterates are kept only for an `average`.
    pub fn new(model: &EdgeModel, options: &Options<'_>, average: bool) -> Self {
        let dimension = model.dimension();
        let judged = model.judged_dimension();
        let order = dimension + 1;
        let has_loss = model.prediction_loss().is_some();
        let stride = order.next_multiple_of(LINE);
        let cross_stride = judged.next_multiple_of(LINE);
        let mut end = order * stride;
        let mut place = |wanted: bool, length: usize| {
            let start = end;
            end += if wanted { length } else { 0 };
            wanted.then_some(start)
        };
        let cross = place(average, order * cross_stride);
        let sum_second = place(average && model.outputs().is_some(), judged * cross_stride);
        let transient = place(has_loss && options.precision == Precision::Full, order);
        let block = (end + Scalar::OutputOfSumLinear as usize + 1).next_multiple_of(LINE);
        Self {
            dimension,
            judged,
            stride,
            cross_stride,
            block,
            mean_loss: options.mean_loss,
            cross,
            transient,
            sum_second,
            scalars: end,
        }
    }

    /// The block as the operator sees it.
    pub fn shape(&self) -> BlockShape {
        let first =
            |columns: usize, start: Option<usize>| Some((Moment::First { columns }, start?));
        let moments = [
            Some((Moment::Second, 0)),
            first(self.cross_stride, self.cross),
            first(1, self.transient),
        ];
        BlockShape {
            dimension: self.dimension + 1,
            stride: self.stride,
            moments: moments.into_iter().flatten().collect(),
            length: self.block,
        }
    }

    /// Where a part starts, if it is kept.
    #[inline]
    pub fn start(&self, part: Part) -> Option<usize> {
        let d = self.dimension;
        match part {
            Part::Second => Some(0),
            Part::Mean => Some(d * self.stride),
            Part::Law => Some(self.law_at()),
            Part::Transient => self.transient,
            Part::Cross => self.cross,
            Part::SumMean => Some(self.cross? + d * self.cross_stride),
            Part::SumSecond => self.sum_second,
            Part::Sums => (self.mean_loss || self.cross.is_some()).then_some(self.scalars),
        }
    }

    /// Those of some parts that are kept.
    pub fn kept(self, parts: &[Part]) -> impl Iterator<Item = Part> {
        (parts.iter().copied()).filter(move |&part| self.start(part).is_some())
    }

    /// Where a scalar lies.
    #[inline]
    pub fn at(&self, scalar: Scalar) -> usize {
        self.scalars + scalar as usize
    }

    /// How a part moves when the parts before it are zero.
    pub fn moment(&self, part: Part) -> Moment {
        match part {
            Part::Second => Moment::Second,
            Part::Mean | Part::Transient => Moment::First { columns: 1 },
            Part::Cross => Moment::First {
                columns: self.judged,
            },
            Part::Law => Moment::Zeroth { width: 1 },
            Part::SumMean => Moment::Zeroth { width: self.judged },
            Part::SumSecond => Moment::Zeroth {
                width: self.judged * self.judged,
            },
            Part::Sums => Moment::Zeroth { width: SUMS },
        }
    }

    /// The rows of a part, with `s` cut to its leading `size` coordinates. None if it is not kept.
    #[inline]
    pub fn rows(&self, part: Part, size: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let (rows, length, stride) = match part {
            Part::Second => (size, size, self.stride),
            Part::Cross => (size, self.judged, self.cross_stride),
            Part::SumSecond => (self.judged, self.judged, self.cross_stride),
            Part::Mean | Part::Transient => (1, size, 0),
            Part::SumMean => (1, self.judged, 0),
            Part::Law => (1, 1, 0),
            Part::Sums => (1, SUMS, 0),
        };
        let (start, rows) = self.start(part).map_or((0, 0), |start| (start, rows));
        (0..rows).map(move |row| start + row * stride..start + row * stride + length)
    }

    /// The judged coordinates of a part that is a vector. Empty if it is not kept.
    #[inline]
    pub fn vector<'b>(&self, block: &'b [f64], part: Part) -> &'b [f64] {
        self.start(part)
            .map_or(&[], |start| &block[start..][..self.judged])
    }

    /// Where the law lies: in the last corner of the second moment.
    #[inline]
    pub fn law_at(&self) -> usize {
        self.dimension * (self.stride + 1)
    }

    /// The trace of a part that is a matrix, over the leading `size` coordinates.
    #[inline]
    pub fn trace(&self, block: &[f64], part: Part, size: usize) -> f64 {
        self.rows(part, size)
            .enumerate()
            .map(|(i, row)| block[row.start + i])
            .sum()
    }

    /// Copies the mean from the last row of the second moment to its last column.
    pub fn mirror_mean(&self, block: &mut [f64]) {
        let d = self.dimension;
        (0..d).for_each(|i| block[i * self.stride + d] = block[d * self.stride + i]);
    }
}

/// One block for each state.
pub(crate) type Moments = Aligned;

/// `out += weight·x`, as far as both reach.
pub(crate) fn add(out: &mut [f64], weight: f64, x: &[f64]) {
    vectorised(
        #[inline(always)]
        || {
            for (out, x) in out.iter_mut().zip(x) {
                *out += weight * x;
            }
        },
    );
}

/// The sum of the first `vectors`, each times its weight. There is at least one.
pub(crate) fn weighted_sum<'v>(
    weights: &[f64],
    vectors: impl IntoIterator<Item = &'v Aligned>,
) -> Aligned {
    let mut vectors = vectors.into_iter().peekable();
    let mut sum = Aligned::zeros(vectors.peek().map_or(0, |first| first.len()));
    for (&weight, x) in weights.iter().zip(vectors) {
        add(&mut sum, weight, x);
    }
    sum
}
