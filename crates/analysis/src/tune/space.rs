//! The schedules among which a search moves.

use surestep_sa::Schedule;

use surestep_moments::Error;

/// `ln(α_1/(limit − α_1))`, `ln(1 + offset)` and the power, which is 0 for a constant step.
///
/// The first is the logarithm of a small step, and stretches out the steep approach to the limit.
pub(super) type Position = [f64; 3];

/// Moves of like effect along the three coordinates.
pub(super) const STRIDE: Position = [1.0, 2.0, 0.3];

/// A box of polynomial schedules whose steps all lie under the mean-square limit.
#[derive(Clone, Copy, Debug)]
pub(super) struct Space {
    pub limit: f64,
    pub lowest: Position,
    pub highest: Position,
}

impl Space {
    /// The schedules for this many steps that start at no more than `share` of `limit`.
    pub fn new(limit: f64, share: f64, steps: u64) -> Self {
        let n = steps as f64;
        // At the lowest step θ stays where it starts, and at the highest offset the step does.
        let (lowest, highest) = (
            [(1e-4 / n).ln(), 0.0, 0.1],
            [(share / (1.0 - share)).ln(), (1e4 * n).ln(), 1.0],
        );
        Self {
            limit,
            lowest,
            highest,
        }
    }

    pub fn constant(first: f64) -> Position {
        [first, 0.0, 0.0]
    }

    /// The polynomial schedule that is closest to this constant step.
    pub fn nearly_constant(&self, first: f64) -> Position {
        [first, self.highest[1], self.lowest[2]]
    }

    pub fn first_step(&self, position: Position) -> f64 {
        self.limit / (1.0 + (-position[0]).exp())
    }

    pub fn schedule(&self, position: Position) -> Result<Schedule, Error> {
        let [_, delay, power] = position;
        let scale = self.first_step(position) * (power * delay).exp();
        Ok(Schedule::polynomial(scale, delay.exp_m1(), power)?)
    }

    pub fn clamp(&self, position: Position) -> Position {
        std::array::from_fn(|k| position[k].clamp(self.lowest[k], self.highest[k]))
    }

    /// The part of the box within `radius` strides of `centre`.
    pub fn around(&self, centre: Position, radius: f64) -> Self {
        let corner = |sign: f64| {
            self.clamp(std::array::from_fn(|k| {
                centre[k] + sign * radius * STRIDE[k]
            }))
        };
        Self {
            lowest: corner(-1.0),
            highest: corner(1.0),
            ..*self
        }
    }
}

/// `count` numbers, of at least two, evenly spaced from `low` to `high`.
pub(super) fn spaced(low: f64, high: f64, count: usize) -> impl Iterator<Item = f64> + Clone {
    (0..count).map(move |k| high - (high - low) * (count - 1 - k) as f64 / (count - 1) as f64)
}
