//! From tuned rows to one ranked table.

use itertools::{Itertools, chain};
use surestep_analysis::Faults;
use surestep_answer::{
    Answer, Compared, Figure, Importance, Loss, Method, Note, Reason, Tuned, Unranked, ValueTarget,
};
use surestep_sa::Estimate;

const OWN_TARGETS: &str = "Each row's error is measured from a solution that depends on its lambda, taps or rule, so a row can rank high and yet predict badly.";

/// Joins the shards of a comparison or of a simulation, in any order, into the unsharded answer. Each
/// comes as a name and its JSON, or the error of reading that.
pub fn merge(
    shards: impl IntoIterator<Item = (String, std::io::Result<Vec<u8>>)>,
) -> Result<Answer, Faults> {
    surestep_analysis::merge(shards).map(ranked)
}

/// Turns the shard that holds every row into the comparison.
pub(crate) fn ranked(mut answer: Answer) -> Answer {
    let Some(shard) = answer.comparison_shard.take() else {
        return answer;
    };
    let mut rows = shard.rows;
    share_baseline(&mut rows);
    let or_last = |error: Option<f64>| error.unwrap_or(f64::INFINITY);
    rows.sort_by(|a, b| {
        or_last(a.tuned.choosing_error).total_cmp(&or_last(b.tuned.choosing_error))
    });
    // The least of many simulated errors is biased low, so the winner is chosen on one set of runs,
    // and its error is reported from another.
    if let Some((_, others)) = rows.split_first_mut() {
        others.sort_by(|a, b| or_last(a.tuned.best.error).total_cmp(&or_last(b.tuned.best.error)));
    }
    let behind_winner = |row: &Unranked| difference(&row.tuned, &rows[0].tuned);
    let differences = chain([None], rows.iter().skip(1).map(behind_winner)).collect_vec();
    let compared = |(row, difference): (Unranked, _)| Compared {
        algorithm: row.algorithm,
        parameters: row.parameters,
        best: row.tuned.best,
        difference,
    };
    answer.comparison = std::iter::zip(rows, differences).map(compared).collect();
    add_notes(&mut answer);
    answer
}

/// Filters of other lengths have other Wiener errors, so every excess is taken over the least of them.
fn share_baseline(rows: &mut [Unranked]) {
    let minima = rows.iter().filter_map(|row| row.tuned.best.minimum_error);
    let least = minima.fold(f64::INFINITY, f64::min);
    for Unranked { tuned, .. } in rows {
        if let Some(own) = tuned.best.minimum_error {
            tuned.lower_by(least - own);
            tuned.best.minimum_error = Some(least);
        }
    }
}

/// Samples with the same index come from the same path, so paired differences have a narrower
/// interval.
fn difference(row: &Tuned, winner: &Tuned) -> Option<Figure> {
    let [error, least] = [row.best.error?, winner.best.error?];
    let method = match (row.best.method, winner.best.method) {
        (Method::Exact, Method::Exact) => Method::Exact,
        _ => Method::Estimate,
    };
    let sample = |tuned: &Tuned, index: usize, exact: f64| {
        tuned.samples.get(index).copied().unwrap_or(exact)
    };
    let counts = [row, winner].map(|tuned| tuned.samples.len());
    let Some(count) = counts.into_iter().filter(|&count| count > 0).min() else {
        return Some(Figure::solved(error - least, method));
    };
    let pairs: Vec<f64> = (0..count)
        .map(|index| sample(row, index, error) - sample(winner, index, least))
        .collect();
    let ends = Estimate::of_mean(&pairs).ends();
    Some(Figure::new(error - least, ends, method))
}

fn add_notes(answer: &mut Answer) {
    let rows = &answer.comparison;
    let differ_in = |name: &str| !rows.iter().map(|row| row.parameters.get(name)).all_equal();
    let targets_differ = match answer.criterion.map(|criterion| criterion.loss) {
        Some(Loss::Parameter) => {
            let is_one_rule = rows.iter().map(|row| &row.algorithm).all_equal();
            differ_in("lambda") || differ_in("taps") || !is_one_rule
        }
        Some(Loss::Projected) => differ_in("lambda"),
        _ => differ_in("lambda") && answer.problem.value_target == Some(ValueTarget::ThetaStar),
    };
    let has_failures = rows.iter().any(|row| row.best.step.is_none());
    if targets_differ {
        answer.note(Note::Text(Importance::Warning, OWN_TARGETS.to_owned()));
    }
    if has_failures {
        answer.explain_in("comparison", &["step", "error"], Reason::NoTunedStep);
    }
    answer.explain(&["comparison.limits"], Reason::LeftToLimits);
}
