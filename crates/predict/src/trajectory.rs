//! Advances the moments through a list of checkpoints.

use surestep_moments::Error;

use crate::options::Workload;
use crate::parts::{Moments, Part, add};
use crate::periodicity::Phase;
use crate::point::Point;
use crate::prices::{HANDLING, Prices};
use crate::recursion::Recursion;
use crate::resolvent::{Equation, Resolvent};
use crate::stretch::Stretch;

/// The steps between two checks for overflow.
const BATCH: u64 = 64;
/// An estimate is rough, so a prediction is stopped only at this multiple of its budget.
const OVERRUN: f64 = 3.0;

/// The state of a prediction.
pub(crate) struct Trajectory<'a> {
    pub recursion: &'a Recursion<'a>,
    pub stretch: &'a Stretch<'a>,
    /// The cost of a step and of a solve, corrected by what the solves so far have taken.
    pub prices: Prices,
    pub time: u64,
    pub moments: Moments,
    /// Set while `moments` is the envelope of one phase of a periodic chain.
    pub phase: Option<Phase<'a>>,
    /// The number of checkpoints passed.
    pub passed: usize,
    /// The work outside the resolvent.
    pub work: f64,
    /// For each checkpoint, the total over states, and whether it is smoothed.
    totals: Vec<(Moments, bool)>,
    /// The workload of the whole prediction.
    expected: Workload,
    spare: Moments,
    resolvent: Resolvent<'a>,
}

impl<'a> Trajectory<'a> {
    /// Starts a stretch with these moments.
    pub fn new(
        recursion: &'a Recursion<'a>,
        stretch: &'a Stretch<'a>,
        moments: Moments,
        expected: Workload,
    ) -> Self {
        Self {
            recursion,
            stretch,
            prices: stretch.prices,
            time: 0,
            moments,
            phase: None,
            passed: 0,
            work: 0.0,
            totals: vec![(Moments::zeros(recursion.parts.block), false); stretch.times.len()],
            expected,
            spare: recursion.zeros(),
            resolvent: Resolvent::new(recursion, OVERRUN * stretch.options.budget),
        }
    }

    /// The errors at the checkpoints.
    pub fn points(&self) -> impl Iterator<Item = Point> {
        let Stretch { options, start, .. } = *self.stretch;
        let totals = self.totals.iter().zip(&self.stretch.times);
        totals.map(move |((total, smoothed), time)| {
            let steps = start + time;
            let averaged = steps.saturating_sub(options.average_from);
            Point {
                smoothed: *smoothed,
                ..Point::new(
                    self.recursion,
                    total,
                    steps,
                    options.average.then_some(averaged),
                )
            }
        })
    }

    /// The total over the states that can be occupied at this time.
    pub fn total(&self, moments: &[f64], time: u64) -> Moments {
        self.recursion.total(moments, |state| {
            self.phase.is_none_or(|phase| phase.occupies(state, time))
        })
    }

    /// The checkpoints still to come.
    pub fn pending(&self) -> &'a [u64] {
        &self.stretch.times[self.passed..]
    }

    /// Those of them that lie at or before `end`.
    pub fn pending_until(&self, end: u64) -> &'a [u64] {
        &self.pending()[..self.pending().partition_point(|&time| time <= end)]
    }

    pub fn is_done(&self) -> bool {
        self.pending().is_empty()
    }

    /// Adds to the total of the next checkpoint, and passes it.
    pub fn record(&mut self, total: &[f64], smoothed: bool) {
        let (sum, flag) = &mut self.totals[self.passed];
        add(sum, 1.0, total);
        *flag |= smoothed;
        self.passed += 1;
    }

    /// Takes one step, and records nothing.
    pub fn step(&mut self) -> Result<(), Error> {
        self.time += 1;
        self.work += self.prices.step;
        self.recursion
            .apply(self.stretch.step(self.time), &self.moments, &mut self.spare);
        std::mem::swap(&mut self.moments, &mut self.spare);
        self.check_limits()
    }

    /// Takes single steps until `end`, the last checkpoint or an overflow.
    pub fn step_to(&mut self, end: u64) -> Result<(), Error> {
        while let Some(&next) = self.pending().first() {
            if next == self.time {
                self.record(&self.total(&self.moments, next), false);
                continue;
            }
            if self.time >= end {
                break;
            }
            self.step()?;
            if self.time.is_multiple_of(BATCH) {
                self.tidy();
                self.report_progress();
            }
        }
        Ok(())
    }

    fn tidy(&mut self) {
        let parts = self.recursion.parts;
        // Subnormal numbers are slow, and rounding can keep them alive for ever.
        self.moments
            .iter_mut()
            .for_each(|entry| *entry = if entry.abs() < 1e-300 { 0.0 } else { *entry });
        let overflows = |block: &[f64]| !parts.trace(block, Part::Second, parts.judged).is_finite();
        if self.moments.chunks_exact(parts.block).any(overflows) {
            let overflow = vec![f64::NAN; parts.block];
            while !self.is_done() {
                self.record(&overflow, false);
            }
        }
    }

    /// The solution of the equation, or `None` if the solver does not converge.
    pub fn solve(&mut self, equation: Equation, rhs: &[f64]) -> Result<Option<Moments>, Error> {
        let before = self.spent();
        self.work += HANDLING as f64 * self.prices.step;
        let solution = match self.resolvent.solve(equation, rhs) {
            Err(Error::Linalg(_)) => None,
            outcome => Some(outcome?),
        };
        // Sizes alone cannot tell how quickly the solver converges.
        self.prices.solve = 0.5 * (self.prices.solve + self.spent() - before);
        self.report_progress();
        self.check_limits().map(|()| solution)
    }

    /// All work so far.
    pub fn spent(&self) -> f64 {
        self.work + self.resolvent.spent()
    }

    fn report_progress(&self) {
        if let Some(progress) = self.stretch.options.progress {
            progress((self.spent() / self.expected.work).min(0.99));
        }
    }

    fn check_limits(&self) -> Result<(), Error> {
        let options = self.stretch.options;
        if options.cancelled.is_some_and(|cancelled| cancelled()) {
            return Err(Error::Cancelled);
        }
        let work = self.spent();
        let bytes = self.expected.bytes;
        Workload { work, bytes }.check(OVERRUN * options.budget)
    }
}
