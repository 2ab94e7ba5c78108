//! A filter's Wiener solution, its replays, and the textbooks' rules.

use surestep_answer::number::{short, significant};
use surestep_answer::{Answer, FilterSummary, Limit, Replay, Rule, Verdict};

use crate::block::Block;
use crate::words::{cell, duration, level, row, solved_as, vector};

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
    let below = removed.map(|_| format!(", {} below the desired signal", level(removed)));
    blocks.push(Block::Paragraph(format!(
        "The Wiener filter{} is the best fixed one. Its mean squared error is {}{} ({}).",
        weights.unwrap_or_default(),
        short(filter.minimum_error),
        below.unwrap_or_default(),
        solved_as(answer, "exact on this recording"),
    )));
    blocks
}

fn replays(answer: &Answer, filter: &FilterSummary) -> Vec<Vec<String>> {
    let line = |label: &str, replay: &Replay, stability: &str| {
        let removed = replay.decibels.filter(|&decibels| decibels > -100.0);
        let peak = replay.largest_error.filter(|error| error.is_finite());
        let converges = replay
            .steps_to_converge
            .map(|steps| duration(answer, steps));
        vec![
            label.to_owned(),
            short(replay.step),
            removed.map_or("diverges".to_owned(), |_| level(removed)),
            peak.map_or("overflows".to_owned(), |error| significant(error, 2)),
            converges.unwrap_or("-".to_owned()),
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
    let limit = answer.mean_square_limit();
    for (label, replay) in chosen {
        let Some(replay) = replay else { continue };
        let stability = match limit.and_then(|limit| limit.admits(replay.step)) {
            Some(true) => "safe",
            Some(false) => "unstable",
            None => "not known",
        };
        rows.push(line(label, replay, stability));
    }
    for rule in &filter.rules {
        let verdict = verdict(answer, rule);
        rows.extend(rule.replay.iter().map(|one| line(&rule.name, one, verdict)));
    }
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
