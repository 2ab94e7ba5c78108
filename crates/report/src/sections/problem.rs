//! The problem in a sentence or two.

use crate::block::Block;
use crate::words;
use surestep_answer::Kind;
use surestep_answer::number::{count, counted, short};
use surestep_answer::{Answer, Mixing};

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
    let conditioning = problem
        .condition_number
        .map(|ratio| format!("its mean matrix A has condition number {}", short(ratio)));
    let facts: Vec<String> = conditioning
        .into_iter()
        .chain(problem.mixing.map(mixing))
        .collect();
    if !facts.is_empty() {
        let sentence = facts.join("; ").replacen("its", "Its", 1);
        blocks.push(Block::Paragraph(format!(
            "{sentence} ({}).",
            words::solved(answer)
        )));
    }
    blocks
}

fn mixing(
    Mixing {
        steps,
        exact,
        period,
        deviations,
    }: Mixing,
) -> String {
    let steps = if steps < 1e9 {
        counted(steps as u64, "step")
    } else {
        format!("{} steps", short(steps))
    };
    let steps = if exact {
        steps
    } else {
        format!("at least {steps}")
    };
    if let Some(deviations) = deviations {
        return format!("its state mixes in {steps} from {deviations} standard deviations out");
    }
    match period {
        1 => format!("its chain mixes in {steps}"),
        _ => format!("its chain has period {period} and, with random pauses, mixes in {steps}"),
    }
}
