//! What a step reads, and the operations that it is made of.

/// What a step is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Input {
    /// The vector `x`.
    Features,
    /// The vector `next`.
    Next,
    /// The reward or desired output, or its real part.
    Reward,
    /// The imaginary part of the desired output.
    ImaginaryReward,
    /// `rho`.
    Rho,
    /// `alpha`.
    Alpha,
    /// 0 on the last row of an episode, and else 1.
    Continues,
}

impl Input {
    pub(crate) const ALL: [Self; 7] = [
        Self::Features,
        Self::Next,
        Self::Reward,
        Self::ImaginaryReward,
        Self::Rho,
        Self::Alpha,
        Self::Continues,
    ];

    pub(crate) fn is_vector(self) -> bool {
        matches!(self, Self::Features | Self::Next)
    }
}

/// A delay line: a number or vector with its values of the last few steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Line {
    /// A datum.
    Input(Input),
    /// The [variable](crate::Program::variables) with this index, as it is when a step begins.
    Kept(usize),
}

impl Line {
    /// `theta`, which is the first variable.
    pub const THETA: Self = Self::Kept(0);

    /// The index of its variable, unless it is a datum.
    pub fn variable(self) -> Option<usize> {
        match self {
            Line::Input(_) => None,
            Line::Kept(variable) => Some(variable),
        }
    }

    /// Its place in a table of all lines.
    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        match self {
            Line::Input(input) => input as usize,
            Line::Kept(variable) => Input::ALL.len() + variable,
        }
    }
}

impl From<Input> for Line {
    #[inline(always)]
    fn from(input: Input) -> Self {
        Self::Input(input)
    }
}

/// What a [`Node`](crate::Node) computes. An operand is the index of an earlier node.
#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    /// A datum or a variable, which is zero before the start of the run.
    Read {
        /// What is read.
        line: Line,
        /// How many steps ago it had the value.
        lag: usize,
    },
    /// 1 if the number of this step, counted from 1, is above `lag`, and else 0.
    Started {
        /// The steps to look back.
        lag: usize,
    },
    /// 1 if the number of this step less `lag` is a positive multiple of `period`, and else 0.
    Every {
        /// The steps between two ones.
        period: u64,
        /// The steps to look back.
        lag: usize,
    },
    /// A constant plus multiples of numbers.
    Sum {
        /// The whole value, if there are no terms.
        constant: f64,
        /// Each factor, with its number.
        terms: Vec<(f64, usize)>,
    },
    /// The product of two numbers.
    Product(usize, usize),
    /// The first number over the second, and 0 where the second is 0.
    Quotient(usize, usize),
    /// The smaller number, as [`f64::min`] gives it.
    Min(usize, usize),
    /// The larger number, as [`f64::max`] gives it.
    Max(usize, usize),
    /// The size of a number.
    Abs(usize),
    /// The square root of a number.
    Sqrt(usize),
    /// `1/(epsilon + power)`, and 0 unless the power is positive and that result finite.
    Normalizer {
        /// The regulariser.
        epsilon: f64,
        /// The number that holds the power.
        power: usize,
    },
    /// The inner product of two vectors.
    Dot(usize, usize),
    /// The sum of `number·vector` over these pairs. With none it is the zero vector.
    Combination(Vec<(usize, usize)>),
    /// A list times a vector, by coordinates.
    Scaled(Vec<f64>, usize),
    /// A complex vector times `i`: each pair of coordinates `(a, b)` becomes `(−b, a)`.
    Turned(usize),
}

impl Operation {
    /// The nodes that it reads.
    pub fn operands(&self) -> Vec<usize> {
        match *self {
            Self::Read { .. } | Self::Started { .. } | Self::Every { .. } => Vec::new(),
            Self::Sum { ref terms, .. } => terms.iter().map(|term| term.1).collect(),
            Self::Product(a, b)
            | Self::Quotient(a, b)
            | Self::Min(a, b)
            | Self::Max(a, b)
            | Self::Dot(a, b) => vec![a, b],
            Self::Abs(a)
            | Self::Sqrt(a)
            | Self::Normalizer { power: a, .. }
            | Self::Scaled(_, a)
            | Self::Turned(a) => vec![a],
            Self::Combination(ref terms) => terms.iter().flat_map(|&(a, v)| [a, v]).collect(),
        }
    }

    /// The line and the lag, if it is a read.
    pub fn as_read(&self) -> Option<(Line, usize)> {
        match *self {
            Self::Read { line, lag } => Some((line, lag)),
            _ => None,
        }
    }

    /// The pairs of operands that it multiplies.
    pub(crate) fn factors(&self) -> Vec<(usize, usize)> {
        match *self {
            Self::Product(a, b) | Self::Dot(a, b) => vec![(a, b)],
            Self::Combination(ref terms) => terms.clone(),
            _ => Vec::new(),
        }
    }

    /// The same operation on the operands that `new` gives for its own.
    pub(crate) fn renumbered(&self, new: impl Fn(usize) -> usize) -> Self {
        let mut operation = self.clone();
        match &mut operation {
            Self::Read { .. } | Self::Started { .. } | Self::Every { .. } => {}
            Self::Sum { terms, .. } => terms.iter_mut().for_each(|term| term.1 = new(term.1)),
            Self::Product(a, b)
            | Self::Quotient(a, b)
            | Self::Min(a, b)
            | Self::Max(a, b)
            | Self::Dot(a, b) => [*a, *b] = [new(*a), new(*b)],
            Self::Abs(a)
            | Self::Sqrt(a)
            | Self::Normalizer { power: a, .. }
            | Self::Scaled(_, a)
            | Self::Turned(a) => *a = new(*a),
            Self::Combination(terms) => terms
                .iter_mut()
                .for_each(|(a, v)| [*a, *v] = [new(*a), new(*v)]),
        }
        operation
    }

    /// Whether it computes a vector. A read computes nothing.
    pub(crate) fn computes_vector(&self) -> bool {
        matches!(
            self,
            Self::Combination(_) | Self::Scaled(..) | Self::Turned(_)
        )
    }

    /// Whether it is a function of numbers that is no polynomial in them.
    pub(crate) fn is_curved(&self) -> bool {
        use Operation::{Abs, Max, Min, Normalizer, Quotient, Sqrt};
        matches!(
            self,
            Quotient(..) | Min(..) | Max(..) | Abs(_) | Sqrt(_) | Normalizer { .. }
        )
    }

    /// The value of a quotient, minimum, maximum, size, root or normalizer, given the `number` of each
    /// operand. For any other operation it is NaN.
    #[inline(always)]
    pub(crate) fn apply(&self, number: impl Fn(usize) -> f64) -> f64 {
        match *self {
            // So a silent window, or the time before the start, makes no update.
            Self::Quotient(_, b) if number(b) == 0.0 => 0.0,
            Self::Quotient(a, b) => number(a) / number(b),
            Self::Min(a, b) => number(a).min(number(b)),
            Self::Max(a, b) => number(a).max(number(b)),
            Self::Abs(a) => number(a).abs(),
            Self::Sqrt(a) => number(a).sqrt(),
            Self::Normalizer { epsilon, power } => normaliser(epsilon, number(power)),
            _ => f64::NAN,
        }
    }
}

/// The factor of NLMS on a window of this `‖u‖²`. A silent window makes no update.
#[inline(always)]
pub fn normaliser(epsilon: f64, power: f64) -> f64 {
    let weight = (epsilon + power).recip();
    if power > 0.0 && weight.is_finite() {
        weight
    } else {
        0.0
    }
}
