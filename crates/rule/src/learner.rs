//! A rule on a user's own stream of data.

use crate::error::check_range;
use crate::{Error, Family, Input, Line, Machine, Program, Rule, Setting, normaliser};

/// The data of one step.
#[derive(Clone, Copy, Debug)]
pub struct Sample<'a> {
    features: &'a [f64],
    next: Option<&'a [f64]>,
    reward: [f64; 2],
    ratio: f64,
    is_truncated: bool,
}

impl<'a> Sample<'a> {
    /// A transition on policy. Without `next` features it ends the episode.
    pub fn transition(features: &'a [f64], reward: f64, next: Option<&'a [f64]>) -> Self {
        Self {
            features,
            next,
            reward: [reward, 0.0],
            ratio: 1.0,
            is_truncated: false,
        }
    }

    /// A filter's input window, with the output that is desired for it.
    pub fn window(input: &'a [f64], desired: f64) -> Self {
        Self::transition(input, desired, None)
    }

    /// [`window`](Self::window) for complex samples, each given as its real and its imaginary part.
    pub fn complex_window(input: &'a [[f64; 2]], desired: [f64; 2]) -> Self {
        Self {
            reward: desired,
            ..Self::window(input.as_flattened(), 0.0)
        }
    }

    /// Gives a transition this importance ratio.
    #[must_use]
    pub fn with_ratio(self, ratio: f64) -> Self {
        Self { ratio, ..self }
    }

    /// Cuts the episode after this transition, whose next features still count.
    #[must_use]
    pub fn truncated(self) -> Self {
        Self {
            is_truncated: true,
            ..self
        }
    }
}

/// Runs a rule one step at a time.
#[derive(Clone, Debug)]
pub struct Learner {
    program: Program,
    machine: Machine<1>,
}

impl Learner {
    /// Starts with every weight at zero.
    pub fn new(rule: &Rule, setting: &Setting) -> Result<Self, Error> {
        let program = rule.compile(setting)?;
        Ok(Self {
            machine: Machine::new(&program),
            program,
        })
    }

    /// Replaces the weights.
    pub fn with_theta(mut self, theta: &[f64]) -> Result<Self, Error> {
        self.check_vector("theta", theta)?;
        self.machine.write(Line::THETA, theta);
        Ok(self)
    }

    /// Takes one step of size `alpha`. A sample that is refused changes nothing.
    pub fn learn(&mut self, sample: Sample<'_>, alpha: f64) -> Result<(), Error> {
        let setting = *self.program.setting();
        self.check_vector("the features", sample.features)?;
        if let Some(next) = sample.next {
            self.check_vector("the next features", next)?;
        }
        for part in sample.reward {
            check_range("the reward or desired output", part, "finite", true)?;
        }
        check_range("the step", alpha, "zero or more", alpha >= 0.0)?;
        let ratio = sample.ratio;
        let name = "the importance ratio";
        check_range(name, ratio, "zero or more", ratio >= 0.0)?;
        if setting.on_policy || setting.family == Family::Filter {
            check_range(name, ratio, "1 in this setting", ratio == 1.0)?;
        }
        let rho = match (setting.family, setting.epsilon) {
            (Family::Filter, Some(epsilon)) => {
                normaliser(epsilon, sample.features.iter().map(|x| x * x).sum())
            }
            _ => ratio,
        };
        self.machine.write(Input::Features, sample.features);
        match sample.next {
            Some(next) => self.machine.write(Input::Next, next),
            None => self.machine.line_mut(Input::Next, 0).fill([0.0]),
        }
        let continues = sample.next.is_some() && !sample.is_truncated;
        self.machine
            .take_step(sample.reward, rho, alpha, continues.into());
        Ok(())
    }

    /// The weights.
    pub fn theta(&self) -> &[f64] {
        self.machine.line(Line::THETA, 0).as_flattened()
    }

    /// The real and the imaginary part of a filter's output error in the last step.
    pub fn error(&self) -> [f64; 2] {
        self.machine.error().map(|[part]| part)
    }

    /// The steps so far.
    pub fn steps(&self) -> u64 {
        self.machine.steps()
    }

    fn check_vector(&self, name: &'static str, values: &[f64]) -> Result<(), Error> {
        let expected = self.program.dimension();
        if values.len() != expected {
            return Err(Error::WrongLength {
                name,
                expected,
                found: values.len(),
            });
        }
        values
            .iter()
            .try_for_each(|&value| check_range(name, value, "finite", true))
    }
}
