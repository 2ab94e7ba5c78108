//! The names and phrases that every section shares.

use statrs::distribution::{ContinuousCDF, StudentsT};

use surestep_answer::number::{round_down, round_up, short, significant};
use surestep_answer::{Answer, Figure, Iterate, Loss, Method, Prediction};
use surestep_problem::Kind;

/// The losses that the problem has, the prediction's first.
pub fn losses(answer: &Answer) -> &'static [Loss] {
    match answer.problem.initial_value_error {
        Some(_) => &[Loss::Prediction, Loss::Parameter],
        None => &[Loss::Parameter],
    }
}

/// The error that was tuned, or else the one that would be.
pub fn goal(answer: &Answer) -> (Loss, Iterate) {
    answer
        .tuning
        .get()
        .map_or((losses(answer)[0], Iterate::Last), |tuning| {
            (tuning.loss, tuning.iterate)
        })
}

pub fn loss_name(answer: &Answer, loss: Loss) -> &'static str {
    match (loss, answer.problem.kind) {
        (Loss::Parameter, _) => "parameter error",
        (Loss::Prediction, Kind::Lms) => "excess error",
        (Loss::Prediction, _) => "value error",
    }
}

/// The name of a loss, saying so if it is the average's.
pub fn error_name(answer: &Answer, loss: Loss, iterate: Iterate) -> String {
    let whose = if iterate == Iterate::Averaged {
        " of the averaged θ"
    } else {
        ""
    };
    format!("{}{whose}", loss_name(answer, loss))
}

/// What the losses mean.
pub fn glossary(answer: &Answer) -> &'static str {
    match (losses(answer)[0], answer.problem.kind) {
        (Loss::Parameter, _) => {
            "Parameter error is the mean squared distance of θ from the solution θ*."
        }
        (Loss::Prediction, Kind::Lms) => {
            "Excess error is the mean squared output error beyond the Wiener filter's, and parameter \
             error the mean squared distance of the weights from their limit θ*."
        }
        (Loss::Prediction, _) => {
            "Value error is the mean squared error of the predicted values, and parameter error the \
             mean squared distance of θ from the TD solution θ*."
        }
    }
}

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
    let law = StudentsT::new(0.0, 1.0, replicas as f64 - 1.0).ok()?;
    Some(law.inverse_cdf(0.975) * stderr?).filter(|margin| margin.is_finite())
}

/// A simulated mean and its 95% interval.
pub fn with_margin(mean: Option<f64>, stderr: Option<f64>, replicas: usize) -> String {
    match margin(stderr, replicas) {
        Some(margin) => format!("{} ± {}", cell(mean), significant(margin, 2)),
        None => cell(mean),
    }
}

/// One error of a prediction, with its interval if it is simulated.
pub fn predicted(prediction: &Prediction, loss: Loss, iterate: Iterate) -> String {
    let mean = prediction.errors.get(loss, iterate);
    prediction.simulated.map_or_else(
        || cell(mean),
        |runs| with_margin(mean, runs.get(loss, iterate), runs.replicas),
    )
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
    basis(
        if answer.problem.observations.is_some() {
            Method::Estimate
        } else {
            Method::Exact
        },
        false,
    )
}

/// A step that is never above `step`, beyond the rounding of a solver.
pub fn at_most(step: f64) -> String {
    short(round_down(step * (1.0 + 1e-7), 3))
}

/// How a limit is known.
pub fn evidence(limit: Figure) -> String {
    match (limit.method, limit.lower.zip(limit.upper)) {
        (Method::Proved, _) => format!("exact; proved up to {}", at_most(limit.cautious())),
        (Method::Estimate, Some(ends)) => format!("estimate, {}", interval(ends.into())),
        (method, _) => method.as_str().to_owned(),
    }
}

/// An interval of positive numbers, rounded outwards.
pub fn interval([lower, upper]: [f64; 2]) -> String {
    format!(
        "{} to {}",
        short(round_down(lower, 3)),
        short(round_up(upper, 3))
    )
}

/// A vector, cut short if it is long.
pub fn vector(entries: &[f64]) -> String {
    const MOST: usize = 16;
    let shown: Vec<String> = entries
        .iter()
        .take(MOST)
        .map(|&entry| short(entry))
        .collect();
    format!(
        "({}{})",
        shown.join(", "),
        if entries.len() > MOST { ", …" } else { "" }
    )
}

/// A row of a table.
pub fn row<'a>(
    first: impl IntoIterator<Item = &'a str>,
    rest: impl IntoIterator<Item = String>,
) -> Vec<String> {
    first.into_iter().map(str::to_owned).chain(rest).collect()
}
