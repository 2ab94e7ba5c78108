use anyhow::Result;
use surestep_sa::{Lsa, QuadraticLoss, Schedule, Source};
use surestep_sim::Simulation;

use crate::data::random_vector;

/// What a case records beside its squared errors.
#[derive(Clone, Debug)]
enum Measured {
    Nothing,
    Loss(QuadraticLoss),
    /// The loss of a solved problem, from its `θ*` and within its span.
    Solved(Box<Lsa>),
    Output,
    ExcessOutput,
}

/// A short simulation, which owns its problem.
#[derive(Clone, Debug)]
pub struct Case {
    /// What it is a case of.
    pub name: String,
    source: Source,
    start: Vec<f64>,
    origin: Vec<f64>,
    measured: Measured,
    schedules: Vec<Schedule>,
    steps: u64,
    /// Whether the steps vary, and peaks and a tail's average are recorded.
    is_rich: bool,
    in_episodes: bool,
}

impl Case {
    /// Runs under two constant steps, from a random start and with a random origin.
    pub fn new(name: impl Into<String>, source: impl Into<Source>) -> Result<Self> {
        let source = source.into();
        Ok(Self {
            name: name.into(),
            start: random_vector(1, source.dimension()),
            origin: random_vector(2, source.dimension()),
            source,
            measured: Measured::Nothing,
            schedules: vec![Schedule::constant(0.02)?, Schedule::constant(0.005)?],
            steps: 151,
            is_rich: false,
            in_episodes: false,
        })
    }

    /// Runs of a solved problem.
    pub fn solved(name: &str, lsa: Lsa) -> Result<Self> {
        let case = Self::new(name, lsa.source().clone())?;
        Ok(case.measuring(Measured::Solved(Box::new(lsa))))
    }

    fn measuring(self, measured: Measured) -> Self {
        Self { measured, ..self }
    }

    /// Records this loss.
    pub fn loss(self, loss: QuadraticLoss) -> Self {
        self.measuring(Measured::Loss(loss))
    }

    /// Records a filter's output error.
    pub fn output(self) -> Self {
        self.measuring(Measured::Output)
    }

    /// Records a filter's output error less the origin's.
    pub fn excess_output(self) -> Self {
        self.measuring(Measured::ExcessOutput)
    }

    /// Takes this many steps.
    pub fn steps(self, steps: u64) -> Self {
        Self { steps, ..self }
    }

    /// Takes this many episodes.
    pub fn episodes(self, steps: u64) -> Self {
        Self {
            steps,
            in_episodes: true,
            ..self
        }
    }

    /// Adds a run under this constant step.
    pub fn with_step(mut self, step: f64) -> Result<Self> {
        self.schedules.push(Schedule::constant(step)?);
        Ok(self)
    }

    /// Takes a schedule of each shape, looks for peaks, and averages only the later steps.
    pub fn rich(mut self) -> Result<Self> {
        self.schedules[1] = Schedule::polynomial(0.1, 9.5, 0.7)?;
        self.schedules
            .push(Schedule::listed(vec![0.03, 0.001, 0.02, 0.01])?);
        self.is_rich = true;
        Ok(self)
    }

    /// The simulation, with checkpoints at the start and after odd and even numbers of steps.
    pub fn simulation(&self) -> Simulation<'_> {
        let schedules = self.schedules.clone();
        let unsolved = Simulation::from_source(&self.source, schedules.clone(), self.steps);
        let unsolved = unsolved.origin(&self.origin);
        let mut simulation = match &self.measured {
            Measured::Nothing => unsolved,
            Measured::Loss(loss) => unsolved.loss(loss),
            Measured::Solved(lsa) => Simulation::new(lsa, schedules, self.steps),
            Measured::Output => unsolved.output_error(),
            Measured::ExcessOutput => unsolved.excess_output_error(),
        };
        if self.is_rich {
            simulation = simulation.peaks().average_from(self.steps / 3);
        }
        if self.in_episodes {
            simulation = simulation.in_episodes();
        }
        let checkpoints = vec![0, 1, 6, self.steps / 2, self.steps - 2];
        simulation
            .start(&self.start)
            .seed(11)
            .checkpoints(checkpoints)
    }
}
