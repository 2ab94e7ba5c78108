//! Non-negative numbers far outside the range of `f64`.

use std::f64::consts::LN_10;
use std::fmt;
use std::iter::{Product, Sum};
use std::ops::{Add, Div, Mul};

/// A non-negative number, kept as its natural logarithm.
///
/// It has the operators `+`, `*` and `/`, also with a non-negative `f64` on either side.
/// As with `f64`, an undefined operation gives NaN, and [`LogNumber::is_finite`] finds it.
///
/// ```
/// use surestep_markov::LogNumber;
///
/// let huge = LogNumber::new(10.0).powf(1000.0) * 2.5;
/// assert_eq!(huge.to_string(), "2.500e1000");
/// assert_eq!(LogNumber::new(10.0).powf(-4e14).to_string(), "10^(-4.000e14)");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct LogNumber(f64);

impl LogNumber {
    /// The number 0.
    pub const ZERO: Self = Self(f64::NEG_INFINITY);
    /// The number 1.
    pub const ONE: Self = Self(0.0);
    /// Euler's number.
    pub const E: Self = Self(1.0);

    /// The number `value`, which must not be negative.
    pub fn new(value: f64) -> Self {
        Self(value.ln())
    }

    /// The number `exp(ln)`.
    pub const fn from_ln(ln: f64) -> Self {
        Self(ln)
    }

    /// The natural logarithm; `−∞` for 0.
    pub const fn ln(self) -> f64 {
        self.0
    }

    /// The decimal logarithm.
    pub fn log10(self) -> f64 {
        self.0 / LN_10
    }

    /// The nearest `f64`, which is 0 or infinite outside its range.
    pub fn value(self) -> f64 {
        self.0.exp()
    }

    /// Whether this is 0 or a positive number whose logarithm did not overflow.
    pub fn is_finite(self) -> bool {
        self.0 < f64::INFINITY
    }

    /// The power `self^exponent`, with `0⁰ = 1`.
    pub fn powf(self, exponent: f64) -> Self {
        if exponent == 0.0 {
            Self::ONE
        } else {
            Self(self.0 * exponent)
        }
    }

    /// The square root.
    pub fn sqrt(self) -> Self {
        Self(self.0 / 2.0)
    }

    /// The reciprocal.
    pub fn recip(self) -> Self {
        Self(-self.0)
    }

    /// The exponential `e^self`.
    pub fn exp(self) -> Self {
        Self(self.value())
    }

    /// The larger of the two; NaN if either is.
    pub fn max(self, other: Self) -> Self {
        if self.0 >= other.0 || self.0.is_nan() {
            self
        } else {
            other
        }
    }

    /// The smaller of the two; NaN if either is.
    pub fn min(self, other: Self) -> Self {
        if self.0 <= other.0 || self.0.is_nan() {
            self
        } else {
            other
        }
    }

    /// The least integer that is not below the number, up to the rounding of its logarithm.
    pub fn ceil(self) -> Self {
        match self.0 {
            f64::NEG_INFINITY => self,
            ..=0.0 => Self::ONE,
            // `exp(ln 3)` may exceed 3, so the comparison is made between logarithms.
            ..37.0 => {
                let nearest = self.value().round();
                Self::new(if Self::new(nearest) >= self {
                    nearest
                } else {
                    nearest + 1.0
                })
            }
            _ => self,
        }
    }

    /// The difference `self − other`, or 0 if that is negative.
    pub fn saturating_sub(self, other: Self) -> Self {
        if self <= other {
            return Self::ZERO;
        }
        let gap = other.0 - self.0;
        let ln_rest = if gap > -1.0 {
            (-gap.exp_m1()).ln()
        } else {
            (-gap.exp()).ln_1p()
        };
        Self(self.0 + ln_rest)
    }

    /// `1 − exp(−self)`, accurate for tiny numbers too.
    pub fn one_minus_exp_neg(self) -> Self {
        if self.0 < -40.0 {
            self
        } else {
            Self::ONE.saturating_sub(self.exp().recip())
        }
    }

    /// `−ln(1 − self)` for a number below 1, accurate for tiny numbers too.
    pub fn neg_ln_one_minus(self) -> Self {
        if self.0 < -40.0 {
            self
        } else {
            Self::new(-Self::ONE.saturating_sub(self).0)
        }
    }
}

impl From<f64> for LogNumber {
    fn from(value: f64) -> Self {
        Self::new(value)
    }
}

impl Add for LogNumber {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let high = self.max(other);
        let low = self.min(other);
        if high.0.is_infinite() {
            high
        } else {
            Self(high.0 + (low.0 - high.0).exp().ln_1p())
        }
    }
}

#[expect(clippy::suspicious_arithmetic_impl, reason = "logarithms add")]
impl Mul for LogNumber {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

#[expect(clippy::suspicious_arithmetic_impl, reason = "logarithms subtract")]
impl Div for LogNumber {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

macro_rules! mix_with_f64 {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator<f64> for LogNumber {
            type Output = Self;

            fn $method(self, other: f64) -> Self {
                self.$method(Self::new(other))
            }
        }

        impl $operator<LogNumber> for f64 {
            type Output = LogNumber;

            fn $method(self, other: LogNumber) -> LogNumber {
                LogNumber::new(self).$method(other)
            }
        }
    )*};
}
mix_with_f64!(Add add, Mul mul, Div div);

impl Sum for LogNumber {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::ZERO, Add::add)
    }
}

impl Product for LogNumber {
    fn product<I: Iterator<Item = Self>>(factors: I) -> Self {
        factors.fold(Self::ONE, Mul::mul)
    }
}

/// Prints `0.02830`, `2.500e1000` or `10^(-4.000e14)`. The precision counts the digits after the
/// first, and is 3 by default.
impl fmt::Display for LogNumber {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = formatter.precision().unwrap_or(3);
        let log10 = self.log10();
        let text = if *self == Self::ZERO {
            "0".to_owned()
        } else if log10.is_nan() {
            "undefined".to_owned()
        } else if !log10.is_finite() {
            "beyond 10^(1e307)".to_owned()
        } else if log10.abs() >= 1e6 {
            format!("10^({log10:.digits$e})")
        } else {
            // A mantissa that would round to 10 belongs to the next power.
            let power = (log10 - (1.0 - 0.05 * 0.1f64.powi(digits as i32)).log10() + 1e-15).floor();
            if (-3.0..=digits as f64).contains(&power) {
                format!("{:.*}", (digits as f64 - power) as usize, self.value())
            } else {
                format!("{:.digits$}e{power}", 10f64.powf(log10 - power))
            }
        };
        // Unlike `pad`, this does not cut the text to the precision.
        formatter.pad_integral(true, "", &text)
    }
}

/// Writes `{ "text": "2.500e1000", "ln": 2303.5 }`, where `ln` is null for 0.
impl serde::Serialize for LogNumber {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeStruct;
        let mut fields = serializer.serialize_struct("LogNumber", 2)?;
        fields.serialize_field("text", &self.to_string())?;
        fields.serialize_field("ln", &self.0.is_finite().then_some(self.0))?;
        fields.end()
    }
}
