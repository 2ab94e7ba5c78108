use anyhow::{Context, Result};
use surestep::problem::Problem;
use surestep_answer::number::short;
use surestep_linalg::{Cholesky, difference, norm, symmetric_eigenvalues, symmetric_part};
use surestep_report::plot::Axis;
use surestep_sa::Lsa;
use surestep_td::{Function, Reward, Td};

use super::Claim;
use super::error_rate::{SQUARE_ROOT, constant_errors, error_figure};
use crate::reproduce::figure::Figure;
use crate::reproduce::findings::Findings;
use crate::reproduce::findings::Requirement::{AtLeast, Near};
use crate::reproduce::measure::{Effort, Norms, geometric, slope};
use crate::reproduce::problems::{autoregression, true_limit};

pub const CLAIM: Claim = Claim {
    name: "td",
    title: "TD learning",
    statement: "Truncated TD(λ) meets A2 by Lemma 35, and has the rate of (24) on an unbounded state. Its θ* approaches that of TD(λ) as (λγ)^τ.",
    method: "The state is the Gaussian chain, with γ = 0.9, the reward x + x², and the features abs(x)^0.4 and\n\
        sign(x)·abs(x)^0.4: all unbounded. Lemma 35 bounds xᵀAx/xᵀE[ψψᵀ]x from below by (1 − γ)·(1 − (λγ)^τ)/(1 − λγ).\n\
        Its control is Baird's example, which is off-policy. The error is simulated at λ = 0.5 and τ = 4. With a constant\n\
        among the features, θ* would approach its limit faster still.",
    run,
};

const DISCOUNT: f64 = 0.9;

fn run(effort: &Effort, findings: &mut Findings) -> Result<()> {
    coercivity(findings)?;
    error_rate(effort, findings)?;
    truncation(findings)
}

fn problem(lambda: f64, length: Option<usize>) -> Result<Lsa> {
    let features = [false, true].map(|signed| Function::Power {
        coordinate: 0,
        exponent: 0.4,
        signed,
    });
    let monomial = |power| Function::Monomial {
        powers: vec![power],
    };
    let reward = Reward {
        terms: vec![(1.0, monomial(1)), (1.0, monomial(2))],
    };
    let td = Td::new(DISCOUNT)?.with_trace(lambda, length)?;
    let problem = td.on_gaussian(&autoregression()?, features.into(), &reward, None)?;
    Ok(problem.lsa)
}

/// The least value of `xᵀAx/xᵀE[ψψᵀ]x` on the span of the features.
fn least_ratio(lsa: &Lsa) -> Result<f64> {
    let loss = lsa
        .prediction_loss()
        .context("the problem has no value error")?;
    let second_moment = lsa.span().project_matrix(loss.curvature_matrix().as_ref());
    let whitened =
        Cholesky::new(second_moment.as_ref())?.whiten(symmetric_part(lsa.span_mean()?).as_ref());
    Ok(symmetric_eigenvalues(whitened.as_ref())?[0])
}

fn coercivity(findings: &mut Findings) -> Result<()> {
    for (lambda, length) in [(0.0, 1), (0.5, 4), (0.9, 2), (0.9, 16)] {
        let decay: f64 = lambda * DISCOUNT;
        let bound = (1.0 - DISCOUNT) * (1.0 - decay.powi(length as i32)) / (1.0 - decay);
        let what = format!("least ratio of Lemma 35, λ = {lambda}, τ = {length}");
        findings.claim(
            what,
            AtLeast(bound),
            least_ratio(&problem(lambda, Some(length))?)?,
        );
    }
    findings.control(
        "least ratio off policy, baird",
        AtLeast(0.0),
        least_ratio(Problem::example("baird")?.lsa()?)?,
    );
    Ok(())
}

fn error_rate(effort: &Effort, findings: &mut Findings) -> Result<()> {
    let lsa = problem(0.5, Some(4))?;
    let steps = geometric(0.016, 0.5, 5);
    let errors = constant_errors(effort, &lsa, &steps, 50_000, 4000)?;
    let mut figure = error_figure("td-error", "TD's error on an unbounded state");
    let [second, fourth] = [2.0, 4.0].map(|p| Norms::new(&steps, &errors, p));
    for (p, norms) in [(2, &second), (4, &fourth)] {
        let what = format!("exponent of the error in α, p = {p}");
        findings.claim(what, SQUARE_ROOT, norms.exponent());
    }
    findings.control("the exponent 1, p = 2", Near(1.0, 0.05), second.exponent());
    figure.curve("truncated TD(λ)", second.points());
    figure.guide("slope 1/2", 0.5, 1.2);
    findings.figures.push(figure);
    findings.used_steps(
        "Gaussian TD",
        format!("{} to {}", short(steps[4]), short(steps[0])),
        &true_limit(&lsa, effort.seed)?,
    );
    Ok(())
}

fn truncation(findings: &mut Findings) -> Result<()> {
    let title = "The price of truncating the trace";
    let mut figure = Figure::new(
        "td-truncation",
        title,
        Axis::linear("trace length τ"),
        Axis::log("‖θ*(τ) − θ*(∞)‖"),
    );
    let lengths: Vec<f64> = (1..=12).map(|k| f64::from(2 * k)).collect();
    for lambda in [0.6, 0.9] {
        let full = problem(lambda, None)?;
        let decay = lambda * DISCOUNT;
        let mut gaps = Vec::new();
        for &length in &lengths {
            let cut = problem(lambda, Some(length as usize))?;
            gaps.push(norm(&difference(cut.theta_star()?, full.theta_star()?)));
        }
        let logs: Vec<f64> = gaps.iter().map(|gap| gap.ln()).collect();
        let ratio = slope(&lengths[6..], &logs[6..]).exp();
        findings.claim(
            format!("ratio of the gap in θ* per unit of τ, λ = {lambda}"),
            Near(decay, 0.02),
            ratio,
        );
        findings.control(
            format!("the ratio λ in place of λγ, λ = {lambda}"),
            Near(lambda, 0.02),
            ratio,
        );
        let points = std::iter::zip(&lengths, gaps).map(|(&length, gap)| (length, gap.into()));
        figure.curve(format!("λ = {lambda}"), points.collect());
        figure.guide(format!("(λγ)^τ, λγ = {}", short(decay)), decay.ln(), 2.0);
    }
    findings.figures.push(figure);
    Ok(())
}
