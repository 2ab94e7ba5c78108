//! The size of an error in the moments, which differ in scale by many powers of ten.

use surestep_linalg::{dot, frobenius_norm};
use surestep_simd::vectorised;

use crate::parts::{Part, Scalar};
use crate::recursion::Recursion;

/// Below this share of the first error, the moments are lost in the rounding of `θ*`.
const NEGLIGIBLE: f64 = 1e-36;

/// A norm in which every part of some given moments has a size near 1.
pub(crate) struct RelativeNorm<'r> {
    recursion: &'r Recursion<'r>,
    /// One for each number of a block.
    weights: Vec<f64>,
    /// The size of `E[θ̃ᵀHθ̃]`.
    curved: f64,
    /// The size of `E‖θ̃‖²`.
    second: f64,
}

impl<'r> RelativeNorm<'r> {
    /// The norm for moments that add up to `total` after `steps` steps.
    pub fn new(recursion: &'r Recursion<'r>, total: &[f64], steps: f64) -> Self {
        let Recursion { model, parts, .. } = *recursion;
        let floor = (NEGLIGIBLE * dot(model.initial_error(), model.initial_error())).max(1e-290);
        let scalar = |scalar: Scalar| total[parts.at(scalar)].abs();
        let mass = total[parts.law_at()].abs();
        let mut weights = vec![0.0; parts.block];
        let mut weigh = |part: Part, coordinates: usize, size: f64| {
            for row in parts.rows(part, coordinates) {
                weights[row].fill(size.recip());
            }
        };

        // The other coordinates push the judged ones, so they count too, at their own size.
        let active = match recursion.reads_frozen {
            true => parts.dimension,
            false => model.recurrent_dimension(),
        };
        let whole = parts.trace(total, Part::Second, active).abs() + floor;
        weigh(Part::Mean, active, (mass * whole).sqrt());
        weigh(Part::Second, active, whole);

        let second = parts.trace(total, Part::Second, parts.judged).abs() + floor;
        let sum = scalar(Scalar::SquareOfSum) + second;
        weigh(Part::Law, parts.judged, mass);
        weigh(Part::Mean, parts.judged, (mass * second).sqrt());
        weigh(Part::Transient, parts.judged, (mass * second).sqrt());
        weigh(Part::Second, parts.judged, second);
        weigh(Part::SumMean, parts.judged, (mass * sum).sqrt());
        weigh(Part::Cross, parts.judged, sum / steps.max(1.0) + second);
        weigh(Part::SumSecond, parts.judged, sum);

        // Rounding alone leaves this much of the largest direction in the loss.
        let curvature = recursion.curvature.as_ref();
        let rounding = curvature.map_or(0.0, |h| 1e-8 * frobenius_norm(h.as_ref()));
        let curved = recursion.curved_error(total).abs() + rounding * second + f64::MIN_POSITIVE;
        // A sum of losses can pass through zero, so it is judged beside what its terms could add up to.
        let sizes = [
            (Scalar::SquareOfSum, second),
            (Scalar::LossOfSum, curved),
            (Scalar::SumOfSquares, second),
            (Scalar::SumOfLosses, curved * steps.max(1.0)),
        ];
        for (sum, least) in sizes {
            weights[parts.at(sum)] = (scalar(sum) + least).recip();
        }
        Self {
            recursion,
            weights,
            curved,
            second,
        }
    }

    /// The inner product of two sets of moments, or of two blocks.
    pub fn dot(&self, x: &[f64], y: &[f64]) -> f64 {
        let block = self.weights.len();
        let mut sums = vec![0.0; block];
        vectorised(
            #[inline(always)]
            || {
                for (x, y) in x.chunks_exact(block).zip(y.chunks_exact(block)) {
                    for (((sum, weight), x), y) in sums.iter_mut().zip(&self.weights).zip(x).zip(y)
                    {
                        // The square of a weight could overflow.
                        *sum += (weight * x) * (weight * y);
                    }
                }
            },
        );
        sums.iter().sum()
    }

    fn norm(&self, x: &[f64]) -> f64 {
        self.dot(x, x).sqrt()
    }

    /// The relative size of a change in the total. The loss counts apart, as it may be far smaller
    /// than the error in the parameters.
    pub fn of_total(&self, change: &[f64]) -> f64 {
        self.norm(change) + self.recursion.curved_error(change).abs() / self.curved
    }

    /// The relative size of a change in `moments`, state by state and in total.
    pub fn of_change(&self, change: &[f64], moments: &[f64]) -> f64 {
        self.norm(change) / self.norm(moments)
            + self.of_total(&self.recursion.total(change, |_| true))
    }

    /// The smallest factor by which an error has changed since `earlier`.
    pub fn decay_since(&self, earlier: &Self) -> f64 {
        (self.curved / earlier.curved).min(self.second / earlier.second)
    }
}
