use anyhow::Result;
use surestep_answer::number::short;
use surestep_report::plot::Axis;
use surestep_sa::conditions::StepCondition;
use surestep_sa::{Lsa, Schedule};

use super::Claim;
use crate::reproduce::figure::Figure;
use crate::reproduce::findings::{Findings, Requirement};
use crate::reproduce::measure::{Effort, Norms, error_norms, geometric};
use crate::reproduce::problems::{self, OFFSET, decreasing, true_limit};

pub const CLAIM: Claim = Claim {
    name: "theorem-4",
    title: "Theorem 4",
    statement: "Once the start is forgotten, the L_p error scales as √α_n.",
    method: "The exponent is that of the best power law of the error against α_n. The decreasing steps are\n\
        C/(n + n0)^t, and meet A4. The steps are small, as the next order in α bends the line, most\n\
        for p = 4. One control asks for the exponent 1. The other breaks A4 with a small C at t = 1,\n\
        so that the start is forgotten more slowly than the noise falls.",
    run,
};

pub const SQUARE_ROOT: Requirement = Requirement::Near(0.5, 0.05);
const REPLICAS: usize = 4000;

fn run(effort: &Effort, findings: &mut Findings) -> Result<()> {
    let lsa = problems::finite()?;
    let mut figure = error_figure(
        "theorem-4",
        "The error against the step, on the finite chain",
    );
    let steps = geometric(0.003, 0.5, 5);
    let mut runs = vec![(
        "constant steps".to_owned(),
        constant_errors(effort, &lsa, &steps, 70_000, REPLICAS)?,
        steps,
    )];
    let checkpoints: Vec<u64> = geometric(40_000.0, 2f64.powf(0.125), 29)
        .iter()
        .map(|&n| n as u64)
        .collect();
    let decreasing_errors = |schedule: Schedule| -> Result<_> {
        let steps: Vec<f64> = checkpoints.iter().map(|&n| schedule.step(n)).collect();
        let samples = effort.simulate(&lsa, vec![schedule], &checkpoints, REPLICAS)?;
        Ok((
            (0..steps.len())
                .map(|k| error_norms(&samples, 0, k))
                .collect::<Vec<_>>(),
            steps,
        ))
    };
    for power in [0.5, 0.75, 1.0] {
        let (errors, steps) =
            decreasing_errors(decreasing(&lsa, 0.04 * power, power, StepCondition::A4)?)?;
        runs.push((format!("t = {power}"), errors, steps));
    }
    for (label, errors, steps) in &runs {
        for p in [2.0, 4.0] {
            findings.claim(
                format!("exponent, {label}, p = {p}"),
                SQUARE_ROOT,
                Norms::new(steps, errors, p).exponent(),
            );
        }
        figure.curve(label, Norms::new(steps, errors, 2.0).points());
    }
    figure.guide("slope 1/2", 0.5, 1.5);
    let constant = Norms::new(&runs[0].2, &runs[0].1, 2.0);
    findings.control(
        "the exponent 1, constant steps, p = 2",
        Requirement::Near(1.0, 0.05),
        constant.exponent(),
    );
    let (errors, steps) = decreasing_errors(Schedule::polynomial(0.25, OFFSET, 1.0)?)?;
    findings.control(
        "exponent without A4, t = 1, C = 0.25",
        SQUARE_ROOT,
        Norms::new(&steps, &errors, 2.0).exponent(),
    );
    let used = format!(
        "{} to 0.003, and 0.04·t·({OFFSET}/(n + {OFFSET}))^t",
        short(runs[0].2[4])
    );
    findings.used_steps("finite", used, &true_limit(&lsa, effort.seed)?);
    findings.figures.push(figure);
    Ok(())
}

pub fn error_figure(name: &'static str, title: &'static str) -> Figure {
    Figure::new(
        name,
        title,
        Axis::log("αₙ"),
        Axis::log("E^(1/2) ‖θₙ − θ*‖²"),
    )
}

/// The settled errors at each constant step, on shared paths. A replica gives several late ones,
/// side by side, so that they fall in one batch.
pub fn constant_errors(
    effort: &Effort,
    lsa: &Lsa,
    steps: &[f64],
    horizon: u64,
    replicas: usize,
) -> Result<Vec<Vec<f64>>> {
    let schedules = crate::constant_schedules(steps)?;
    let checkpoints: Vec<u64> = (14..=20).map(|k| k * horizon / 20).collect();
    let samples = effort.simulate(lsa, schedules, &checkpoints, replicas)?;
    let pooled = |index: usize| {
        let late: Vec<_> = (0..checkpoints.len())
            .map(|k| error_norms(&samples, index, k))
            .collect();
        (0..late[0].len())
            .flat_map(|replica| late.iter().map(move |errors| errors[replica]))
            .collect()
    };
    Ok((0..steps.len()).map(pooled).collect())
}
