//! Elementary functions without a branch or a call, by range reduction and polynomials.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2, LN_2, LOG2_E};

use crate::arithmetic::{Arithmetic, Bits};

/// Adding this rounds to a whole number, which then stands in the lowest bits.
const ROUNDER: f64 = 1.5 * (1_u64 << 52) as f64;

/// `ln 2` and `π/2` as sums whose leading terms have exact multiples (Cody and Waite, 1980).
const LN_2_PARTS: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
const RIGHT_ANGLE_PARTS: [f64; 3] = [
    1.570_796_326_734_125_6,
    6.077_100_506_303_966e-11,
    2.022_266_248_795_950_6e-21,
];

/// Chebyshev interpolants in `x²`, each within about 2e-16 of its function: `sin(πx/2)/x` and `cos(πx/2)`
/// for `|x| ≤ 1/2`, and `2·atanh(x)/x` for `|x| ≤ 3 − 2√2`.
const SINE_OVER_X: [f64; 7] = [
    FRAC_PI_2,
    -0.6459640975062443,
    0.07969262624604301,
    -0.004681754132340976,
    0.0001604411507421909,
    -3.59864335298231e-6,
    5.633933781537854e-8,
];
const COSINE: [f64; 7] = [
    1.0,
    -1.2337005501361513,
    0.25366950789986475,
    -0.02086348073494657,
    0.000919259950041661,
    -2.520013526428479e-5,
    4.6552961874867623e-7,
];
const ATANH: [f64; 8] = [
    2.0,
    0.6666666666666765,
    0.3999999999930234,
    0.2857142876064168,
    0.22222197056726048,
    0.18183631680229329,
    0.1531252814836419,
    0.14809710360655273,
];

/// The Taylor series of `e^x`.
const EXPONENTIAL: [f64; 14] = {
    let mut terms = [1.0; 14];
    let mut factorial = 1.0;
    let mut k = 1;
    while k < terms.len() {
        factorial *= k as f64;
        terms[k] = 1.0 / factorial;
        k += 1;
    }
    terms
};

/// By Horner's rule on the even and the odd terms apart, which halves its latency.
#[inline(always)]
fn polynomial<A: Arithmetic, const N: usize>(simd: A, terms: &[f64; N], x: A::V) -> A::V {
    let square = simd.mul(x, x);
    let mut sums = [simd.splat(terms[N - 1]), simd.splat(terms[N - 2])];
    for k in 3..N + 1 {
        sums = [
            sums[1],
            simd.add_product(sums[0], square, simd.splat(terms[N - k])),
        ];
    }
    simd.add_product(sums[0], x, sums[1])
}

/// `x` less the nearest multiple of the sum of `parts`, and that multiple plus [`ROUNDER`].
#[inline(always)]
fn reduce<A: Arithmetic, const N: usize>(
    simd: A,
    mut x: A::V,
    inverse: f64,
    parts: [f64; N],
) -> (A::V, A::V) {
    let rounded = simd.add_product(x, simd.splat(inverse), simd.splat(ROUNDER));
    let multiple = simd.sub(rounded, simd.splat(ROUNDER));
    for part in parts {
        x = simd.sub_product(multiple, simd.splat(part), x);
    }
    (x, rounded)
}

/// `e^x`, for `x` between −707 and 710.
#[inline(always)]
pub(crate) fn exp<A: Bits>(simd: A, x: A::V) -> A::V {
    let (rest, rounded) = reduce(simd, x, LOG2_E, LN_2_PARTS);
    // Half of the power of two, since the whole can overflow where the result does not.
    let half = simd.shift_left(simd.add_words(rounded, simd.splat_word(1022)), 52);
    simd.mul(
        simd.mul(polynomial(simd, &EXPONENTIAL, rest), simd.splat(2.0)),
        half,
    )
}

/// The sine and the cosine of `x` right angles, for `|x| ≤ 1/2`.
#[inline(always)]
pub fn sin_cos_of_right_angles<A: Arithmetic>(simd: A, x: A::V) -> (A::V, A::V) {
    let square = simd.mul(x, x);
    (
        simd.mul(x, polynomial(simd, &SINE_OVER_X, square)),
        polynomial(simd, &COSINE, square),
    )
}

/// The sine and the cosine, for `|x|` below a million. Up to there the reduction is exact.
#[inline(always)]
pub(crate) fn sin_cos<A: Bits>(simd: A, x: A::V) -> (A::V, A::V) {
    let (rest, quarters) = reduce(simd, x, FRAC_2_PI, RIGHT_ANGLE_PARTS);
    let (sine, cosine) = sin_cos_of_right_angles(simd, simd.mul(rest, simd.splat(FRAC_2_PI)));
    let one_more = simd.add(quarters, simd.splat(1.0));
    (
        turned(simd, sine, cosine, quarters),
        turned(simd, sine, cosine, one_more),
    )
}

/// The sine after as many more right angles as the lowest bits of `quarters` count.
#[inline(always)]
fn turned<A: Bits>(simd: A, sine: A::V, cosine: A::V, quarters: A::V) -> A::V {
    let sign = simd.and(simd.shift_left(quarters, 62), simd.splat(-0.0));
    simd.xor(simd.select_if_odd(quarters, cosine, sine), sign)
}

/// A multiple of the natural logarithm. It comes in two stages, since two short loops over an
/// array overlap their iterations better than one long loop does.
#[derive(Clone, Copy, Debug)]
pub struct Logarithm {
    of_two: f64,
    series: [f64; 8],
}

impl Logarithm {
    /// `scale·ln x`.
    #[inline(always)]
    pub fn times(scale: f64) -> Self {
        Self {
            of_two: scale * LN_2,
            series: ATANH.map(|term| scale * term),
        }
    }

    /// `k` and `r` with `ln x = k·ln 2 + 2·atanh r`, for a positive, finite and normal `x`.
    #[inline(always)]
    pub fn parts<A: Bits>(simd: A, x: A::V) -> [A::V; 2] {
        let one = simd.splat(1.0);
        let root_half = FRAC_1_SQRT_2.to_bits();
        // x = 2^k·mantissa, with the mantissa between √½ and √2.
        let shifted = simd.add_words(x, simd.splat_word(1f64.to_bits() - root_half));
        let biased = simd.or(simd.shift_right(shifted, 52), simd.splat(ROUNDER));
        let fraction = simd.and(shifted, simd.splat_word((1 << 52) - 1));
        let mantissa = simd.add_words(fraction, simd.splat_word(root_half));
        [
            simd.sub(biased, simd.splat(ROUNDER + 1023.0)),
            simd.div(simd.sub(mantissa, one), simd.add(mantissa, one)),
        ]
    }

    /// The value at the `x` with these [`parts`](Self::parts).
    #[inline(always)]
    pub fn of_parts<A: Arithmetic>(&self, simd: A, [exponent, ratio]: [A::V; 2]) -> A::V {
        let series = polynomial(simd, &self.series, simd.mul(ratio, ratio));
        simd.add_product(ratio, series, simd.mul(exponent, simd.splat(self.of_two)))
    }
}
