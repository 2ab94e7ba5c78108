use approx::assert_relative_eq;

use crate::*;

fn solve(
    a: &Matrix,
    near: &Matrix,
    rhs: &[f64],
    options: KrylovOptions,
) -> Result<(Vec<f64>, KrylovReport), Error> {
    let lu = Lu::new(near.as_ref()).unwrap();
    let mut x = vec![0.0; rhs.len()];
    let report = gmres(
        &mut |x, out| apply_into(out, a.as_ref(), x),
        &mut |x, out| out.copy_from_slice(&lu.solve(x)),
        rhs,
        &mut x,
        &options,
    )?;
    Ok((x, report))
}

fn ramp(n: usize) -> Vec<f64> {
    (1..=n).map(|i| (i as f64).sqrt()).collect()
}

#[test]
fn gmres_recovers_the_solution_across_restarts() {
    for (n, restart) in [(1, 5), (2, 5), (120, 7), (120, 500)] {
        let a = stable(n, 0.5, 1);
        let options = KrylovOptions {
            restart,
            ..KrylovOptions::default()
        };
        let (x, _) = solve(&a, &identity(n), &apply(a.as_ref(), &ramp(n)), options).unwrap();
        x.iter()
            .zip(ramp(n))
            .for_each(|(x, y)| assert_relative_eq!(*x, y, max_relative = 1e-9));
    }
}

#[test]
fn gmres_takes_one_step_per_distinct_eigenvalue() {
    let a = rotated(&diagonal(&[1.0, 2.0, -5.0].repeat(20)), 2);
    let steps = |near: &Matrix| {
        solve(&a, near, &ramp(60), KrylovOptions::default())
            .unwrap()
            .1
            .iterations
    };
    assert_eq!(steps(&identity(60)), 3);
    assert_eq!(steps(&a), 1);
}

#[test]
fn gmres_accepts_a_residual_that_rounding_holds_up() {
    let values: Vec<f64> = (0..40).map(|k| 10f64.powf(-0.25 * f64::from(k))).collect();
    let a = rotated(&diagonal(&values), 3);
    let (_, report) = solve(&a, &a, &ramp(40), KrylovOptions::default()).unwrap();
    assert!(
        report.residual > 1e-10 && report.backward_error < 1e-12 && report.iterations < 10,
        "{report:?}"
    );
}

#[test]
fn gmres_reports_failure() {
    let failed = |result| matches!(result, Err(Error::NoConvergence { .. }));
    let few = KrylovOptions {
        max_iterations: 3,
        ..KrylovOptions::default()
    };
    assert!(failed(solve(
        &stable(50, 0.1, 4),
        &identity(50),
        &ramp(50),
        few
    )));
    let singular = rotated(&diagonal(&[0.0, 1.0, 2.0]), 5);
    assert!(failed(solve(
        &singular,
        &identity(3),
        &ramp(3),
        KrylovOptions::default()
    )));
    assert!(failed(solve(
        &identity(2),
        &identity(2),
        &[1.0, f64::NAN],
        KrylovOptions::default()
    )));
}

#[test]
fn dominant_eigenvalue_matches_the_dense_solver() {
    let cluster: Vec<f64> = (0..200).map(|k| -1.0 + 0.002 * f64::from(k)).collect();
    let small = [
        matrix(&[[-3.0]]),
        matrix(&[[0.0, 2.0], [-2.0, 0.0]]),
        Matrix::zeros(4, 4),
    ];
    let large = (0..4)
        .map(|seed| stable(150, 0.1, seed))
        .chain([rotated(&diagonal(&cluster), 6)]);
    for a in small.into_iter().chain(large) {
        let options = KrylovOptions {
            restart: 30,
            ..KrylovOptions::default()
        };
        let found = dominant_eigenvalue(
            &mut |x, out| apply_into(out, a.as_ref(), x),
            &ramp(a.nrows()),
            &options,
        )
        .unwrap();
        assert_relative_eq!(
            found.value.norm(),
            spectral_radius(a.as_ref()).unwrap(),
            max_relative = 1e-9
        );
        if found.value.im == 0.0 {
            for (image, x) in apply(a.as_ref(), &found.vector).iter().zip(&found.vector) {
                assert_relative_eq!(*image, found.value.re * x, epsilon = 1e-9);
            }
        }
    }
}
