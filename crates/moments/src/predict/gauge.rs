//! The size of an error in the moments, which differ in scale by many powers of ten.

use super::layout::{Layout, Part};
use super::recursion::Recursion;

/// Below this share of the first error, the moments are lost in the rounding of `θ*`.
const NEGLIGIBLE: f64 = 1e-36;

/// A norm in which every part of some given moments has a size near 1.
pub(super) struct Gauge<'r> {
    recursion: &'r Recursion<'r>,
    layout: Layout,
    /// One for each number of a block.
    weights: Vec<f64>,
    /// The sizes of `E[θ̃ᵀHθ̃]` and of `E‖θ̃‖²`.
    sizes: [f64; 2],
}

impl<'r> Gauge<'r> {
    /// The norm for moments that add up to `total` after `steps` steps.
    pub fn new(recursion: &'r Recursion<'r>, layout: Layout, total: &[f64], steps: f64) -> Self {
        let start = recursion.model.initial_error();
        let floor = (NEGLIGIBLE * surestep_linalg::dot(start, start)).max(1e-290);
        let entry = |part: Part| total[layout.start(part)].abs();
        let second = layout.trace(total, Part::Second).abs() + floor;
        let sum = entry(Part::SumSquare) + second;
        let (mass, curvature) = (
            entry(Part::Law),
            surestep_linalg::norm(&recursion.curvature),
        );
        // Rounding alone leaves this much of the largest direction in the loss.
        let curved =
            recursion.curved_error(total).abs() + 1e-8 * curvature * second + f64::MIN_POSITIVE;
        let mut weights = vec![0.0; layout.block()];
        if recursion.thawed.is_some() {
            // The frozen directions push the others, so they count too, at their own size.
            let whole = Layout {
                recurrent: layout.dimension,
                ..layout
            };
            let second = whole.trace(total, Part::Second).abs() + floor;
            for (part, size) in [(Part::Mean, (mass * second).sqrt()), (Part::Second, second)] {
                whole
                    .rows(part, whole.recurrent)
                    .for_each(|row| weights[row].fill(size.recip()));
            }
        }
        for &part in layout.levels().iter().copied().flatten() {
            let size = match part {
                Part::Law => mass,
                Part::Mean | Part::Transient => (mass * second).sqrt(),
                Part::Second => second,
                Part::SumMean => (mass * sum).sqrt(),
                Part::Cross => sum / steps.max(1.0) + second,
                Part::SumSquare => sum,
                Part::SumLoss => entry(Part::SumLoss) + curved,
            };
            layout
                .rows(part, layout.recurrent)
                .for_each(|row| weights[row].fill(size.recip()));
        }
        Self {
            recursion,
            layout,
            weights,
            sizes: [curved, second],
        }
    }

    /// The inner product of two families, or of two blocks.
    pub fn dot(&self, x: &[f64], y: &[f64]) -> f64 {
        let (block, weights) = (self.weights.len(), self.weights.as_chunks::<8>().0);
        let mut lanes = [0.0; 8];
        for (x, y) in x.chunks_exact(block).zip(y.chunks_exact(block)) {
            for ((x, y), w) in x
                .as_chunks::<8>()
                .0
                .iter()
                .zip(y.as_chunks::<8>().0)
                .zip(weights)
            {
                lanes = std::array::from_fn(|k| lanes[k] + (w[k] * x[k]) * (w[k] * y[k]));
            }
        }
        lanes.iter().sum()
    }

    pub fn norm(&self, x: &[f64]) -> f64 {
        self.dot(x, x).sqrt()
    }

    /// The relative size of a change in the total. The loss counts apart, as it may be far smaller
    /// than the error in the parameters.
    pub fn of_total(&self, change: &[f64]) -> f64 {
        self.norm(change) + self.recursion.curved_error(change).abs() / self.sizes[0]
    }

    /// The relative size of a change in `family`, state by state and in total.
    pub fn of_change(&self, change: &[f64], family: &[f64]) -> f64 {
        self.norm(change) / self.norm(family) + self.of_total(&self.layout.total(change, |_| true))
    }

    /// The smallest factor by which an error has changed since `earlier`.
    pub fn decay_since(&self, earlier: &Self) -> f64 {
        (self.sizes[0] / earlier.sizes[0]).min(self.sizes[1] / earlier.sizes[1])
    }
}
