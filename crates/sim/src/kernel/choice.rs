//! Which kernel runs a simulation.

use surestep_kernels::{Choice as Tuned, Job, StepKernel};
use surestep_sa::rule::RuleSource;

use super::{episodes, rule};
use crate::simulation::Simulation;

/// A kernel, with the data that it is to run.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Choice<'a> {
    Tuned(Tuned<'a>),
    Rule(&'a RuleSource),
    Episodes,
}

impl<'a> Choice<'a> {
    /// The cheapest for vectors of this width, and its nanoseconds for a step of one replica.
    pub(crate) fn fastest(simulation: &'a Simulation<'_>, width: usize) -> (Self, f64) {
        let plan = simulation.plan();
        let schedules = plan.schedules.len();
        if simulation.in_episodes {
            return (
                Self::Episodes,
                episodes::nanoseconds(plan.source, schedules),
            );
        }
        if let Some(source) = plan.source.rule() {
            return (Self::Rule(source), rule::nanoseconds(source, schedules));
        }
        let (choice, nanoseconds) = Tuned::fastest(&plan, width);
        (Self::Tuned(choice), nanoseconds)
    }

    pub(crate) fn build(self, job: &'a Job<'a>) -> Box<dyn StepKernel + 'a> {
        match self {
            Self::Tuned(choice) => choice.build(job),
            Self::Rule(source) => Box::new(rule::RuleKernel { job, source }),
            Self::Episodes => Box::new(episodes::Episodes(job)),
        }
    }
}
