//! Leaps at a constant step, by the shift-and-invert Arnoldi method (van den Eshof and Hochbruck).
//!
//! The Krylov space of `(shift − T)⁻¹` holds the slow modes of `T`, which are all that is left of
//! `Tⁿ·x`. Its size depends on the accuracy asked for and not on `n`.

use surestep_linalg::{
    Lu, Matrix, apply, combine, frobenius_norm, identity, multiply_into, norm, product, scaled,
};
use surestep_sa::Row;

use super::gauge::Gauge;
use super::layout::Family;
use super::plan::Tolerances;
use super::resolvent::Equation;
use super::run::Run;
use super::turning::Turning;
use crate::Error;
use crate::limits::is_mean_square_stable;

/// One space serves the checkpoints up to this multiple of the time to the first.
const SPREAD: u64 = 40;
/// The solves are only accurate beside the moments at the start of a stage, so a stage ends before
/// the error has shrunk by this factor.
const DEEPEST_DECAY: f64 = 1e-5;
/// The fast modes crowd at the eigenvalue 0 of the resolvent, where the least error makes one
/// unstable and their inverse drowns the rest. They leave nothing behind, so they are moved to here.
const FAST: f64 = 3e-5;
/// The change between two spaces, over all moments, overstates the error by at least this factor.
const SLACK: f64 = 10.0;
/// No stable stage multiplies the moments by this much.
const EXPLOSION: f64 = 1e6;
/// The stages that may be tried again at a shorter span.
const RETRIES: u32 = 3;

/// The most vectors of this size that a space may hold.
pub(super) fn largest_space(family_bytes: f64) -> usize {
    ((1e9 / family_bytes) as usize).clamp(16, 80)
}

/// The size of a usual space. It grows with the `spin` of the modes of `A`.
pub(super) fn usual_solves(precision: Tolerances, spin: f64) -> f64 {
    2.7 * (precision.digits() - SLACK.log10()) * (1.0 + 0.25 * spin)
}

/// The last checkpoint of the stage that starts at `time`. It is not before `settled`.
pub(super) fn stage_end(time: u64, checkpoints: &[u64], settled: u64) -> u64 {
    let later = &checkpoints[checkpoints.partition_point(|&at| at <= time)..];
    let reach = later[0].saturating_mul(SPREAD);
    let within = later.partition_point(|&at| at <= reach) - 1;
    later[within
        .max(later.partition_point(|&at| at < settled))
        .min(later.len() - 1)]
}

enum Outcome {
    Crossed,
    /// The error decays too far.
    TooLong,
    /// The largest space does not resolve the stage.
    TooWide,
    /// The solves have proved dearer than single steps.
    TooDear,
    Failed,
}

impl Run<'_> {
    /// Passes as many checkpoints as this method can be trusted with.
    pub(super) fn leap_by_krylov(&mut self, step: f64) -> Result<(), Error> {
        if self.is_done() || !self.only_slow_modes_last(step)? {
            return Ok(());
        }
        let turning = Turning {
            rates: &self.predictor.rates,
            step,
            precision: self.request.precision,
        };
        let widest = turning.widest(largest_space(8.0 * self.state.len() as f64));
        let (mut longest, mut retries) = (u64::MAX, 0);
        while !self.is_done() {
            let mut span =
                (stage_end(self.time, self.pending(), self.plan.settled) - self.time).min(longest);
            while span > 1 && self.angle(turning, span) > widest {
                span -= span.div_ceil(8);
            }
            if !self.is_worth_a_stage(span) || self.time + span < self.plan.settled {
                self.step_to(self.time + span)?;
                longest = longest.saturating_mul(2);
                continue;
            }
            match self.stage(turning, span)? {
                Outcome::Crossed => {
                    longest = longest.saturating_mul(if retries > 0 { 2 } else { 4 })
                }
                Outcome::TooLong => longest = span.div_ceil(8),
                Outcome::TooWide if retries < RETRIES => {
                    (longest, retries) = (span.div_ceil(3), retries + 1)
                }
                Outcome::TooDear => {}
                Outcome::TooWide | Outcome::Failed => break,
            }
        }
        Ok(())
    }

    /// The first time up to `end` whose moments have to be accurate.
    fn first_due(&self, end: u64) -> u64 {
        let due = self
            .pending()
            .iter()
            .find(|&&time| time >= self.plan.settled);
        due.map_or(end, |&time| time.min(end))
    }

    fn angle(&self, turning: Turning<'_>, span: u64) -> f64 {
        let end = self.time + span;
        turning.angle(self.time, self.first_due(end), end)
    }

    fn is_worth_a_stage(&self, span: u64) -> bool {
        span >= self
            .plan
            .prices
            .steps_for(usual_solves(self.request.precision, self.predictor.spin()) / 2.0)
    }

    /// A real shift near 1 cannot see modes that grow, alternate or spin fast.
    fn only_slow_modes_last(&self, step: f64) -> Result<bool, Error> {
        let model = self.predictor.model;
        let (pending, settled) = (self.pending(), self.plan.settled);
        let (first, last) = (
            pending[0].max(settled) as f64,
            pending[pending.len() - 1] as f64,
        );
        let spins = |rate: &surestep_linalg::Complex| {
            let turns = rate.im.abs() > 10.0 * rate.re && rate.im.abs() * step * last > 5.0;
            turns && rate.re * step * first < 20.0
        };
        if self.predictor.rates.iter().any(spins) {
            return Ok(false);
        }
        if self.request.stable {
            return Ok(true);
        }
        Ok(is_mean_square_stable(model, step)? && is_mean_square_stable(model, 1.01 * step)?)
    }

    /// Tries to move `span` steps on.
    fn stage(&mut self, turning: Turning<'_>, span: u64) -> Result<Outcome, Error> {
        let (precision, start, end) = (self.request.precision, self.time, self.time + span);
        let (recursion, layout) = (self.stepper.recursion, self.stepper.layout);
        let tolerance = precision.over(span).max(SLACK * precision.tolerance);
        let shift = 1.0 + turning.best_shift(self.angle(turning, span)) / span as f64;
        // Rounding in the solves grows with the span.
        let deepest = (1e-11 * span as f64).clamp(DEEPEST_DECAY, 1e-2);
        let finest = 1e-4 * precision.tolerance;
        let mut equation = Equation {
            step: turning.step,
            shift,
            tolerance: finest,
        };
        let inside = &self.pending()[..self.pending().partition_point(|&time| time <= end)];
        let first = self.first_due(end);
        let gauge_of = |total: &[f64], time: u64| Gauge::new(recursion, layout, total, time as f64);
        let sum = |family: &[f64]| layout.total(family, |_| true);
        let before = gauge_of(&sum(&self.state), start);

        let Some(mut image) = self.solve(equation, &self.state.clone())? else {
            return Ok(Outcome::Failed);
        };
        if !self.is_worth_a_stage(span) {
            return Ok(Outcome::TooDear);
        }
        // The first image is an average over the stage, and so shows the sizes to come.
        let mut sizes = sum(&self.state);
        Row::Dense(&sum(&image)).add_to(shift - 1.0, &mut sizes);
        let mut space = Space::new(gauge_of(&sizes, start + span / 16), &self.state, shift);
        let mut totals = vec![sum(&space.basis[0])];
        let largest = largest_space(8.0 * image.len() as f64);
        let (mut last, mut last_change) = (None::<[Vec<f64>; 2]>, f64::INFINITY);
        let powers = loop {
            let closed = space.extend(image) <= 100.0 * finest;
            let found = space
                .powers(span)
                .map(|powers| ([first, end].map(|time| powers.at(time - start)), powers));
            if let Some((weights, powers)) = found {
                let mut change: f64 = 0.0;
                for (index, time) in [first, end].into_iter().enumerate() {
                    let mut moved = weights[index].clone();
                    last.iter()
                        .for_each(|last| Row::Dense(&last[index]).add_to(-1.0, &mut moved));
                    let gauge = gauge_of(&weighted_sum(&weights[index], &totals), time);
                    let absolute = if closed {
                        0.0
                    } else {
                        norm(&moved) / norm(&weights[index])
                    };
                    if absolute < deepest.min(1e-4) && gauge.decay_since(&before) < deepest {
                        return Ok(Outcome::TooLong);
                    }
                    change = change.max(absolute + gauge.of_total(&weighted_sum(&moved, &totals)));
                }
                let allowed = if space.basis.len() > largest {
                    SLACK * tolerance
                } else {
                    tolerance
                };
                if closed || (change <= allowed && last_change <= 10.0 * allowed) {
                    break powers;
                }
                // Later vectors weigh less, so their solves may be rougher (Simoncini and Szyld).
                equation.tolerance = (finest / change.max(last_change).min(1.0)).min(1e-4);
                (last, last_change) = (Some(weights), change);
            }
            if closed {
                return Ok(Outcome::Failed);
            }
            if space.basis.len() > largest {
                return Ok(Outcome::TooWide);
            }
            let newest = &space.basis[space.basis.len() - 1];
            totals.push(sum(newest));
            // Orthogonalising against one vector costs about a pass.
            self.passes += space.basis.len() as u64;
            match self.solve(equation, newest)? {
                Some(solution) => image = solution,
                None => return Ok(Outcome::Failed),
            }
        };

        // Of a periodic chain's envelope, each time counts its own class.
        let period = self.predictor.rhythm().period;
        for &time in inside {
            if period > 1 {
                totals = space
                    .basis
                    .iter()
                    .map(|vector| self.total(vector, time))
                    .collect();
            }
            self.record(
                &weighted_sum(&powers.at(time - start), &totals),
                time < self.plan.settled,
            );
        }
        if !self.is_done() {
            self.state = Family::combine(
                self.state.len(),
                powers.at(span).into_iter().zip(&space.basis),
            );
        }
        self.time = end;
        Ok(Outcome::Crossed)
    }
}

fn weighted_sum(weights: &[f64], totals: &[Vec<f64>]) -> Vec<f64> {
    let mut sum = vec![0.0; totals[0].len()];
    weights
        .iter()
        .zip(totals)
        .for_each(|(&weight, total)| Row::Dense(total).add_to(weight, &mut sum));
    sum
}

/// A Krylov space of `B = (shift − 1)·(shift − T)⁻¹`.
struct Space<'r> {
    gauge: Gauge<'r>,
    /// Orthogonal, and each as long as the first, which is the start.
    basis: Vec<Family>,
    /// The columns of `B` in that basis.
    columns: Vec<Vec<f64>>,
    squared_length: f64,
    gap: f64,
}

impl<'r> Space<'r> {
    fn new(gauge: Gauge<'r>, start: &Family, shift: f64) -> Self {
        let squared_length = gauge.dot(start, start);
        Self {
            gauge,
            basis: vec![start.clone()],
            columns: Vec::new(),
            squared_length,
            gap: shift - 1.0,
        }
    }

    /// Takes the solution for the newest vector, and returns the length of its part outside.
    fn extend(&mut self, mut image: Family) -> f64 {
        let mut column = Vec::new();
        for vector in &self.basis {
            let overlap = self.gauge.dot(vector, &image) / self.squared_length;
            image.add(-overlap, vector);
            column.push(self.gap * overlap);
        }
        let outside = (self.gauge.dot(&image, &image) / self.squared_length).sqrt();
        image.scale(outside.recip());
        column.push(self.gap * outside);
        self.columns.push(column);
        self.basis.push(image);
        self.gap * outside
    }

    /// The powers of `T` in this space up to `span`, unless they explode.
    fn powers(&self, span: u64) -> Option<Powers> {
        let size = self.columns.len();
        let projected = Matrix::from_fn(size, size, |i, j| {
            self.columns[j].get(i).copied().unwrap_or(0.0)
        });
        let plain = (self.gap > FAST).then(|| Powers::new(&projected, self.gap, span));
        plain.flatten().or_else(|| {
            Powers::new(
                &reflect(&projected, FAST.max(2.0 * self.gap))?,
                self.gap,
                span,
            )
        })
    }
}

/// `matrix`, with every eigenvalue left of `edge` mirrored in it, by Newton's iteration for the sign.
fn reflect(matrix: &Matrix, edge: f64) -> Option<Matrix> {
    let one = identity(matrix.nrows());
    let shifted = combine(1.0, matrix.as_ref(), -edge, one.as_ref());
    let mut sign = shifted.clone();
    for _ in 0..60 {
        let inverse = Lu::new(sign.as_ref()).ok()?.inverse();
        let change = frobenius_norm(combine(1.0, sign.as_ref(), -1.0, inverse.as_ref()).as_ref());
        let balance = (frobenius_norm(inverse.as_ref()) / frobenius_norm(sign.as_ref())).sqrt();
        sign = combine(
            0.5 * balance,
            sign.as_ref(),
            0.5 / balance,
            inverse.as_ref(),
        );
        if change < 1e-7 * frobenius_norm(sign.as_ref()) {
            return Some(combine(
                1.0,
                product(shifted.as_ref(), sign.as_ref()).as_ref(),
                edge,
                one.as_ref(),
            ));
        }
    }
    None
}

/// `T^(2^k) − I` for each `k`. Leaving out the identity keeps the digits of slow modes.
struct Powers(Vec<Matrix>);

impl Powers {
    /// Takes `B`, and the `shift − 1` behind it.
    fn new(resolvent: &Matrix, gap: f64, span: u64) -> Option<Self> {
        let (one, inverse) = (
            identity(resolvent.nrows()),
            Lu::new(resolvent.as_ref()).ok()?.inverse(),
        );
        let mut changes = vec![combine(gap, one.as_ref(), -gap, inverse.as_ref())];
        for level in 0..span.ilog2() as usize {
            let last = changes[level].as_ref();
            let mut doubled = scaled(2.0, last);
            multiply_into(doubled.as_mut(), true, last, last, 1.0);
            changes.push(doubled);
        }
        let powers = Self(changes);
        (norm(&powers.at(span)) < EXPLOSION).then_some(powers)
    }

    /// The coordinates of the start after this many steps.
    fn at(&self, steps: u64) -> Vec<f64> {
        let mut x = Row::Unit(0).to_vec(self.0[0].nrows());
        for (_, change) in self
            .0
            .iter()
            .enumerate()
            .filter(|(level, _)| steps >> level & 1 == 1)
        {
            Row::Dense(&apply(change.as_ref(), &x)).add_to(1.0, &mut x);
        }
        x
    }
}
