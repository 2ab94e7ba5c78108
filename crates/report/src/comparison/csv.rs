//! A comparison as one tidy table: a column for each parameter, and a row for each number.

use surestep_answer::{Answer, Compared, Figure, Parameter};

use super::labels;
use crate::csv::inert;

const LEADING: [&str; 3] = ["problem", "rank", "algorithm"];
const TRAILING: [&str; 7] = [
    "quantity", "step", "steps", "method", "value", "lower", "upper",
];

/// What a number is, and the step and the time that it is for.
type Entry = (&'static str, Option<f64>, Option<u64>, Figure);

pub fn csv(answer: &Answer) -> String {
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
    let mut writer = csv::Writer::from_writer(Vec::new());
    for record in records {
        writer
            .write_record(record)
            .expect("every record has the same length");
    }
    String::from_utf8_lossy(&writer.into_inner().expect("memory needs no flushing")).into_owned()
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
    let figure = |value: Option<f64>, ends: Option<[f64; 2]>| Figure {
        value: value.unwrap_or(f64::NAN),
        lower: ends.map(|ends| ends[0]),
        upper: ends.map(|ends| ends[1]),
        method: best.method,
    };
    let mut entries = vec![(
        "error",
        best.step,
        steps,
        figure(best.error, best.error_interval),
    )];
    entries.extend(
        row.difference
            .map(|difference| ("difference", best.step, steps, difference)),
    );
    entries.extend(best.good_steps.map(|ends| {
        (
            "good_steps",
            best.step,
            steps,
            figure(best.step, Some(ends)),
        )
    }));
    entries.extend(
        best.decibels
            .map(|decibels| ("decibels", best.step, steps, figure(Some(decibels), None))),
    );
    entries.extend(best.limits.mean_square.map(|limit| {
        (
            "limit",
            None,
            None,
            Figure {
                value: limit.value,
                lower: limit.lower,
                upper: limit.upper,
                method: limit.method,
            },
        )
    }));
    entries.extend(
        best.sweep
            .iter()
            .map(|point| ("sweep", Some(point.step), steps, point.figure)),
    );
    entries.extend(
        best.curve
            .iter()
            .map(|point| ("curve", best.step, Some(point.steps), point.figure)),
    );
    entries
}
