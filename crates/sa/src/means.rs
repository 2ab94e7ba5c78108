//! The means `A` and `b` on a finite chain, for any trace and without enumerating windows.

use surestep_linalg::{Matrix, SparseLu, add_scaled};
use surestep_markov::Target;
use surestep_simd::Real;

use crate::Error;
use crate::check::check_limit;
use crate::limits::ALWAYS_FACTORED;
use crate::outer_sum::UpdateSum;
use crate::source::{DenseChain, RankOneChain};
use crate::{FeatureLayout, MAX_DENSE_DIMENSION, MAX_TRACE_LENGTH, Row};

/// `A`. Tabular TD(0) lists its entries as `(row, column, value)`, which add up.
#[derive(Clone, Debug)]
pub(crate) enum MeanMatrix {
    Dense(Matrix),
    Sparse(Vec<(usize, usize, f64)>),
}

impl From<Matrix> for MeanMatrix {
    fn from(matrix: Matrix) -> Self {
        Self::Dense(matrix)
    }
}

impl MeanMatrix {
    /// Adds `scale·A·x` to `out`.
    #[inline(always)]
    pub(crate) fn add_product<T: Real>(&self, scale: f64, x: &[T], out: &mut [T]) {
        match self {
            MeanMatrix::Dense(matrix) => crate::update::add_product(matrix, scale, x, out),
            MeanMatrix::Sparse(entries) => {
                for &(i, j, value) in entries {
                    out[i] = out[i] + x[j] * (scale * value);
                }
            }
        }
    }
}

pub(crate) fn of_dense(source: &DenseChain) -> (MeanMatrix, Vec<f64>) {
    let dimension = source.vectors()[0].len();
    let mut matrix = Matrix::zeros(dimension, dimension);
    let mut vector = vec![0.0; dimension];
    for (state, &share) in source.chain().stationary().iter().enumerate() {
        add_scaled(matrix.as_mut(), share, source.matrices()[state].as_ref());
        Row::Dense(&source.vectors()[state]).add_to(share, &mut vector);
    }
    (MeanMatrix::Dense(matrix), vector)
}

pub(crate) fn of_rank_one(source: &RankOneChain) -> Result<(MeanMatrix, Vec<f64>), Error> {
    if matches!(source.features().layout(), FeatureLayout::OneHot) && source.trace().is_none() {
        return Ok(of_table(source));
    }
    let dimension = source.features().dimension();
    check_limit("the number of features", dimension, MAX_DENSE_DIMENSION)?;
    let carried = mean_carried_trace(source)?;
    let mut sum = UpdateSum::new(dimension);
    for (index, edge) in source.chain().kernel().edges().iter().enumerate() {
        let share = source.chain().edge_share(index);
        let seen = source.observation(index);
        if share == 0.0 {
            continue;
        }
        sum.add(share * seen.weight, seen.features, &seen);
        if let Some(carried) = &carried {
            let past = Row::Dense(carried.col_as_slice(edge.from));
            sum.add(edge.probability * seen.weight, past, &seen);
        }
    }
    let (matrix, vector) = sum.finish();
    Ok((MeanMatrix::Dense(matrix), vector))
}

fn of_table(source: &RankOneChain) -> (MeanMatrix, Vec<f64>) {
    let mut entries = Vec::new();
    let mut vector = vec![0.0; source.features().dimension()];
    let mut diagonal = vector.clone();
    for (index, edge) in source.edges().iter().enumerate() {
        let scale = source.chain().edge_share(index) * edge.weight;
        let row = edge.row as usize;
        if scale > 0.0 {
            diagonal[row] += scale;
            entries.extend(
                edge.next_row
                    .map(|next| (row, next as usize, -scale * source.discount())),
            );
            vector[row] += scale * edge.reward;
        }
    }
    let visited = diagonal
        .into_iter()
        .enumerate()
        .filter(|entry| entry.1 > 0.0);
    entries.extend(visited.map(|(row, sum)| (row, row, sum)));
    (MeanMatrix::Sparse(entries), vector)
}

/// An edge along which the trace lives on, with the factor `p_e·w_e·λγ`.
struct Link {
    from: usize,
    to: usize,
    factor: f64,
}

/// `E[λγ·z; X = x]` in column `x`: the part of the trace that the past hands to the next step.
fn mean_carried_trace(source: &RankOneChain) -> Result<Option<Matrix>, Error> {
    let chain = source.chain();
    let rule = source.trace();
    if rule.is_none() {
        return Ok(None);
    }
    let mut links = Vec::new();
    let mut newest = Matrix::zeros(source.features().dimension(), chain.kernel().states());
    for (index, edge) in chain.kernel().edges().iter().enumerate() {
        if let (Target::State(to), true) = (edge.to, chain.edge_share(index) > 0.0) {
            let seen = source.observation(index);
            let from = edge.from;
            let factor = edge.probability * seen.weight * rule.decay();
            let scale = factor * chain.stationary()[from];
            seen.features.add_to(scale, newest.col_as_slice_mut(to));
            links.push(Link { from, to, factor });
        }
    }
    Ok(Some(match rule.length() {
        Some(length) => sum_of_ages(&links, &newest, length - 1),
        None => sum_of_all_ages(&links, &newest)?,
    }))
}

fn sum_of_ages(links: &[Link], newest: &Matrix, ages: usize) -> Matrix {
    let mut total = newest.clone();
    for _ in 1..ages {
        let mut longer = newest.clone();
        for link in links {
            Row::Dense(total.col_as_slice(link.from))
                .add_to(link.factor, longer.col_as_slice_mut(link.to));
        }
        if longer == total {
            break;
        }
        total = longer;
    }
    total
}

fn sum_of_all_ages(links: &[Link], newest: &Matrix) -> Result<Matrix, Error> {
    let states = newest.ncols();
    // A large factorisation can fill in, so the series is summed where it surely ends soon.
    let mut survivals = vec![0.0; states];
    links
        .iter()
        .for_each(|link| survivals[link.from] += link.factor);
    let survival = survivals.into_iter().fold(0.0, f64::max);
    let ages = (f64::EPSILON * (1.0 - survival)).log(survival).ceil();
    if states > ALWAYS_FACTORED && survival < 1.0 && ages <= states.min(MAX_TRACE_LENGTH) as f64 {
        return Ok(sum_of_ages(links, newest, ages as usize));
    }
    let entries: Vec<_> = (0..states)
        .map(|x| (x, x, 1.0))
        .chain(links.iter().map(|link| (link.to, link.from, -link.factor)))
        .collect();
    let system = SparseLu::new(states, &entries).map_err(|_| Error::UnboundedTrace)?;
    // The series converges exactly when this non-negative system has a positive solution.
    if !system
        .solve(&vec![1.0; states])
        .iter()
        .all(|&mass| mass > 0.0 && mass.is_finite())
    {
        return Err(Error::UnboundedTrace);
    }
    Ok(system
        .solve_matrix(newest.transpose())
        .transpose()
        .to_owned())
}
