//! The second moments that a filter's means and errors are made of.

use surestep_linalg::{Matrix, dot};

use surestep_sa::OuterSum;
use surestep_sa::source::{GaussianSignal, Sequence};
use surestep_sa::{FeatureLayout, FeatureTable, Row};

/// `E[w·u·uᵀ]` and `E[w·desired·u]`, for a weight `w` of 1 or that of NLMS.
#[derive(Clone, Debug)]
pub(super) struct Correlations {
    pub(super) input: Matrix,
    pub(super) cross: Vec<f64>,
}

impl Correlations {
    /// The second moments of a Gaussian signal's windows.
    pub(super) fn of_signal(signal: &GaussianSignal) -> Self {
        let lags = signal.autocovariance();
        Self {
            input: Matrix::from_fn(signal.taps(), signal.taps(), |i, j| lags[i.abs_diff(j)]),
            cross: signal.cross_correlation(),
        }
    }

    /// The averages over a sequence of windows, with or without their weights.
    ///
    /// Within an episode the rows count down, as the table holds the series newest first.
    pub(super) fn of_windows(windows: &FeatureTable, sequence: &Sequence, weighted: bool) -> Self {
        let (taps, share) = (windows.dimension(), (sequence.data().len() as f64).recip());
        let (mut runs, mut single) = (Matrix::zeros(taps, taps), OuterSum::new(taps));
        let mut cross = vec![0.0; taps];
        for episode in sequence.episodes().map(|episode| &sequence.data()[episode]) {
            let run = match windows.layout() {
                FeatureLayout::Dense { values, stride: 1 }
                    if !weighted && episode.len() >= taps =>
                {
                    Some(
                        &values[episode[episode.len() - 1].row as usize..]
                            [..episode.len() + taps - 1],
                    )
                }
                _ => None,
            };
            run.inspect(|samples| add_run(samples, &mut runs));
            for datum in episode {
                let window = windows.row(datum.row as usize);
                let scale = if weighted {
                    share * datum.weight
                } else {
                    share
                };
                window.add_to(scale * datum.reward, &mut cross);
                if run.is_none() {
                    single.add(scale, window, window);
                }
            }
        }
        let single = single.finish();
        let lower = |i: usize, j: usize| single[(i, j)] + share * runs[(i, j)];
        Self {
            input: Matrix::from_fn(taps, taps, |i, j| lower(i.max(j), i.min(j))),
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
    for lag in 0..taps {
        let (last, term) = (taps - 1 - lag, |t: usize| samples[t] * samples[t + lag]);
        let mut head = dot(&samples[last..windows], &samples[last + lag..windows + lag]);
        let mut tail = 0.0;
        for step in 0..=last {
            sum[(last - step + lag, last - step)] += head;
            sum[(step + lag, step)] += tail;
            if step < last {
                head += term(last - step - 1);
                tail += term(windows + step);
            }
        }
    }
}

/// `E[(desired − weightsᵀu)²]` over a sequence of windows.
pub(super) fn mean_squared_error(
    windows: &FeatureTable,
    sequence: &Sequence,
    weights: &[f64],
) -> f64 {
    let output = |row: u32| Row::dot(&windows.row(row as usize), weights);
    let total: f64 = sequence
        .data()
        .iter()
        .map(|datum| (datum.reward - output(datum.row)).powi(2))
        .sum();
    total / sequence.data().len() as f64
}

/// The eigenvalues of `E[u·uᵀ/(ε + ‖u‖²)]` for a Gaussian `u`, from those of `E[u·uᵀ]`, ascending.
///
/// Writing `1/x` as `∫ exp(−tx) dt` makes the `i`-th
/// `∫ exp(−εt)·λ_i/(1 + 2λ_i·t)·Π_j (1 + 2λ_j·t)^(−1/2) dt`. In `ln t` the integrand is analytic in
/// a strip and decays exponentially, so the trapezoid rule is exact to rounding.
pub(super) fn normalised_eigenvalues(eigenvalues: &[f64], epsilon: f64) -> Vec<f64> {
    const SPACING: f64 = 0.2;
    let scale = epsilon + eigenvalues.iter().sum::<f64>();
    let mut means = vec![0.0; eigenvalues.len()];
    // From e^−40 to e^120, which is 80 past the reciprocal of any eigenvalue that rounding leaves.
    for node in -200..600 {
        let t = (SPACING * f64::from(node)).exp() / scale;
        let ln_product: f64 = eigenvalues
            .iter()
            .map(|value| (2.0 * value.max(0.0) * t).ln_1p())
            .sum();
        let common = SPACING * (-epsilon * t - 0.5 * ln_product).exp();
        for (mean, value) in means.iter_mut().zip(eigenvalues) {
            let scaled = value.max(0.0) * t;
            *mean += common * scaled / (1.0 + 2.0 * scaled);
        }
    }
    means
}
