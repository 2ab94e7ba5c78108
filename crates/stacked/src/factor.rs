//! Writes each edge's update as a matrix that many edges share, plus a few terms of rank one.
//!
//! An update comes as one matrix for each power of the step. Column 0 is its offset, and column `j + 1`
//! the change that the coordinate `j` causes.

use std::collections::HashMap;
use std::ops::Range;

use surestep_linalg::{Matrix, combine, scaled};
use surestep_sa::model::{Coefficients, EdgeTerms, MatrixTerm, RankOneTerm};
use surestep_sa::{Error, FeatureTable};

/// What is left of an entry is rounding once it is this share of the numbers that gave it.
const ROUNDING: f64 = 32.0 * f64::EPSILON;

/// With more terms of rank one than this, a whole matrix is kept.
const MOST_TERMS: usize = 12;

/// Distinct rows, numbered as they come.
#[derive(Default)]
struct Rows {
    values: Vec<f64>,
    numbers: HashMap<Vec<u64>, usize>,
}

impl Rows {
    fn number(&mut self, row: impl Iterator<Item = f64>) -> usize {
        let row: Vec<f64> = row.collect();
        let next = self.numbers.len();
        *self.numbers.entry(bits(&row)).or_insert_with(|| {
            self.values.extend(row);
            next
        })
    }
}

/// Adding zero turns −0 into 0.
fn bits(values: &[f64]) -> Vec<u64> {
    values.iter().map(|value| (value + 0.0).to_bits()).collect()
}

fn entries(matrix: &Matrix) -> impl Iterator<Item = f64> + '_ {
    (0..matrix.ncols())
        .flat_map(|j| matrix.col_as_slice(j))
        .copied()
}

/// The terms of all edges.
pub(crate) struct TermPool {
    dimension: usize,
    directions: Rows,
    regressors: Rows,
    matrices: Vec<MatrixTerm>,
    /// The range of each distinct list of matrices, by the places and bits of its entries that are not zero.
    ranges: HashMap<Vec<(usize, u64)>, Range<usize>>,
    terms: Vec<RankOneTerm>,
}

impl TermPool {
    pub(crate) fn new(dimension: usize) -> Self {
        Self {
            dimension,
            directions: Rows::default(),
            regressors: Rows::default(),
            matrices: Vec::new(),
            ranges: HashMap::new(),
            terms: Vec::new(),
        }
    }

    pub(crate) fn regressor(&mut self, row: impl Iterator<Item = f64>) -> usize {
        self.regressors.number(row)
    }

    /// Adds the update `whole`, of which the part `constant` is likely to be shared.
    pub(crate) fn add_update(
        &mut self,
        whole: Vec<Matrix>,
        mut constant: Vec<Matrix>,
    ) -> EdgeTerms {
        let first = self.terms.len();
        for (power, (whole, constant)) in (0..).zip(whole.into_iter().zip(&mut constant)) {
            let Some(factors) = rank_one_factors(&whole, constant) else {
                *constant = whole;
                continue;
            };
            for (direction, row) in factors {
                self.terms.push(RankOneTerm {
                    direction: self.directions.number(direction.into_iter()),
                    regressor: self.regressors.number(row[1..].iter().map(|entry| -entry)),
                    weight: 1.0,
                    residual: row[0],
                    power,
                });
            }
        }
        let stored = constant
            .iter()
            .flat_map(entries)
            .enumerate()
            .filter(|entry| entry.1 != 0.0);
        let key = stored
            .map(|(place, entry)| (place, entry.to_bits()))
            .collect();
        let matrices = self.ranges.entry(key).or_insert_with(|| {
            let first = self.matrices.len();
            let powers = (0..)
                .zip(&constant)
                .filter(|(_, value)| entries(value).any(|entry| entry != 0.0));
            self.matrices
                .extend(powers.map(|(power, value)| MatrixTerm {
                    matrix: scaled(-1.0, value.get(.., 1..)),
                    offset: value.col_as_slice(0).to_vec(),
                    power,
                }));
            first..self.matrices.len()
        });
        EdgeTerms {
            matrices: matrices.clone(),
            terms: first..self.terms.len(),
        }
    }

    pub(crate) fn finish(self, edges: Vec<EdgeTerms>) -> Result<Coefficients, Error> {
        Coefficients::new(
            FeatureTable::from_rows(self.dimension, self.directions.values)?,
            FeatureTable::from_rows(self.dimension, self.regressors.values)?,
            self.matrices,
            self.terms,
            edges,
        )
    }
}

/// Pairs of a column and a row whose products add up to `whole − constant`, if a few do.
///
/// This is Gaussian elimination with complete pivoting. An entry is judged against its own row and
/// column, so a feature in small units is not taken for rounding.
fn rank_one_factors(whole: &Matrix, constant: &Matrix) -> Option<Vec<(Vec<f64>, Vec<f64>)>> {
    let mut rest = combine(1.0, whole.as_ref(), -1.0, constant.as_ref());
    let mut by_row = vec![0.0f64; rest.nrows()];
    let mut by_column = vec![0.0f64; rest.ncols()];
    for (j, of_column) in by_column.iter_mut().enumerate() {
        for (of_row, entry) in by_row.iter_mut().zip(rest.col_as_slice(j)) {
            *of_row = of_row.max(entry.abs());
            *of_column = of_column.max(entry.abs());
        }
    }
    let largest = by_row.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let used = |sizes: &[f64]| {
        (0..sizes.len())
            .filter(|&i| sizes[i] > 0.0)
            .collect::<Vec<_>>()
    };
    let rows = used(&by_row);
    let columns = used(&by_column);
    let mut factors = Vec::new();
    loop {
        let mut pivot: Option<(usize, usize, f64)> = None;
        for &j in &columns {
            for &i in &rows {
                let size = rest[(i, j)].abs();
                let scale = by_row[i] / largest * by_column[j]
                    + whole[(i, j)].abs()
                    + constant[(i, j)].abs();
                if size > ROUNDING * scale && pivot.is_none_or(|pivot| size > pivot.2) {
                    pivot = Some((i, j, size));
                }
            }
        }
        let Some((row, column, size)) = pivot else {
            return Some(factors);
        };
        let is_largest = rows.iter().all(|&i| rest[(i, column)].abs() <= 1e3 * size);
        if factors.len() == MOST_TERMS || !is_largest {
            return None;
        }
        let left: Vec<f64> = rest
            .col_as_slice(column)
            .iter()
            .map(|entry| entry / rest[(row, column)])
            .collect();
        let right: Vec<f64> = (0..rest.ncols()).map(|j| rest[(row, j)]).collect();
        for &j in &columns {
            rows.iter()
                .for_each(|&i| rest[(i, j)] -= left[i] * right[j]);
        }
        factors.push((left, right));
    }
}
