//! The schedules among which a search moves.

use surestep_sa::Schedule;

/// A schedule as three coordinates: its first step, `ln(1 + offset)`, and its power, which is 0 for a
/// constant step. [`Space::first_step`] says how the first is scaled.
pub type Position = [f64; 3];

/// The share of the way that the whole budget moves `θ` at the lowest step.
const LEAST_MOVE: f64 = 1e-4;

/// A box of polynomial schedules.
#[derive(Clone, Copy, Debug)]
pub struct Space {
    /// The step at which the error has a pole, or infinity.
    pub pole: f64,
    pub lowest: Position,
    pub highest: Position,
}

impl Space {
    /// The schedules for this many `steps` that start at no more than `largest`. A step of the size
    /// `typical` moves `θ` most of the way in one update.
    pub fn new(typical: f64, largest: f64, pole: f64, steps: u64) -> Self {
        let steps = steps as f64;
        let least = LEAST_MOVE * typical.min(largest) / steps;
        let coordinate = |step: f64| first_coordinate(step, pole);
        // At the lowest step θ stays where it starts, and at the highest offset the step does.
        Self {
            pole,
            lowest: [coordinate(least), 0.0, 0.1],
            highest: [coordinate(largest), (1e4 * steps).ln(), 1.0],
        }
    }

    /// The first coordinate at which the whole budget moves `θ` a tenth of the way.
    pub fn least_learning(&self) -> f64 {
        self.lowest[0] + (0.1 / LEAST_MOVE).ln()
    }

    /// The position of a constant step.
    pub fn constant(&self, step: f64) -> Position {
        [first_coordinate(step, self.pole), 0.0, 0.0]
    }

    /// The first coordinate is the logarithm of a small step, and stretches out the steep approach
    /// to the pole.
    pub fn first_step(&self, position: Position) -> f64 {
        ((-position[0]).exp() + self.pole.recip()).recip()
    }

    pub fn schedule(&self, position: Position) -> Result<Schedule, surestep_sa::Error> {
        let [scale, offset, power] = self.parameters(position);
        Schedule::polynomial(scale, offset, power)
    }

    /// The scale, the offset and the power of a schedule.
    pub fn parameters(&self, position: Position) -> [f64; 3] {
        let [_, delay, power] = position;
        let scale = self.first_step(position) * (power * delay).exp();
        [scale, delay.exp_m1(), power]
    }

    pub fn schedules(&self, positions: &[Position]) -> Result<Vec<Schedule>, surestep_sa::Error> {
        positions.iter().map(|&at| self.schedule(at)).collect()
    }

    pub fn clamp(&self, position: Position) -> Position {
        std::array::from_fn(|k| position[k].clamp(self.lowest[k], self.highest[k]))
    }

    /// How far back and ahead the box reaches from `origin`, in multiples of `direction`.
    pub fn reach(&self, origin: Position, direction: Position) -> [f64; 2] {
        let mut reach = [f64::NEG_INFINITY, f64::INFINITY];
        for k in (0..3).filter(|&k| direction[k] != 0.0) {
            let [low, high] =
                [self.lowest, self.highest].map(|end| (end[k] - origin[k]) / direction[k]);
            reach = [reach[0].max(low.min(high)), reach[1].min(low.max(high))];
        }
        [reach[0].min(0.0), reach[1].max(0.0)]
    }
}

fn first_coordinate(step: f64, pole: f64) -> f64 {
    step.ln() - (-step / pole).ln_1p()
}

/// `count` numbers, of at least two, evenly spaced from `low` to `high`.
pub fn spaced(low: f64, high: f64, count: usize) -> impl Iterator<Item = f64> + Clone {
    (0..count).map(move |k| high - (high - low) * (count - 1 - k) as f64 / (count - 1) as f64)
}
