use super::is_analysis;
use crate::Block;
use crate::words::{
    self, at_most, basis, basis_of, cell, error_name, glossary, interval, predicted, row,
};
use surestep_answer::number::{counted, round_down, round_up, short};
use surestep_answer::{Answer, Iterate, Outcome, Prediction, Target, Tuning};

/// An error above this share of the one at the start has barely moved.
const LITTLE_GAIN: f64 = 0.8;
/// A schedule is worth its trouble if it takes the constant step's error below this share.
const WORTHWHILE: f64 = 0.95;

pub fn tuning(answer: &Answer) -> Vec<Block> {
    let Some(tuning) = answer.tuning.get().filter(|_| !is_analysis(answer)) else {
        return Vec::new();
    };
    let line = |label: &str, step: String, outcome: &Outcome| {
        row([label], [step, cell(outcome.error), evidence(outcome)])
    };
    let mut rows = vec![
        row(
            [
                format!("After {}", counted(tuning.steps, "step")).as_str(),
                "step",
                &error_name(answer, tuning.loss, tuning.iterate),
                "known as",
            ],
            [],
        ),
        row(
            [
                "at the start",
                "",
                &cell(start(answer, tuning)),
                words::solved(answer),
            ],
            [],
        ),
        line("best constant step", at_most(tuning.step), &tuning.outcome),
    ];
    rows.extend(tuning.schedule.map(|best| {
        line(
            "best schedule",
            format!("{:.4}", best.step()),
            &best.outcome,
        )
    }));
    let mut blocks = vec![
        Block::Table(rows),
        Block::Paragraph(glossary(answer).to_owned()),
    ];
    blocks.extend(
        tuning
            .target
            .iter()
            .map(|target| Block::Paragraph(reach(answer, tuning, target))),
    );
    blocks
}

fn evidence(outcome: &Outcome) -> String {
    outcome.error_interval.map_or_else(
        || basis(outcome.method, false).to_owned(),
        |ends| format!("estimate, {}", interval(ends)),
    )
}

fn start(answer: &Answer, tuning: &Tuning) -> Option<f64> {
    answer.problem.initial().get(tuning.loss, tuning.iterate)
}

fn reach(answer: &Answer, tuning: &Tuning, target: &Target) -> String {
    let goal = format!(
        "bring the {} down to {}",
        error_name(answer, tuning.loss, tuning.iterate),
        short(target.error)
    );
    match (target.steps, &target.step) {
        (Some(steps), Some(step)) => {
            format!(
                "To {goal}, take {} with the constant step {step:.4} ({}).",
                counted(steps, "step"),
                target.method.as_str()
            )
        }
        _ => {
            format!("No constant step was found to {goal}, with any number of steps within reach.")
        }
    }
}

pub fn conclusion(answer: &Answer) -> Option<String> {
    match (
        &answer.obstacle,
        answer.tuning.get(),
        answer.recommendation.get(),
    ) {
        (Some(obstacle), ..) => Some(no_safe_step(answer, obstacle)),
        (None, Some(tuning), Some(best)) => Some(recommend_constant(answer, tuning, best)),
        (None, Some(tuning), None) => Some(recommend_either(answer, tuning)),
        (None, None, _) if answer.tuning.is_absent() => None,
        (None, None, _) => {
            let reason = if answer.safe_limit().is_some() {
                "tuning so long a run"
            } else {
                "the safe limit"
            };
            Some(format!(
                "No step is recommended, as {reason} is out of reach. Compare steps with `surestep simulate`."
            ))
        }
    }
}

fn no_safe_step(answer: &Answer, obstacle: &str) -> String {
    let cause = if answer.problem.algorithm.starts_with("off-policy") {
        " Off-policy TD can do this: change the features, λ or the behaviour policy, or use a gradient or emphatic TD method."
    } else {
        ""
    };
    format!(
        "No step is safe ({}): {obstacle}.{cause}",
        words::solved(answer)
    )
}

fn recommend_constant(answer: &Answer, tuning: &Tuning, best: &Prediction) -> String {
    let error = best.errors.get(tuning.loss, tuning.iterate);
    let misadjustment = best
        .misadjustment
        .filter(|_| tuning.iterate == Iterate::Last);
    let misadjustment =
        misadjustment.map(|share| format!(" The misadjustment is then {}%.", short(100.0 * share)));
    let choice = format!("the constant step {}{}", best.step, spread(tuning));
    let shown = format!(
        "{} ({})",
        predicted(best, tuning.loss, tuning.iterate),
        basis_of(best)
    );
    recommend(
        answer,
        tuning,
        &choice,
        &shown,
        Outcome {
            error,
            ..tuning.outcome
        },
    ) + &misadjustment.unwrap_or_default()
}

fn recommend_either(answer: &Answer, tuning: &Tuning) -> String {
    let better = tuning
        .schedule
        .filter(|best| best.outcome.error < tuning.outcome.error.map(|error| WORTHWHILE * error));
    let (choice, outcome) = match better {
        Some(best) => (
            format!("the schedule {:.4} (n = 1, 2, …)", best.step()),
            best.outcome,
        ),
        None => (
            format!(
                "the constant step {}{}",
                at_most(tuning.step),
                spread(tuning)
            ),
            tuning.outcome,
        ),
    };
    let shown = format!("{} ({})", cell(outcome.error), evidence(&outcome));
    let also = tuning.step_interval.filter(|_| better.is_some());
    let also = also.map(|ends| {
        format!(
            " On resampled data the best constant step is {}.",
            interval(ends)
        )
    });
    recommend(answer, tuning, &choice, &shown, outcome) + &also.unwrap_or_default()
}

fn spread(tuning: &Tuning) -> String {
    tuning
        .step_interval
        // The recommended step has two digits, and must not seem to lie outside its interval.
        .map(|[lower, upper]| [round_down(lower, 2), round_up(upper, 2)])
        .map(|ends| format!(" ({} on resampled data)", interval(ends)))
        .unwrap_or_default()
}

fn recommend(
    answer: &Answer,
    tuning: &Tuning,
    choice: &str,
    error: &str,
    outcome: Outcome,
) -> String {
    let start = start(answer, tuning);
    let mut text = format!(
        "Recommendation: use {choice}. After {} the {} is {error}, against {} at the start.",
        counted(tuning.steps, "step"),
        error_name(answer, tuning.loss, tuning.iterate),
        cell(start),
    );
    if outcome.error > start.map(|start| LITTLE_GAIN * start) {
        text += " No step gains much on the start within this budget.";
    }
    if outcome.heavy_tails {
        text += " Warning: it starts past the fourth-moment limit, so the tails are heavy and rare runs end far worse.";
    } else if outcome.at_limit {
        text += " It is as large as is safe.";
    }
    text
}
