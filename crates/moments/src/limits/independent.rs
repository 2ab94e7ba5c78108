//! The mean-square limit if the same coefficients were drawn independently.
//!
//! There `L_α = I − α·B + α²·C`, and `B⁻¹C` preserves the cone, so the limit is `1/ρ(B⁻¹C)`.

use rand::RngExt;
use rayon::prelude::*;
use surestep_linalg::{
    KrylovOptions, LyapunovSolver, MatMut, MatRef, Matrix, dominant_eigenvalue, identity,
    multiply_into, product, symmetric_eigenvalues, symmetric_part,
};
use surestep_markov::stream;
use surestep_sa::{EdgeModel, Estimate, Lsa, Update};

use super::crossing::TOLERANCE;
use crate::Error;
use crate::operator::{Cost, Direction, Moment, Operator, Weights};

/// The Krylov steps that the eigenvalue usually takes.
const ITERATIONS: f64 = 40.0;
const BATCHES: u64 = 8;
const WARM_UP: usize = 1000;
/// The steps skipped between two draws are fewer than this.
const LONGEST_GAP: usize = 10;

/// The work for this many coefficients of rank one.
pub fn work(dimension: usize, draws: f64) -> f64 {
    let d = dimension as f64;
    ITERATIONS * d * d * (5.0 * d + draws)
}

pub fn work_of(model: &EdgeModel) -> f64 {
    work(model.dimension(), 0.0) + ITERATIONS * Cost::of(model, Moment::Second).apply
}

/// `1/ρ(B⁻¹C)`, given the map `C` on symmetric matrices.
fn limit(mean: MatRef<'_, f64>, mut second: impl FnMut(&Matrix) -> Matrix) -> Result<f64, Error> {
    let (d, lyapunov) = (mean.nrows(), LyapunovSolver::new(mean)?);
    // C·B⁻¹ has the same eigenvalues, and its vectors are not blown up along the slow modes.
    let mut operator = |x: &[f64], out: &mut [f64]| {
        let solution = lyapunov.solve(MatRef::from_column_major_slice(x, d, d));
        MatMut::from_column_major_slice_mut(out, d, d)
            .copy_from(second(&symmetric_part(solution.as_ref())));
    };
    let mut start = vec![0.0; d * d];
    MatMut::from_column_major_slice_mut(&mut start, d, d).copy_from(identity(d));
    let options = KrylovOptions {
        tolerance: 0.1 * TOLERANCE,
        max_iterations: 300,
        restart: 40,
    };
    let value = dominant_eigenvalue(&mut operator, &start, &options)?.value;
    Ok(value.re.hypot(value.im).recip())
}

pub fn of_model(model: &EdgeModel) -> Result<f64, Error> {
    let (d, leading) = (model.dimension(), model.recurrent_dimension());
    let operator = Operator::new(&model.independent()?, Moment::Second, Direction::Adjoint);
    let (mut x, mut image) = (vec![0.0; d * d], vec![0.0; d * d]);
    limit(model.mean(), |matrix| {
        MatMut::from_column_major_slice_mut(&mut x, d, d)
            .get_mut(..leading, ..leading)
            .copy_from(matrix);
        operator.apply_weighted(
            Weights {
                mix: 0.0,
                linear: 0.0,
                quadratic: 1.0,
            },
            &x,
            &mut image,
        );
        MatRef::from_column_major_slice(&image, d, d)
            .get(..leading, ..leading)
            .to_owned()
    })
}

/// For LMS on Gaussian windows of covariance `A`: the root of `Σ αλ/(1 − αλ) = 2` (Isserlis's formula).
pub fn of_gaussian(mean: MatRef<'_, f64>) -> Result<f64, Error> {
    let values = symmetric_eigenvalues(mean)?;
    let (mut lower, mut upper) = (0.0, values.iter().copied().fold(0.0, f64::max).recip());
    while upper - lower > 1e-14 * upper {
        let step = 0.5 * (lower + upper);
        let load: f64 = values
            .iter()
            .map(|value| step * value / (1.0 - step * value))
            .sum();
        *(if load < 2.0 { &mut lower } else { &mut upper }) = step;
    }
    Ok(lower)
}

/// With the exact `A`, and `C` averaged over about `draws` terms of rank one in each of a few batches.
pub fn sampled(lsa: &Lsa, draws: usize, seed: u64) -> Result<Estimate, Error> {
    let (mean, span) = (lsa.span_mean()?, lsa.span());
    let d = mean.nrows();
    let batch = |index: u64| {
        let rng = &mut stream(seed, index);
        let mut path = lsa.source().path(rng);
        let (mut directions, mut regressors, mut dense) = (Vec::new(), Vec::new(), Vec::new());
        let (mut skipped, mut count) = (WARM_UP, 0.0);
        while directions.len() / d + dense.len() * d < draws {
            // A fixed gap could fall in step with a periodic chain.
            let gap = std::mem::replace(&mut skipped, rng.random_range(0..LONGEST_GAP));
            (0..gap).for_each(|_| _ = path.advance(rng));
            count += 1.0;
            match path.advance(rng) {
                Update::Dense { matrix, .. } => dense.push(
                    span.project_matrix(matrix.as_ref())
                        .get(..d, ..d)
                        .to_owned(),
                ),
                Update::RankOne {
                    direction,
                    observation,
                } => {
                    let mut regressor = vec![0.0; lsa.dimension()];
                    observation.add_regressor_to(observation.weight, &mut regressor);
                    directions.extend(&span.project(&direction.to_vec(lsa.dimension()))[..d]);
                    regressors.extend(&span.project(&regressor)[..d]);
                }
            }
        }
        let [z, v] = [&directions, &regressors]
            .map(|rows| MatRef::from_column_major_slice(rows, d, rows.len() / d));
        let found = limit(mean, |x| {
            let mut scaled = product(x.as_ref(), z);
            for (j, (z, v)) in directions
                .chunks_exact(d)
                .zip(regressors.chunks_exact(d))
                .enumerate()
            {
                let column = scaled.col_as_slice_mut(j);
                let gain = surestep_linalg::dot(column, z);
                column
                    .iter_mut()
                    .zip(v)
                    .for_each(|(entry, v)| *entry = gain * v);
            }
            let mut sum = product(scaled.as_ref(), v.transpose());
            for a in &dense {
                multiply_into(
                    sum.as_mut(),
                    true,
                    a.transpose(),
                    product(x.as_ref(), a.as_ref()).as_ref(),
                    1.0,
                );
            }
            sum
        })?;
        Ok((found * count).ln())
    };
    let logarithms = (0..BATCHES)
        .into_par_iter()
        .map(batch)
        .collect::<Result<Vec<f64>, Error>>()?;
    Ok(Estimate::of_mean(&logarithms).map(f64::exp))
}
