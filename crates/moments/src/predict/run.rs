//! The moments on their way through a list of checkpoints.

use surestep_sa::{Row, Schedule};

use super::history::lagrange_weights;
use super::layout::{Family, Layout, Part};
use super::plan::{HANDLING, Plan, Tolerances};
use super::recursion::Stepper;
use super::resolvent::{Equation, Resolvent};
use super::{Point, Predictor, Progress};
use crate::Error;

/// The steps between two checks for overflow.
const BATCH: u64 = 64;
/// The periods on either side from which an envelope is interpolated.
const REACH: u64 = 3;
/// An estimate is rough, so a run is stopped only at this multiple of its budget.
const OVERRUN: f64 = 3.0;

/// What is to be computed.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub schedule: &'a Schedule,
    /// Increasing, and not empty.
    pub times: &'a [u64],
    pub averaged: bool,
    /// Whether transient and bias are told apart.
    pub split: bool,
    /// Whether every step up to 1% above the schedule's is known to be mean-square stable.
    pub stable: bool,
    pub precision: Tolerances,
    /// The most work.
    pub budget: f64,
    pub progress: Option<&'a Progress<'a>>,
}

/// The state of a computation.
pub(super) struct Run<'a> {
    pub predictor: &'a Predictor<'a>,
    pub request: Request<'a>,
    pub plan: Plan,
    pub stepper: Stepper<'a>,
    pub time: u64,
    pub state: Family,
    spare: Family,
    resolvent: Option<Resolvent>,
    /// Where `state` is an envelope, the cyclic class that is occupied at multiples of the period.
    phase: Option<u64>,
    /// For each checkpoint, the sum of the blocks, and whether it is smoothed.
    totals: Vec<(Vec<f64>, bool)>,
    /// The number of checkpoints passed.
    passed: usize,
    /// The work outside the solvers, in passes of the recursion.
    pub passes: u64,
}

impl<'a> Run<'a> {
    pub fn new(
        predictor: &'a Predictor<'a>,
        request: Request<'a>,
        layout: Layout,
        plan: Plan,
    ) -> Self {
        let recursion = &predictor.recursion;
        Self {
            predictor,
            request,
            plan,
            stepper: recursion.stepper(layout),
            time: 0,
            state: recursion.start(layout, request.split),
            spare: recursion.zeros(layout),
            resolvent: None,
            phase: None,
            totals: vec![(vec![0.0; layout.block()], false); request.times.len()],
            passed: 0,
            passes: 0,
        }
    }

    /// The errors at every checkpoint, and the work that they took.
    pub fn finish(mut self) -> Result<(Vec<Point>, f64), Error> {
        self.step_to(self.plan.warm_up)?;
        if !self.is_done() {
            match self.predictor.rhythm().period {
                1 => self.leap()?,
                period => self.leap_by_phase(period)?,
            }
        }
        let Stepper {
            recursion, layout, ..
        } = self.stepper;
        let point = |((total, smoothed), &steps): (&(Vec<f64>, bool), &u64)| Point {
            smoothed: *smoothed,
            ..recursion.point(layout, total, steps)
        };
        let points = self
            .totals
            .iter()
            .zip(self.request.times)
            .map(point)
            .collect();
        Ok((points, self.work()))
    }

    fn leap(&mut self) -> Result<(), Error> {
        if let Some(step) = self.plan.constant {
            self.leap_by_krylov(step)?;
        }
        self.leap_by_multistep()
    }

    /// On a periodic chain, the moments that start in one cyclic class go round the classes. Their
    /// envelope, which interpolates each class between its turns, is smooth and obeys the same
    /// recursion.
    fn leap_by_phase(&mut self, period: u64) -> Result<(), Error> {
        let (start, block) = (self.time, self.stepper.layout.block());
        let (whole, centre) = (self.state.clone(), start + REACH * period);
        self.step_to(centre)?;
        let passed = self.passed;
        for phase in 0..period {
            self.phase = Some(phase);
            let mut part = whole.clone();
            for (state, block) in part.chunks_exact_mut(block).enumerate() {
                if !self.is_occupied(state, start) {
                    block.fill(0.0);
                }
            }
            if self.total(&part, start)[self.stepper.layout.start(Part::Law)] > 0.0 {
                self.state = self.envelope(part, start, period);
                (self.time, self.passed) = (centre, passed);
                self.leap()?;
            }
        }
        Ok(())
    }

    /// The envelope at `REACH` periods after `start`.
    fn envelope(&mut self, mut family: Family, start: u64, period: u64) -> Family {
        let mut envelope = Family::zeros(family.len());
        for offset in 0..2 * REACH * period {
            let turn_at =
                |turn: u64| (offset % period + turn * period) as f64 - (REACH * period) as f64;
            let weights = lagrange_weights(&(0..2 * REACH).map(turn_at).collect::<Vec<_>>());
            envelope.add(weights[(offset / period) as usize], &family);
            self.stepper.apply(
                self.request.schedule.step(start + offset + 1),
                &family,
                &mut self.spare,
            );
            std::mem::swap(&mut family, &mut self.spare);
            self.passes += 1;
        }
        envelope
    }

    fn is_occupied(&self, state: usize, time: u64) -> bool {
        self.phase.is_none_or(|phase| {
            let rhythm = self.predictor.rhythm();
            rhythm.classes[state] == Some((phase + time) % rhythm.period)
        })
    }

    /// The sum of the blocks that are occupied at this time.
    pub fn total(&self, family: &[f64], time: u64) -> Vec<f64> {
        self.stepper
            .layout
            .total(family, |state| self.is_occupied(state, time))
    }

    /// The checkpoints still to come.
    pub fn pending(&self) -> &'a [u64] {
        &self.request.times[self.passed..]
    }

    pub fn is_done(&self) -> bool {
        self.pending().is_empty()
    }

    /// Gives the next checkpoint its total.
    pub fn record(&mut self, total: &[f64], smoothed: bool) {
        let (sum, flag) = &mut self.totals[self.passed];
        Row::Dense(total).add_to(1.0, sum);
        *flag |= smoothed;
        self.passed += 1;
    }

    /// Takes single steps until `end`, the last checkpoint or an overflow.
    pub fn step_to(&mut self, end: u64) -> Result<(), Error> {
        while let Some(&next) = self.pending().first() {
            if next == self.time {
                self.record(&self.total(&self.state, next), false);
                continue;
            }
            if self.time >= end {
                break;
            }
            self.time += 1;
            self.passes += 1;
            self.stepper.apply(
                self.request.schedule.step(self.time),
                &self.state,
                &mut self.spare,
            );
            std::mem::swap(&mut self.state, &mut self.spare);
            if self.time.is_multiple_of(BATCH) {
                self.tidy();
                self.account()?;
            }
        }
        Ok(())
    }

    fn tidy(&mut self) {
        let layout = self.stepper.layout;
        layout.symmetrise(&mut self.state);
        // Subnormal numbers are slow, and rounding can keep them alive for ever.
        self.state
            .iter_mut()
            .for_each(|entry| *entry = if entry.abs() < 1e-300 { 0.0 } else { *entry });
        let overflows = |block: &[f64]| !layout.trace(block, Part::Second).is_finite();
        if self.state.chunks_exact(layout.block()).any(overflows) {
            let overflow = vec![f64::NAN; layout.block()];
            while !self.is_done() {
                self.record(&overflow, false);
            }
        }
    }

    /// The solution of the equation, or `None` if the solver does not converge.
    pub fn solve(&mut self, equation: Equation, rhs: &Family) -> Result<Option<Family>, Error> {
        let before = self.work();
        self.passes += HANDLING;
        let resolvent = match &mut self.resolvent {
            Some(resolvent) => resolvent,
            unset => unset.insert(Resolvent::new(&self.stepper, equation.step)?),
        };
        let solution = match resolvent.solve(&mut self.stepper, equation, rhs) {
            Err(Error::Linalg(_)) => None,
            outcome => Some(outcome?),
        };
        let measured = self.work() - before;
        // Sizes alone cannot tell how quickly the solver converges.
        let price = &mut self.plan.prices.solve;
        *price = 0.5 * (*price + measured);
        self.account()?;
        Ok(solution)
    }

    fn work(&self) -> f64 {
        self.passes as f64 * self.plan.prices.pass
            + self.resolvent.as_ref().map_or(0.0, Resolvent::spent)
    }

    fn account(&self) -> Result<(), Error> {
        let work = self.work();
        if let Some(progress) = self.request.progress {
            progress((work / self.plan.effort.work).min(0.99));
        }
        if work > OVERRUN * self.request.budget {
            return Err(Error::TooCostly {
                work,
                bytes: self.plan.effort.bytes,
            });
        }
        Ok(())
    }
}
