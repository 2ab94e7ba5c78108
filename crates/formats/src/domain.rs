//! The ranges in which numbers must lie.

/// How far from 1 a distribution may sum. The excess lets 0.49 + 0.49 pass.
pub const TOLERANCE: f64 = 0.02 + 1e-12;

/// What a number must be, and the words for it.
#[derive(Clone, Copy)]
pub struct Domain {
    /// The set as a message names it.
    pub(crate) words: &'static str,
    /// Whether a number is in the set.
    contains: fn(f64) -> bool,
    largest: Largest,
}

/// The size past which the analysis overflows, and the words for it.
#[derive(Clone, Copy)]
struct Largest(f64, &'static str);

/// Errors are squares of rewards.
const SQUARED: Largest = Largest(1e150, "at most 1e150 in size, or its square overflows");

/// The second moments of an update hold fourth powers of features.
const FOURTH_POWER: Largest = Largest(1e75, "at most 1e75 in size, or its fourth power overflows");

impl Domain {
    /// Any finite number whose square is finite.
    pub const FINITE: Self = Self::new("a finite number", f64::is_finite);
    /// A feature, a sample of a filter's input, or an entry of a matrix `a`.
    pub const FEATURE: Self = Self {
        largest: FOURTH_POWER,
        ..Self::FINITE
    };
    /// A number above zero.
    pub const POSITIVE: Self = Self::new("a positive number", |x| x > 0.0 && x.is_finite());
    /// Zero or more.
    pub const NOT_NEGATIVE: Self =
        Self::new("a number, zero or more", |x| x >= 0.0 && x.is_finite());
    /// A number from 0 to 1.
    pub const UNIT: Self = Self::new("a number from 0 to 1", |x| (0.0..=1.0).contains(&x));
    /// The mean length of a block, which is 1 or more.
    pub const BLOCK: Self = Self::new("a length, 1 or more", |x| x >= 1.0 && x.is_finite());
    /// A sum of rounded probabilities can pass 1.
    pub const PROBABILITY: Self = Self::new("a probability, from 0 to 1", |x| {
        (0.0..=1.0 + TOLERANCE).contains(&x)
    });
    /// A whole number, zero or more.
    pub const WHOLE: Self = Self::new("a whole number, zero or more", |x| {
        x >= 0.0 && x.fract() == 0.0 && x <= u64::MAX as f64
    });
    /// A whole number, 1 or more.
    pub const COUNT: Self = Self::new("a whole number, 1 or more", |x| {
        x >= 1.0 && (Self::WHOLE.contains)(x)
    });

    /// Finite numbers that the analysis may square, of which only some are allowed.
    pub const fn new(words: &'static str, contains: fn(f64) -> bool) -> Self {
        Self {
            words,
            contains,
            largest: SQUARED,
        }
    }

    /// Passes a number of this domain, or else says what it must be.
    #[inline]
    pub fn check(self, number: f64) -> Result<f64, &'static str> {
        if !(self.contains)(number) {
            Err(self.words)
        } else if number.abs() > self.largest.0 {
            Err(self.largest.1)
        } else {
            Ok(number)
        }
    }
}
