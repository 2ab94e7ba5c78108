use approx::assert_relative_eq;
use surestep_linalg::{Matrix, product, spectral_norm};
use surestep_markov::stream;
use surestep_sa::{Schedule, Update, matrix_product};

use crate::fixtures::{random_dense, scalar};

#[test]
fn later_factors_stand_on_the_left() {
    let lsa = random_dense(1);
    let schedule = Schedule::polynomial(1.0, 1.0, 0.5).unwrap();
    let found = matrix_product(&lsa, &schedule, 3, &[8, 20], &mut stream(2, 0)).unwrap();
    let rng = &mut stream(2, 0);
    let mut path = lsa.source().path(rng);
    let mut direct = Matrix::identity(3, 3);
    for n in 1..=20 {
        let Update::Dense { matrix, .. } = path.advance(rng) else {
            unreachable!()
        };
        let factor = Matrix::from_fn(3, 3, |i, j| {
            f64::from(i == j) - schedule.step(n) * matrix[(i, j)]
        });
        if n > 3 {
            direct = product(factor.as_ref(), direct.as_ref());
        }
    }
    let expected = spectral_norm(direct.as_ref()).unwrap().ln();
    assert_relative_eq!(found[1].ln_norm(), expected, max_relative = 1e-12);
}

#[test]
fn long_products_neither_overflow_nor_underflow() {
    let lsa = scalar(&[vec![1.0]], &[1.0], &[0.0]);
    for (step, factor) in [(0.5, 0.5f64), (4.0, 3.0)] {
        let schedule = Schedule::constant(step).unwrap();
        let found = matrix_product(&lsa, &schedule, 0, &[100_000], &mut stream(0, 0)).unwrap();
        assert_relative_eq!(found[0].ln_norm(), 1e5 * factor.ln(), max_relative = 1e-12);
    }
}
