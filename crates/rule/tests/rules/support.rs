use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

pub const DIMENSION: usize = 3;

pub type Vector = [f64; DIMENSION];

pub fn rng(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

pub fn draw(rng: &mut Xoshiro256PlusPlus) -> Vector {
    std::array::from_fn(|_| rng.random_range(-1.0..1.0))
}

pub fn dot(u: &Vector, v: &Vector) -> f64 {
    u.iter().zip(v).map(|(a, b)| a * b).sum()
}

/// The sum of `factor·vector`.
pub fn sum(terms: &[(f64, Vector)]) -> Vector {
    std::array::from_fn(|i| {
        terms
            .iter()
            .map(|(factor, vector)| factor * vector[i])
            .sum()
    })
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], what: &str) {
    assert_eq!(found.len(), expected.len());
    for (a, b) in found.iter().zip(expected) {
        let is_close = (a - b).abs() <= 1e-11 * (1.0 + b.abs());
        assert!(is_close, "{what}: {found:?} is not {expected:?}");
    }
}
