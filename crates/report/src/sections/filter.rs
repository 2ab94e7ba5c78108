use crate::Block;
use crate::words::{cell, row, solved, vector};
use surestep_answer::number::{short, significant};
use surestep_answer::{Answer, Rule, Verdict};

pub fn describe(answer: &Answer) -> Vec<Block> {
    let Some(filter) = &answer.filter else {
        return Vec::new();
    };
    let mut blocks = vec![Block::Paragraph(format!(
        "The Wiener filter, newest sample first, is {}. Its mean squared error is {}, on a signal of power {} ({}).",
        vector(&filter.wiener),
        short(filter.minimum_error),
        short(filter.desired_power),
        solved(answer),
    ))];
    if !filter.rules.is_empty() {
        let header = row(["Textbook rule", "step", "on this signal"], []);
        blocks.push(Block::Table(
            [header]
                .into_iter()
                .chain(filter.rules.iter().map(judged))
                .collect(),
        ));
    }
    blocks.extend(filter.replay.iter().map(|replay| {
        Block::Paragraph(format!(
            "One pass through the recording itself, in order, at the step {} has a mean squared error of {} and a \
             largest error of {} (exact).",
            short(replay.step),
            cell(replay.mean_squared_error),
            cell(replay.largest_error),
        ))
    }));
    blocks
}

fn judged(rule: &Rule) -> Vec<String> {
    let verdict = match rule.verdict {
        Verdict::SafeInAnyOrder => "safe in any order of the data (proved)",
        Verdict::Safe => "safe: below the limit",
        Verdict::Doubtful => "doubtful: within the limit's interval",
        Verdict::Unsafe => "UNSAFE: past the limit",
    };
    let verdict = match rule.peak_error {
        Some(f64::MAX) => "UNSAFE: on the recording it overflows".to_owned(),
        Some(ratio @ 1000.0..) => format!(
            "UNSAFE: its errors reach {} times the signal",
            significant(ratio, 1)
        ),
        _ => verdict.to_owned(),
    };
    row([rule.name.as_str()], [short(rule.step), verdict])
}
