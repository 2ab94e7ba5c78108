use super::is_analysis;
use crate::Block;
use crate::words::{at_most, cell, evidence, row};
use surestep_answer::number::{count, round_down, round_up, short, significant};
use surestep_answer::{Answer, Figure, Limits};

pub fn table(answer: &Answer) -> Vec<Block> {
    // Single runs can be stable where no step is safe.
    let informs = |limits: &&Limits| {
        answer.obstacle.is_none() || limits.almost_sure.is_some_and(|limit| limit.value > 0.0)
    };
    let Some(limits) = answer.limits.as_ref().filter(informs) else {
        return Vec::new();
    };
    let line = |label: &str, limit: Option<Figure>, remark: &str| {
        let limit = limit?;
        // A value that may be twice too high is not put forward.
        let doubtful = limit.value > 2.0 * limit.cautious();
        let step = if doubtful {
            limit.cautious()
        } else {
            limit.value
        };
        Some(row([label], [at_most(step), evidence(limit) + remark]))
    };
    let rule = limits.mean_square.zip(limits.independent);
    let misleads =
        rule.is_some_and(|(safe, rule)| safe.admits(rule.value * (1.0 - 1e-3)) == Some(false));
    let rows = [
        Some(row(["Largest step", "step", "known as"], [])),
        line("that is safe (in mean square)", limits.mean_square, "")
            .or(Some(row(["that is safe", "-", "out of reach"], []))),
        line("with light tails (4th moment)", limits.fourth_moment, ""),
        line("at which θ converges on average", limits.mean, ""),
        line("at which single runs are stable", limits.almost_sure, ""),
        line(
            "if the data were independent",
            limits.independent,
            if misleads { "; unsafe" } else { "" },
        ),
    ];
    vec![Block::Table(rows.into_iter().flatten().collect())]
}

pub fn certificate(answer: &Answer) -> Vec<Block> {
    let Some(proof) = answer.certificate.get().filter(|_| !is_analysis(answer)) else {
        return Vec::new();
    };
    let proved = if answer.problem.observations.is_some() {
        "Proved for the fitted model"
    } else {
        "Proved"
    };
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
