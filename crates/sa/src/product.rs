use surestep_linalg::{Matrix, ScaledProduct};
use surestep_markov::Rng;

use crate::Error;
use crate::check::check_limit;
use crate::{Lsa, MAX_DENSE_DIMENSION, Schedule};

/// Factors are gathered until their product's largest entry has moved this far from 1.
const RESCALE_AT: f64 = 1e30;

/// The products `Γ_{m+1:n} = (I − α_n·Ā(Z_n))·…·(I − α_{m+1}·Ā(Z_{m+1}))` along one new path, for
/// each `n` in `ends`, in the basis of the recurrent span.
///
/// An end before the previous one, or before `m`, adds no factor. The products neither overflow nor
/// underflow, and a rank-one factor costs `O(d²)`.
pub fn matrix_product(
    lsa: &Lsa,
    schedule: &Schedule,
    m: u64,
    ends: &[u64],
    rng: &mut Rng,
) -> Result<Vec<ScaledProduct>, Error> {
    lsa.source().require_plain()?;
    let span = lsa.span();
    let dimension = lsa.dimension();
    check_limit("the dimension", dimension, MAX_DENSE_DIMENSION)?;
    let size = span.recurrent();
    let basis: Vec<f64> = (0..size)
        .flat_map(|j| span.vector(j).to_vec(dimension))
        .collect();
    let mut columns = basis.clone();
    let mut scratch = vec![0.0; dimension];
    let mut product = ScaledProduct::identity(size);
    let mut path = lsa.source().path(rng);
    for _ in 0..m {
        path.advance(rng);
    }
    let mut n = m;
    let mut products = Vec::with_capacity(ends.len());
    for &end in ends {
        while n < end {
            n += 1;
            let update = path.advance(rng);
            let step = schedule.step(n);
            columns
                .chunks_mut(dimension)
                .for_each(|column| update.contract(step, column, &mut scratch));
            let largest = columns
                .iter()
                .fold(0.0, |largest: f64, entry| largest.max(entry.abs()));
            if n == end || !(RESCALE_AT.recip()..RESCALE_AT).contains(&largest) {
                let entry =
                    |i, j: usize| span.vector(i).dot(&columns[j * dimension..][..dimension]);
                product.premultiply(Matrix::from_fn(size, size, entry).as_ref());
                columns.copy_from_slice(&basis);
            }
        }
        products.push(product.clone());
    }
    Ok(products)
}
