//! The mean squared projected Bellman error `(b − Aθ)ᵀC⁺(b − Aθ)`, with `C = E[ψψᵀ]` (Sutton and others, 2009).

use surestep_linalg::{Matrix, apply, dot, product, symmetric_eigen};
use surestep_sa::{Curvature, Lsa, OuterSum, QuadraticLoss, Source};

use crate::error::Error;

/// An eigenvalue of `C` below this share of the largest is rounding, once each feature has the size 1.
const NEGLIGIBLE: f64 = 1e-12;

/// The projected error of plain `td`, as a loss of `θ − origin`.
pub fn loss(td: &Lsa, origin: &[f64]) -> Result<QuadraticLoss, Error> {
    let mean = td.mean_matrix()?;
    let whiten = whitening(&second_moment(td)?)?;
    let mut residual = apply(mean.as_ref(), origin);
    residual
        .iter_mut()
        .zip(td.mean_vector())
        .for_each(|(entry, b)| *entry -= b);
    let residual = apply(whiten.as_ref(), &residual);
    let root = product(whiten.as_ref(), mean.as_ref());
    let curvature = Curvature::Dense(product(root.transpose(), root.as_ref()));
    Ok(QuadraticLoss::new(
        curvature,
        apply(root.transpose(), &residual),
        dot(&residual, &residual),
    )?)
}

/// `C` under the behaviour's stationary law.
fn second_moment(td: &Lsa) -> Result<Matrix, Error> {
    let Source::RankOne(chain) = td.source() else {
        // On a continuous state the value error has the same weights.
        return Ok(td
            .prediction_loss()
            .ok_or(Error::NotProjected)?
            .curvature_matrix());
    };
    let mut shares = vec![0.0; chain.features().rows()];
    for (index, edge) in chain.edges().iter().enumerate() {
        shares[edge.row as usize] += chain.chain().edge_share(index);
    }
    let mut sum = OuterSum::new(td.dimension());
    for (row, share) in shares.into_iter().enumerate() {
        sum.add(share, chain.features().row(row), chain.features().row(row));
    }
    Ok(sum.finish())
}

/// A matrix `W` for which `‖Wx‖² = xᵀC⁺x` on the range of `C`.
fn whitening(moment: &Matrix) -> Result<Matrix, Error> {
    let order = moment.nrows();
    let scale = |i: usize| {
        if moment[(i, i)] > 0.0 {
            moment[(i, i)].sqrt().recip()
        } else {
            0.0
        }
    };
    let balanced = Matrix::from_fn(order, order, |i, j| scale(i) * moment[(i, j)] * scale(j));
    let (values, vectors) = symmetric_eigen(balanced.as_ref()).map_err(surestep_sa::Error::from)?;
    let least = NEGLIGIBLE * values.iter().copied().fold(0.0, f64::max);
    Ok(Matrix::from_fn(order, order, |k, j| {
        if values[k] > least {
            vectors[(j, k)] * scale(j) / values[k].sqrt()
        } else {
            0.0
        }
    }))
}
