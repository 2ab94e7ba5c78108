//! The part `bounds` of an answer: the paper's assumptions and constants.

mod stacked;
mod verdict;

use surestep_answer::{Answer, Assumption, Bounds, Constant, Reason, Stage};
use surestep_bounds::{Analysis, Reading};

use crate::context::Context;
use crate::error::Error;

/// Which of the paper's constants to compute.
#[derive(Clone, Copy, Debug)]
pub struct BoundsOptions {
    /// The moment `p`.
    pub moment: f64,
    /// The corrected formulas, or the printed ones.
    pub reading: Reading,
    /// Whether to search the free parameters for the largest `α_∞,p`.
    pub optimise: bool,
}

impl Default for BoundsOptions {
    fn default() -> Self {
        Self {
            moment: 2.0,
            reading: Reading::Corrected,
            optimise: true,
        }
    }
}

/// Checks the assumptions and computes the constants. An assumption that fails is a result.
pub fn add_bounds(
    context: &Context<'_>,
    answer: &mut Answer,
    options: BoundsOptions,
) -> Result<(), Error> {
    context.monitor.begin(Stage::Constants)?;
    let name = match options.reading {
        Reading::Printed => "printed",
        Reading::Corrected => "corrected",
    };
    let request = surestep_bounds::Options {
        moment: options.moment,
        reading: options.reading,
        schedule: context.schedules().first().cloned(),
        optimise: options.optimise,
    };
    let lsa = context.required_lsa()?;
    let model = lsa.stacked().and_then(|_| context.model().ok());
    let stacked = model.and_then(stacked::as_lsa).transpose()?;
    let mut analysis = Analysis::new(stacked.as_ref().unwrap_or(lsa), &request)?;
    if stacked.is_some() {
        analysis.notes.push(stacked::NOTE.to_owned());
    }
    let assumptions = analysis.assumptions.iter().map(|found| Assumption {
        name: found.name,
        holds: found.holds,
        detail: found.detail.clone(),
    });
    answer.bounds = Some(Bounds {
        reading: name.into(),
        moment: options.moment,
        proved: analysis.is_proved(),
        binding_term: analysis
            .stability
            .as_ref()
            .map(|stability| stability.binding + 1),
        assumptions: assumptions.collect(),
        constants: analysis.table().rows().iter().map(Constant::from).collect(),
        verdict: verdict::paragraphs(&analysis, options.moment, answer).join("\n"),
    });
    answer.explain(
        &["bounds.binding_term", "holds", "ln", "ln_ln"],
        Reason::Undecided,
    );
    Ok(())
}
