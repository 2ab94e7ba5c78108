//! The second moments of a recording's windows.

use surestep_linalg::{Matrix, dot};
use surestep_sa::source::RankOneEdge;
use surestep_sa::{FeatureLayout, FeatureTable};
use surestep_simd::vectorised;

use crate::recording::Recording;

/// The samples over which all lags are summed before the next are read, so that they stay in the cache.
const CACHED: usize = 1024;

/// `E[w·u·uᵀ]` and `E[w·desired·u]`, for a weight `w` of 1 or that of NLMS.
#[derive(Clone, Debug)]
pub(crate) struct Correlations {
    pub input: Matrix,
    pub cross: Vec<f64>,
}

/// Whether the windows count with the weights of NLMS.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Weighting {
    Equal,
    Normalised,
}

impl Correlations {
    /// Roughly the seconds that a recording's whole windows take.
    pub fn seconds(recording: &Recording, weighting: Weighting) -> f64 {
        let dimension = recording.dimension();
        let overlap = weighting == Weighting::Equal && dimension == recording.taps();
        let stretches = &recording.windows.stretches;
        let runs = || stretches.iter().map(ExactSizeIterator::len);
        let long_runs = runs()
            .filter(|&length| overlap && length >= dimension)
            .count() as f64;
        let multiplied = runs()
            .filter(|&length| !overlap || length < dimension)
            .sum::<usize>() as f64;
        let windows = recording.windows() as f64;
        let dimension = dimension as f64;
        let products = multiplied * dimension * (0.6 + 0.012 * dimension);
        1e-9 * (windows * (10.0 + 0.15 * dimension)
            + products
            + (5.0 + long_runs) * dimension * dimension)
    }

    /// The averages over `data`, which are rows of `table` in any order and may repeat.
    pub fn of_windows(table: &FeatureTable, data: &[RankOneEdge], weighting: Weighting) -> Self {
        let dimension = table.dimension();
        let mut runs = Vec::new();
        // A window that a resample draws twice is multiplied out once.
        let mut weights = vec![0.0; table.rows()];
        let mut targets = vec![0.0; table.rows()];
        // The table holds the series newest first, so the rows of consecutive windows count down.
        for run in data.chunk_by(|earlier, later| earlier.row == later.row + 1) {
            let samples = match table.layout() {
                FeatureLayout::Dense { values, stride: 1 }
                    if weighting == Weighting::Equal && run.len() >= dimension =>
                {
                    Some(&values[run[run.len() - 1].row as usize..][..run.len() + dimension - 1])
                }
                _ => None,
            };
            runs.extend(samples);
            for datum in run {
                let weight = match weighting {
                    Weighting::Equal => 1.0,
                    Weighting::Normalised => datum.weight,
                };
                targets[datum.row as usize] += weight * datum.reward;
                if samples.is_none() {
                    weights[datum.row as usize] += weight;
                }
            }
        }
        let mut lower = table.outer_sum(weights.into_iter().enumerate());
        runs.iter().for_each(|samples| add_run(samples, &mut lower));
        let share = (data.len() as f64).recip();
        let mut cross = vec![0.0; dimension];
        vectorised(
            #[inline(always)]
            || {
                for (row, &target) in targets.iter().enumerate() {
                    if target != 0.0 {
                        table.row(row).add_to(target, &mut cross);
                    }
                }
            },
        );
        for j in 0..dimension {
            cross[j] *= share;
            for i in j..dimension {
                lower[(i, j)] *= share;
                lower[(j, i)] = lower[(i, j)];
            }
        }
        Self {
            input: lower,
            cross,
        }
    }
}

/// Adds `Σ u·uᵀ` over all windows of `samples` to the lower triangle of `sum`, in `O(taps)` a window.
///
/// The entries of one diagonal share all their terms but a few at each end. Nothing is subtracted,
/// so a loud sample at one end cannot drown a quiet signal. There are at least `taps` windows.
fn add_run(samples: &[f64], sum: &mut Matrix) {
    let taps = sum.nrows();
    let windows = samples.len() + 1 - taps;
    // `heads[lag]` sums `samples[t]·samples[t + lag]` from the column's first term up to `t = windows`.
    let mut heads = vec![0.0; taps];
    let mut tails = vec![0.0; taps];
    vectorised(
        #[inline(always)]
        || {
            for first in (taps - 1..windows).step_by(CACHED) {
                let block = &samples[first..windows.min(first + CACHED)];
                for (lag, head) in heads.iter_mut().enumerate() {
                    *head += dot(block, &samples[first + lag..][..block.len()]);
                }
            }
        },
    );
    let add_products = |at: usize, sums: &mut [f64]| {
        for (sum, later) in sums.iter_mut().zip(&samples[at..]) {
            *sum += samples[at] * later;
        }
    };
    let mut add_to_column = |column: usize, terms: &[f64]| {
        for (entry, term) in sum.col_as_slice_mut(column)[column..].iter_mut().zip(terms) {
            *entry += term;
        }
    };
    for column in (1..taps).rev() {
        add_to_column(column, &heads);
        add_products(column - 1, &mut heads);
    }
    add_to_column(0, &heads);
    for column in 1..taps {
        add_products(windows + column - 1, &mut tails);
        add_to_column(column, &tails);
    }
}
