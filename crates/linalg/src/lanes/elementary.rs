//! Elementary functions without a branch or a call, by range reduction and Taylor series.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LN_2, LOG2_E};

use super::{Lanes, Real};

/// Adding this rounds to a whole number, which then stands in the lowest bits.
const ROUNDER: f64 = 1.5 * (1_u64 << 52) as f64;

/// `ln 2` and `π/2` as sums whose leading terms have exact multiples (Cody and Waite, 1980).
const LN_2_PARTS: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
const RIGHT_ANGLE_PARTS: [f64; 3] = [
    1.570_796_326_734_125_6,
    6.077_100_506_303_966e-11,
    2.022_266_248_795_950_6e-21,
];
/// Up to this angle the multiples are exact.
const LARGEST_ANGLE: f64 = 1e6;

/// `sign^k/(first + stride·k)!`, for `first` of 0 or 1.
const fn series<const N: usize>(first: usize, stride: usize, sign: f64) -> [f64; N] {
    let (mut terms, mut factorial, mut k) = ([1.0; N], 1.0, first + 1);
    while k < first + stride * (N - 1) + 1 {
        factorial *= k as f64;
        if (k - first).is_multiple_of(stride) {
            factorial *= sign;
            terms[(k - first) / stride] = 1.0 / factorial;
        }
        k += 1;
    }
    terms
}

/// By Estrin's scheme, whose latency is logarithmic, for up to 16 terms.
#[inline(always)]
fn polynomial<const N: usize>(terms: &[f64; N], x: Lanes) -> Lanes {
    #[inline(always)]
    fn pair_up(sums: &mut [Lanes; 16], count: usize, power: Lanes) {
        for k in 0..count / 2 {
            sums[k] = sums[2 * k] + sums[2 * k + 1] * power;
        }
        sums[count / 2] = sums[count - 1];
    }
    let (mut sums, square) = ([Lanes::default(); 16], x * x);
    for k in 0..N {
        sums[k] = terms[k].into();
    }
    let fourth = square * square;
    pair_up(&mut sums, N, x);
    pair_up(&mut sums, N.div_ceil(2), square);
    pair_up(&mut sums, N.div_ceil(4), fourth);
    pair_up(&mut sums, N.div_ceil(8), fourth * fourth);
    sums[0]
}

/// `x` less the nearest multiple of the sum of `parts`, and that multiple plus [`ROUNDER`].
#[inline(always)]
fn reduce<const N: usize>(mut x: Lanes, inverse: f64, parts: [f64; N]) -> (Lanes, Lanes) {
    let rounded = x * inverse + ROUNDER;
    for part in parts {
        x = x - (rounded - ROUNDER) * part;
    }
    (x, rounded)
}

/// Leaves the rare lanes of `input` that are not `usual` to the standard library.
#[inline(always)]
fn mend(
    mut result: Lanes,
    input: Lanes,
    usual: fn(f64) -> bool,
    exact: impl Fn(f64) -> f64,
) -> Lanes {
    #[cold]
    #[inline(never)]
    fn replace(
        result: &mut Lanes,
        input: &Lanes,
        usual: fn(f64) -> bool,
        exact: &dyn Fn(f64) -> f64,
    ) {
        *result = result.zip(*input, |found, x| if usual(x) { found } else { exact(x) });
    }
    if !input.0.iter().fold(true, |all, &x| all & usual(x)) {
        replace(&mut result, &input, usual, &exact);
    }
    result
}

#[inline(always)]
pub(super) fn exp(x: Lanes) -> Lanes {
    let (rest, rounded) = reduce(x.map(|x| x.clamp(-707.0, 710.0)), LOG2_E, LN_2_PARTS);
    // Half of the power of two, since the whole can overflow where the result does not.
    let half = rounded.map(|k| f64::from_bits(k.to_bits().wrapping_add(1022) << 52));
    let result = polynomial(&const { series::<14>(0, 1, 1.0) }, rest) * 2.0 * half;
    result.zip(x, |result, x| if x < -707.0 { 0.0 } else { result })
}

#[inline(always)]
pub(super) fn sin_cos(x: Lanes) -> (Lanes, Lanes) {
    let (rest, quarters) = reduce(x, FRAC_2_PI, RIGHT_ANGLE_PARTS);
    let sine = polynomial(&const { series::<8>(1, 2, -1.0) }, rest * rest) * rest;
    let cosine = polynomial(&const { series::<10>(0, 2, -1.0) }, rest * rest);
    let usual = |x: f64| x.abs() < LARGEST_ANGLE;
    (
        mend(turned(sine, cosine, quarters), x, usual, f64::sin),
        mend(turned(sine, cosine, quarters + 1.0), x, usual, f64::cos),
    )
}

/// The sine after as many right angles as the lowest bits of `quarters` count.
#[inline(always)]
fn turned(mut sine: Lanes, cosine: Lanes, quarters: Lanes) -> Lanes {
    for lane in 0..Lanes::COUNT {
        let (count, own) = (quarters.0[lane].to_bits(), sine.0[lane].to_bits());
        let swap = (own ^ cosine.0[lane].to_bits()) & (count & 1).wrapping_neg();
        sine.0[lane] = f64::from_bits(own ^ swap ^ (count >> 1) << 63);
    }
    sine
}

/// A multiple of `ln 2`, plus `2·atanh((m − 1)/(m + 1))` with `m` between `√½` and `√2`.
#[inline(always)]
pub(super) fn ln(x: Lanes) -> Lanes {
    const ATANH: [f64; 10] = [
        2.0,
        2.0 / 3.0,
        2.0 / 5.0,
        2.0 / 7.0,
        2.0 / 9.0,
        2.0 / 11.0,
        2.0 / 13.0,
        2.0 / 15.0,
        2.0 / 17.0,
        2.0 / 19.0,
    ];
    let biased = |x: f64| {
        x.to_bits()
            .wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits())
            >> 52
    };
    let twos = x.map(|x| f64::from_bits(ROUNDER.to_bits() | biased(x))) - (ROUNDER + 1023.0);
    let ratio = x.map(|x| {
        let mantissa = f64::from_bits(x.to_bits().wrapping_sub(biased(x).wrapping_sub(1023) << 52));
        (mantissa - 1.0) / (mantissa + 1.0)
    });
    let result = polynomial(&ATANH, ratio * ratio) * ratio + twos * LN_2;
    mend(
        result,
        x,
        |x| (f64::MIN_POSITIVE..=f64::MAX).contains(&x),
        f64::ln,
    )
}
