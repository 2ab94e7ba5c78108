//! A comparison as one tidy table: a column for each parameter, and a row for each number.

use itertools::chain;
use surestep_answer::{Answer, Compared, Figure, Parameter};

use super::labels;
use crate::words::{inert, row};

const LEADING: [&str; 3] = ["problem", "rank", "algorithm"];
const TRAILING: [&str; 7] = [
    "quantity", "step", "steps", "method", "value", "lower", "upper",
];

/// What a number is, and the step and the time that it is for.
type Entry = (&'static str, Option<f64>, Option<u64>, Figure);

/// The header, and then the rows.
pub fn records(answer: &Answer) -> Vec<Vec<String>> {
    let names = labels::names(&answer.comparison);
    // A rule of one's own may have a parameter with the name of a column.
    let column = |&name: &&str| {
        if LEADING.contains(&name) || TRAILING.contains(&name) {
            format!("parameter_{name}")
        } else {
            inert(name)
        }
    };
    let header = chain!(row(&LEADING), names.iter().map(column), row(&TRAILING));
    let mut records = vec![header.collect()];
    for (rank, compared) in (1..).zip(&answer.comparison) {
        let problem = inert(&answer.problem.name);
        let mut leading = vec![problem, rank.to_string(), inert(&compared.algorithm)];
        for &name in &names {
            leading.push(match compared.parameters.get(name) {
                Some(&Parameter::Number(value)) => number(Some(value)),
                Some(other) => inert(&labels::value(other)),
                None => String::new(),
            });
        }
        for (quantity, step, steps, figure) in entries(compared) {
            let steps = steps.map(|steps| steps.to_string()).unwrap_or_default();
            let what = row(&[quantity, &number(step), &steps, figure.method.as_str()]);
            let numbers = [Some(figure.value), figure.lower, figure.upper].map(number);
            records.push(chain!(leading.clone(), what, numbers).collect());
        }
    }
    records
}

fn number(value: Option<f64>) -> String {
    let finite = value.filter(|value| value.is_finite());
    finite.map_or_else(String::new, |value| format!("{value:?}"))
}

/// Every combination has the entry `error`, which is empty where it has no step.
fn entries(row: &Compared) -> Vec<Entry> {
    let best = &row.best;
    let steps = Some(best.steps);
    let of_best = |quantity, figure| (quantity, best.step, steps, figure);
    let figure =
        |value: Option<f64>, ends| Figure::new(value.unwrap_or(f64::NAN), ends, best.method);
    let mut entries = vec![of_best("error", figure(best.error, best.error_interval))];
    entries.extend(row.difference.map(|figure| of_best("difference", figure)));
    if best.good_steps.is_some() {
        entries.push(of_best("good_steps", figure(best.step, best.good_steps)));
    }
    if best.decibels.is_some() {
        entries.push(of_best("decibels", figure(best.decibels, None)));
    }
    let limit = best.limits.mean_square;
    entries.extend(limit.map(|limit| ("limit", None, None, limit.figure())));
    for point in &best.sweep {
        entries.push(("sweep", Some(point.step), steps, point.figure));
    }
    for point in &best.curve {
        entries.push(("curve", best.step, Some(point.steps), point.figure));
    }
    entries
}
