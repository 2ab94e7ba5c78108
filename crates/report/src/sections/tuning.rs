//! The table of `tune`.

use surestep_answer::number::{counted, short};
use surestep_answer::{Answer, Measure, Outcome, Target, Tuning};

use crate::block::Block;
use crate::words::{self, at_most, basis, cell, error_name, glossary, interval, is_analysis, row};

pub fn table(answer: &Answer) -> Vec<Block> {
    let Some(tuning) = answer.tuning.get().filter(|_| !is_analysis(answer)) else {
        return Vec::new();
    };
    let line = |label: &str, step: String, outcome: &Outcome| {
        row([label], [step, cell(outcome.error), evidence(outcome)])
    };
    let mut rows = vec![
        row(
            [
                format!(
                    "{} {}",
                    if tuning.measure == Measure::Mean {
                        "Over"
                    } else {
                        "After"
                    },
                    counted(tuning.steps, "step")
                )
                .as_str(),
                "step",
                &error_name(answer, tuning.loss, tuning.iterate),
                "known as",
            ],
            [],
        ),
        row(
            [
                "at the start",
                "",
                &cell(start(answer, tuning)),
                words::solved(answer),
            ],
            [],
        ),
        line("best constant step", at_most(tuning.step), &tuning.outcome),
    ];
    rows.extend(tuning.schedule.map(|best| {
        line(
            "best schedule",
            format!("{:.4}", best.step()),
            &best.outcome,
        )
    }));
    let mut blocks = vec![Block::Table(rows), Block::Paragraph(glossary(answer))];
    blocks.extend(
        tuning
            .target
            .iter()
            .map(|target| Block::Paragraph(reach(answer, tuning, target))),
    );
    blocks
}

pub fn evidence(outcome: &Outcome) -> String {
    outcome.error_interval.map_or_else(
        || basis(outcome.method, false).to_owned(),
        |ends| format!("estimate, {}", interval(ends)),
    )
}

pub fn start(answer: &Answer, tuning: &Tuning) -> Option<f64> {
    answer.problem.initial().get(tuning.loss, tuning.iterate)
}

fn reach(answer: &Answer, tuning: &Tuning, target: &Target) -> String {
    let goal = format!(
        "bring the {} down to {}",
        error_name(answer, tuning.loss, tuning.iterate),
        short(target.error)
    );
    match (target.steps, &target.step) {
        (Some(steps), Some(step)) => {
            format!(
                "To {goal}, take {} with the constant step {step:.4} ({}).",
                counted(steps, "step"),
                target.method.as_str()
            )
        }
        _ => {
            format!("No constant step was found to {goal}, with any number of steps within reach.")
        }
    }
}
