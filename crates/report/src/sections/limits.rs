//! The limits, and how each is known.

use itertools::{Itertools, chain};
use surestep_answer::number::{count, round_down, round_up, short, significant};
use surestep_answer::{Answer, Limit, Limits};

use crate::block::Block;
use crate::words::{at_most, cell, evidence, if_fitted, interval, is_analysis, row};

pub fn table(answer: &Answer) -> Vec<Block> {
    // Single runs can be stable where the mean square is not.
    let informs = |limits: &&Limits| {
        answer.obstacle.is_none() || limits.almost_sure.is_some_and(|limit| limit.value > 0.0)
    };
    let Some(limits) = answer.limits.as_ref().filter(informs) else {
        return Vec::new();
    };
    let line = |label: &str, limit: Option<Limit>, remark: &str| {
        let known_as = evidence(limit?) + remark;
        Some(row(&[label, &at_most(limit?.value), &known_as]))
    };
    let square = limits.mean_square;
    let misleads = square
        .zip(limits.independent)
        .is_some_and(|(limit, rule)| limit.admits(rule.value * (1.0 - 1e-3)) == Some(false));
    let stable = match square {
        Some(limit) if limit.is_solved() && answer.problem.observations.is_none() => {
            "that is safe (in mean square)"
        }
        _ => "that is stable in mean square",
    };
    let rows = [
        Some(row(&["Largest step", "step", "known as"])),
        line(stable, square, "").or(Some(row(&[stable, "-", "out of reach"]))),
        line("with light tails (4th moment)", limits.fourth_moment, ""),
        line("at which θ converges on average", limits.mean, ""),
        line("at which single runs are stable", limits.almost_sure, ""),
        line(
            "if the data were independent",
            limits.independent,
            if misleads { "; unstable" } else { "" },
        ),
    ];
    let mut blocks = vec![Block::Table(rows.into_iter().flatten().collect())];
    let shown = square.map(|limit| what_was_shown(answer, limit));
    blocks.extend(shown.filter(|text| !text.is_empty()).map(Block::Paragraph));
    blocks
}

/// The evidence at each end of the mean-square limit's bracket, and its interval over the data.
fn what_was_shown(answer: &Answer, limit: Limit) -> String {
    let whose = if_fitted(answer, " for the fitted model", "");
    let lower = limit.lower.filter(|&lower| lower > 0.0);
    let lower = lower.zip(limit.lower_evidence);
    let mut clauses = Vec::new();
    if !limit.is_solved() {
        if limit.stable_up_to > 0.0 {
            let proof = match lower {
                Some((_, evidence)) if evidence.is_proved() => evidence.to_string(),
                _ => "a proof".to_owned(),
            };
            let step = at_most(limit.stable_up_to);
            clauses.push(format!("safe{whose} up to {step}, by {proof}"));
        }
        let estimated = lower.filter(|(_, evidence)| !evidence.is_proved());
        clauses.extend(estimated.map(|(step, evidence)| {
            format!("probably stable up to {}, by {evidence}", at_most(step))
        }));
        let upper = limit.upper.zip(limit.upper_evidence);
        clauses.extend(upper.map(|(step, evidence)| {
            format!("unstable from {}, by {evidence}", short(round_up(step, 3)))
        }));
    }
    let bracket =
        (!clauses.is_empty()).then(|| format!("In mean square, steps are {}.", clauses.join("; ")));
    let ends = limit.data_interval.map(interval);
    let data = ends.map(|ends| format!("On resampled data the mean-square limit is {ends} (95%)."));
    chain(bracket, data).join(" ")
}

pub fn certificate(answer: &Answer) -> Vec<Block> {
    let Some(proof) = answer.certificate.get().filter(|_| !is_analysis(answer)) else {
        return Vec::new();
    };
    let proved = if_fitted(answer, "Proved for the fitted model", "Proved");
    let mut blocks = vec![Block::Paragraph(format!(
        "{proved}: under any non-increasing steps α of at most {}, the squared error that is left of the start is \
         on average at most C·exp(−r·Σα) times what it was, with C = {} and r = {}.",
        significant(round_down(proof.step, 4), 4),
        cell(proof.constant.map(|constant| round_up(constant, 3))),
        short(round_down(proof.rate, 3)),
    ))];
    blocks.extend(proof.error_bound.iter().map(|bound| {
        Block::Paragraph(format!(
            "It follows that with the step {}, the parameter error after {} steps is at most {}.",
            bound.step,
            count(bound.steps),
            cell(bound.mse.map(|mse| round_up(mse, 3))),
        ))
    }));
    blocks
}
