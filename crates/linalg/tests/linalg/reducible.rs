//! Matrices `I − γP` of chains that move one way, which are reducible and highly defective.

use rand::RngExt;
use rand::seq::SliceRandom;

use crate::*;

const DISCOUNT: f64 = 0.99;

/// `I − γP` for a deterministic chain. `None` ends the episode.
fn of_map(next: &[Option<usize>]) -> Matrix {
    Matrix::from_fn(next.len(), next.len(), |i, j| {
        f64::from(i == j) - DISCOUNT * f64::from(next[i] == Some(j))
    })
}

fn shuffled_corridors(size: usize, length: usize, seed: u64) -> Matrix {
    let mut labels: Vec<usize> = (0..size).collect();
    labels.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
    let mut next = vec![None; size];
    for pair in labels
        .chunks(length)
        .flat_map(|corridor| corridor.windows(2))
    {
        next[pair[0]] = Some(pair[1]);
    }
    of_map(&next)
}

fn random_map(size: usize, seed: u64) -> Vec<Option<usize>> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..size).map(|_| Some(rng.random_range(0..size))).collect()
}

#[test]
fn shuffled_corridors_have_exactly_their_diagonal() {
    for seed in 0..30 {
        let size = 76 + 5 * seed as usize;
        let values = eigenvalues(shuffled_corridors(size, 30, seed).as_ref()).unwrap();
        assert_eq!(values, vec![Complex::new(1.0, 0.0); size]);
    }
}

#[test]
fn random_maps_have_the_roots_of_unity_of_their_cycles() {
    for seed in 0..30 {
        let next = random_map(80 + 5 * seed as usize, seed);
        let values = eigenvalues(of_map(&next).as_ref()).unwrap();
        assert_eq!(values.len(), next.len());
        // The trace of a power of P counts the states that return after so many steps.
        for power in 1..=20 {
            let returns =
                |&state: &usize| (0..power).try_fold(state, |at, _| next[at]) == Some(state);
            let count = (0..next.len()).filter(returns).count();
            let sum: Complex = values
                .iter()
                .map(|z| ((1.0 - z) / DISCOUNT).powi(power))
                .sum();
            assert!((sum.re - count as f64).hypot(sum.im) < 1e-10);
        }
    }
}

#[test]
fn corridors_that_barely_communicate_are_solved_whole() {
    for seed in 0..10 {
        let mut a = shuffled_corridors(120, 30, seed);
        (0..120).for_each(|i| a[(i, (i + 1) % 120)] += 1e-200);
        let values = eigenvalues(a.as_ref()).unwrap();
        assert!(values.iter().all(|z| (z.re - 1.0).hypot(z.im) < DISCOUNT));
    }
}

#[test]
fn singular_values_descend_with_their_vectors() {
    for seed in 0..12 {
        let size = 128 + 7 * seed as usize;
        for a in [
            shuffled_corridors(size, 3 + seed as usize, seed),
            of_map(&random_map(size, seed)),
        ] {
            for a in [combine(1.0, a.as_ref(), -1.0, identity(size).as_ref()), a] {
                let Svd {
                    left,
                    values,
                    right,
                } = svd(a.as_ref()).unwrap();
                assert!(values.is_sorted_by(|a, b| a >= b));
                let stretched = product(left.as_ref(), diagonal(&values).as_ref());
                assert_close(&product(stretched.as_ref(), right.transpose()), &a, 1e-12);
            }
        }
    }
}
