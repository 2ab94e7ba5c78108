use std::f64::consts::FRAC_PI_2;
use std::fmt;
use std::iter::once;

use itertools::{Itertools, iproduct};
use surestep_sa::check::check_size;
use surestep_simd::Real;

use super::{MAX_CONTINUOUS_FEATURES, check_feature_count};
use crate::error::{Error, check};

/// The highest degree of a monomial, and the largest exponent of a power.
const MAX_DEGREE: u32 = 10;

/// A bump is cut to zero below `e` to this power, which keeps its products from turning subnormal.
const FAINTEST: f64 = -345.0;

/// The phase that makes a wave a sine.
pub(super) const SINE: f64 = -FRAC_PI_2;

/// A function of a state `x ∈ ℝⁿ`: a feature, or a term of a reward.
///
/// Under a Gaussian law, the product of any two has a closed form, or else a one-dimensional
/// integral if one is a [`Power`](Self::Power). `Display` gives a label such as `cos(2*x1)`.
#[derive(Clone, Debug, PartialEq)]
pub enum Function {
    /// `cos(frequencyᵀx + phase)`.
    Wave {
        /// The angular frequency along each coordinate.
        frequency: Vec<f64>,
        /// The phase; `−π/2` gives a sine.
        phase: f64,
    },
    /// `exp(−‖x − centre‖²/(2·width²))`.
    Bump {
        /// Where it is 1.
        centre: Vec<f64>,
        /// Its standard deviation.
        width: f64,
    },
    /// `Π x_i^powers[i]`.
    Monomial {
        /// The power of each coordinate.
        powers: Vec<u32>,
    },
    /// `|x_i|^exponent`, or that with the sign of `x_i`. An exponent below 1 is unbounded, yet
    /// grows slowly enough for the paper's A1.
    Power {
        /// `i`, from 0.
        coordinate: usize,
        /// The exponent, which is positive.
        exponent: f64,
        /// Whether it takes the sign of `x_i`.
        signed: bool,
    },
}

impl Function {
    /// The constant 1 on a state of `n` coordinates.
    pub fn constant(n: usize) -> Self {
        Function::Monomial { powers: vec![0; n] }
    }

    /// 1, then `cos(k·frequency·x_i)` and `sin(k·frequency·x_i)` for each `i` and `k = 1…order`.
    pub fn fourier(n: usize, order: usize, frequency: f64) -> Result<Vec<Self>, Error> {
        check_feature_count(n.saturating_mul(order).saturating_mul(2).saturating_add(1))?;
        check("frequency", frequency, "positive", frequency > 0.0)?;
        let waves = iproduct!(0..n, 1..=order, [0.0, SINE]).map(|(i, k, phase)| Function::Wave {
            frequency: along(n, i, k as f64 * frequency),
            phase,
        });
        Ok(once(Self::constant(n)).chain(waves).collect())
    }

    /// A bump of this width at each centre.
    pub fn radial(centres: &[Vec<f64>], width: f64) -> Result<Vec<Self>, Error> {
        check_feature_count(centres.len())?;
        let bump = |centre| Function::Bump { centre, width };
        Self::all_checked(centres.iter().cloned().map(bump), centres[0].len())
    }

    /// Every monomial up to this total degree, lowest first.
    pub fn polynomial(n: usize, degree: u32) -> Result<Vec<Self>, Error> {
        check_degree(f64::from(degree))?;
        let count = (1..=degree).fold(1.0, |count, k| {
            count * (n as f64 + f64::from(k)) / f64::from(k)
        });
        check_feature_count(count.round() as usize)?;
        let monomial = |factors: Vec<usize>| {
            let mut powers = vec![0; n];
            factors.into_iter().for_each(|i| powers[i] += 1);
            Function::Monomial { powers }
        };
        let of_degree = |k| (0..n).combinations_with_replacement(k);
        Ok((0..=degree as usize)
            .flat_map(of_degree)
            .map(monomial)
            .collect())
    }

    /// 1, then `|x_i|^p` and `sign(x_i)·|x_i|^p` for each `i` and each of the `exponents`.
    pub fn power_growth(n: usize, exponents: &[f64]) -> Result<Vec<Self>, Error> {
        check_feature_count(n.min(MAX_CONTINUOUS_FEATURES) * exponents.len() * 2 + 1)?;
        let power = |(coordinate, &exponent, signed)| Function::Power {
            coordinate,
            exponent,
            signed,
        };
        let powers = iproduct!(0..n, exponents, [false, true]).map(power);
        Self::all_checked(once(Self::constant(n)).chain(powers), n)
    }

    fn all_checked(functions: impl Iterator<Item = Self>, n: usize) -> Result<Vec<Self>, Error> {
        functions.map(|f| f.check(n).map(|()| f)).collect()
    }

    /// The value at `x`, which has the function's number of coordinates.
    #[inline(always)]
    pub fn at<T: Real>(&self, x: &[T]) -> T {
        match self {
            Function::Wave { frequency, phase } => {
                (angle(frequency, x) + T::from(*phase)).sin_cos().1
            }
            Function::Bump { centre, width } => {
                let mut distance = T::from(0.0);
                for (&centre, &x) in centre.iter().zip(x) {
                    let offset = x - T::from(centre);
                    distance = distance + offset * offset;
                }
                let exponent = distance * (-0.5 / (width * width));
                exponent.exp().zip(
                    exponent,
                    |value, exponent| if exponent < FAINTEST { 0.0 } else { value },
                )
            }
            Function::Monomial { powers } => {
                let mut product = T::from(1.0);
                for (&power, &x) in powers.iter().zip(x) {
                    for _ in 0..power {
                        product = product * x;
                    }
                }
                product
            }
            Function::Power {
                coordinate,
                exponent,
                signed,
            } => power(x[*coordinate], *exponent, *signed),
        }
    }

    /// The least `p` with `|f(x)| ≤ max(1, ‖x‖)^p`.
    pub fn growth(&self) -> f64 {
        match self {
            Function::Wave { .. } | Function::Bump { .. } => 0.0,
            Function::Monomial { powers } => powers.iter().map(|&power| f64::from(power)).sum(),
            Function::Power { exponent, .. } => *exponent,
        }
    }

    /// The coordinates whose product a monomial is, with repeats.
    pub(super) fn factors(&self) -> Option<Vec<usize>> {
        let Function::Monomial { powers } = self else {
            return None;
        };
        let repeated = |i: usize| std::iter::repeat_n(i, powers[i] as usize);
        Some((0..powers.len()).flat_map(repeated).collect())
    }

    /// The coordinates on which the value depends.
    pub(super) fn support(&self) -> Vec<usize> {
        match self {
            Function::Wave { frequency, .. } => frequency.iter().positions(|&f| f != 0.0).collect(),
            Function::Bump { centre, .. } => (0..centre.len()).collect(),
            Function::Monomial { powers } => (0..powers.len()).filter(|&i| powers[i] > 0).collect(),
            Function::Power { coordinate, .. } => vec![*coordinate],
        }
    }

    /// Passes if the function is valid on a state of `n` coordinates.
    pub(crate) fn check(&self, n: usize) -> Result<(), Error> {
        let check_vector = |name, length, entries: &[f64]| {
            check_size(length, entries.len(), n)?;
            entries
                .iter()
                .try_for_each(|&entry| check(name, entry, "finite", true))
        };
        match self {
            Function::Wave { frequency, phase } => {
                check_vector("frequency", "the length of a frequency", frequency)?;
                check("phase", *phase, "finite", true)
            }
            Function::Bump { centre, width } => {
                check_vector("centres", "the length of a centre", centre)?;
                let valid = *width > 0.0 && (width * width).is_normal();
                check("width", *width, "positive", valid)
            }
            Function::Monomial { powers } => {
                check_size("the number of powers", powers.len(), n)?;
                check_degree(self.growth())
            }
            &Function::Power {
                coordinate,
                exponent,
                ..
            } => {
                let expected = "below the state's dimension";
                check("coordinate", coordinate as f64, expected, coordinate < n)?;
                let valid = exponent > 0.0 && exponent <= f64::from(MAX_DEGREE);
                check("exponent", exponent, "positive and at most 10", valid)
            }
        }
    }
}

fn check_degree(degree: f64) -> Result<(), Error> {
    let valid = degree <= f64::from(MAX_DEGREE);
    check("degree", degree, "at most 10", valid)
}

/// `value` at coordinate `i` of `n`, and zero elsewhere.
pub(super) fn along<T: Copy + Default>(n: usize, i: usize, value: T) -> Vec<T> {
    (0..n)
        .map(|k| if k == i { value } else { T::default() })
        .collect()
}

#[inline(always)]
pub(super) fn angle<T: Real>(frequency: &[f64], x: &[T]) -> T {
    let mut sum = T::from(0.0);
    for (&frequency, &x) in frequency.iter().zip(x) {
        sum = sum + x * frequency;
    }
    sum
}

#[inline(always)]
pub(super) fn power<T: Real>(x: T, exponent: f64, signed: bool) -> T {
    let size = match exponent {
        0.25 => x.map(|x| x.abs().sqrt().sqrt()),
        0.5 => x.map(|x| x.abs().sqrt()),
        1.0 => x.map(f64::abs),
        2.0 => x * x,
        _ => x.abs_pow(exponent),
    };
    if signed {
        size.zip(x, f64::copysign)
    } else {
        size
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let short = |value: f64| (value * 1e6).round() / 1e6;
        let join = |separator, term: &dyn Fn(usize) -> String| {
            self.support().into_iter().map(term).join(separator)
        };
        match self {
            Function::Wave { frequency, phase } => {
                let angle = join("+", &|i| format!("{}*x{}", short(frequency[i]), i + 1))
                    .replace("+-", "-");
                match *phase {
                    0.0 => write!(f, "cos({angle})"),
                    SINE => write!(f, "sin({angle})"),
                    phase => write!(f, "cos({angle}{:+})", short(phase)),
                }
            }
            Function::Bump { centre, .. } => {
                write!(f, "bump({})", join(" ", &|i| short(centre[i]).to_string()))
            }
            Function::Monomial { .. } if self.growth() == 0.0 => f.write_str("1"),
            Function::Monomial { powers } => f.write_str(&join("*", &|i| match powers[i] {
                1 => format!("x{}", i + 1),
                power => format!("x{}^{power}", i + 1),
            })),
            Function::Power {
                coordinate,
                exponent,
                signed,
            } => {
                let x = format!("x{}", coordinate + 1);
                if *signed {
                    write!(f, "sign({x})*")?;
                }
                write!(f, "|{x}|^{exponent}")
            }
        }
    }
}
