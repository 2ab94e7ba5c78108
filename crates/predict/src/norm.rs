//! The size of an error in the moments, which differ in scale by many powers of ten.

use surestep_linalg::{dot, frobenius_norm};
use surestep_simd::{Arithmetic, InstructionSet, Isa, Vectorised};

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
        let mass = parts.law(total).abs();
        let mut weights = vec![0.0; parts.block];
        let mut weigh = |part: Part, coordinates: usize, size: f64| {
            parts
                .rows(part, coordinates)
                .for_each(|row| weights[row].fill(size.recip()));
        };

        // The other coordinates push the judged ones, so they count too, at their own size.
        let active = if recursion.reads_frozen {
            parts.dimension
        } else {
            model.recurrent_dimension()
        };
        let whole = parts.trace(total, Part::Second, active).abs() + floor;
        weigh(Part::Mean, active, (mass * whole).sqrt());
        weigh(Part::Second, active, whole);

        let second = parts.trace(total, Part::Second, parts.judged).abs() + floor;
        let sum = scalar(Scalar::SquareOfSum) + second;
        let sizes = [
            (Part::Law, mass),
            (Part::Mean, (mass * second).sqrt()),
            (Part::Transient, (mass * second).sqrt()),
            (Part::Second, second),
            (Part::SumMean, (mass * sum).sqrt()),
            (Part::Cross, sum / steps.max(1.0) + second),
            (Part::SumSecond, sum),
        ];
        sizes
            .into_iter()
            .for_each(|(part, size)| weigh(part, parts.judged, size));

        // Rounding alone leaves this much of the largest direction in the loss.
        let rounding = 1e-8
            * recursion
                .curvature
                .as_ref()
                .map_or(0.0, |h| frobenius_norm(h.as_ref()));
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
        InstructionSet::best().run(WeightedProduct {
            weights: &self.weights,
            x,
            y,
        })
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

/// `Σ (w·x)·(w·y)`, where each block has the same weights. The square of a weight could overflow.
struct WeightedProduct<'a> {
    weights: &'a [f64],
    x: &'a [f64],
    y: &'a [f64],
}

impl Vectorised<f64> for WeightedProduct<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) -> f64 {
        let Self { weights, x, y } = self;
        let mut total = simd.splat(0.0);
        for (x, y) in std::iter::zip(x.chunks_exact(weights.len()), y.chunks_exact(weights.len())) {
            let mut sum = simd.splat(0.0);
            let pairs = x.chunks_exact(S::WIDTH).zip(y.chunks_exact(S::WIDTH));
            for ((x, y), weights) in pairs.zip(weights.chunks_exact(S::WIDTH)) {
                let weights = simd.load(weights, 0);
                let x = simd.mul(weights, simd.load(x, 0));
                let y = simd.mul(weights, simd.load(y, 0));
                sum = simd.add(sum, simd.mul(x, y));
            }
            total = simd.add(total, sum);
        }
        simd.sum(total)
    }
}
