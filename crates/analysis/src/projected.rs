//! The mean squared projected Bellman error `(b − Aθ)ᵀC⁺(b − Aθ)`, with `C = E[ψψᵀ]` (Sutton and others, 2009).

use surestep_linalg::{Matrix, apply, difference, dot, product, whitening};
use surestep_sa::{Curvature, Lsa, QuadraticLoss, Source};

use crate::error::Error;

/// An eigenvalue of `C` below this share of the largest is rounding, once each feature has the size 1.
const NEGLIGIBLE: f64 = 1e-12;

/// The projected error of plain `td`, as a loss of `θ − origin`.
pub fn loss(td: &Lsa, origin: &[f64]) -> Result<QuadraticLoss, Error> {
    let mean = td.mean_matrix()?;
    let whiten =
        whitening(second_moment(td)?.as_ref(), NEGLIGIBLE).map_err(surestep_sa::Error::from)?;
    let residual = difference(&apply(mean.as_ref(), origin), td.mean_vector());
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
    Ok(chain.features().outer_sum(shares.into_iter().enumerate()))
}
