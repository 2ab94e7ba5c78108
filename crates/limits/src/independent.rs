//! The mean-square limit if the same coefficients were drawn independently.

use rand::RngExt;
use surestep_linalg::{MatRef, Matrix, dot, multiply_into, product};
use surestep_markov::{Rng, stream};
use surestep_moments::limits::{self as solvers, Blocks, TOLERANCE, independent};
use surestep_sa::{EdgeModel, Estimate, Lsa, Source, Update};

use crate::budget::Budget;
use crate::sizes::update_work;
use crate::{Bracket, Cause, Stable, Unstable};

const BATCHES: u64 = 8;
const WARM_UP: usize = 1000;
/// The steps skipped between two draws are fewer than this.
const LONGEST_GAP: usize = 10;

pub(crate) fn limit(
    lsa: &Lsa,
    model: Option<&EdgeModel>,
    seed: u64,
    budget: &Budget,
) -> Result<Bracket, Cause> {
    let d = lsa.span().recurrent();
    let bytes = 8.0 * 80.0 * (d * d) as f64;
    let pay = |work: f64| budget.afford(1.0, work, bytes).map(|()| budget.spend(work));
    if let Some(model) = model {
        let blocks = Blocks::of(model).apart()?;
        pay(blocks.iter().map(|block| independent::work_of(block)).sum())?;
        return Ok(Bracket::solved(solvers::independent(model)?, TOLERANCE));
    }
    lsa.source().require_plain()?;
    if matches!(lsa.source(), Source::Signal(signal) if signal.epsilon().is_none() && signal.autoregression().is_some())
    {
        pay(2.0 * (d as f64).powi(3))?;
        let value = independent::of_gaussian(lsa.span_mean()?)?;
        return Ok(Bracket::solved(value, TOLERANCE));
    }
    let work = |draws: usize| {
        let drawing = (WARM_UP + draws * LONGEST_GAP / 2) as f64 * update_work(lsa.source());
        BATCHES as f64 * (drawing + 0.5 * independent::work(d, draws as f64))
    };
    let fewest = 2000.max(100 * d);
    let mut sizes = [10 * fewest, 3 * fewest].into_iter();
    let draws = sizes
        .find(|&draws| work(draws) < budget.left())
        .unwrap_or(fewest);
    pay(work(draws))?;
    let logarithms = (0..BATCHES)
        .map(|batch| sampled(lsa, draws, &mut stream(seed, batch)).map(f64::ln))
        .collect::<Result<Vec<f64>, Cause>>()?;
    let found = Estimate::of_mean(&logarithms).map(f64::exp);
    Ok(Bracket::stable(found.lower, Stable::Simulation)
        .join(Bracket::unstable(found.upper, Unstable::Simulation))
        .join(Bracket::estimated(found.value)))
}

/// The limit with the exact `A`, and `E[ĀᵀXĀ]` averaged over about `draws` terms of rank one.
fn sampled(lsa: &Lsa, draws: usize, rng: &mut Rng) -> Result<f64, Cause> {
    let mean = lsa.span_mean()?;
    let span = lsa.span();
    let d = mean.nrows();
    let mut path = lsa.source().path(rng);
    let mut directions: Vec<f64> = Vec::new();
    let mut regressors: Vec<f64> = Vec::new();
    let mut dense: Vec<Matrix> = Vec::new();
    let mut gap = WARM_UP;
    while directions.len() / d + dense.len() * d < draws {
        (0..gap).for_each(|_| _ = path.advance(rng));
        // A fixed gap could fall in step with a periodic chain.
        gap = rng.random_range(0..LONGEST_GAP);
        match path.advance(rng) {
            Update::Dense { matrix, .. } => {
                dense.push(
                    span.project_matrix(matrix.as_ref())
                        .get(..d, ..d)
                        .to_owned(),
                );
            }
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
    let found = independent::of_moments(mean, |x| {
        let mut scaled = product(x.as_ref(), z);
        let pairs = directions.chunks_exact(d).zip(regressors.chunks_exact(d));
        for (j, (z, v)) in pairs.enumerate() {
            let column = scaled.col_as_slice_mut(j);
            let gain = dot(column, z);
            column
                .iter_mut()
                .zip(v)
                .for_each(|(entry, v)| *entry = gain * v);
        }
        let mut sum = product(scaled.as_ref(), v.transpose());
        for a in &dense {
            let right = product(x.as_ref(), a.as_ref());
            multiply_into(sum.as_mut(), true, a.transpose(), right.as_ref(), 1.0);
        }
        sum
    })?;
    Ok(found * (z.ncols() + dense.len()) as f64)
}
