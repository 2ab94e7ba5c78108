//! A comparison as one tidy table: a column for each parameter, and a row for each number.

use surestep_answer::{Answer, Compared, Figure, Parameter};

use super::labels;
use crate::words::inert;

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
    let mut records = vec![
        [
            LEADING.map(str::to_owned).to_vec(),
            names.iter().map(column).collect(),
            TRAILING.map(str::to_owned).to_vec(),
        ]
        .concat(),
    ];
    for (index, row) in answer.comparison.iter().enumerate() {
        let mut leading = vec![
            inert(&answer.problem.name),
            (index + 1).to_string(),
            inert(&row.algorithm),
        ];
        leading.extend(names.iter().map(|&name| {
            match row.parameters.get(name) {
                Some(&Parameter::Number(value)) => number(Some(value)),
                other => other
                    .map(|parameter| inert(&labels::value(parameter)))
                    .unwrap_or_default(),
            }
        }));
        for (quantity, step, steps, figure) in entries(row) {
            let mut record = leading.clone();
            record.extend([
                quantity.to_owned(),
                number(step),
                steps.map(|steps| steps.to_string()).unwrap_or_default(),
                figure.method.as_str().to_owned(),
            ]);
            record.extend([Some(figure.value), figure.lower, figure.upper].map(number));
            records.push(record);
        }
    }
    records
}

fn number(value: Option<f64>) -> String {
    value
        .filter(|value| value.is_finite())
        .map(|value| format!("{value:?}"))
        .unwrap_or_default()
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
