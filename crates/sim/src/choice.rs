//! Which kernel runs a simulation.

use surestep_kernels::{Choice as Tuned, Job, Plan, StepKernel};

use crate::rule::RuleOnData;

/// A kernel, with the data that it is to run.
#[derive(Clone, Debug)]
pub(crate) enum Choice<'a> {
    Tuned(Tuned<'a>),
    Rule(Box<RuleOnData<'a>>),
}

impl<'a> Choice<'a> {
    /// The cheapest for vectors of this width, and its nanoseconds for a step of one replica.
    pub(crate) fn fastest(plan: &Plan<'a>, width: usize) -> (Self, f64) {
        let tuned = || {
            let (choice, nanoseconds) = Tuned::fastest(plan, width);
            (Self::Tuned(choice), nanoseconds)
        };
        match RuleOnData::new(plan, width) {
            Some((own, nanoseconds)) if plan.source.rule().is_some() || nanoseconds < tuned().1 => {
                (Self::Rule(Box::new(own)), nanoseconds)
            }
            _ => tuned(),
        }
    }

    pub(crate) fn build(&'a self, job: &'a Job<'a>) -> Box<dyn StepKernel + 'a> {
        match self {
            Self::Tuned(choice) => choice.build(job),
            Self::Rule(plan) => plan.kernel(job),
        }
    }
}
