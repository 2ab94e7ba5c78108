#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod block;
mod filters;
mod in_lanes;
mod pass;
mod passage;
mod rule;

use rayon::prelude::*;
use surestep_sa::check::{check_finite, check_range, check_size};
use surestep_sa::rule::RuleSource;
use surestep_sa::{Error, Schedule};
use surestep_simd::InstructionSet;

pub use self::block::{Block, PADDING};
pub use self::filters::Filters;
use self::in_lanes::BLOCK;
use self::pass::Pass;
pub use self::passage::{Passage, Replayed};
use self::rule::RuleReplay;

/// The most stretches in which the error is recorded.
const MOST_STRETCHES: usize = 4096;

/// A recording and the weights that a filter starts from.
#[derive(Clone, Debug)]
pub struct Replay<'a> {
    passages: Vec<Passage<'a>>,
    theta0: Vec<f64>,
    windows: usize,
    instructions: InstructionSet,
    rule: Option<RuleReplay<'a>>,
}

impl<'a> Replay<'a> {
    /// Plans a pass through all windows of the `passages`, one after another.
    pub fn new(passages: Vec<Passage<'a>>, theta0: Vec<f64>) -> Result<Self, Error> {
        check_finite("an entry of theta0", &theta0)?;
        let windows = passages.iter().map(|passage| passage.desired.len()).sum();
        check_range(
            "the number of windows",
            windows as f64,
            "positive",
            windows > 0,
        )?;
        for passage in &passages {
            check_size("the number of taps", passage.taps().sum(), theta0.len())?;
            check_size(
                "the number of inputs",
                passage.inputs.len(),
                passages[0].inputs.len(),
            )?;
            for (taps, expected) in passage.taps().zip(passages[0].taps()) {
                check_size("the taps of an input", taps, expected.max(1))?;
            }
            let weights = passage.weights.unwrap_or(passage.desired);
            check_size(
                "the number of weights",
                weights.len(),
                passage.desired.len(),
            )?;
        }
        Ok(Self {
            passages,
            theta0,
            windows,
            instructions: InstructionSet::best(),
            rule: None,
        })
    }

    /// Plans a pass of any algorithm through all windows of the recording that its source resamples.
    pub fn of_rule(source: &'a RuleSource, theta0: Vec<f64>) -> Result<Self, Error> {
        check_finite("an entry of theta0", &theta0)?;
        check_size(
            "the length of theta0",
            theta0.len(),
            source.program().dimension(),
        )?;
        let rule = RuleReplay::new(source).ok_or(Error::NoOutput)?;
        Ok(Self {
            passages: Vec::new(),
            theta0,
            windows: rule.windows.len(),
            instructions: InstructionSet::best(),
            rule: Some(rule),
        })
    }

    fn without_learning(&self, rule: &RuleReplay<'_>, weights: &[f64]) -> Replayed {
        let sizes = [self.windows, self.stretch()];
        (rule.pass(self.instructions, weights, sizes, &[], &|| false)).swap_remove(0)
    }

    /// Stops after this many windows, if there are more.
    #[must_use]
    pub fn first(self, windows: usize) -> Self {
        Self {
            windows: windows.clamp(1, self.windows),
            ..self
        }
    }

    /// Runs on these vector instructions, and not on the fastest.
    #[must_use]
    pub fn instruction_set(self, instructions: InstructionSet) -> Self {
        Self {
            instructions,
            ..self
        }
    }

    /// The number of windows that are replayed.
    pub fn windows(&self) -> usize {
        self.windows
    }

    /// The windows in each entry of [`Replayed::energies`].
    pub fn stretch(&self) -> usize {
        self.windows
            .div_ceil(MOST_STRETCHES)
            .next_multiple_of(BLOCK)
    }

    /// The energy of the desired output in each stretch, which is the error of a filter that stays at zero.
    pub fn desired_energies(&self) -> Vec<f64> {
        if let Some(rule) = &self.rule {
            return self
                .without_learning(rule, &vec![0.0; self.theta0.len()])
                .energies;
        }
        let mut energies = vec![0.0; self.windows.div_ceil(self.stretch())];
        let mut done = 0;
        for passage in &self.passages {
            let length = passage.desired.len().min(self.windows - done);
            for block in passage.desired[..length].chunks(BLOCK) {
                energies[done / self.stretch()] +=
                    block.iter().map(|sample| sample * sample).sum::<f64>();
                done += block.len();
            }
        }
        energies
    }

    /// The mean squared output error of a filter that keeps its first weights.
    pub fn error_without_learning(&self) -> f64 {
        if let Some(rule) = &self.rule {
            return self.without_learning(rule, &self.theta0).mean_squared_error;
        }
        let mut total = 0.0;
        let mut left = self.windows;
        for passage in &self.passages {
            let mut errors = passage.desired[..left.min(passage.desired.len())].to_vec();
            let inputs = passage.inputs.iter().zip(passage.taps());
            let delayed =
                inputs.flat_map(|(input, taps)| (0..taps).rev().map(|first| &input[first..]));
            for (samples, weight) in delayed
                .zip(&self.theta0)
                .filter(|(_, weight)| **weight != 0.0)
            {
                errors
                    .iter_mut()
                    .zip(samples)
                    .for_each(|(error, sample)| *error -= weight * sample);
            }
            total += errors.iter().map(|error| error * error).sum::<f64>();
            left -= errors.len();
        }
        total / self.windows as f64
    }

    /// Roughly the seconds of one core that each schedule takes, when eight run together.
    pub fn seconds_per_schedule(&self) -> f64 {
        if let Some(rule) = &self.rule {
            return self.windows as f64 * rule.seconds;
        }
        1e-9 * self.windows as f64 * (1.0 + 0.04 * self.theta0.len() as f64)
    }

    /// Runs every schedule, on rayon's current pool. It stops early once `cancelled` says so, and the
    /// results then mean nothing.
    pub fn run(
        &self,
        schedules: &[Schedule],
        cancelled: &(dyn Fn() -> bool + Sync),
    ) -> Vec<Replayed> {
        if let Some(rule) = &self.rule {
            let sizes = [self.windows, self.stretch()];
            let pass = |own| rule.pass(self.instructions, &self.theta0, sizes, own, cancelled);
            return schedules
                .par_chunks(rule::SCHEDULES)
                .flat_map_iter(pass)
                .collect();
        }
        let taps: Vec<usize> = self.passages[0].taps().collect();
        let pass = |schedules| {
            self.instructions.run(Pass {
                passages: &self.passages,
                taps: &taps,
                theta0: &self.theta0,
                windows: self.windows,
                stretch: self.stretch(),
                schedules,
                cancelled,
            })
        };
        schedules
            .par_chunks(self.instructions.width())
            .flat_map_iter(pass)
            .collect()
    }
}
