//! The means of NLMS on a signal model, `E[u·uᵀ/(ε + ‖u‖²)]` and `E[desired·u/(ε + ‖u‖²)]`.
//!
//! Writing `1/x` as `∫ exp(−tx) dt` leaves means that factorise over independent coordinates. In `ln t`
//! the integrand is analytic in a strip and decays exponentially, so the trapezoid rule is exact to
//! rounding.

use surestep_linalg::{Matrix, dot, product, symmetric_eigen};
use surestep_sa::Error;
use surestep_sa::check::check_limit;
use surestep_sa::source::{Channel, SignalModel};

use crate::correlations::Correlations;
use crate::rules::TextbookRules;
use crate::toeplitz;

/// The distance between two nodes, in `ln t`.
const SPACING: f64 = 0.25;

/// The most patterns of symbols times pairs of taps for which an equaliser's means take seconds.
const MOST_PATTERNS: usize = 1 << 24;

/// The nodes `t` and their weights, for an input with this mean `ε + ‖u‖²`. They run from `e^−40` to
/// `e^120`, which is 80 past the reciprocal of any eigenvalue that rounding leaves.
fn nodes(epsilon: f64, scale: f64) -> impl Iterator<Item = (f64, f64)> {
    (-160..480).map(move |node| {
        let t = (SPACING * f64::from(node)).exp() / scale;
        (t, SPACING * t * (-epsilon * t).exp())
    })
}

/// The mean matrix for a Gaussian input with this autocovariance. It has the eigenvectors of `R`.
pub(crate) fn of_gaussian(lags: &[f64], epsilon: f64) -> Result<Matrix, Error> {
    let (values, vectors) = symmetric_eigen(toeplitz::matrix(lags).as_ref())?;
    let means = gaussian_eigenvalues(&values, epsilon);
    let scaled = Matrix::from_fn(values.len(), values.len(), |i, j| {
        vectors[(i, j)] * means[j]
    });
    Ok(product(scaled.as_ref(), vectors.transpose()))
}

/// The textbook rules for that matrix.
pub(crate) fn gaussian_rules(lags: &[f64], epsilon: f64) -> Result<TextbookRules, Error> {
    let values = toeplitz::eigenvalues(lags)?;
    let means = gaussian_eigenvalues(&values, epsilon);
    let largest = means.iter().copied().fold(0.0, f64::max);
    Ok(TextbookRules::new(largest, means.iter().sum(), Some(1.0)))
}

/// From the eigenvalues `λ` of `R`, those of the mean matrix:
/// `∫ exp(−εt)·λ_i/(1 + 2λ_i·t)·Π_j (1 + 2λ_j·t)^(−1/2) dt`.
fn gaussian_eigenvalues(values: &[f64], epsilon: f64) -> Vec<f64> {
    let values: Vec<f64> = values.iter().map(|value| value.max(0.0)).collect();
    let mut means = vec![0.0; values.len()];
    for (t, weight) in nodes(epsilon, epsilon + values.iter().sum::<f64>()) {
        let ln_product: f64 = values.iter().map(|value| (2.0 * value * t).ln_1p()).sum();
        let common = weight * (-0.5 * ln_product).exp();
        for (mean, value) in means.iter_mut().zip(&values) {
            *mean += common * value / (1.0 + 2.0 * value * t);
        }
    }
    means
}

/// Given the symbols, the samples of a window are independent and Gaussian. The sum over the symbols
/// runs along the window, and keeps only the pattern of them that the channel holds.
pub(crate) fn of_channel(
    signal: &SignalModel,
    channel: &Channel,
    epsilon: f64,
) -> Result<Correlations, Error> {
    let taps = signal.taps();
    let count = channel
        .symbols()
        .len()
        .saturating_pow(channel.response().len() as u32);
    let name =
        "for NLMS on a channel, the number of patterns of symbols in the channel times taps²";
    check_limit(name, count.saturating_mul(taps * taps), MOST_PATTERNS)?;
    let patterns = Patterns::new(channel);
    let mut means = Correlations {
        input: Matrix::zeros(taps, taps),
        cross: vec![0.0; taps],
    };
    // The desired symbol is in the pattern behind this tap, at this place, unless the window misses it.
    let age = signal.desired().delay.checked_sub(signal.window_delay());
    let holder = age.map(|age| (age.min(taps - 1), age - age.min(taps - 1)));
    let (desired_tap, desired) = match holder.filter(|&(_, place)| place < channel.response().len())
    {
        Some((tap, place)) => (tap, patterns.symbols_at(place)),
        None => (
            0,
            vec![channel.symbols().iter().sum::<f64>() / channel.symbols().len() as f64; count],
        ),
    };
    let mut trace = 0.0;
    for (t, weight) in nodes(epsilon, epsilon + taps as f64 * signal.autocorrelation()[0]) {
        let moments = SampleMoments::new(&patterns, channel.noise_variance(), t);
        let added = add_node(
            &patterns,
            &moments,
            (desired_tap, &desired),
            weight,
            &mut means,
        );
        trace += added;
        if added < 1e-18 * trace {
            break;
        }
    }
    Ok(means)
}

/// Every pattern of the symbols that a channel holds at once. The newest symbol is the highest digit.
struct Patterns<'a> {
    symbols: &'a [f64],
    length: usize,
    /// The channel's output on each, without noise.
    outputs: Vec<f64>,
}

impl<'a> Patterns<'a> {
    fn new(channel: &'a Channel) -> Self {
        let symbols = channel.symbols();
        let mut outputs = vec![0.0];
        for tap in channel.response() {
            outputs = outputs
                .iter()
                .flat_map(|sum| symbols.iter().map(move |symbol| sum + tap * symbol))
                .collect();
        }
        Self {
            symbols,
            length: channel.response().len(),
            outputs,
        }
    }

    /// The symbol of each pattern at this place, counted from the newest.
    fn symbols_at(&self, place: usize) -> Vec<f64> {
        let base = self.symbols.len();
        let unit = base.pow((self.length - 1 - place) as u32);
        (0..self.outputs.len())
            .map(|pattern| self.symbols[pattern / unit % base])
            .collect()
    }

    /// Weighs a measure on the patterns by `factors`, and moves it one sample into the past.
    fn to_older(&self, measure: &[f64], factors: &[f64]) -> Vec<f64> {
        let base = self.symbols.len();
        let mut kept = vec![0.0; measure.len() / base];
        for (measure, factors) in measure.chunks(kept.len()).zip(factors.chunks(kept.len())) {
            for ((sum, mass), factor) in kept.iter_mut().zip(measure).zip(factors) {
                *sum += mass * factor;
            }
        }
        kept.iter()
            .flat_map(|sum| std::iter::repeat_n(sum / base as f64, base))
            .collect()
    }

    /// The mean of `factors·values` at the sample before, given each pattern.
    fn mean_of_older(&self, values: &[f64], factors: &[f64]) -> Vec<f64> {
        let base = self.symbols.len();
        let pairs = values.chunks(base).zip(factors.chunks(base));
        pairs
            .map(|(values, factors)| dot(values, factors) / base as f64)
            .collect::<Vec<_>>()
            .repeat(base)
    }
}

/// `E[x^k·exp(−tx²)]` for `k` = 0, 1 and 2, given each pattern.
struct SampleMoments {
    zeroth: Vec<f64>,
    first: Vec<f64>,
    second: Vec<f64>,
}

impl SampleMoments {
    fn new(patterns: &Patterns<'_>, noise_variance: f64, t: f64) -> Self {
        let shrink = (1.0 + 2.0 * noise_variance * t).recip();
        let moments = |mean: &f64| {
            let mass = shrink.sqrt() * (-t * shrink * mean * mean).exp();
            let mean = shrink * mean;
            let square = mean * mean + shrink * noise_variance;
            (mass, mass * mean, mass * square)
        };
        let (zeroth, first, second) = patterns.outputs.iter().map(moments).collect();
        Self {
            zeroth,
            first,
            second,
        }
    }
}

/// Adds `weight·E[u·uᵀ·exp(−t‖u‖²)]` and its like for the desired output. Returns what the trace gains.
fn add_node(
    patterns: &Patterns<'_>,
    moments: &SampleMoments,
    desired: (usize, &[f64]),
    weight: f64,
    means: &mut Correlations,
) -> f64 {
    let SampleMoments {
        zeroth,
        first,
        second,
    } = moments;
    let taps = means.cross.len();
    let count = zeroth.len();
    let times =
        |a: &[f64], b: &[f64]| -> Vec<f64> { a.iter().zip(b).map(|(a, b)| a * b).collect() };
    // For each tap, the mean of all that the older taps contribute, given its pattern.
    let mut older = vec![vec![1.0; count]; taps];
    for tap in (1..taps).rev() {
        older[tap - 1] = patterns.mean_of_older(&older[tap], zeroth);
    }
    let closing: Vec<Vec<f64>> = older.iter().map(|older| times(older, first)).collect();
    let (desired_tap, symbols) = desired;
    let mut newer = vec![weight / count as f64; count];
    // The same measure with the desired symbol as a factor, once its tap is reached.
    let mut with_symbol = Vec::new();
    let mut trace = 0.0;
    for i in 0..taps {
        let diagonal = dot(&times(&newer, second), &older[i]);
        means.input[(i, i)] += diagonal;
        trace += diagonal;
        let mut with_sample = patterns.to_older(&newer, first);
        for j in i + 1..taps {
            let entry = dot(&with_sample, &closing[j]);
            means.input[(i, j)] += entry;
            means.input[(j, i)] += entry;
            if j == desired_tap {
                means.cross[i] += dot(&times(&with_sample, symbols), &times(zeroth, &older[j]));
            }
            with_sample = patterns.to_older(&with_sample, zeroth);
        }
        if i == desired_tap {
            with_symbol = times(&newer, symbols);
        }
        if i >= desired_tap {
            means.cross[i] += dot(&with_symbol, &closing[i]);
            with_symbol = patterns.to_older(&with_symbol, zeroth);
        }
        newer = patterns.to_older(&newer, zeroth);
    }
    trace
}
