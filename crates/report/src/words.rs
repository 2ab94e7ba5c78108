//! The names and phrases that every section shares.

use itertools::Itertools;
use surestep_answer::number::{counted, round_down, round_up, short, significant};
use surestep_answer::{Answer, FilterSummary, Judge, Limit, Method, Prediction};
use surestep_sa::Estimate;

/// A number that may not exist.
pub fn cell(value: Option<f64>) -> String {
    match value {
        Some(f64::INFINITY) => "overflows".to_owned(),
        Some(value) => short(value),
        None => "-".to_owned(),
    }
}

/// Half the width of Student's 95% interval.
pub fn margin(stderr: Option<f64>, replicas: usize) -> Option<f64> {
    Some(Estimate::margin(stderr?, replicas as u64)).filter(|margin| margin.is_finite())
}

/// A simulated mean and its 95% interval.
pub fn with_margin(mean: Option<f64>, stderr: Option<f64>, replicas: usize) -> String {
    plus_minus(cell(mean), margin(stderr, replicas))
}

/// A number, with its `margin` if it has one.
pub fn plus_minus(number: String, margin: Option<f64>) -> String {
    match margin {
        Some(margin) => format!("{number} ± {}", significant(margin, 2)),
        None => number,
    }
}

/// How an error is known.
pub fn basis(method: Method, simulated: bool) -> &'static str {
    match (method, simulated) {
        (_, true) => "estimate, simulated",
        (Method::Estimate, false) => "estimate, fitted model",
        (method, false) => method.as_str(),
    }
}

pub fn basis_of(prediction: &Prediction) -> &'static str {
    basis(prediction.method, prediction.simulated.is_some())
}

/// How an exact solution is known on this problem.
pub fn solved(answer: &Answer) -> &'static str {
    solved_as(answer, basis(Method::Estimate, false))
}

/// The same, with this phrase for a model that is `fitted` to data.
pub fn solved_as(answer: &Answer, fitted: &'static str) -> &'static str {
    match answer.problem.sampled_steps {
        Some(_) => "estimate, one simulated path",
        None => if_fitted(answer, fitted, "exact"),
    }
}

/// The first phrase where the model is fitted to a log or a recording, and else the second.
pub fn if_fitted<'a>(answer: &Answer, fitted: &'a str, known: &'a str) -> &'a str {
    answer.problem.observations.map_or(known, |_| fitted)
}

/// The sentences that apply, with a space before each.
pub fn those_that_apply(sentences: &[(bool, &str)]) -> String {
    let applying = sentences.iter().filter(|(applies, _)| *applies);
    applying.map(|(_, words)| format!(" {words}")).collect()
}

/// The text with a capital as its first letter.
pub fn capitalised(text: &str) -> String {
    text[..1].to_uppercase() + &text[1..]
}

/// The filter, where the steps were judged by replaying its recording.
pub fn replayed_filter(answer: &Answer) -> Option<&FilterSummary> {
    answer.filter.as_ref().filter(|_| is_replayed(answer))
}

/// A step that is never above `step`, beyond the rounding of a solver.
pub fn at_most(step: f64) -> String {
    short(round_down(step * (1.0 + 1e-7), 3))
}

/// How a limit is known, in a few words.
pub fn evidence(limit: Limit) -> String {
    let lower = limit.lower.unwrap_or(0.0);
    match (limit.method, limit.upper) {
        (Method::Proved, _) => format!("exact; proved up to {}", at_most(lower)),
        (Method::Exact, _) => "exact".to_owned(),
        _ if limit.is_solved() => "exact for the fitted model".to_owned(),
        (_, None) => format!("at least {}", at_most(lower)),
        (_, Some(upper)) if lower == 0.0 => {
            format!("estimate, at most {}", short(round_up(upper, 3)))
        }
        (_, Some(upper)) => format!("estimate, {}", interval([lower, upper])),
    }
}

/// A number of windows as a time, where the recording has a rate.
pub fn duration(answer: &Answer, windows: u64) -> String {
    match answer.filter.as_ref().and_then(|filter| filter.sample_rate) {
        Some(rate) => format!("{} s", significant(windows as f64 / rate, 2)),
        None => counted(windows, "sample"),
    }
}

/// A level in decibels.
pub fn level(decibels: Option<f64>) -> String {
    decibels.map_or("-".to_owned(), |decibels| format!("{decibels:.1} dB"))
}

/// An interval, rounded outwards.
pub fn interval([lower, upper]: [f64; 2]) -> String {
    let down = |end: f64| {
        if end < 0.0 {
            -round_up(-end, 3)
        } else {
            round_down(end, 3)
        }
    };
    format!("{} to {}", short(down(lower)), short(-down(-upper)))
}

/// A vector, cut short if it is long.
pub fn vector(entries: &[f64]) -> String {
    const MOST: usize = 16;
    let shown = entries.iter().take(MOST).copied().map(short).join(", ");
    let more = if entries.len() > MOST { ", …" } else { "" };
    format!("({shown}{more})")
}

/// A row of a table.
pub fn row(cells: &[&str]) -> Vec<String> {
    cells.iter().map(|&cell| cell.to_owned()).collect()
}

/// Whether this is the answer of `analyze`, which has to fit on one screen.
pub fn is_analysis(answer: &Answer) -> bool {
    !answer.recommendation.is_absent()
}

/// Whether the steps were judged by replaying a recording.
pub fn is_replayed(answer: &Answer) -> bool {
    answer.tuning.get().and_then(|tuning| tuning.judged_by) == Some(Judge::Replay)
}

/// Text that no spreadsheet takes for a formula, whichever separator it splits at.
pub fn inert(text: &str) -> String {
    let mut cell = String::new();
    let mut at_start = true;
    for character in text.chars() {
        if at_start && "=+-@＝＋－＠".contains(character) {
            cell.push('\'');
        }
        cell.push(character);
        let passed_over = character.is_whitespace() || character == '"';
        at_start = ",;\t\r\n".contains(character) || (at_start && passed_over);
    }
    cell
}

#[cfg(test)]
mod tests {
    use super::inert;

    #[test]
    fn no_cell_starts_a_formula() {
        let cells = ["=1+1", " @SUM(A1)", "a;-2", "frozen-lake", "\t+1"].map(inert);
        assert_eq!(
            cells,
            ["'=1+1", " '@SUM(A1)", "a;'-2", "frozen-lake", "\t'+1"]
        );
    }
}
