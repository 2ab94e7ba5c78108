//! The paragraph that gives the step to use, its error, and every doubt about it.

use surestep_answer::number::{round_down, round_up, short, significant};
use surestep_answer::{
    Alternative, Answer, Doubt, FilterSummary, Iterate, Kind, Limit, Loss, Outcome, Tuning,
    ValueTarget,
};

use super::tuning::{evidence, start};
use crate::column::{Column, against, asked_name, criterion, when};
use crate::words::{
    at_most, basis_of, capitalised, cell, duration, if_fitted, interval, is_replayed, level,
    predicted, replayed_filter, solved, unless_sampled,
};

/// An error above this share of the one at the start has barely moved.
const LITTLE_GAIN: f64 = 0.8;
/// A schedule is worth its trouble if it takes the constant step's error below this share.
const WORTHWHILE: f64 = 0.95;
/// A filter that beats every fixed one by this much is following something.
const NOTABLE_DECIBELS: f64 = 3.0;

pub fn paragraph(answer: &Answer) -> Option<String> {
    let Some(tuning) = answer.tuning.get() else {
        let obstacle = answer
            .obstacle
            .as_ref()
            .map(|obstacle| no_stable_step(answer, obstacle));
        if answer.tuning.is_absent() {
            return obstacle;
        }
        let reason = answer
            .reason_for("tuning")
            .map(|reason| format!("No step was found, as {reason}."));
        return Some(format!(
            "Recommendation: none. {}",
            obstacle.or(reason).unwrap_or_default()
        ));
    };
    let choice = Choice::new(answer, tuning);
    let mut sentences = vec![format!("Recommendation: use {}.", choice.name)];
    sentences.extend(result(answer, tuning, &choice));
    sentences.extend(
        answer
            .mean_square_limit()
            .map_or_else(Vec::new, |limit| stability(answer, tuning, &choice, limit)),
    );
    sentences.extend(on_data(answer, tuning));
    Some(sentences.join(" "))
}

fn no_stable_step(answer: &Answer, obstacle: &str) -> String {
    let whose = unless_sampled(
        answer,
        if_fitted(answer, "for the model fitted to the data", "exact"),
    );
    let remedy = match &answer.alternative {
        Some(Alternative { algorithm, limit }) => format!(
            " The built-in rule {algorithm} has safe steps on this problem, up to {} ({}): \
             put `name = \"{algorithm}\"` under [algorithm].",
            at_most(limit.stable_up_to),
            solved(answer),
        ),
        None if answer.problem.algorithm.starts_with("off-policy") => {
            " Off-policy TD can do this: change the features, λ or the behaviour policy, \
             or try a gradient or emphatic method of `surestep rules`."
                .to_owned()
        }
        None => String::new(),
    };
    format!("No step is safe ({whose}): {obstacle}.{remedy}")
}

/// The step or schedule that is recommended.
struct Choice {
    name: String,
    first_step: f64,
    outcome: Outcome,
    /// Its error, and how that is known.
    error: String,
    is_constant: bool,
}

impl Choice {
    fn new(answer: &Answer, tuning: &Tuning) -> Self {
        let baseline = replayed_filter(answer).map_or(0.0, |filter| filter.minimum_error);
        let whole = |outcome: Outcome| outcome.error.map(|error| error + baseline);
        let bar = whole(tuning.outcome).map(|error| error - (1.0 - WORTHWHILE) * error.abs());
        let shown = |outcome: &Outcome| format!("{} ({})", cell(outcome.error), evidence(outcome));
        if let Some(best) = tuning.schedule.filter(|best| whole(best.outcome) < bar) {
            return Self {
                name: format!("the schedule {:.4} (n = 1, 2, …)", best.step()),
                first_step: best.scale / (1.0 + best.offset).powf(best.power),
                outcome: best.outcome,
                error: shown(&best.outcome),
                is_constant: false,
            };
        }
        let checked = answer.recommendation.get();
        let step = checked.map_or_else(|| at_most(tuning.step), |best| best.step.to_string());
        // The tuning's interval allows for which episodes are held out, and that of the runs does not.
        let error = checked.filter(|best| {
            best.simulated.is_none()
                || answer.problem.value_target != Some(ValueTarget::HeldOutReturns)
        });
        Self {
            name: format!("the constant step {step}"),
            first_step: tuning.step,
            outcome: tuning.outcome,
            error: error.map_or_else(
                || shown(&tuning.outcome),
                |best| {
                    format!(
                        "{} ({})",
                        predicted(best, Column::asked(answer), tuning.iterate),
                        basis_of(best)
                    )
                },
            ),
            is_constant: true,
        }
    }
}

/// What the choice achieves.
fn result(answer: &Answer, tuning: &Tuning, choice: &Choice) -> Vec<String> {
    let filter = answer
        .filter
        .as_ref()
        .filter(|_| tuning.loss == Loss::Prediction);
    let removed = filter
        .zip(choice.outcome.error)
        .map(|(filter, excess)| filter.decibels(filter.minimum_error + excess));
    let removed = removed.filter(|decibels| decibels.is_finite());
    let replay = filter
        .and_then(|filter| filter.replay.as_ref())
        .filter(|_| choice.is_constant && is_replayed(answer));
    let start = start(answer, tuning);
    let gains_little = start.is_some_and(|start| choice.outcome.error > Some(LITTLE_GAIN * start));
    let mut sentences = Vec::new();
    if is_replayed(answer) {
        let removed = replay.map_or(removed, |replay| replay.decibels);
        sentences.push(format!(
            "Over {} of the recording, its error is {} below the desired signal (exact).",
            duration(answer, tuning.steps),
            level(removed)
        ));
        sentences.extend(replay.map(|replay| {
            let time = replay
                .steps_to_converge
                .map(|steps| format!("converges in {} and ", duration(answer, steps)));
            format!(
                "It {}has a peak error of {}.",
                time.unwrap_or_default(),
                cell(replay.largest_error)
            )
        }));
    } else {
        let target = answer
            .problem
            .value_target
            .filter(|_| tuning.loss == Loss::Prediction);
        sentences.push(format!(
            "{} the {}{} is {}, {} {} at the start.",
            capitalised(&when(answer, tuning.steps)),
            asked_name(answer),
            target.map_or("", against),
            choice.error,
            if gains_little { "against" } else { "down from" },
            cell(start),
        ));
        let misadjustment = answer
            .recommendation
            .get()
            .and_then(|best| best.misadjustment)
            .filter(|_| tuning.iterate == Iterate::Last);
        sentences.extend(removed.map(|decibels| {
            let share = misadjustment
                .map(|share| format!(", a misadjustment of {}%", significant(100.0 * share, 2)));
            format!(
                "The output error is then {} below the desired signal{}.",
                level(Some(decibels)),
                share.unwrap_or_default()
            )
        }));
    }
    if gains_little {
        sentences.push("No step gains much on the start within this budget.".to_owned());
    }
    sentences
}

/// Where the choice stands against the limit, and what stands in for a proof where there is none.
fn stability(answer: &Answer, tuning: &Tuning, choice: &Choice, limit: Limit) -> Vec<String> {
    let Outcome {
        past_limit,
        at_limit,
        heavy_tails,
        risk,
        ..
    } = choice.outcome;
    let is_known_stable = limit.admits(choice.first_step) == Some(true);
    let whose = if_fitted(answer, " for the fitted model", "");
    let mut sentences = vec![match &answer.obstacle {
        Some(obstacle) => format!("No step is stable for ever: {obstacle}."),
        None if past_limit => format!(
            "It is past the mean-square limit{whose}, {}.",
            at_most(limit.value)
        ),
        None if is_known_stable && at_limit => format!("It is as large as is safe{whose}."),
        None if is_known_stable => format!("It is safe{whose}."),
        None => "It is not known to be stable for ever.".to_owned(),
    }];
    if past_limit {
        let source = if is_replayed(answer) {
            "this replay"
        } else {
            "the simulated runs"
        };
        sentences.push(format!("The step is for this budget only, and its error is that of {source}, not an expectation."));
        sentences.extend(tuning.stable_step.map(|step| {
            let replay = replayed_filter(answer).and_then(|filter| filter.stable_replay.as_ref());
            let result = replay.map_or_else(
                || cell(tuning.stable_error),
                |replay| level(replay.decibels),
            );
            format!(
                "The best step below the limit is {}, which gives {result}.",
                at_most(step)
            )
        }));
    } else if heavy_tails && !is_replayed(answer) {
        sentences.push("It starts past the fourth-moment limit, so the tails are heavy and rare runs end far worse.".to_owned());
    }
    sentences.extend(risk.map(|risk| {
        format!(
            "The chance that a run has a burst within the budget is at most {}% (at 95%).",
            short(round_up(100.0 * risk, 1))
        )
    }));
    let burst = tuning
        .burst_step
        .filter(|_| !is_known_stable && is_replayed(answer));
    sentences.extend(burst.map(|step| {
        format!(
            "The least step tried that bursts is {}.",
            significant(step, 2)
        )
    }));
    sentences
}

/// What the log or the recording leaves open.
fn on_data(answer: &Answer, tuning: &Tuning) -> Vec<String> {
    let mut sentences = Vec::new();
    let data = if answer.problem.kind == Kind::Lms {
        "recording"
    } else {
        "log"
    };
    sentences.extend(tuning.step_interval.map(|[lower, upper]| {
        // The recommended step has two digits, and must not seem to lie outside its interval.
        format!(
            "On resampled data the best constant step is {}.",
            interval([round_down(lower, 2), round_up(upper, 2)])
        )
    }));
    let passes = answer
        .problem
        .observations
        .map(|observations| tuning.steps as f64 / observations as f64);
    sentences.extend(
        passes
            .filter(|_| !is_replayed(answer) && !criterion(answer).in_episodes)
            .map(|passes| match significant(passes, 2).as_str() {
                "1" => format!("The budget goes through the {data} once."),
                passes => format!("The budget goes through the {data} {passes} times."),
            }),
    );
    sentences.extend(
        answer
            .filter
            .as_ref()
            .and_then(|filter| drift(answer, filter)),
    );
    let lowest = answer
        .mean_square_limit()
        .and_then(|limit| limit.data_interval)
        .map_or(0.0, |[lower, _]| lower);
    sentences.extend(tuning.doubts.iter().map(|doubt| match doubt {
        Doubt::UnstableResamples => format!("But this {data} cannot show that any step is stable: some resamples of it have none. Only more data can tell."),
        Doubt::PastDataInterval => format!("But on other data like this {data} the limit may be as low as {}, which is below the step.", at_most(lowest)),
        Doubt::MeanUnchecked => "But the log is too large to check that its mean update converges; `--effort thorough` tries.".to_owned(),
    }));
    sentences
}

/// Whether the best weights change as the recording goes on.
fn drift(answer: &Answer, filter: &FilterSummary) -> Option<String> {
    let fixed = filter.decibels(filter.minimum_error);
    let gain = filter
        .replay
        .as_ref()
        .and_then(|replay| Some(replay.decibels? - fixed));
    let is_whole =
        answer.tuning.get().map(|tuning| tuning.steps as usize) == answer.problem.observations;
    match (filter.drift, gain.filter(|&gain| gain > NOTABLE_DECIBELS && is_whole)) {
        (Some(_), _) if is_replayed(answer) => Some("The recording drifts, and the step is one that follows it.".to_owned()),
        (Some(_), _) => Some("The recording drifts, and resampling hides that, so a larger step may do better on it.".to_owned()),
        // Drift that is faster than the parts of the test looks like noise that can be predicted.
        (None, Some(gain)) => Some(format!("The recording drifts quickly, or its noise is predictable: this step beats the best fixed filter by {}.", level(Some(gain)))),
        (None, None) => None,
    }
}
