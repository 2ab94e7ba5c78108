//! The best fixed weights for a recording, and whether they change as it goes on.

use surestep_linalg::{apply, difference, dot};
use surestep_sa::check::{check_finite, checked_start};
use surestep_sa::source::RankOneEdge;
use surestep_sa::{Error, FeatureTable, Lsa};
use surestep_simd::vectorised;

use crate::correlations::{Correlations, Weighting};
use crate::normal_equations::NormalEquations;
use crate::recording::Recording;

/// An error below this share of the desired power is rounding.
pub(crate) const EXACT_FIT: f64 = 1e-20;

/// The most parts into which the test of drift cuts a recording.
const PARTS: usize = 64;

/// The fewest windows in a part.
const SHORTEST_PART: usize = 16;

/// The standard deviations past which drift is no accident. Chance passes them once in 1,000 times.
const SIGNIFICANT: f64 = 3.1;

/// Drift that causes less than this share of the error is not worth a word.
const NOTICEABLE: f64 = 0.05;

/// The fixed weights with the least mean squared output error.
#[derive(Clone, Debug, PartialEq)]
pub struct Wiener {
    /// The weights, newest sample first. Of several, they are the nearest to `θ_0`.
    pub weights: Vec<f64>,
    /// Their mean squared output error.
    pub error: f64,
    /// If the best weights of a recording change as it goes on, by more than chance explains: roughly
    /// the share of `error` that following them would remove.
    pub drift: Option<f64>,
}

impl Wiener {
    /// Least squares on the whole windows of a recording. `theta0` defaults to zeros.
    ///
    /// It needs only the plain correlations, so for a long NLMS filter it costs far less than a
    /// [`Filter`](crate::Filter).
    pub fn of_recording(recording: &Recording, theta0: Option<&[f64]>) -> Result<Self, Error> {
        if recording.is_complex() {
            let lsa = complex_lsa(recording, recording.suggested_block(), theta0)?;
            return Self::of_rule(&lsa).ok_or(Error::NoOutput);
        }
        let table = recording.table()?;
        let sequence = recording.sequence()?;
        let start = checked_start(theta0.map(Vec::from), recording.dimension())?;
        let plain = LeastSquares::new(&table, sequence.data(), Weighting::Equal, &start)?;
        Ok(Self::judge(
            plain.weights,
            &table,
            sequence.data(),
            &plain.equations,
        ))
    }

    /// Roughly the seconds of one core that [`of_recording`](Self::of_recording) takes, counted from
    /// sizes. They are infinite if the windows do not fit in memory.
    pub fn seconds(recording: &Recording) -> f64 {
        if !recording.has_table() {
            return f64::INFINITY;
        }
        if let Some(seconds) = recording.complex_seconds() {
            return seconds;
        }
        let dimension = recording.dimension() as f64;
        let windows = recording.windows() as f64;
        let errors = windows * (20.0 + 0.2 * dimension) * 1e-9;
        Correlations::seconds(recording, Weighting::Equal)
            + NormalEquations::seconds(recording.dimension())
            + errors
    }

    /// The best weights for the output error of a rule.
    pub(crate) fn of_rule(lsa: &Lsa) -> Option<Self> {
        let best = surestep_stacked::RuleMeans::of(lsa)?.best_weights()?;
        Some(Self {
            weights: best.weights.clone(),
            error: best.error,
            drift: None,
        })
    }

    /// Measures the errors of the `weights` that solve the `equations` of these windows.
    pub(crate) fn judge(
        weights: Vec<f64>,
        table: &FeatureTable,
        data: &[RankOneEdge],
        equations: &NormalEquations,
    ) -> Self {
        let part_length = data
            .len()
            .div_ceil(PARTS)
            .max(SHORTEST_PART)
            .max(weights.len());
        let mut squares = 0.0;
        let mut gradients = Vec::new();
        vectorised(
            #[inline(always)]
            || {
                for part in data.chunks(part_length) {
                    let mut gradient = vec![0.0; weights.len()];
                    for datum in part {
                        let window = table.row(datum.row as usize);
                        let error = datum.reward - window.dot(&weights);
                        window.add_to(error / part_length as f64, &mut gradient);
                        squares += error * error;
                    }
                    gradients.push(gradient);
                }
            },
        );
        let error = squares / data.len() as f64;
        let desired: f64 = data.iter().map(|datum| datum.reward.powi(2)).sum();
        let drift = (squares > EXACT_FIT * desired)
            .then(|| drift(&gradients, error, equations))
            .flatten();
        Self {
            weights,
            error,
            drift,
        }
    }
}

/// The share of the `error` that is due to drift, from the mean of `error·u` over each part.
///
/// Without drift the parts pull the weights in unrelated directions, whatever the colour or the level
/// of the noise. With it, parts that lie close together pull the same way. Each part is compared with
/// the next but one, with which it shares no samples, and the products are scaled by their own sizes.
fn drift(gradients: &[Vec<f64>], error: f64, equations: &NormalEquations) -> Option<f64> {
    let pairs = gradients.iter().zip(gradients.iter().skip(2));
    let products: Vec<f64> = pairs
        .map(|(earlier, later)| dot(earlier, &equations.solve(later)) / error)
        .collect();
    let total: f64 = products.iter().sum();
    let share = total / products.len() as f64;
    (total > SIGNIFICANT * dot(&products, &products).sqrt() && share > NOTICEABLE)
        .then(|| share.min(1.0))
}

/// LMS on a recording of complex samples.
pub(crate) fn complex_lsa(
    recording: &Recording,
    block: f64,
    theta0: Option<&[f64]>,
) -> Result<Lsa, Error> {
    let source = recording.source(block)?;
    let rule = source.rule().ok_or(Error::NoOutput)?;
    surestep_stacked::of_rule(rule.clone(), theta0.map(Vec::from))
}

/// The weights that fit some windows best, with the equations that they solve.
pub(crate) struct LeastSquares {
    pub means: Correlations,
    pub equations: NormalEquations,
    pub weights: Vec<f64>,
}

impl LeastSquares {
    /// Of several solutions, it takes the nearest to `start`.
    pub fn new(
        table: &FeatureTable,
        data: &[RankOneEdge],
        weighting: Weighting,
        start: &[f64],
    ) -> Result<Self, Error> {
        let means = Correlations::of_windows(table, data, weighting);
        let equations = NormalEquations::new(&means.input)?;
        // Only the part of the start outside the span enters, so a far start costs no digits.
        let outside = equations.span().outside(start);
        let excess = difference(&apply(means.input.as_ref(), &outside), &means.cross);
        let weights = difference(&outside, &equations.solve(&excess));
        check_finite("a weight of the best filter", &weights)?;
        Ok(Self {
            means,
            equations,
            weights,
        })
    }
}
