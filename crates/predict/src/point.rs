//! From moments to errors.

use surestep_linalg::{apply, dot};
use surestep_sa::{EdgeModel, QuadraticLoss};

use crate::parts::{Part, Scalar, add};
use crate::recursion::Recursion;

/// The expected prediction loss, and four parts that add up to it.
///
/// The loss is `θ̃ᵀHθ̃ + 2·gᵀθ̃ + c`, or a filter's output error on its next datum. The mean error is
/// `t + b`. The start leaves `t = E[Γ]·θ̃_0`, and `b` is the mean error of a run that starts at `θ*`.
/// Bias and transient can be negative: TD's `θ*` is not the best fit to the values, so an offset
/// from it may help, and a filter that follows its data can beat the best fixed one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LossSplit {
    /// The whole loss. For TD it is the value error.
    pub total: f64,
    /// The loss at `θ*`, which no step or budget changes.
    pub approximation: f64,
    /// What the start adds to that and the bias: the loss at `θ* + b + t`, less that at `θ* + b`.
    pub transient: f64,
    /// What dependent data add: the loss at `θ* + b`, less that at `θ*`. For a filter it includes
    /// the difference between the output error on the next datum and on an independent one.
    pub bias: f64,
    /// What the spread about the mean adds: `tr(H·Cov θ)`.
    pub variance: f64,
}

/// The errors after some number of steps. One that overflows is infinite. Before the first step,
/// averages and means are the errors of `θ_0`.
#[derive(Clone, Debug, PartialEq)]
pub struct Point {
    /// The number of steps, `n`.
    pub steps: u64,
    /// `E‖θ_n − θ*‖²`.
    pub mse: f64,
    /// The same for the average of `θ_1 … θ_n`, or of those after the step that the options name. It is NaN unless the average was asked for.
    pub averaged_mse: f64,
    /// The mean of `mse` over steps `1…n`, if it was asked for.
    pub mean_mse: Option<f64>,
    /// `E[θ_n] − θ*`, in the user's coordinates.
    pub mean_error: Vec<f64>,
    /// The prediction loss of `θ_n`, where the problem has one.
    pub loss: Option<LossSplit>,
    /// The prediction loss of the average, if it was asked for. A filter whose output also depends
    /// on its earlier weights has none.
    pub averaged_loss: Option<f64>,
    /// The mean of the prediction loss over steps `1…n`, if it was asked for.
    pub mean_loss: Option<f64>,
    /// Whether this point gives only the trend. On a large, nearly periodic chain, such as a log of
    /// episodes of similar lengths, the error ripples until the chain forgets its phase, and early
    /// points of a curve leave that out. The last point is never smoothed.
    pub smoothed: bool,
}

impl Point {
    /// The errors that a [total](Recursion::total) over states stands for. If the average is wanted,
    /// it is that of the last `averaged_steps` iterates.
    pub(crate) fn new(
        recursion: &Recursion<'_>,
        total: &[f64],
        steps: u64,
        averaged_steps: Option<u64>,
    ) -> Self {
        let Recursion { model, parts, .. } = *recursion;
        // Dividing by the whole probability cancels its drift from rounding.
        let mass = total[parts.law_at()];
        let total: Vec<f64> = total.iter().map(|entry| entry / mass).collect();
        let scalar = |scalar: Scalar| total[parts.at(scalar)];
        let n = steps as f64;
        let mse = not_negative(parts.trace(&total, Part::Second, parts.judged));
        let loss = model.prediction_loss();
        let split = loss.map(|loss| split(recursion, &total, loss));
        let last_loss = loss.zip(split.map(|split| split.total));
        let mean_mse = match steps {
            0 => mse,
            _ => not_negative(scalar(Scalar::SumOfSquares) / n),
        };
        let mean_loss = last_loss.map(|(loss, last)| match steps {
            0 => last,
            _ => with_floor(model, loss, scalar(Scalar::SumOfLosses) / n),
        });
        let averaged_mse = match averaged_steps {
            None => f64::NAN,
            Some(0) => mse,
            Some(count) => not_negative(scalar(Scalar::SquareOfSum) / (count as f64).powi(2)),
        };
        let averaged_loss =
            last_loss
                .zip(averaged_steps)
                .map(|((loss, last), count)| match count {
                    0 => last,
                    _ => with_floor(
                        model,
                        loss,
                        averaged_excess(recursion, &total, count as f64),
                    ),
                });
        Self {
            steps,
            mse,
            averaged_mse,
            mean_mse: parts.mean_loss.then_some(mean_mse),
            mean_error: model.span().lift(parts.vector(&total, Part::Mean)),
            loss: split,
            averaged_loss,
            mean_loss: mean_loss.filter(|_| parts.mean_loss),
            smoothed: false,
        }
    }
}

/// How far the loss of the average of `count` iterates lies above its floor.
fn averaged_excess(recursion: &Recursion<'_>, total: &[f64], count: f64) -> f64 {
    let parts = recursion.parts;
    let scalar = |scalar: Scalar| total[parts.at(scalar)];
    let [quadratic, linear] = if recursion.model.outputs().is_some() {
        [Scalar::OutputOfSumSquared, Scalar::OutputOfSumLinear].map(scalar)
    } else {
        let sum = parts.vector(total, Part::SumMean);
        [scalar(Scalar::LossOfSum), 2.0 * dot(recursion.slope(), sum)]
    };
    (quadratic / count + linear) / count
}

fn split(recursion: &Recursion<'_>, total: &[f64], loss: &QuadraticLoss) -> LossSplit {
    let Recursion { model, parts, .. } = *recursion;
    let linear = |x: &[f64]| 2.0 * dot(&loss.slope()[..x.len()], x);
    let curvature = recursion.curvature.as_ref();
    let quadratic = |x: &[f64]| curvature.map_or(0.0, |h| dot(x, &apply(h.as_ref(), x)));
    let mean = parts.vector(total, Part::Mean);
    let start = parts.vector(total, Part::Transient);
    let mut offset = mean.to_vec();
    add(&mut offset[..start.len()], -1.0, start);
    let independent = recursion.curved_error(total) + linear(mean);
    let excess = if model.outputs().is_some() {
        total[parts.at(Scalar::Output)]
    } else {
        independent
    };
    LossSplit {
        total: with_floor(model, loss, excess),
        approximation: loss.floor(),
        transient: or_infinite(quadratic(mean) - quadratic(&offset) + linear(start)),
        bias: or_infinite(quadratic(&offset) + linear(&offset) + (excess - independent)),
        variance: not_negative(recursion.curved_error(total) - quadratic(mean)),
    }
}

/// The loss that lies this far above its floor. Only an output error can be negative.
fn with_floor(model: &EdgeModel, loss: &QuadraticLoss, excess: f64) -> f64 {
    let value = loss.floor() + excess;
    if model.outputs().is_some() {
        or_infinite(value)
    } else {
        not_negative(value)
    }
}

/// An overflow leaves infinities and NaN.
fn or_infinite(value: f64) -> f64 {
    if value.is_finite() {
        value
    } else {
        f64::INFINITY
    }
}

/// Rounding can take a zero below zero.
fn not_negative(value: f64) -> f64 {
    or_infinite(value).max(0.0)
}
