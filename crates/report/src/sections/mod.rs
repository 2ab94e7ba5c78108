//! An answer in words and tables.

mod advice;
mod errors;
mod filter;
mod limits;
mod problem;

use super::{Block, Section};
use surestep_answer::Answer;

/// The sections that the answer has, in the order of the text, but for the paper's constants.
pub fn body(answer: &Answer) -> Vec<Section> {
    let errors = match (answer.prediction.get(), answer.simulation.get()) {
        _ if is_analysis(answer) => errors::comparison(answer),
        (Some(prediction), _) if answer.limits.is_some() => errors::remark(answer, prediction),
        (Some(prediction), _) => errors::prediction(answer, prediction),
        (None, Some(runs)) => errors::simulation(answer, runs),
        (None, None) => Vec::new(),
    };
    let sections = [
        ("The problem", problem::describe(answer)),
        ("Limits", limits::table(answer)),
        ("Certificate", limits::certificate(answer)),
        ("The filter", filter::describe(answer)),
        ("Errors", errors),
        ("Best steps", advice::tuning(answer)),
    ];
    sections
        .into_iter()
        .filter(|(_, blocks)| !blocks.is_empty())
        .map(|(title, blocks)| Section { title, blocks })
        .collect()
}

/// The last word: a recommendation, or why there is none.
pub fn conclusion(answer: &Answer) -> Option<Block> {
    advice::conclusion(answer).map(Block::Paragraph)
}

/// Whether this is the answer of `analyze`, which has to fit on one screen.
pub fn is_analysis(answer: &Answer) -> bool {
    !answer.recommendation.is_absent()
}
