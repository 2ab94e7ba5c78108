//! An answer in words and tables.

mod errors;
mod filter;
mod limits;
mod problem;
mod recommendation;
mod tuning;

use surestep_answer::Answer;

use crate::block::{Block, Section};
use crate::comparison;
use crate::words::{is_analysis, is_replayed};

/// The sections that the answer has, in the order of the text, but for the paper's constants.
pub fn body(answer: &Answer) -> Vec<Section> {
    if !answer.comparison.is_empty() {
        return vec![Section {
            title: "The comparison",
            blocks: comparison::table(answer),
        }];
    }
    let errors = match (answer.prediction.get(), answer.simulation.get()) {
        _ if is_replayed(answer) => Vec::new(),
        _ if is_analysis(answer) => errors::comparison(answer),
        (Some(prediction), _) if answer.limits.is_some() => errors::remark(answer, prediction),
        (Some(prediction), _) => errors::prediction(answer, prediction),
        (None, Some(runs)) => errors::simulation(answer, runs),
        (None, None) => Vec::new(),
    };
    let mut sections = [
        ("The problem", problem::describe(answer)),
        ("Best steps", tuning::table(answer)),
        ("Errors", errors),
        ("The filter", filter::describe(answer)),
        ("Limits", limits::table(answer)),
        ("Certificate", limits::certificate(answer)),
    ];
    // The limits come first where they are the question.
    if answer.tuning.is_absent() {
        sections[1..].rotate_right(2);
    }
    let present = sections
        .into_iter()
        .filter(|(_, blocks)| !blocks.is_empty());
    present
        .map(|(title, blocks)| Section { title, blocks })
        .collect()
}

/// The first word: a recommendation, or why there is none.
pub fn headline(answer: &Answer) -> Option<Block> {
    comparison::headline(answer)
        .or_else(|| recommendation::paragraph(answer))
        .map(Block::Paragraph)
}
