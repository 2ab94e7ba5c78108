//! The curves as one table, with a row for each point.

use itertools::{chain, iproduct};
use serde::Serialize;

use crate::column::Column;
use crate::words::inert;
use crate::{comparison, words};
use surestep_answer::{Answer, AtStep, Figure, Iterate, Method, Step};

/// A cell is empty where its curve has no such number.
#[derive(Clone, Default, Serialize)]
struct Row {
    problem: String,
    curve: &'static str,
    step: String,
    steps: Option<u64>,
    method: &'static str,
    quantity: &'static str,
    value: Option<f64>,
    lower: Option<f64>,
    upper: Option<f64>,
    p10: Option<f64>,
    median: Option<f64>,
    p90: Option<f64>,
    p99: Option<f64>,
}

const QUANTITIES: [(Column, Iterate); 5] = [
    (Column::Chosen, Iterate::Last),
    (Column::Parameter, Iterate::Last),
    (Column::Parameter, Iterate::Averaged),
    (Column::Value, Iterate::Last),
    (Column::Value, Iterate::Averaged),
];

/// Every curve of the answer, and its limits.
pub fn csv(answer: &Answer) -> String {
    if !answer.comparison.is_empty() {
        return written(comparison::records(answer));
    }
    let mut rows = learning_curves(answer);
    let figure = |curve, quantity, figure: Figure| Row {
        curve,
        quantity,
        method: figure.method.as_str(),
        value: Some(figure.value),
        lower: figure.lower,
        upper: figure.upper,
        ..Row::default()
    };
    let at_step = |curve, quantity, point: &AtStep| Row {
        step: point.step.to_string(),
        ..figure(curve, quantity, point.figure)
    };
    for point in &answer.growth {
        rows.push(at_step("growth", "growth_rate", point));
    }
    if let Some(tuning) = answer.tuning.get() {
        let quantity = Column::asked(answer).field(tuning.iterate);
        rows.extend(answer.sweep.iter().map(|point| Row {
            steps: Some(tuning.steps),
            ..at_step("sweep", quantity, point)
        }));
    }
    let filter = answer.filter.iter();
    for replay in filter.flat_map(|filter| chain(&filter.replay, &filter.given_replay)) {
        rows.extend(replay.curve.iter().map(|point| Row {
            curve: "replay",
            step: replay.step.to_string(),
            steps: Some(point.steps),
            method: Method::Exact.as_str(),
            quantity: "decibels",
            value: Some(point.decibels),
            ..Row::default()
        }));
    }
    let mut limits = answer.limits.clone().unwrap_or_default();
    for (name, limit) in limits.named() {
        rows.extend(limit.map(|limit| figure("limits", name, limit.figure())));
    }
    let problem = inert(&answer.problem.name);
    written(rows.into_iter().map(|row| Row {
        problem: problem.clone(),
        ..row
    }))
}

fn written(rows: impl IntoIterator<Item = impl Serialize>) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        (writer.serialize(row)).expect("rows are flat, and of one length");
    }
    String::from_utf8_lossy(&writer.into_inner().expect("memory needs no flushing")).into_owned()
}

fn learning_curves(answer: &Answer) -> Vec<Row> {
    let mut rows = Vec::new();
    let point = |curve, step: &Step, steps, method: Method| Row {
        curve,
        step: format!("{step:.15}"),
        steps: Some(steps),
        method: method.as_str(),
        ..Row::default()
    };
    let given = answer.prediction.get().map(|one| ("prediction", one));
    let best = answer
        .recommendation
        .get()
        .map(|one| ("recommendation", one));
    for (curve, prediction) in chain(given, best) {
        for (at, (column, iterate)) in iproduct!(&prediction.curve, QUANTITIES) {
            rows.extend(column.of(&at.errors, iterate).map(|value| Row {
                quantity: column.field(iterate),
                value: Some(value),
                ..point(curve, &prediction.step, at.steps, prediction.method)
            }));
        }
    }
    for run in answer.simulation.get().into_iter().flatten() {
        let columns = [Column::Parameter, Column::Value, Column::Chosen];
        for (at, column) in iproduct!(&run.curve, columns) {
            let Some((mean, stderr, spread)) = column.at(at) else {
                continue;
            };
            let margin = words::margin(stderr, run.precision.replicas);
            rows.push(Row {
                quantity: column.field(Iterate::Last),
                value: Some(mean),
                lower: margin.map(|margin| mean - margin),
                upper: margin.map(|margin| mean + margin),
                p10: spread.p10,
                median: spread.median,
                p90: spread.p90,
                p99: spread.p99,
                ..point("simulation", &run.step, at.steps, Method::Estimate)
            });
        }
    }
    rows
}
