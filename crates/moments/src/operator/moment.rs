//! The moment, direction and weights that define a map.

use std::ops::Range;

use super::quartic;

/// Which moment of the error a block holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// Numbers that the updates do not touch, such as the law. They move with the chain alone.
    Zeroth {
        /// How many.
        width: usize,
    },
    /// Vectors of length `d`, as the columns of a matrix that is stored by rows.
    First {
        /// The number of vectors.
        columns: usize,
    },
    /// A full `d × d` matrix, which has to be exactly symmetric. Results are.
    Second,
    /// The coefficients of a quartic form in `d` variables, such as `y ↦ E(yᵀθ)⁴`.
    Fourth,
}

impl Moment {
    /// The numbers that it takes at one state.
    pub(super) fn length(self, dimension: usize) -> usize {
        match self {
            Self::Zeroth { width } => width,
            Self::First { columns } => dimension * columns,
            Self::Second => dimension * dimension,
            Self::Fourth => quartic::count(dimension, 4),
        }
    }

    /// The same, without the numbers that symmetry repeats.
    pub(super) fn packed_length(self, dimension: usize) -> usize {
        match self {
            Self::Second => quartic::count(dimension, 2),
            _ => self.length(dimension),
        }
    }
}

/// Several moments in one block. Numbers that belong to none move with the chain alone.
#[derive(Clone, Debug)]
pub struct BlockShape {
    /// The length of the vector whose moments they are.
    pub dimension: usize,
    /// The distance between the rows of a second moment. Zeros fill each row up to it.
    pub stride: usize,
    /// Each moment, and where it starts. A second or a fourth moment comes first, at 0.
    pub moments: Vec<(Moment, usize)>,
    /// The numbers in a block.
    pub length: usize,
}

impl BlockShape {
    pub(super) fn of(moment: Moment, dimension: usize) -> Self {
        Self {
            dimension,
            stride: dimension,
            moments: vec![(moment, 0)],
            length: moment.length(dimension),
        }
    }

    /// Where a moment that has this start lies.
    #[inline]
    pub(super) fn range(&self, moment: Moment, start: usize) -> Range<usize> {
        match moment {
            Moment::Second => start..start + self.dimension * self.stride,
            _ => start..start + moment.length(self.dimension),
        }
    }
}

/// Whether the map moves moments with the chain, or Lyapunov functions against it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the moments at one step to those at the next.
    Forward,
    /// From a function of the next step to its conditional mean.
    Adjoint,
}

/// The factors of `mix·P − linear·B + quadratic·C`, where `L_α = P − α·B + α²·C` and `P` is the
/// chain's own mixing.
///
/// The first moment has no `C`. The fourth has only the weights of a whole [step](Self::step).
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Weights {
    pub mix: f64,
    pub linear: f64,
    pub quadratic: f64,
}

impl Weights {
    pub fn new(mix: f64, linear: f64, quadratic: f64) -> Self {
        Self {
            mix,
            linear,
            quadratic,
        }
    }

    /// The weights of `L_α`.
    pub fn step(step: f64) -> Self {
        Self::new(1.0, step, step * step)
    }

    #[inline(always)]
    pub fn times(self, scale: f64) -> Self {
        Self::new(
            scale * self.mix,
            scale * self.linear,
            scale * self.quadratic,
        )
    }
}
