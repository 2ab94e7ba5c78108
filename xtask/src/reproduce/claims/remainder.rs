use anyhow::{Context, Result};
use surestep_answer::number::short;
use surestep_report::plot::Axis;
use surestep_sa::Schedule;
use surestep_sa::conditions::{StepCondition, tail_sum};
use surestep_sa::decomposition::{Term, TermNorms, term_norms};

use super::Claim;
use crate::reproduce::figure::Figure;
use crate::reproduce::findings::{Findings, Requirement::Near};
use crate::reproduce::measure::{Effort, Norms, geometric, slope};
use crate::reproduce::problems::{self, OFFSET, decreasing, true_limit};

pub const CLAIM: Claim = Claim {
    name: "theorem-5",
    title: "Theorem 5",
    statement: "The error splits into a leading term J⁽⁰⁾ of order √α_n and a remainder H⁽⁰⁾ of order α_n, up to a logarithm.",
    method: "Both terms follow their recursions (28) on the finite chain, with p = 2. The decreasing steps meet A5.\n\
        H⁽⁰⁾ falls with the exponent 1 itself: the slope that the right side of (37) has over the same range, with\n\
        its logarithm, is rejected. So the bound holds, and its logarithm is not needed.",
    run,
};

const REPLICAS: usize = 4000;
/// A constant step gives one point a run, where a decreasing one gives many.
const CONSTANT_REPLICAS: usize = 16_000;
const TOLERANCE: f64 = 0.05;
const TERMS: [(&str, Term, f64, &str); 2] = [
    ("J⁽⁰⁾", Term::Leading, 0.5, "1/2"),
    ("H⁽⁰⁾", Term::Remainder, 1.0, "1"),
];

fn run(effort: &Effort, findings: &mut Findings) -> Result<()> {
    let lsa = problems::finite()?;
    let measure = |schedule: &Schedule, ends: &[u64], usual: usize| {
        term_norms(&lsa, schedule, ends, usual * effort.multiple, effort.seed)
    };
    let norms = |xs: &[f64], runs: &[TermNorms], term| {
        Norms::new(
            xs,
            &runs
                .iter()
                .map(|run| run.samples(term).collect())
                .collect::<Vec<_>>(),
            2.0,
        )
    };

    let schedule = decreasing(&lsa, 0.1, 1.0, StepCondition::A5)?;
    let times = geometric(12_800.0, 2f64.powf(0.25), 17);
    let ends: Vec<u64> = times
        .iter()
        .map(|time| (time - OFFSET).round() as u64)
        .collect();
    let runs = measure(&schedule, &ends, REPLICAS)?;
    let y = || Axis::log("E^(1/2) ‖·‖²");
    let mut figure = Figure::new(
        "theorem-5-decreasing",
        "The two terms with αₙ = C/(n + n₀)",
        Axis::log("n + n₀"),
        y(),
    );
    for (name, term, exponent, written) in TERMS {
        let found = norms(&times, &runs, term);
        findings.claim(
            format!("slope of {name} in n + n0"),
            Near(-exponent, TOLERANCE),
            found.exponent(),
        );
        figure.curve(name, found.points());
        figure.guide(format!("slope −{written}"), -exponent, 1.4);
    }
    findings.figures.push(figure);
    let mut log_bounds = Vec::new();
    for &n in &ends {
        let step = schedule.step(n);
        let tail = tail_sum(&schedule, n).context("the squared steps have no finite sum")?;
        log_bounds.push((step * tail * step.recip().ln()).ln() / 2.0);
    }
    let printed = slope(
        &times.iter().map(|time| time.ln()).collect::<Vec<_>>(),
        &log_bounds,
    );
    let remainder = norms(&times, &runs, Term::Remainder).exponent();
    findings.control(
        "H⁽⁰⁾ has the slope of (37), logarithm included",
        Near(printed, TOLERANCE),
        remainder,
    );

    let steps = geometric(0.008, 0.5, 5);
    let mut runs = Vec::new();
    for &step in &steps {
        runs.extend(measure(
            &Schedule::constant(step)?,
            &[(10.0 / step) as u64],
            CONSTANT_REPLICAS,
        )?);
    }
    let mut figure = Figure::new(
        "theorem-5-constant",
        "The two terms with a constant step",
        Axis::log("α"),
        y(),
    );
    for (name, term, exponent, written) in TERMS {
        let found = norms(&steps, &runs, term);
        findings.claim(
            format!("exponent of {name} in a constant α"),
            Near(exponent, TOLERANCE),
            found.exponent(),
        );
        figure.curve(name, found.points());
        figure.guide(format!("slope {written}"), exponent, 1.4);
    }
    findings.figures.push(figure);
    let remainder = norms(&steps, &runs, Term::Remainder).exponent();
    findings.control(
        "H⁽⁰⁾ has the exponent of J⁽⁰⁾",
        Near(0.5, TOLERANCE),
        remainder,
    );
    findings.used_steps(
        "finite",
        format!("80/(n + {OFFSET}), and {} to 0.008", short(steps[4])),
        &true_limit(&lsa, effort.seed)?,
    );
    Ok(())
}
