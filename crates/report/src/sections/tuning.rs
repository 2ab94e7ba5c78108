//! The table of `tune`.

use surestep_answer::number::short;
use surestep_answer::{Answer, Outcome, Target, Tuning};

use crate::block::Block;
use crate::column::{Column, asked_name, budget, glossary, when};
use crate::words::{self, at_most, basis, capitalised, cell, interval, is_analysis, row};

pub fn table(answer: &Answer) -> Vec<Block> {
    let Some(tuning) = answer.tuning.get().filter(|_| !is_analysis(answer)) else {
        return Vec::new();
    };
    let line = |label: &str, step: String, outcome: &Outcome| {
        row(&[label, &step, &cell(outcome.error), &evidence(outcome)])
    };
    let time = capitalised(&when(answer, tuning.steps));
    let initial = cell(start(answer, tuning));
    let mut rows = vec![
        row(&[&time, "step", &asked_name(answer), "known as"]),
        row(&["at the start", "", &initial, words::solved(answer)]),
        line("best constant step", at_most(tuning.step), &tuning.outcome),
    ];
    if let Some(best) = tuning.schedule {
        let step = format!("{:.4}", best.step());
        rows.push(line("best schedule", step, &best.outcome));
    }
    let mut blocks = vec![Block::Table(rows), Block::Paragraph(glossary(answer))];
    if let Some(target) = &tuning.target {
        blocks.push(Block::Paragraph(reach(answer, target)));
    }
    blocks
}

pub fn evidence(outcome: &Outcome) -> String {
    outcome.error_interval.map_or_else(
        || basis(outcome.method, false).to_owned(),
        |ends| format!("estimate, {}", interval(ends)),
    )
}

pub fn start(answer: &Answer, tuning: &Tuning) -> Option<f64> {
    Column::asked(answer).of(&answer.problem.initial(), tuning.iterate)
}

fn reach(answer: &Answer, target: &Target) -> String {
    let error = short(target.error);
    let goal = format!("bring the {} down to {error}", asked_name(answer));
    match (target.steps, &target.step) {
        (Some(steps), Some(step)) => format!(
            "To {goal}, take {} with the constant step {step:.4} ({}).",
            budget(answer, steps),
            target.method.as_str()
        ),
        _ => {
            format!("No constant step was found to {goal}, with any number of steps within reach.")
        }
    }
}
