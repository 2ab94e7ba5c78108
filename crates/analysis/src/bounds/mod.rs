//! The paper's assumptions and constants for a problem.

mod verdict;

use surestep_answer::{Assumption, Bounds, Constant};
use surestep_bounds::{Analysis, Error, Reading};
use surestep_sa::{Lsa, Schedule};

/// What to compute, and the sharp answers to show beside the paper's.
#[derive(Clone, Debug)]
pub struct Options<'a> {
    /// The moment `p`.
    pub moment: f64,
    /// Whether to use the formulas as printed.
    pub printed: bool,
    /// Whether to search the free parameters for the largest `α_∞,p`.
    pub optimise: bool,
    /// The steps that A4 and A5 are checked on.
    pub schedule: Option<Schedule>,
    /// The true mean-square critical step, where it is known.
    pub critical_step: Option<f64>,
    /// How that is known: `proved`, `exact` or `estimate`.
    pub critical_method: &'a str,
    /// The certified step, with its rate and constant.
    pub certificate: Option<(f64, f64, f64)>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            moment: 2.0,
            printed: false,
            optimise: true,
            schedule: None,
            critical_step: None,
            critical_method: "exact",
            certificate: None,
        }
    }
}

/// Checks the assumptions and computes the constants. An assumption that fails is a result.
///
/// # Errors
/// The moment is below 1.
pub fn compute(lsa: &Lsa, options: &Options<'_>) -> Result<Bounds, Error> {
    let (reading, name) = match options.printed {
        true => (Reading::Printed, "printed"),
        false => (Reading::Corrected, "corrected"),
    };
    let request = surestep_bounds::Options {
        moment: options.moment,
        reading,
        schedule: options.schedule.clone(),
        optimise: options.optimise,
    };
    let analysis = Analysis::new(lsa, &request)?;
    let assumptions = analysis.assumptions.iter().map(|found| Assumption {
        name: found.name.into(),
        holds: found.holds,
        detail: found.detail.clone(),
    });
    Ok(Bounds {
        reading: name.into(),
        moment: options.moment,
        proved: analysis.is_proved(),
        binding_term: analysis
            .stability
            .as_ref()
            .map(|stability| stability.binding + 1),
        assumptions: assumptions.collect(),
        constants: analysis.table().rows().iter().map(Constant::from).collect(),
        verdict: verdict::paragraphs(&analysis, options).join("\n"),
    })
}
