//! The error to leading order in the step, which takes microseconds whatever the chain.
//!
//! With `τ` the sum of the steps, the error follows `Φ(τ) = exp(−τA)` and is driven by white noise
//! of the long-run covariance. Every response to the start or to the noise is then a mixture of
//! `Φ` at a few dozen times, whose products with the loss are worked out once.

use surestep_answer::{Iterate, Loss};
use surestep_linalg::{Matrix, apply, dot, exponential, frobenius_norm, identity, product, scaled};
use surestep_predict::LongRunNoise;
use surestep_sa::{EdgeModel, QuadraticLoss, Row};

use super::space::{Position, Space, spaced};
use super::walk::{Objective, Search, Trial};
use crate::error::Error;
use crate::request::Goal;

/// The times of the table in each doubling of `τ`.
const PER_OCTAVE: usize = 3;

/// An approximate error of every schedule, for one goal.
pub struct Surrogate<'m> {
    space: Space,
    goal: Goal,
    loss: Option<&'m QuadraticLoss>,
    /// The first time of the table.
    shortest: f64,
    /// The columns `Φ_i·θ̃_0`, and `Φ_i` times the drift of the noise.
    from_start: Matrix,
    from_drift: Matrix,
    /// `tr(H·Φ_i·Σ·Φ_jᵀ)`.
    from_noise: Matrix,
}

impl<'m> Surrogate<'m> {
    /// The work of [`new`](Self::new).
    pub fn work(model: &EdgeModel) -> f64 {
        let d = model.recurrent_dimension() as f64;
        (100.0 * d + 2000.0 + model.chain().kernel().edges().len() as f64) * d * d
    }

    pub fn new(model: &'m EdgeModel, goal: Goal, space: Space) -> Result<Self, Error> {
        let loss = model
            .prediction_loss()
            .filter(|_| goal.criterion.loss != Loss::Parameter);
        let size = model.mean().nrows();
        let shortest = 1e-3 * space.pole.min(frobenius_norm(model.mean()).recip());
        let mut flows: Vec<Matrix> = Vec::new();
        loop {
            let time = shortest * (flows.len() as f64 / PER_OCTAVE as f64).exp2();
            let flow = match flows.len().checked_sub(PER_OCTAVE) {
                Some(half) => product(flows[half].as_ref(), flows[half].as_ref()),
                None => exponential(scaled(-time, model.mean()).as_ref())
                    .map_err(surestep_moments::Error::from)?,
            };
            let spent = !(1e-30..1e30).contains(&frobenius_norm(flow.as_ref()));
            flows.push(flow);
            if spent || time > 2.0 * space.pole * goal.steps as f64 {
                break;
            }
        }
        let noise = LongRunNoise::new(model)?;
        // The slow coordinates after those of `θ` do not count in the error.
        let judged = model.judged_dimension();
        let of_theta = loss.map_or_else(|| identity(judged), QuadraticLoss::curvature_matrix);
        let curvature = Matrix::from_fn(size, size, |i, j| match i.max(j) < judged {
            true => of_theta[(i, j)],
            false => 0.0,
        });
        let responses = |x: &[f64]| {
            let mut columns = Matrix::zeros(model.span().dimension(), flows.len());
            for (i, flow) in flows.iter().enumerate() {
                columns.col_as_slice_mut(i)[..judged]
                    .copy_from_slice(&apply(flow.as_ref(), &x[..size])[..judged]);
            }
            columns
        };
        let mut from_noise = Matrix::zeros(flows.len(), flows.len());
        for (i, flow) in flows.iter().enumerate() {
            let weighted = product(
                product(curvature.as_ref(), flow.as_ref()).as_ref(),
                noise.covariance.as_ref(),
            );
            for (j, other) in flows[..=i].iter().enumerate() {
                let overlap = (0..size)
                    .map(|k| dot(weighted.col_as_slice(k), other.col_as_slice(k)))
                    .sum();
                (from_noise[(i, j)], from_noise[(j, i)]) = (overlap, overlap);
            }
        }
        let from_start = responses(model.initial_error());
        let from_drift = responses(&noise.drift);
        Ok(Self {
            space,
            goal,
            loss,
            shortest,
            from_start,
            from_drift,
            from_noise,
        })
    }

    fn error(&self, position: Position) -> f64 {
        let schedule = SmoothSchedule {
            first: self.space.first_step(position),
            delay: position[1].exp(),
            power: position[2],
        };
        let n = self.goal.steps as f64;
        let times = self.from_noise.nrows();
        let cells = 4 + (2.0 * n.ln_1p()) as usize;
        let mut response = vec![0.0; times];
        let mut variance = 0.0;
        let mut pushed = vec![0.0; times];
        for (offset, width) in graded(0.5 * n, cells) {
            for time in [offset, n - offset] {
                self.respond(&schedule, time, cells, &mut response);
                let step = schedule.step(time);
                // The noise in `Ā` is proportional to the error, and so raises the variance,
                // without bound at the limit.
                let feedback = (1.0 - step / self.space.pole).recip();
                let mut spread = 0.0;
                for (i, &weight) in response.iter().enumerate() {
                    if weight != 0.0 {
                        spread += weight * dot(self.from_noise.col_as_slice(i), &response);
                    }
                }
                variance += width * step * step * feedback * spread;
                Row::Dense(&response).add_to(width * step * step, &mut pushed);
            }
        }
        self.respond(&schedule, 0.0, cells, &mut response);
        let mut mean = apply(self.from_start.as_ref(), &response);
        Row::Dense(&apply(self.from_drift.as_ref(), &pushed)).add_to(1.0, &mut mean);
        variance + (self.loss).map_or_else(|| dot(&mean, &mean), |loss| loss.at(&mean))
    }

    /// The weights of the `Φ_i` that carry a change of `θ` at `time` into the result.
    fn respond(&self, schedule: &SmoothSchedule, time: f64, cells: usize, weights: &mut [f64]) {
        let n = self.goal.steps as f64;
        let elapsed = schedule.elapsed_from(time);
        weights.fill(0.0);
        match self.goal.criterion.iterate {
            Iterate::Last => self.interpolate(elapsed(n - time), 1.0, weights),
            Iterate::Averaged | Iterate::Tail => {
                graded(n - time, cells)
                    .for_each(|(wait, width)| self.interpolate(elapsed(wait), width / n, weights));
            }
        }
    }

    /// Adds `scale·Φ(τ)`, by the cubic in `ln τ` through four times of the table.
    fn interpolate(&self, elapsed: f64, scale: f64, weights: &mut [f64]) {
        let place = (PER_OCTAVE as f64 * (elapsed / self.shortest).log2())
            .clamp(0.0, (weights.len() - 1) as f64);
        let first = (place as usize).saturating_sub(1).min(weights.len() - 4);
        let [a, b, c, d] = [0.0, 1.0, 2.0, 3.0].map(|node| place - first as f64 - node);
        let cubic = [
            -b * c * d / 6.0,
            a * c * d / 2.0,
            -a * b * d / 2.0,
            a * b * c / 6.0,
        ];
        Row::Dense(&cubic).add_to(scale, &mut weights[first..]);
    }

    /// A finished search for the best constant step, over the whole range.
    pub fn best_constant(&self) -> Result<Search<'_>, Error> {
        let [low, high] = [self.space.lowest[0], self.space.highest[0]];
        let mut search = Search::new(self, self.space, f64::INFINITY);
        search.constant(spaced(low, high, 2 * (high - low) as usize))?;
        Ok(search)
    }
}

impl Objective for Surrogate<'_> {
    fn width(&self) -> usize {
        1
    }

    fn tolerance(&self) -> f64 {
        1e-4
    }

    fn seconds(&self) -> f64 {
        0.0
    }

    fn trials(&self, _: &Space, positions: &[Position]) -> Result<Vec<Trial>, Error> {
        let trial = |&position| Trial::expected(self.error(position));
        Ok(positions.iter().map(trial).collect())
    }
}

/// A polynomial schedule in continuous time, from 0.
struct SmoothSchedule {
    first: f64,
    delay: f64,
    power: f64,
}

impl SmoothSchedule {
    fn step(&self, time: f64) -> f64 {
        self.first * (1.0 + time / self.delay).powf(-self.power)
    }

    /// The integral of the step over a wait that begins at `time`.
    fn elapsed_from(&self, time: f64) -> impl Fn(f64) -> f64 {
        let age = self.delay + time;
        let rise = (1.0 - self.power).max(1e-12);
        let scale = self.step(time) * age / rise;
        move |wait| scale * (rise * (wait / age).ln_1p()).exp_m1()
    }
}

/// The middles and widths of cells that cover `0..length` and grow geometrically.
fn graded(length: f64, cells: usize) -> impl Iterator<Item = (f64, f64)> {
    let ratio = (length.ln_1p() / cells as f64).exp();
    let edges = std::iter::successors(Some(1.0), move |edge| Some(edge * ratio));
    edges
        .take(cells)
        .map(move |edge| (edge * 0.5 * (1.0 + ratio) - 1.0, edge * (ratio - 1.0)))
}
