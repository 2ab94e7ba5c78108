//! Standard normals by the method of Box and Muller, without a branch or a call.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, LN_2};

use super::{Generators, rotate_left};
use crate::simulate::simd::{Arithmetic, Bits};

const ONE: u64 = 1f64.to_bits();
const MANTISSA: u64 = (1 << 52) - 1;
const TWO_TO_52: f64 = (1_u64 << 52) as f64;

/// Taylor series in `x²`, cut where the next term is below 1e-15 on the range in use.
const SINE_OVER_X: [f64; 8] = alternating_inverse_factorials(1.0);
const COSINE: [f64; 8] = alternating_inverse_factorials(0.0);
/// Every other term of `−4·atanh(x)/x`.
const ATANH_EVEN: [f64; 5] = [-4.0, -4.0 / 5.0, -4.0 / 9.0, -4.0 / 13.0, -4.0 / 17.0];
const ATANH_ODD: [f64; 4] = [-4.0 / 3.0, -4.0 / 7.0, -4.0 / 11.0, -4.0 / 15.0];

const fn alternating_inverse_factorials<const N: usize>(first_power: f64) -> [f64; N] {
    let (mut terms, mut k) = ([1.0; N], 1);
    while k < N {
        let power = first_power + (2 * k) as f64;
        terms[k] = -terms[k - 1] / (power * (power - 1.0));
        k += 1;
    }
    terms
}

/// Fills `out`, whose length is a multiple of four, from the generators in the first vector.
#[inline(always)]
pub(in crate::simulate) fn fill_normals<A: Bits>(
    simd: A,
    generators: &mut Generators,
    out: &mut [A::V],
) {
    // Two loops of short latency overlap their iterations better than one long one.
    let mut local = generators.clone();
    for pair in out.as_chunks_mut::<2>().0 {
        pair[0] = squared_radius(simd, local.next(simd, 0));
    }
    for group in out.as_chunks_mut::<4>().0 {
        // Each half of the word gives one angle.
        let word = local.next(simd, 0);
        (group[0], group[1]) = turn(simd, simd.sqrt(group[0]), word);
        (group[2], group[3]) = turn(simd, simd.sqrt(group[2]), rotate_left(simd, word, 32));
    }
    *generators = local;
}

/// `−2·ln u` for a uniform `u` of 52 bits. The radius reaches 8.49.
#[inline(always)]
fn squared_radius<A: Bits>(simd: A, word: A::V) -> A::V {
    let (one, root_half) = (simd.splat(1.0), FRAC_1_SQRT_2.to_bits());
    let uniform = simd.sub(simd.splat(2.0), one_to_two(simd, word));
    // u = 2^exponent·mantissa, with the mantissa between √½ and √2.
    let shifted = simd.add_words(uniform, simd.splat_word(ONE - root_half));
    let biased = simd.or(simd.shift_right(shifted, 52), simd.splat(TWO_TO_52));
    let exponent = simd.sub(biased, simd.splat(TWO_TO_52 + 1023.0));
    let mantissa = simd.and(shifted, simd.splat_word(MANTISSA));
    let mantissa = simd.add_words(mantissa, simd.splat_word(root_half));
    let ratio = simd.div(simd.sub(mantissa, one), simd.add(mantissa, one));
    // Even and odd terms apart, as the division has made the chain long enough.
    let square = simd.mul(ratio, ratio);
    let fourth = simd.mul(square, square);
    let (even, odd) = (
        polynomial(simd, &ATANH_EVEN, fourth),
        polynomial(simd, &ATANH_ODD, fourth),
    );
    let series = simd.add_product(odd, square, even);
    simd.add_product(ratio, series, simd.mul(exponent, simd.splat(-2.0 * LN_2)))
}

/// A uniform point on the circle. The word's top bits place it within a quarter, and its lowest two
/// pick the quarter.
#[inline(always)]
fn turn<A: Bits>(simd: A, radius: A::V, word: A::V) -> (A::V, A::V) {
    let centred = simd.sub(one_to_two(simd, word), simd.splat(1.5));
    let angle = simd.mul(centred, simd.splat(FRAC_PI_2));
    let square = simd.mul(angle, angle);
    let radius = simd.xor(
        radius,
        simd.and(simd.shift_left(word, 62), simd.splat(-0.0)),
    );
    let x = simd.mul(radius, polynomial(simd, &COSINE, square));
    let y = simd.mul(
        simd.mul(radius, angle),
        polynomial(simd, &SINE_OVER_X, square),
    );
    let swap = simd.add_words(
        simd.and(word, simd.splat_word(1)),
        simd.splat_word(u64::MAX),
    );
    let difference = simd.and(simd.xor(x, y), swap);
    (simd.xor(x, difference), simd.xor(y, difference))
}

#[inline(always)]
fn one_to_two<A: Bits>(simd: A, word: A::V) -> A::V {
    simd.or(simd.shift_right(word, 12), simd.splat_word(ONE))
}

#[inline(always)]
fn polynomial<A: Arithmetic, const N: usize>(simd: A, terms: &[f64; N], x: A::V) -> A::V {
    let mut sum = simd.splat(terms[N - 1]);
    for k in 2..=N {
        sum = simd.add_product(sum, x, simd.splat(terms[N - k]));
    }
    sum
}

#[cfg(test)]
mod tests {
    use pulp::Scalar128b;
    use rand::Rng as _;
    use statrs::distribution::{ContinuousCDF, Normal};
    use surestep_markov::stream;

    use super::*;

    #[test]
    fn radius_and_angle_match_the_library_functions() {
        let (simd, rng) = (Scalar128b, &mut stream(0, 0));
        let words = (0..20_000).map(|k| !(rng.next_u64() >> (k % 60)));
        for word in words.chain([0, u64::MAX]) {
            let fraction = (word >> 12) as f64 / TWO_TO_52;
            let expected = (-2.0 * (1.0 - fraction).ln()).sqrt();
            assert!(
                (squared_radius(simd, simd.splat_word(word)).0.sqrt() - expected).abs()
                    <= 1e-15 * expected
            );
            let (sine, cosine) = ((fraction - 0.5) * FRAC_PI_2).sin_cos();
            let (x, y) = turn(simd, simd.splat(1.0), simd.splat_word(word & !3 | 1));
            assert!((x.0 - cosine).abs() < 2e-15 && (y.0 - sine).abs() < 2e-15);
        }
    }

    /// The false-alarm rate is under 1e-6 for each of the seven checks.
    #[test]
    fn draws_are_independent_standard_normals() {
        let (simd, mut generators) = (Scalar128b, Generators::default());
        generators.seed(0, &mut stream(5, 0));
        let mut draws = vec![simd.splat(0.0); 200_000];
        fill_normals(simd, &mut generators, &mut draws);
        let mut draws: Vec<f64> = draws.iter().map(|draw| draw.0).collect();
        let count = draws.len() as f64;
        for lag in 1..=3 {
            for moment in [|x: f64| x, |x: f64| (x * x - 1.0) / 2f64.sqrt()] {
                let sum: f64 = draws
                    .iter()
                    .zip(&draws[lag..])
                    .map(|(&x, &y)| moment(x) * moment(y))
                    .sum();
                assert!(sum.abs() < 5.0 * count.sqrt());
            }
        }
        draws.sort_by(f64::total_cmp);
        let gaps = draws
            .iter()
            .enumerate()
            .map(|(k, &x)| Normal::standard().cdf(x) - k as f64 / count);
        assert!(gaps.map(f64::abs).fold(0.0, f64::max) < 2.7 / count.sqrt());
    }
}
