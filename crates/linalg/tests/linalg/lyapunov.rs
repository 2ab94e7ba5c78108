use approx::assert_relative_eq;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::*;

fn left_side(a: &Matrix, x: MatRef<'_, f64>) -> Matrix {
    let mut sum = product(a.transpose(), x);
    multiply_into(sum.as_mut(), true, x, a.as_ref(), 1.0);
    sum
}

/// The `d² × d²` linear system, solved by elimination.
fn by_kronecker(a: &Matrix, c: &Matrix) -> Matrix {
    let d = a.nrows();
    let unit = identity(a.nrows());
    let mut system = kronecker(unit.as_ref(), a.transpose());
    add_scaled(
        system.as_mut(),
        1.0,
        kronecker(a.transpose(), unit.as_ref()).as_ref(),
    );
    let x = Lu::new(system.as_ref())
        .unwrap()
        .solve(&to_rows(c.transpose()).concat());
    Matrix::from_fn(d, d, |i, j| x[i + d * j])
}

fn jordan(d: usize, eigenvalue: f64) -> Matrix {
    Matrix::from_fn(d, d, |i, j| {
        eigenvalue * f64::from(i == j) + f64::from(j == i + 1)
    })
}

#[test]
fn solves_the_equation_and_not_its_transpose() {
    let norm = LyapunovNorm::new(matrix(&[[1.0, 2.0], [0.0, 3.0]]).as_ref()).unwrap();
    assert_close(
        &norm.matrix().to_owned(),
        &matrix(&[[0.5, -0.25], [-0.25, 1.0 / 3.0]]),
        1e-15,
    );
    let mean = 5.0 / 12.0;
    let radius = 10f64.sqrt() / 12.0;
    assert_relative_eq!(
        norm.contraction_rate(),
        0.5 / (mean + radius),
        max_relative = 1e-14
    );
    assert_relative_eq!(
        norm.condition_number(),
        (mean + radius) / (mean - radius),
        max_relative = 1e-14
    );
}

#[test]
fn dimension_500_has_a_small_residual() {
    let a = stable(500, 0.05, 1);
    let norm = LyapunovNorm::new(a.as_ref()).unwrap();
    assert_close(&left_side(&a, norm.matrix()), &identity(500), 1e-10);
}

/// With `A = UᵀTU` for a bidiagonal `T`, the right sides are made from known solutions.
#[test]
fn large_ill_conditioned_equations_return_a_planted_solution() {
    for (d, decades) in [(64, 3.0), (65, 6.0), (139, 6.0), (70, 9.0)] {
        let size = |i: usize| 10f64.powf(-decades * i as f64 / d as f64);
        let steps = Matrix::from_fn(d, d, |i, j| size(j) * f64::from(j == i || j == i + 1));
        assert_returns_planted(&rotated(&steps, 8), 1e-12 * 10f64.powf(decades));
    }
}

/// At 250 the slow eigenvalues' span is itself large enough to shrink.
#[test]
fn a_few_eigenvalues_near_the_imaginary_axis_return_a_planted_solution() {
    for d in [48, 101, 250] {
        let mut a = stable(d, 0.3, 3);
        for (at, damping, frequency) in [(0, 1e-6, 0.7), (2, 1e-3, 2.0)] {
            a.as_mut().get_mut(at.., at..at + 2).fill(0.0);
            let turn = matrix(&[[damping, frequency], [-frequency, damping]]);
            a.as_mut().get_mut(at..at + 2, at..at + 2).copy_from(&turn);
        }
        assert_returns_planted(&rotated(&a, 4), 1e-7);
        a[(0, 0)] = -2e-6;
        assert!(matches!(
            LyapunovSolver::new(rotated(&a, 4).as_ref()),
            Err(Error::NotPositiveStable(_))
        ));
    }
}

#[track_caller]
fn assert_returns_planted(a: &Matrix, tolerance: f64) {
    let solver = LyapunovSolver::new(a.as_ref()).unwrap();
    let general = gaussian(a.nrows(), a.nrows(), 9);
    for (x, symmetric) in [(symmetric_part(general.as_ref()), true), (general, false)] {
        let c = match left_side(a, x.as_ref()) {
            c if symmetric => symmetric_part(c.as_ref()),
            c => c,
        };
        assert_close(&solver.solve(c.as_ref()), &x, tolerance);
        assert_close(&solver.solve_checked(c.as_ref()).unwrap(), &x, tolerance);
    }
}

#[test]
fn defective_matrices_match_elimination() {
    for (d, eigenvalue) in [(2, 1e-3), (4, 0.05), (6, 0.2), (12, 0.5), (20, 1.0)] {
        for a in [jordan(d, eigenvalue), rotated(&jordan(d, eigenvalue), 2)] {
            let norm = LyapunovNorm::new(a.as_ref()).unwrap();
            assert_close(
                &norm.matrix().to_owned(),
                &by_kronecker(&a, &identity(d)),
                1e-6,
            );
        }
    }
}

#[test]
fn eigenvalues_over_twelve_decades() {
    let values: Vec<f64> = (0..25).map(|k| 10f64.powf(-0.5 * f64::from(k))).collect();
    let norm = LyapunovNorm::new(diagonal(&values).as_ref()).unwrap();
    for (i, value) in values.iter().enumerate() {
        assert_relative_eq!(norm.matrix()[(i, i)], 0.5 / value, max_relative = 1e-8);
    }
    // Rounding the rotated entries moves the least eigenvalue by about 1e-16.
    let norm = LyapunovNorm::new(rotated(&diagonal(&values), 3).as_ref()).unwrap();
    assert_relative_eq!(
        norm.contraction_rate(),
        1e-12,
        epsilon = 0.0,
        max_relative = 1e-3
    );
}

#[test]
fn barely_damped_rotation() {
    let norm = LyapunovNorm::new(matrix(&[[1e-10, 1.0], [-1.0, 1e-10]]).as_ref()).unwrap();
    assert_close(&norm.matrix().to_owned(), &diagonal(&[5e9, 5e9]), 1e-5);
}

#[test]
fn units_do_not_matter() {
    let a = stable(5, 0.3, 4);
    let unit = LyapunovNorm::new(a.as_ref()).unwrap();
    for scale in [1e-200, 1e200] {
        let norm = LyapunovNorm::new(scaled(scale, a.as_ref()).as_ref()).unwrap();
        assert_relative_eq!(
            norm.contraction_rate() / scale,
            unit.contraction_rate(),
            max_relative = 1e-12
        );
        assert_relative_eq!(
            norm.contraction_range() * scale,
            unit.contraction_range(),
            max_relative = 1e-12
        );
    }
}

#[test]
fn refuses_a_mean_that_is_not_hurwitz() {
    let cases = [
        matrix(&[[1.0, 0.0], [0.0, -0.25]]),
        matrix(&[[0.0, 1.0], [-1.0, 0.0]]),
        matrix(&[[1.0, 1.0], [1.0, 1.0]]),
        matrix(&[[-1.0]]),
        diagonal(&[vec![1.0; 70], vec![1e-3, -1e-6]].concat()),
        matrix(&[[0.0]]),
        rotated(&diagonal(&[0.0, 1.0, 2.0, 3.0]), 5),
        rotated(&diagonal(&[0.0, 1.0, 2.0, 3.0]), 6),
        rotated(&diagonal(&[0.0, 1.0, 2.0, 3.0]), 7),
    ];
    for a in cases {
        assert_eq!(is_positive_stable(a.as_ref()), Ok(false));
        assert!(
            matches!(
                LyapunovNorm::new(a.as_ref()),
                Err(Error::NotPositiveStable(_))
            ),
            "{a:?}"
        );
    }
    assert_eq!(is_positive_stable(jordan(3, 1e-3).as_ref()), Ok(true));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn solutions_match_elimination(d in 1usize..9, decades in 0.0..4f64, seed: u64) {
let a = stable(d, 10f64.powf(-decades), seed);
let c = gaussian(d, d, !seed);
        let solver = LyapunovSolver::new(a.as_ref()).unwrap();
        assert_close(&solver.solve(c.as_ref()), &by_kronecker(&a, &c), 1e-8);
    }

    #[test]
    fn lemma_16_mean_step_contracts(d in 1usize..7, margin in 0.01..2.0, share in 0.0..=1f64, seed: u64) {
        let a = stable(d, margin, seed);
        let norm = LyapunovNorm::new(a.as_ref()).unwrap();
        let step = share * norm.contraction_range();
        let update = combine(1.0, identity(d).as_ref(), -step, a.as_ref());
        let decay = norm.contraction_rate() * step;
        prop_assert!(norm.matrix_norm(update.as_ref()).powi(2) <= 1.0 - decay + 1e-12);
        let bound = norm.condition_number().sqrt() * (1.0 - decay / 2.0);
        prop_assert!(spectral_norm(update.as_ref()).unwrap() <= bound + 1e-12);
    }

    #[test]
    fn matrix_norm_is_a_generalised_eigenvalue(d in 1usize..7, seed: u64) {
        let norm = LyapunovNorm::new(stable(d, 0.2, seed).as_ref()).unwrap();
        let m = gaussian(d, d, !seed);
        let form = product(m.transpose(), product(norm.matrix(), m.as_ref()).as_ref());
        let pencil = Lu::new(norm.matrix()).unwrap().solve_matrix(form.as_ref());
        let expected = spectral_radius(pencil.as_ref()).unwrap().sqrt();
        assert_relative_eq!(norm.matrix_norm(m.as_ref()), expected, max_relative = 1e-10);
    }
}
