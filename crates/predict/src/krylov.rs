//! Leaps (jumps over many steps at once) at a constant step, by the shift-and-invert Arnoldi method
//! (van den Eshof and Hochbruck).
//!
//! The Krylov space of `(shift − T)⁻¹` holds the slow modes of `T`, which are all that is left of
//! `Tⁿ·x`. Its size depends on the accuracy asked for and not on `n`.

use surestep_linalg::{
    Lu, Matrix, apply, combine, frobenius_norm, identity, multiply_into, norm, product, scaled,
};
use surestep_moments::Error;
use surestep_moments::limits::is_mean_square_stable;
use surestep_moments::operator::WORK_PER_SECOND;
use surestep_sa::Row;

use crate::norm::RelativeNorm;
use crate::options::Precision;
use crate::parts::{Moments, add, weighted_sum};
use crate::prices::{LeapCost, Prices};
use crate::resolvent::Equation;
use crate::rotation::Rotation;
use crate::stretch::Stretch;
use crate::trajectory::Trajectory;

/// One space serves the checkpoints up to this multiple of the time to the first.
const SPREAD: u64 = 40;
/// The solves are only accurate beside the moments at the start of a stage, so a stage ends before
/// the error has shrunk by this factor.
const DEEPEST_DECAY: f64 = 1e-5;
/// Fast modes have eigenvalues near 0 in the resolvent. A small error can make one of those negative,
/// and its powers would then explode. As they decay at once anyway, they are moved to above this.
const FAST: f64 = 3e-5;
/// The change between two spaces, over all moments, overstates the error by at least this factor.
const SLACK: f64 = 10.0;
/// No stable stage multiplies the moments by this much.
const EXPLOSION: f64 = 1e6;
/// Between two checks, a space grows by one vector and one more for this many that it has.
const VECTORS_PER_CHECK: usize = 14;
/// The stages that may be tried again at a shorter span.
const RETRIES: u32 = 3;
/// The seconds that may go into single steps so that a curve shows the chain's early oscillations.
const OSCILLATION_SECONDS: f64 = 2.0;

/// The most vectors of this size that a space may hold.
fn largest_space(moments_bytes: f64) -> usize {
    ((1e9 / moments_bytes) as usize).clamp(16, 120)
}

/// The size of a usual space. It grows with the `spin` of the modes of `A`, or with the `angle` that
/// they turn through.
pub(crate) fn usual_solves(precision: Precision, spin: f64, angle: f64) -> f64 {
    let for_decay = 2.7 * (precision.digits() - SLACK.log10());
    for_decay + (0.25 * spin * for_decay).max(0.7 * angle)
}

/// The last checkpoint of the stage that starts at `time`. It is not before `settled`.
fn stage_end(time: u64, checkpoints: &[u64], settled: u64) -> u64 {
    let later = &checkpoints[checkpoints.partition_point(|&at| at <= time)..];
    let reach = later[0].saturating_mul(SPREAD);
    let within = later.partition_point(|&at| at <= reach) - 1;
    let unsettled = later.partition_point(|&at| at < settled);
    later[within.max(unsettled).min(later.len() - 1)]
}

/// The cost of a stretch. Single steps go on past `warm_up`, to the last checkpoint that they reach cheaply.
pub(crate) fn cost(
    stretch: &Stretch<'_>,
    prices: &Prices,
    rotation: Rotation<'_>,
    warm_up: u64,
    settled: u64,
) -> LeapCost {
    let times = &stretch.times;
    let size = |angle: f64| usual_solves(rotation.precision, rotation.spin(), angle);
    let (head, _) = stretch.shape();
    let mut cheap = head + prices.steps_for(size(0.0)) / 4;
    if settled as f64 * prices.step <= OSCILLATION_SECONDS * WORK_PER_SECOND {
        cheap = cheap.max(settled);
    }
    let reached = times.iter().copied().filter(|&time| time <= cheap);
    let steps = reached.fold(warm_up, u64::max);
    let mut work = 0.0;
    let mut largest = size(0.0);
    let mut start = steps;
    while start < stretch.length() {
        let first = times[times.partition_point(|&time| time <= start)];
        let end = stage_end(start, times, settled);
        let solves = size(rotation.angle(start, first.max(settled), end));
        work += prices.repeated(solves);
        largest = largest.max(solves);
        start = end;
    }
    if !stretch.options.known_stable {
        work += 2.0 * prices.stability;
    }
    LeapCost {
        steps,
        solves: work / prices.solve + 1.0,
        vectors: (1.3 * largest).min(largest_space(prices.moments_bytes) as f64) + 4.0,
    }
}

enum Outcome {
    Crossed,
    /// The error decays too far.
    TooLong,
    /// The largest space does not resolve the stage.
    TooWide,
    /// The solves have turned out to cost more than single steps.
    TooCostly,
    Failed,
}

/// Passes as many checkpoints as this method can be trusted with. The chain's law oscillates until
/// the time `settled`.
pub(crate) fn leap(
    trajectory: &mut Trajectory<'_>,
    rotation: Rotation<'_>,
    settled: u64,
) -> Result<(), Error> {
    let mut stages = Stages {
        trajectory,
        rotation,
        settled,
    };
    if !stages.trajectory.is_done() && stages.only_slow_modes_last()? {
        stages.cross_all()?;
    }
    Ok(())
}

/// A leap in stages, each with a space of its own.
struct Stages<'t, 'a> {
    trajectory: &'t mut Trajectory<'a>,
    rotation: Rotation<'t>,
    settled: u64,
}

impl Stages<'_, '_> {
    /// Whether no mode grows or alternates in sign. A real shift near 1 would miss such a mode.
    fn only_slow_modes_last(&mut self) -> Result<bool, Error> {
        if self.trajectory.stretch.options.known_stable {
            return Ok(true);
        }
        self.trajectory.work += 2.0 * self.trajectory.prices.stability;
        let is_stable =
            |step: f64| match is_mean_square_stable(self.trajectory.recursion.model, step) {
                Err(Error::Rounding { .. }) => Ok(false),
                verdict => verdict,
            };
        Ok(is_stable(self.rotation.step)? && is_stable(1.01 * self.rotation.step)?)
    }

    fn cross_all(&mut self) -> Result<(), Error> {
        let largest = largest_space(self.trajectory.prices.moments_bytes);
        let widest = self.rotation.widest(largest);
        let mut longest = u64::MAX;
        let mut retries = 0;
        while !self.trajectory.is_done() {
            let time = self.trajectory.time;
            let mut span =
                (stage_end(time, self.trajectory.pending(), self.settled) - time).min(longest);
            while span > 1 && self.angle(span) > widest {
                span -= span.div_ceil(8);
            }
            if !self.is_worth_a_stage(span) || time + span < self.settled {
                self.trajectory.step_to(time + span)?;
                longest = longest.saturating_mul(2);
                continue;
            }
            match self.cross(span)? {
                Outcome::Crossed => {
                    longest = longest.saturating_mul(if retries > 0 { 2 } else { 4 })
                }
                Outcome::TooLong => longest = span.div_ceil(8),
                Outcome::TooWide if retries < RETRIES => {
                    longest = span.div_ceil(3);
                    retries += 1;
                }
                Outcome::TooCostly => {}
                Outcome::TooWide | Outcome::Failed => break,
            }
        }
        Ok(())
    }

    /// The first time up to `end` whose moments have to be accurate.
    fn first_due(&self, end: u64) -> u64 {
        let mut pending = self.trajectory.pending_until(end).iter().copied();
        pending.find(|&time| time >= self.settled).unwrap_or(end)
    }

    fn angle(&self, span: u64) -> f64 {
        let end = self.trajectory.time + span;
        self.rotation
            .angle(self.trajectory.time, self.first_due(end), end)
    }

    fn is_worth_a_stage(&self, span: u64) -> bool {
        let rotation = self.rotation;
        let solves = usual_solves(rotation.precision, rotation.spin(), self.angle(span));
        span >= self.trajectory.prices.steps_for(solves / 2.0)
    }

    /// Tries to move `span` steps on.
    fn cross(&mut self, span: u64) -> Result<Outcome, Error> {
        let precision = self.rotation.precision;
        let recursion = self.trajectory.recursion;
        let start = self.trajectory.time;
        let due = [self.first_due(start + span), start + span];
        let tolerance = precision.over(span).max(SLACK * precision.tolerance());
        let shift = 1.0 + self.rotation.best_shift(self.angle(span)) / span as f64;
        // Rounding in the solves grows with the span.
        let deepest = (1e-11 * span as f64).clamp(DEEPEST_DECAY, 1e-2);
        let finest = 1e-4 * precision.tolerance();
        let mut equation = Equation {
            step: self.rotation.step,
            shift,
            tolerance: finest,
        };
        let norm_at = |total: &[f64], time: u64| RelativeNorm::new(recursion, total, time as f64);
        let total_of = |moments: &[f64]| recursion.total(moments, |_| true);
        let origin = self.trajectory.moments.clone();
        let mut totals = vec![total_of(&origin)];
        let before = norm_at(&totals[0], start);

        let Some(mut image) = self.trajectory.solve(equation, &origin)? else {
            return Ok(Outcome::Failed);
        };
        if !self.is_worth_a_stage(span) {
            return Ok(Outcome::TooCostly);
        }
        // The first image is an average over the stage, and so shows the sizes to come.
        let sizes = weighted_sum(&[1.0, shift - 1.0], [&totals[0], &total_of(&image)]);
        let mut space = Space::new(norm_at(&sizes, start + span / 16), origin, shift);
        let largest = largest_space(self.trajectory.prices.moments_bytes);
        let mut last_weights = [Vec::new(), Vec::new()];
        let mut last_change = f64::INFINITY;
        let mut judged_size = 0;
        let powers = loop {
            let closed = space.extend(image) <= 100.0 * finest;
            // The powers cost the cube of the size, so a large space is judged only now and then.
            let size = space.basis.len();
            let added = size - judged_size;
            let is_due = closed || size > largest || added > size / VECTORS_PER_CHECK;
            if let Some(powers) = is_due.then(|| space.powers(span)).flatten() {
                judged_size = size;
                let mut change: f64 = 0.0;
                for (time, last) in due.into_iter().zip(&mut last_weights) {
                    let weights = powers.at(time - start);
                    let mut moved = weights.clone();
                    add(&mut moved[..last.len()], -1.0, last);
                    let relative = norm_at(&weighted_sum(&weights, &totals), time);
                    let share = norm(&moved) / norm(&weights);
                    let absolute = if closed { 0.0 } else { share };
                    if absolute < deepest.min(1e-4) && relative.decay_since(&before) < deepest {
                        return Ok(Outcome::TooLong);
                    }
                    let miss = absolute + relative.of_total(&weighted_sum(&moved, &totals));
                    // A space that is far too small can damp everything to zero, which gives 0/0.
                    change = change.max(if miss.is_nan() { f64::INFINITY } else { miss });
                    *last = weights;
                }
                let allowed = tolerance * if size > largest { SLACK } else { 1.0 };
                // One vector can add little by chance, but several do not.
                if closed || (change <= allowed && (added > 2 || last_change <= 10.0 * allowed)) {
                    break powers;
                }
                // Later vectors weigh less, so their solves may be rougher (Simoncini and Szyld).
                equation.tolerance = (finest / change.max(last_change).min(1.0)).min(1e-4);
                last_change = change;
            }
            if closed {
                return Ok(Outcome::Failed);
            }
            if size > largest {
                return Ok(Outcome::TooWide);
            }
            let newest = &space.basis[size - 1];
            totals.push(total_of(newest));
            // Orthogonalising against one vector costs about a step.
            self.trajectory.work += size as f64 * self.trajectory.prices.step;
            match self.trajectory.solve(equation, newest)? {
                Some(solution) => image = solution,
                None => return Ok(Outcome::Failed),
            }
        };
        self.arrive(span, &space.basis, totals, &powers);
        Ok(Outcome::Crossed)
    }

    /// Records the checkpoints of a stage, and moves to its end. `totals` are those of the basis.
    fn arrive(&mut self, span: u64, basis: &[Moments], mut totals: Vec<Moments>, powers: &Powers) {
        let trajectory = &mut *self.trajectory;
        let start = trajectory.time;
        for &time in trajectory.pending_until(start + span) {
            // In the envelope of a periodic chain, which states count depends on the time.
            if trajectory.phase.is_some() {
                totals = basis.iter().map(|x| trajectory.total(x, time)).collect();
            }
            let total = weighted_sum(&powers.at(time - start), &totals);
            trajectory.record(&total, time < self.settled);
        }
        trajectory.moments = weighted_sum(&powers.at(span), basis);
        trajectory.time += span;
    }
}

/// A Krylov space of `B = (shift − 1)·(shift − T)⁻¹`.
struct Space<'r> {
    norm: RelativeNorm<'r>,
    /// Orthogonal, and each as long as the first, which is the start.
    basis: Vec<Moments>,
    /// The columns of `B` in that basis.
    columns: Vec<Vec<f64>>,
    squared_length: f64,
    gap: f64,
}

impl<'r> Space<'r> {
    fn new(norm: RelativeNorm<'r>, start: Moments, shift: f64) -> Self {
        let squared_length = norm.dot(&start, &start);
        Self {
            norm,
            basis: vec![start],
            columns: Vec::new(),
            squared_length,
            gap: shift - 1.0,
        }
    }

    /// Takes the solution for the newest vector, and returns the length of its part outside.
    fn extend(&mut self, mut image: Moments) -> f64 {
        let mut column = Vec::new();
        for vector in &self.basis {
            let overlap = self.norm.dot(vector, &image) / self.squared_length;
            add(&mut image, -overlap, vector);
            column.push(self.gap * overlap);
        }
        let outside = (self.norm.dot(&image, &image) / self.squared_length).sqrt();
        let scale = outside.recip();
        image.iter_mut().for_each(|entry| *entry *= scale);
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
            let reflected = reflect(&projected, FAST.max(2.0 * self.gap))?;
            Powers::new(&reflected, self.gap, span)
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
        let (own, inverse) = (sign.as_ref(), inverse.as_ref());
        let change = frobenius_norm(combine(1.0, own, -1.0, inverse).as_ref());
        let balance = (frobenius_norm(inverse) / frobenius_norm(own)).sqrt();
        sign = combine(0.5 * balance, own, 0.5 / balance, inverse);
        if change < 1e-7 * frobenius_norm(sign.as_ref()) {
            let mirrored = product(shifted.as_ref(), sign.as_ref());
            return Some(combine(1.0, mirrored.as_ref(), edge, one.as_ref()));
        }
    }
    None
}

/// `T^(2^k) − I` for each `k`. Leaving out the identity keeps the digits of slow modes.
struct Powers(Vec<Matrix>);

impl Powers {
    /// Takes `B`, and the `shift − 1` behind it.
    fn new(resolvent: &Matrix, gap: f64, span: u64) -> Option<Self> {
        let one = identity(resolvent.nrows());
        let inverse = Lu::new(resolvent.as_ref()).ok()?.inverse();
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
        for (level, change) in self.0.iter().enumerate() {
            if steps >> level & 1 == 1 {
                Row::Dense(&apply(change.as_ref(), &x)).add_to(1.0, &mut x);
            }
        }
        x
    }
}
