//! A filter's Wiener solution, its replays, and the textbooks' rules.

use surestep_answer::number::{short, significant};
use surestep_answer::{Answer, FilterSummary, Limit, Replay, Rule, Verdict};

use crate::block::Block;
use crate::words::{cell, duration, if_fitted, level, row, unless_sampled, vector};

/// A filter with more weights than this has them listed only in JSON.
const MOST_WEIGHTS: usize = 16;

pub fn describe(answer: &Answer) -> Vec<Block> {
    let Some(filter) = &answer.filter else {
        return Vec::new();
    };
    let mut blocks = Vec::new();
    if filter.rules.iter().any(|rule| rule.replay.is_some()) {
        blocks.push(Block::Table(replays(answer, filter)));
        blocks.push(Block::Paragraph(format!(
            "Each row is one pass through the recording, in order (exact). Removed is how far the output error lies \
             below the desired signal. The largest desired sample is {}.",
            cell(filter.largest_desired)
        )));
    } else if !filter.rules.is_empty() {
        let header = row(&["Textbook rule", "step", "on this signal"]);
        let line = |rule: &Rule| row(&[&rule.name, &short(rule.step), verdict(answer, rule)]);
        blocks.push(Block::table(header, filter.rules.iter().map(line)));
    }
    let weights = (filter.wiener.len() <= MOST_WEIGHTS)
        .then(|| format!(", {} with the newest sample first,", vector(&filter.wiener)));
    let removed =
        Some(filter.decibels(filter.minimum_error)).filter(|decibels| decibels.is_finite());
    blocks.push(Block::Paragraph(format!(
        "The Wiener filter{} is the best fixed one. Its mean squared error is {}{} ({}).",
        weights.unwrap_or_default(),
        short(filter.minimum_error),
        removed
            .map(|decibels| format!(", {} below the desired signal", level(Some(decibels))))
            .unwrap_or_default(),
        unless_sampled(
            answer,
            if_fitted(answer, "exact on this recording", "exact")
        ),
    )));
    blocks
}

fn replays(answer: &Answer, filter: &FilterSummary) -> Vec<Vec<String>> {
    let line = |label: &str, replay: &Replay, stability: &str| {
        let removed = replay.decibels.filter(|&decibels| decibels > -100.0);
        vec![
            label.to_owned(),
            short(replay.step),
            removed.map_or("diverges".to_owned(), |decibels| level(Some(decibels))),
            replay
                .largest_error
                .filter(|error| error.is_finite())
                .map_or("overflows".to_owned(), |error| significant(error, 2)),
            replay
                .steps_to_converge
                .map_or("-".to_owned(), |steps| duration(answer, steps)),
            stability.to_owned(),
        ]
    };
    let chosen = [
        ("best step", &filter.replay),
        ("below the limit", &filter.stable_replay),
        ("your step", &filter.given_replay),
    ];
    let mut rows = vec![row(&[
        "Replay",
        "step",
        "removed",
        "peak error",
        "converges",
        "if resampled",
    ])];
    for (label, replay) in chosen {
        rows.extend(replay.iter().map(|replay| {
            let stability = match answer
                .mean_square_limit()
                .and_then(|limit| limit.admits(replay.step))
            {
                Some(true) => "safe",
                Some(false) => "unstable",
                None => "not known",
            };
            line(label, replay, stability)
        }));
    }
    rows.extend(filter.rules.iter().filter_map(|rule| {
        Some(line(
            &rule.name,
            rule.replay.as_ref()?,
            verdict(answer, rule),
        ))
    }));
    rows
}

fn verdict(answer: &Answer, rule: &Rule) -> &'static str {
    let is_at = |limit: Limit| (rule.step / limit.value - 1.0).abs() < 1e-6;
    match (rule.verdict, answer.problem.observations) {
        _ if rule.replay.is_some() && answer.mean_square_limit().is_some_and(is_at) => {
            "at the limit"
        }
        (Verdict::SafeInAnyOrder | Verdict::Safe, Some(_)) if rule.replay.is_some() => "safe",
        (Verdict::Doubtful, _) if rule.replay.is_some() => "not known",
        (Verdict::Unsafe, _) if rule.replay.is_some() => "unstable",
        (Verdict::SafeInAnyOrder, _) => "safe in any order of the data (proved)",
        (Verdict::Safe, _) => "safe: below the limit",
        (Verdict::Doubtful, _) => "not known: within the limit's bracket",
        (Verdict::Unsafe, _) => "unstable: past the limit",
    }
}
