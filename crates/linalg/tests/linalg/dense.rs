use approx::assert_relative_eq;

use crate::*;

#[test]
fn bad_matrices_are_errors() {
    assert_eq!(
        from_rows(&[vec![1.0, 2.0], vec![3.0]]),
        Err(Error::Ragged {
            row: 1,
            found: 1,
            expected: 2
        })
    );
    assert!(matches!(
        from_rows(&[vec![1.0, f64::NAN]]),
        Err(Error::NotFinite {
            row: 0,
            column: 1,
            ..
        })
    ));
    assert!(matches!(
        Lu::new(gaussian(2, 3, 1).as_ref()),
        Err(Error::NotSquare {
            rows: 2,
            columns: 3
        })
    ));
    assert!(matches!(
        Lu::new(matrix(&[[1.0, 2.0], [2.0, 4.0]]).as_ref()),
        Err(Error::Singular)
    ));
    assert!(matches!(
        Cholesky::new(matrix(&[[1.0, 2.0], [2.0, 1.0]]).as_ref()),
        Err(Error::NotPositiveDefinite)
    ));
    assert!(matches!(
        LyapunovNorm::new(identity(0).as_ref()),
        Err(Error::Empty)
    ));
    assert!(matches!(
        SparseLu::new(1, &[(0, 1, 1.0)]),
        Err(Error::OutOfBounds { .. })
    ));
    assert!(matches!(
        SparseLu::new(2, &[(0, 0, 1.0), (1, 0, 1.0)]),
        Err(Error::Singular)
    ));
    let ones = [(0, 0, 1.0), (0, 1, 1.0), (1, 0, 1.0), (1, 1, 1.0)];
    assert!(matches!(SparseLu::new(2, &ones), Err(Error::Singular)));
}

#[test]
fn empty_matrices_have_empty_factors() {
    let empty = identity(0);
    assert!(Lu::new(empty.as_ref()).unwrap().solve(&[]).is_empty());
    assert!(Cholesky::new(empty.as_ref()).unwrap().solve(&[]).is_empty());
    assert!(SparseLu::new(0, &[]).unwrap().solve(&[]).is_empty());
    assert!(eigenvalues(empty.as_ref()).unwrap().is_empty());
    assert_eq!(
        column_space(Matrix::zeros(3, 2).as_ref(), 1e-12)
            .unwrap()
            .shape(),
        (3, 0)
    );
}

#[test]
fn products_match_the_definition() {
    let a = gaussian(600, 450, 1);
    let b = gaussian(450, 301, 2);
    let whole = product(a.as_ref(), b.as_ref());
    for (i, row) in to_rows(a.as_ref()).iter().enumerate().step_by(97) {
        for j in [0, 149, 150, 300] {
            let expected: f64 = row.iter().zip(b.col_as_slice(j)).map(|(x, y)| x * y).sum();
            assert_relative_eq!(whole[(i, j)], expected, epsilon = 1e-11);
            assert_relative_eq!(dot(row, b.col_as_slice(j)), expected, epsilon = 1e-11);
        }
    }
}

#[test]
fn factorisations_invert_their_matrices() {
    for n in [1, 3, 17, 150] {
        let a = stable(n, 1.0, 3);
        let x = gaussian(n, 4, 4);
        let image = product(a.as_ref(), x.as_ref());
        let transposed = product(a.transpose(), x.as_ref());
        let lu = Lu::new(a.as_ref()).unwrap();
        assert_close(&lu.solve_matrix(image.as_ref()), &x, 1e-12);
        let solved = lu.solve_transpose(transposed.col_as_slice(0));
        assert_close(
            &column(&solved).to_owned(),
            &x.subcols(0, 1).to_owned(),
            1e-12,
        );

        let halves = (0..2 * n * n)
            .map(|k| (k % n, k / n % n))
            .map(|(i, j)| (i, j, 0.5 * a[(i, j)]));
        let sparse = SparseLu::new(n, &halves.collect::<Vec<_>>()).unwrap();
        assert_close(&sparse.solve_matrix(image.as_ref()), &x, 1e-12);

        let gram = product(a.as_ref(), a.transpose());
        let cholesky = Cholesky::new(gram.as_ref()).unwrap();
        assert_close(
            &product(cholesky.factor(), cholesky.factor().transpose()),
            &gram,
            1e-14,
        );
        assert_close(
            &cholesky.solve_matrix(product(gram.as_ref(), x.as_ref()).as_ref()),
            &x,
            1e-12,
        );
        assert_close(&cholesky.whiten(gram.as_ref()), &identity(n), 1e-12);
        let ln_squares = singular_values(a.as_ref())
            .unwrap()
            .into_iter()
            .map(|s| 2.0 * s.ln());
        assert_relative_eq!(
            cholesky.ln_determinant(),
            ln_squares.sum::<f64>(),
            epsilon = 1e-10
        );
    }
}

#[test]
fn spectra_of_known_matrices() {
    for n in [1, 2, 3, 9, 80, 200] {
        // A cycle has the roots of unity, on which an unshifted QR iteration never moves.
        let cycle = Matrix::from_fn(n, n, |i, j| f64::from(j == (i + 1) % n));
        for z in eigenvalues(cycle.as_ref()).unwrap() {
            assert_relative_eq!(z.powu(n as u32).re, 1.0, epsilon = 1e-9);
        }
        // Repeated and zero values, as redundant features give.
        let values: Vec<f64> = (0..n).map(|i| (i / 7) as f64).collect();
        let a = rotated(&diagonal(&values), 5);
        let (found, vectors) = symmetric_eigen(a.as_ref()).unwrap();
        let singular = singular_values(a.as_ref()).unwrap();
        for i in 0..n {
            assert_relative_eq!(found[i], values[i], epsilon = 1e-11);
            assert_relative_eq!(singular[n - 1 - i], values[i], epsilon = 1e-11);
        }
        assert_close(
            &product(vectors.transpose(), vectors.as_ref()),
            &identity(n),
            1e-13,
        );
        assert_eq!(
            column_space(a.as_ref(), 1e-12).unwrap().ncols(),
            n.saturating_sub(7)
        );
    }
}

#[test]
fn column_space_spans_redundant_columns() {
    for (rows, rank, columns) in [(6, 2, 40), (40, 3, 5), (300, 120, 200), (200, 150, 900)] {
        let a = product(
            gaussian(rows, rank, 6).as_ref(),
            gaussian(rank, columns, 7).as_ref(),
        );
        let basis = column_space(a.as_ref(), 1e-12).unwrap();
        assert_close(
            &product(basis.transpose(), basis.as_ref()),
            &identity(rank),
            1e-13,
        );
        assert_close(
            &product(
                basis.as_ref(),
                product(basis.transpose(), a.as_ref()).as_ref(),
            ),
            &a,
            1e-13,
        );
    }
}

#[test]
fn exponential_matches_closed_forms() {
    let (sin, cos) = 30f64.sin_cos();
    let exp = |a: Matrix| exponential(a.as_ref()).unwrap();
    assert_close(
        &exp(matrix(&[[0.0, 30.0], [-30.0, 0.0]])),
        &matrix(&[[cos, sin], [-sin, cos]]),
        1e-13,
    );
    assert_close(
        &exp(matrix(&[[0.0, 5.0], [0.0, 0.0]])),
        &matrix(&[[1.0, 5.0], [0.0, 1.0]]),
        1e-15,
    );
    assert_close(
        &exp(diagonal(&[-1e12, -1.0])),
        &diagonal(&[0.0, (-1f64).exp()]),
        1e-13,
    );
    assert_eq!(exp(Matrix::zeros(2, 2)), identity(2));
    assert!(matches!(
        exponential(matrix(&[[1e3]]).as_ref()),
        Err(Error::NotFinite { .. })
    ));
}

#[test]
fn long_products_neither_overflow_nor_underflow() {
    for scale in [1e-300f64, 0.5, 3.0, 1e300] {
        let mut product = ScaledProduct::identity(2);
        let shear = matrix(&[[scale, scale], [0.0, scale]]);
        (0..5000).for_each(|_| product.premultiply(shear.as_ref()));
        let shear_norm = 2500.0 + 2500f64.hypot(1.0);
        assert_relative_eq!(
            product.ln_norm(),
            5000.0 * scale.ln() + shear_norm.ln(),
            max_relative = 1e-13
        );
    }
    let mut product = ScaledProduct::identity(2);
    product.premultiply(matrix(&[[1e-100, 2e-100], [0.0, 0.0]]).as_ref());
    product.premultiply(matrix(&[[0.0, 0.0], [1e100, 0.0]]).as_ref());
    assert_close(
        &product.to_matrix(),
        &matrix(&[[0.0, 0.0], [1.0, 2.0]]),
        1e-15,
    );
    product.premultiply(Matrix::zeros(2, 2).as_ref());
    assert_eq!(product.ln_norm(), f64::NEG_INFINITY);
}
