//! The winner of a comparison, and the ranked table.

use itertools::{Itertools, chain};
use surestep_answer::number::{count, counted, round_down, round_up, short, significant};
use surestep_answer::{Answer, BestStep, Compared, Doubt, Figure, Judge, Method};

use super::labels;
use crate::block::Block;
use crate::column::{Column, asked_name, definitions, when};
use crate::words::{at_most, basis, level, plus_minus, row, those_that_apply};

/// The winner, and how many others the runs cannot tell from it.
pub fn headline(answer: &Answer) -> Option<String> {
    let rows = &answer.comparison;
    let winner = rows.first()?;
    let best = &winner.best;
    let Some(step) = best.step else {
        return Some("No combination has a useful step.".to_owned());
    };
    let mut text = format!(
        "Best of {}: {}, at the step {}. Its {} {} is {} ({}).",
        counted(rows.len() as u64, "combination"),
        labels::label(winner, &labels::varied(rows)),
        at_most(step),
        asked_name(answer),
        when(answer, best.steps),
        error(best),
        how_known(best),
    );
    if best.decibels.is_some() {
        let level = level(best.decibels);
        text += &format!(" It removes {level} of the desired signal.");
    }
    if best.past_limit {
        text += " That step is past its mean-square limit, so it is for this budget alone.";
    }
    let is_tied = |difference: &Figure| {
        difference.lower != Some(difference.value)
            && difference.lower.is_none_or(|lower| lower <= 0.0)
    };
    let ties = rows
        .iter()
        .filter(|row| row.difference.as_ref().is_some_and(is_tied));
    let others = match ties.collect::<Vec<_>>()[..] {
        [] => return Some(text),
        [only] => labels::label(only, &labels::varied(rows)),
        ref several => format!("{} of the others", count(several.len() as u64)),
    };
    text += &format!(" The runs do not show that it beats {others}.");
    Some(text)
}

fn how_known(best: &BestStep) -> &'static str {
    match best.judged_by {
        Some(Judge::Replay) => "exact, on this recording",
        judge => basis(best.method, judge == Some(Judge::Simulation)),
    }
}

fn with_interval(value: f64, ends: Option<[f64; 2]>) -> String {
    let ends = ends.filter(|[lower, upper]| lower < upper);
    plus_minus(
        short(value),
        ends.map(|[lower, upper]| 0.5 * (upper - lower)),
    )
}

fn error(best: &BestStep) -> String {
    best.error.map_or("-".to_owned(), |error| {
        with_interval(error, best.error_interval)
    })
}

fn limit(best: &BestStep) -> String {
    match best.limits.mean_square {
        Some(limit) if limit.is_solved() || limit.value == 0.0 => at_most(limit.value),
        Some(limit) => format!("≈{}", significant(limit.value, 2)),
        None => "-".to_owned(),
    }
}

fn step(best: &BestStep) -> String {
    best.step.map_or("none".to_owned(), |step| {
        at_most(step) + if best.past_limit { "*" } else { "" }
    })
}

/// Rounded inwards, where two digits leave room for that.
fn good_steps(best: &BestStep) -> String {
    let Some([low, high]) = best.good_steps else {
        return "-".to_owned();
    };
    let inwards = [round_up(low, 2), round_down(high, 2)];
    let [low, high] = match best.step {
        Some(step) if inwards[0] <= step && step <= inwards[1] => inwards.map(short),
        _ => [low, high].map(at_most),
    };
    format!("{low} to {high}")
}

fn difference(row: &Compared) -> String {
    let shown = |figure: Figure| with_interval(figure.value, figure.ends());
    row.difference.map_or("-".to_owned(), shown)
}

/// The ranked table, and how to read it.
pub fn table(answer: &Answer) -> Vec<Block> {
    let rows = &answer.comparison;
    let varied = labels::varied(rows);
    let is_simulated = rows.iter().any(|row| row.best.replicas.is_some());
    let is_replayed = rows.iter().any(|row| row.best.decibels.is_some());
    let mut header = vec!["algorithm"];
    header.extend(&varied);
    header.extend(["limit", "best step", "error", "within 10%"]);
    header.extend(is_simulated.then_some("behind the first"));
    header.extend(is_replayed.then_some("removes"));
    let cells = |row: &Compared| {
        let best = &row.best;
        let mut cells = vec![row.algorithm.clone()];
        let values = varied.iter().map(|&name| row.parameters.get(name));
        cells.extend(values.map(|value| value.map_or("-".to_owned(), labels::value)));
        cells.extend([limit(best), step(best), error(best), good_steps(best)]);
        cells.extend(is_simulated.then(|| difference(row)));
        cells.extend(is_replayed.then(|| level(best.decibels)));
        cells
    };
    let table = Block::table(row(&header), rows.iter().map(cells));
    let paragraphs = chain([legend(answer, &varied)], failures(rows, &varied));
    paragraphs.map(Block::Paragraph).chain([table]).collect()
}

fn legend(answer: &Answer, varied: &[&str]) -> String {
    let rows = &answer.comparison;
    let any = |has: fn(&BestStep) -> bool| rows.iter().any(|row| has(&row.best));
    let mut sentences = vec![definitions(answer, &[Column::asked(answer)]), "The limit is that of the mean square, and \"within 10%\" gives the steps that are nearly as good as the row's best.".to_owned()];
    let mut fixed = labels::names(rows);
    fixed.retain(|name| !varied.contains(name));
    if !fixed.is_empty() {
        let first_with = |name| rows.iter().find(|row| row.parameters.contains_key(name));
        let setting = |name| Some(labels::settings(first_with(name)?, &[name]));
        let fixed = fixed.into_iter().filter_map(setting).join(", ");
        sentences.push(format!("Parameters that do not vary: {fixed}."));
    }
    if let Some(replicas) = rows.iter().find_map(|row| row.best.replicas) {
        sentences.push(format!(
            "An error with ± (95%) is simulated, by {} on shared paths that chose neither the step nor the winner.",
            counted(replicas as u64, "fresh run")
        ));
    }
    let more = [
        (
            any(|best| best.judged_by == Some(Judge::Exact) && best.method == Method::Exact),
            "A plain number is exact.",
        ),
        (
            any(|best| best.judged_by == Some(Judge::Exact) && best.method != Method::Exact),
            "A plain number is exact for the fitted model.",
        ),
        (
            any(|best| best.judged_by == Some(Judge::Replay)),
            "The errors are those of one pass through the recording, and the 10% is of the whole output error.",
        ),
        (
            varied.contains(&"taps") && any(|best| best.minimum_error.is_some()),
            "The Wiener filter is the best of any row, so that all rows lose the same amount.",
        ),
        (
            any(|best| limit(best).starts_with('≈')),
            "≈ marks an estimate, whose bracket is in the JSON.",
        ),
        (
            any(|best| best.past_limit),
            "* marks a step past the limit, which had no burst within this budget.",
        ),
        (
            any(|best| best.doubts.contains(&Doubt::MeanUnchecked)),
            "The data are too large to check that every mean update converges.",
        ),
    ];
    sentences.join(" ") + &those_that_apply(&more)
}

/// Why the first row of each algorithm that has no step has none.
fn failures(rows: &[Compared], varied: &[&str]) -> Vec<String> {
    let sentence = |(row, reason): (&Compared, &String)| {
        let reason = reason.trim_end_matches('.');
        format!("No step for {}: {reason}.", labels::label(row, varied))
    };
    let failed = rows
        .iter()
        .filter_map(|row| Some((row, row.best.reason.as_ref()?)));
    let firsts = failed.unique_by(|(row, _)| &row.algorithm);
    firsts.map(sentence).collect()
}
