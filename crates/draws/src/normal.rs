//! Standard normals by the method of Box and Muller, without a branch or a call.

use surestep_simd::{Bits, Logarithm, sin_cos_of_right_angles};

use crate::generators::{Generators, rotate_left};

const ONE: u64 = 1f64.to_bits();

/// Fills the first `count` of `out`, a multiple of four, from the generators in the first vector.
///
/// From the last to the first, `filter` is given each normal, its index and the entries after it, and
/// returns what is stored. Its latency then hides behind the arithmetic here.
#[inline(always)]
pub fn fill_normals<A: Bits>(
    simd: A,
    generators: &mut Generators,
    variance: f64,
    (whole, count): (&mut [A::V], usize),
    mut filter: impl FnMut(A::V, usize, &[A::V]) -> A::V,
) {
    let out = &mut whole[..count];
    // Loops of short latency overlap their iterations better than one long one.
    let mut local = generators.load(simd, 0);
    for pair in out.as_chunks_mut::<2>().0 {
        *pair = logarithm_parts(simd, local.next());
    }
    let squared_radius = Logarithm::times(-2.0 * variance);
    for group in out.as_chunks_mut::<4>().0 {
        group[0] = squared_radius.of_parts(simd, [group[0], group[1]]);
        group[2] = squared_radius.of_parts(simd, [group[2], group[3]]);
        // Each half of the word gives one angle.
        group[1] = local.next();
        group[3] = rotate_left(simd, group[1], 32);
    }
    generators.store(0, local);
    for at in (0..count / 2).rev().map(|pair| 2 * pair) {
        let (x, y) = turn(simd, simd.sqrt(whole[at]), whole[at + 1]);
        whole[at + 1] = filter(y, at + 1, &whole[at + 2..]);
        whole[at] = filter(x, at, &whole[at + 1..]);
    }
}

/// The parts of `ln u`, for a uniform `u` of 52 bits. A standard radius `√(−2·ln u)` then reaches 8.49.
#[inline(always)]
fn logarithm_parts<A: Bits>(simd: A, word: A::V) -> [A::V; 2] {
    Logarithm::parts(simd, simd.sub(simd.splat(2.0), one_to_two(simd, word)))
}

/// A uniform point on the circle. The word's top bits place it within a quarter, and its lowest two
/// pick the quarter.
#[inline(always)]
fn turn<A: Bits>(simd: A, radius: A::V, word: A::V) -> (A::V, A::V) {
    let angle = simd.sub(one_to_two(simd, word), simd.splat(1.5));
    let (sine, cosine) = sin_cos_of_right_angles(simd, angle);
    let radius = simd.xor(
        radius,
        simd.and(simd.shift_left(word, 62), simd.splat(-0.0)),
    );
    let x = simd.mul(radius, cosine);
    let y = simd.mul(radius, sine);
    (
        simd.select_if_odd(word, x, y),
        simd.select_if_odd(word, y, x),
    )
}

#[inline(always)]
fn one_to_two<A: Bits>(simd: A, word: A::V) -> A::V {
    simd.or(simd.shift_right(word, 12), simd.splat_word(ONE))
}

#[cfg(test)]
mod tests {
    use std::f64::consts::FRAC_PI_2;

    use pulp::Scalar128b;
    use rand::Rng as _;
    use statrs::distribution::{ContinuousCDF, Normal};
    use surestep_markov::stream;
    use surestep_simd::Arithmetic;

    use super::*;

    #[test]
    fn radius_and_angle_match_the_library_functions() {
        let simd = Scalar128b;
        let rng = &mut stream(0, 0);
        let words = (0..20_000).map(|k| !(rng.next_u64() >> (k % 60)));
        for word in words.chain([0, u64::MAX]) {
            let fraction = (word >> 12) as f64 / 2f64.powi(52);
            let expected = (-2.0 * (1.0 - fraction).ln()).sqrt();
            let parts = logarithm_parts(simd, simd.splat_word(word));
            assert!(
                (Logarithm::times(-2.0).of_parts(simd, parts).0.sqrt() - expected).abs()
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
        let simd = Scalar128b;
        let mut generators = Generators::default();
        generators.seed(0, &mut stream(5, 0));
        let mut draws = vec![simd.splat(0.0); 200_000];
        fill_normals(
            simd,
            &mut generators,
            1.0,
            (&mut draws, 200_000),
            |x, _, _| x,
        );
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
