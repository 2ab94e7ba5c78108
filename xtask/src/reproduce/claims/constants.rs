use anyhow::{Result, ensure};
use surestep::problem::Problem;
use surestep_answer::number::{round_down, significant};
use surestep_bounds::{Analysis, Options, Reading, StepLimit};
use surestep_files::examples;
use surestep_limits::Method;
use surestep_moments::certificate::certify;
use surestep_sa::Lsa;

use super::Claim;
use crate::reproduce::findings::Requirement::AtLeast;
use crate::reproduce::findings::{Findings, measured_limit};
use crate::reproduce::measure::Effort;
use crate::reproduce::problems::true_limit;
use crate::table::Table;

pub const CLAIM: Claim = Claim {
    name: "constants",
    title: "The constants",
    statement: "Every step below α_∞,p is safe.",
    method: "So α_∞,2 must lie below the true mean-square limit, and it does, by the powers of ten shown. The certified step\n\
        carries a guarantee of the same kind as (8), and must reach 99% of the true limit. The control asks for a\n\
        certificate 1% past the limit. For `sunspots` the limits are those of the fitted model. Where the true limit has\n\
        no known lower end, the example is listed and not judged.",
    run,
};

/// A periodic chain, a mean that is not Hurwitz, an `Ā` that grows too fast, and a channel for which
/// no drift function is known.
const OUTSIDE_THE_PAPER: [&str; 4] = [
    "random-walk-19",
    "baird",
    "gaussian-lms",
    "haykin-equaliser",
];

fn run(effort: &Effort, findings: &mut Findings) -> Result<()> {
    let mut table =
        Table::new("example | α_∞,2, corrected | α_∞,2, printed | certified step | true limit");
    for name in examples::all().iter().map(|example| example.name) {
        let problem = Problem::example(name)?;
        // The true limit of hundreds of taps or tiles is out of reach.
        if problem.dimension() > 200 {
            continue;
        }
        let lsa = problem.lsa()?.clone();
        let limit = true_limit(&lsa, effort.seed)?;
        let corrected = step_limit(&lsa, Reading::Corrected)?;
        let printed = step_limit(&lsa, Reading::Printed)?;
        ensure!(
            corrected.is_ok() != OUTSIDE_THE_PAPER.contains(&name),
            "{name} has the wrong verdict: {corrected:?}"
        );
        if let Ok(paper) = corrected
            && limit.lower.step > 0.0
        {
            let decades = paper.decades_below(limit.lower.step).ln() / std::f64::consts::LN_10;
            findings.claim(
                format!("log₁₀ log₁₀(true limit/α_∞,2), {name}"),
                AtLeast(0.0),
                decades,
            );
        }
        let certified = limit.certificate.map(|certificate| certificate.step());
        if limit.value() > 0.0 && limit.method() != Method::Estimate {
            let step = certified.unwrap_or(0.0);
            findings.claim(
                format!("certified share of the true limit, {name}"),
                AtLeast(0.99),
                step / limit.value(),
            );
        }
        let shown = |limit: Result<StepLimit, String>| {
            limit.map_or_else(|reason| reason, |limit| limit.to_string())
        };
        let certified = certified.map_or("none".to_owned(), |step| {
            significant(round_down(step, 4), 4)
        });
        let [corrected, printed] = [corrected, printed].map(shown);
        let limit = measured_limit(&limit);
        table.push(format!(
            "`{name}` | {corrected} | {printed} | {certified} | {limit}"
        ));
    }
    let lsa = Problem::example("two-state")?.lsa()?.clone();
    let limit = true_limit(&lsa, effort.seed)?.value();
    let past =
        certify(&lsa.edge_model(2)?, 1.01 * limit).map_or(0.0, |certificate| certificate.step());
    findings.control(
        "certified share when 101% is asked for, two-state",
        AtLeast(0.99),
        past / limit,
    );
    findings.tables.push(table);
    Ok(())
}

/// `α_∞,2`, or the assumption that fails.
fn step_limit(lsa: &Lsa, reading: Reading) -> Result<Result<StepLimit, String>> {
    let analysis = Analysis::new(
        lsa,
        &Options {
            reading,
            ..Options::default()
        },
    )?;
    let failed = analysis
        .assumptions
        .iter()
        .find(|assumption| assumption.holds == Some(false));
    let reason = failed.map_or("none".to_owned(), |assumption| {
        format!("{} fails", assumption.name)
    });
    Ok(analysis
        .stability
        .map(|stability| stability.step_limit())
        .ok_or(reason))
}
