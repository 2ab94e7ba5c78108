use anyhow::Result;
use surestep_answer::number::short;
use surestep_particles as particles;
use surestep_report::plot::Axis;
use surestep_sa::{Lsa, Schedule, matrix_product};

use super::Claim;
use crate::reproduce::figure::Figure;
use crate::reproduce::findings::{Findings, Requirement::AtLeast};
use crate::reproduce::measure::{Effort, Norms};
use crate::reproduce::problems::{self, contraction_rate, true_limit};

pub const CLAIM: Claim = Claim {
    name: "theorem-2",
    title: "Theorem 2",
    statement: "E^(1/p)‖Γ‖^p decays at least at the rate a/4 in Σα, from any start.",
    method: "The rate is fitted to the later half of each curve, as the start enters (8) only through its\n\
        constant. A plain average can miss the rare paths that carry a high moment, so interacting particles\n\
        measure the long-run rate at p = 8 too. The control takes a step past the mean-square limit.",
    run,
};

const STEP: f64 = 0.005;
const POINTS: u64 = 10;
const REPLICAS: usize = 10_000;

fn run(effort: &Effort, findings: &mut Findings) -> Result<()> {
    let axes = |name, title| {
        Figure::new(
            name,
            title,
            Axis::linear("α₁ + … + αₙ"),
            Axis::log("E^(1/p) ‖Γ₁:ₙ‖^p"),
        )
    };
    let finite = axes("theorem-2-finite", "The product Γ on the finite chain");
    let gaussian = axes("theorem-2-gaussian", "The product Γ on the Gaussian chain");
    let problems = [
        ("finite", finite, vec![("", problems::finite()?)]),
        (
            "Gaussian",
            gaussian,
            vec![
                (" from x = 0", problems::gaussian(0.0)?),
                (" from x = 1000", problems::gaussian(1e3)?),
            ],
        ),
    ];
    let schedules = [
        ("constant", Schedule::constant(STEP)?, 800),
        ("decreasing", Schedule::polynomial(0.1, 100.0, 0.5)?, 800),
    ];
    for (problem, mut figure, starts) in problems {
        let near = &starts[0].1;
        let quarter = contraction_rate(near)? / 4.0;
        for (start, lsa) in &starts {
            for (kind, schedule, steps) in &schedules {
                let (sums, samples) = product_norms(effort, lsa, schedule, *steps)?;
                for p in [2.0, 4.0, 8.0] {
                    let norms = Norms::new(&sums, &samples, p);
                    let what = format!("rate, {problem}{start}, {kind} steps, p = {p}");
                    findings.claim(what, AtLeast(quarter), norms.decay_rate(sums.len() / 2));
                    if p != 4.0 && (starts.len() == 1 || *kind == "constant") {
                        figure.curve(format!("{kind} steps{start}, p = {p}"), norms.points());
                    }
                }
            }
        }
        figure.guide("rate a/4", -quarter, 1.5);
        findings.figures.push(figure);

        let limit = true_limit(near, effort.seed)?;
        let too_large = 1.25 * limit.upper_step();
        let rate = |step: f64, p: f64| -> Result<_> {
            let particles = particles::Settings {
                particles: 256,
                steps: 4000,
                runs: 8 * effort.multiple,
                seed: effort.seed,
            };
            let growth = particles::growth_rate(near, step, p, &particles)?;
            let scale = -1.0 / (p * step);
            Ok(surestep_sa::Estimate {
                value: scale * growth.value,
                lower: scale * growth.upper,
                upper: scale * growth.lower,
            })
        };
        findings.claim(
            format!("rate by particles, {problem}, p = 8"),
            AtLeast(quarter),
            rate(STEP, 8.0)?,
        );
        let what = format!(
            "rate by particles, {problem}, p = 2, step {}",
            short(too_large)
        );
        findings.control(what, AtLeast(quarter), rate(too_large, 2.0)?);
        findings.used_steps(problem, format!("{STEP}, and 0.1/√(n + 100)"), &limit);
    }
    Ok(())
}

/// `Σα` at even checkpoints, and `‖Γ‖` there on each replica.
fn product_norms(
    effort: &Effort,
    lsa: &Lsa,
    schedule: &Schedule,
    steps: u64,
) -> Result<(Vec<f64>, Vec<Vec<f64>>)> {
    let ends: Vec<u64> = (1..=POINTS).map(|k| k * steps / POINTS).collect();
    let samples = effort.replicate(REPLICAS, |rng| {
        Ok(matrix_product(lsa, schedule, 0, &ends, rng)?
            .iter()
            .map(|product| product.ln_norm().exp())
            .collect())
    })?;
    Ok((
        ends.iter().map(|&end| schedule.sum(0, end)).collect(),
        samples,
    ))
}
