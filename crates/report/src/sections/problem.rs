//! The problem in a sentence or two.

use itertools::{Itertools, chain};
use surestep_answer::number::{count, counted, short};
use surestep_answer::{Answer, Kind, Mixing};

use crate::block::Block;
use crate::words;

pub fn describe(answer: &Answer) -> Vec<Block> {
    let problem = &answer.problem;
    let (unit, datum) = match problem.kind {
        Kind::Td => ("feature", "logged transition"),
        Kind::Lsa => ("parameter", "observation"),
        Kind::Lms => ("weight", "recorded window"),
    };
    let data = match (problem.observations, problem.states, problem.kind) {
        (Some(observations), ..) => counted(observations as u64, datum),
        (None, Some(states), _) => counted(states as u64, "visited state"),
        (None, None, Kind::Lms) => "a model of the signal".to_owned(),
        (None, None, _) => "a continuous state".to_owned(),
    };
    let mut size = counted(problem.dimension as u64, unit);
    if let Some(span) = problem.span.filter(|&span| span < problem.dimension) {
        size += &format!(" (rank {})", count(span as u64));
    }
    if let Some(epsilon) = answer.filter.as_ref().and_then(|filter| filter.epsilon) {
        size += &format!(" and epsilon {}", short(epsilon));
    }
    let mut blocks = vec![Block::Paragraph(format!(
        "{}: {} on {data}, with {size}.",
        problem.name, problem.algorithm
    ))];
    let ratio = problem.condition_number.map(short);
    let conditioning = ratio.map(|ratio| format!("its mean matrix A has condition number {ratio}"));
    let facts = chain(conditioning, problem.mixing.map(mixing)).join("; ");
    if !facts.is_empty() {
        let sentence = format!(
            "{} ({}).",
            words::capitalised(&facts),
            words::solved(answer)
        );
        blocks.push(Block::Paragraph(sentence));
    }
    blocks
}

fn mixing(mixing: Mixing) -> String {
    let bound = if mixing.exact { "" } else { "at least " };
    let steps = match mixing.steps {
        steps @ ..1e9 => format!("{bound}{}", counted(steps as u64, "step")),
        steps => format!("{bound}{} steps", short(steps)),
    };
    match (mixing.deviations, mixing.period) {
        (Some(far), _) => format!("its state mixes in {steps} from {far} standard deviations out"),
        (None, 1) => format!("its chain mixes in {steps}"),
        (None, period) => {
            format!("its chain has period {period} and, with random pauses, mixes in {steps}")
        }
    }
}
