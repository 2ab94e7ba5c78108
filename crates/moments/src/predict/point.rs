//! From moments to errors.

use surestep_linalg::dot;
use surestep_sa::QuadraticLoss;

use super::layout::{Layout, Part};
use super::recursion::Recursion;

/// The expected prediction loss `E[θ̃ᵀHθ̃ + 2·gᵀθ̃ + c]`, and four parts that add up to it.
///
/// The mean error is `t + b`. The start leaves `t = E[Γ]·θ̃_0`, and `b` is the mean error of a run
/// that starts at `θ*`. Bias and transient can be negative: TD's `θ*` is not the best fit to the
/// values, so an offset from it may help.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LossSplit {
    /// The whole loss. For TD it is the value error.
    pub total: f64,
    /// The loss at `θ*`, which no step or budget changes.
    pub approximation: f64,
    /// What the start adds to that and the bias: the loss at `θ* + b + t`, less that at `θ* + b`.
    pub transient: f64,
    /// What dependent data add: the loss at `θ* + b`, less that at `θ*`.
    pub bias: f64,
    /// What the spread about the mean adds: `tr(H·Cov θ)`.
    pub variance: f64,
}

/// The errors after some number of steps. One that overflows is infinite.
#[derive(Clone, Debug, PartialEq)]
pub struct Point {
    /// The number of steps, `n`.
    pub steps: u64,
    /// `E‖θ_n − θ*‖²`.
    pub mse: f64,
    /// The same for the average of `θ_1 … θ_n`. Before the first step it is that of `θ_0`.
    pub averaged_mse: f64,
    /// `E[θ_n] − θ*`, in the user's coordinates.
    pub mean_error: Vec<f64>,
    /// The prediction loss of `θ_n`, where the problem has one.
    pub loss: Option<LossSplit>,
    /// The prediction loss of the average.
    pub averaged_loss: Option<f64>,
    /// Whether this point gives only the trend. On a large, nearly periodic chain, such as a log of
    /// episodes of similar lengths, the error ripples until the chain forgets its phase, and early
    /// points of a curve leave that out. The last point is never smoothed.
    pub smoothed: bool,
}

impl Recursion<'_> {
    /// The errors that the sum of all states' blocks stands for.
    pub(super) fn point(&self, layout: Layout, total: &[f64], steps: u64) -> Point {
        // Dividing by the whole probability cancels its drift from rounding.
        let mass = total[layout.start(Part::Law)];
        let total: Vec<f64> = total.iter().map(|entry| entry / mass).collect();
        let mse = error(layout.trace(&total, Part::Second));
        let objective = self.model.prediction_loss();
        let loss = objective.map(|loss| self.split(layout, &total, loss));
        let (averaged_mse, averaged_loss) = if layout.averaged && steps > 0 {
            let n = steps as f64;
            let of_average = |loss: &QuadraticLoss| {
                let linear = dot(
                    &loss.slope()[..layout.recurrent],
                    layout.vector(&total, Part::SumMean),
                );
                error(
                    total[layout.start(Part::SumLoss)] / (n * n) + 2.0 * linear / n + loss.floor(),
                )
            };
            (
                error(total[layout.start(Part::SumSquare)] / (n * n)),
                objective.map(of_average),
            )
        } else {
            (mse, loss.map(|split| split.total))
        };
        let mean_error = self.model.span().lift(layout.vector(&total, Part::Mean));
        Point {
            steps,
            mse,
            averaged_mse,
            mean_error,
            loss,
            averaged_loss,
            smoothed: false,
        }
    }

    /// `E[θ̃ᵀHθ̃]`.
    pub(super) fn curved_error(&self, total: &[f64]) -> f64 {
        dot(&self.curvature, &total[..self.curvature.len()])
    }

    fn split(&self, layout: Layout, total: &[f64], loss: &QuadraticLoss) -> LossSplit {
        let linear = |x: &[f64]| 2.0 * dot(&loss.slope()[..x.len()], x);
        let quadratic = |x: &[f64]| -> f64 {
            let rows = self.curvature.chunks_exact(layout.width);
            rows.zip(x)
                .map(|(row, entry)| entry * dot(&row[..x.len()], x))
                .sum()
        };
        let (mean, start) = (
            layout.vector(total, Part::Mean),
            layout.vector(total, Part::Transient),
        );
        let offset: Vec<f64> = mean
            .iter()
            .zip(start)
            .map(|(mean, start)| mean - start)
            .collect();
        let (approximation, curved) = (loss.floor(), self.curved_error(total));
        let total = error(curved + linear(mean) + approximation);
        let bias = quadratic(&offset) + linear(&offset);
        let transient = quadratic(mean) - quadratic(&offset) + linear(start);
        let [transient, bias] = [transient, bias].map(|part| {
            if part.is_finite() {
                part
            } else {
                f64::INFINITY
            }
        });
        LossSplit {
            total,
            approximation,
            transient,
            bias,
            variance: error(curved - quadratic(mean)),
        }
    }
}

/// An overflow leaves infinities and NaN, and rounding can take a zero below zero.
fn error(value: f64) -> f64 {
    if value.is_finite() {
        value.max(0.0)
    } else {
        f64::INFINITY
    }
}
