//! The paragraph that gives the step to use, its error, and every doubt about it.

use surestep_answer::number::{round_down, round_up, short, significant};
use surestep_answer::{
    Alternative, Answer, Doubt, Iterate, Kind, Limit, Loss, Outcome, Tuning, ValueTarget,
};

use super::tuning::{evidence, start};
use crate::column::{Column, against, asked_name, criterion, predicted, when};
use crate::words::{
    at_most, basis_of, capitalised, cell, duration, if_fitted, interval, is_replayed, level,
    replayed_filter, solved, solved_as,
};

/// An error above this share of the one at the start has barely moved.
const LITTLE_GAIN: f64 = 0.8;
/// A schedule is worth its trouble if it takes the constant step's error below this share.
const WORTHWHILE: f64 = 0.95;
/// A filter that beats every fixed one by this much is following something.
const NOTABLE_DECIBELS: f64 = 3.0;

pub fn paragraph(answer: &Answer) -> Option<String> {
    let Some(tuning) = answer.tuning.get() else {
        let obstacle = no_stable_step(answer);
        if answer.tuning.is_absent() {
            return obstacle;
        }
        let reason = answer.reason_for("tuning");
        let reason = reason.map(|reason| format!("No step was found, as {reason}."));
        let why = obstacle.or(reason).unwrap_or_default();
        return Some(format!("Recommendation: none. {why}"));
    };
    let choice = Choice::new(answer, tuning);
    let mut sentences = vec![format!("Recommendation: use {}.", choice.name)];
    sentences.extend(result(answer, tuning, &choice));
    if let Some(limit) = answer.mean_square_limit() {
        sentences.extend(stability(answer, tuning, &choice, limit));
    }
    sentences.extend(on_data(answer, tuning));
    Some(sentences.join(" "))
}

fn no_stable_step(answer: &Answer) -> Option<String> {
    let obstacle = answer.obstacle.as_ref()?;
    let whose = solved_as(answer, "for the model fitted to the data");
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
    Some(format!("No step is safe ({whose}): {obstacle}.{remedy}"))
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
        let is_held_out = answer.problem.value_target == Some(ValueTarget::HeldOutReturns);
        let error = match checked.filter(|best| best.simulated.is_none() || !is_held_out) {
            Some(best) => {
                let error = predicted(best, Column::asked(answer), tuning.iterate);
                format!("{error} ({})", basis_of(best))
            }
            None => shown(&tuning.outcome),
        };
        Self {
            name: format!("the constant step {step}"),
            first_step: tuning.step,
            outcome: tuning.outcome,
            error,
            is_constant: true,
        }
    }
}

/// What the choice achieves.
fn result(answer: &Answer, tuning: &Tuning, choice: &Choice) -> Vec<String> {
    let is_of_output = tuning.loss == Loss::Prediction;
    let filter = answer.filter.as_ref().filter(|_| is_of_output);
    let removed = filter.and_then(|filter| {
        let decibels = filter.decibels(filter.minimum_error + choice.outcome.error?);
        decibels.is_finite().then_some(decibels)
    });
    let start = start(answer, tuning);
    let gains_little = start.is_some_and(|start| choice.outcome.error > Some(LITTLE_GAIN * start));
    let mut sentences = Vec::new();
    if is_replayed(answer) {
        let replay =
            filter.and_then(|filter| filter.replay.as_ref().filter(|_| choice.is_constant));
        let removed = replay.map_or(removed, |replay| replay.decibels);
        sentences.push(format!(
            "Over {} of the recording, its error is {} below the desired signal (exact).",
            duration(answer, tuning.steps),
            level(removed)
        ));
        if let Some(replay) = replay {
            let time = replay.steps_to_converge.map_or(String::new(), |steps| {
                format!("converges in {} and ", duration(answer, steps))
            });
            let peak = cell(replay.largest_error);
            sentences.push(format!("It {time}has a peak error of {peak}."));
        }
    } else {
        let target = answer.problem.value_target.filter(|_| is_of_output);
        sentences.push(format!(
            "{} the {}{} is {}, {} {} at the start.",
            capitalised(&when(answer, tuning.steps)),
            asked_name(answer),
            target.map_or("", against),
            choice.error,
            if gains_little { "against" } else { "down from" },
            cell(start),
        ));
        if removed.is_some() {
            let best = answer.recommendation.get();
            let share = match best.and_then(|best| best.misadjustment) {
                Some(share) if tuning.iterate == Iterate::Last => {
                    format!(", a misadjustment of {}%", significant(100.0 * share, 2))
                }
                _ => String::new(),
            };
            let level = level(removed);
            sentences.push(format!(
                "The output error is then {level} below the desired signal{share}."
            ));
        }
    }
    if gains_little {
        sentences.push("No step gains much on the start within this budget.".to_owned());
    }
    sentences
}

/// Where the choice stands against the limit, and what stands in for a proof where there is none.
fn stability(answer: &Answer, tuning: &Tuning, choice: &Choice, limit: Limit) -> Vec<String> {
    let outcome = choice.outcome;
    let is_known_stable = limit.admits(choice.first_step) == Some(true);
    let limit = at_most(limit.value);
    let whose = if_fitted(answer, " for the fitted model", "");
    let mut sentences = vec![match &answer.obstacle {
        Some(obstacle) => format!("No step is stable for ever: {obstacle}."),
        None if outcome.past_limit => format!("It is past the mean-square limit{whose}, {limit}."),
        None if is_known_stable && outcome.at_limit => format!("It is as large as is safe{whose}."),
        None if is_known_stable => format!("It is safe{whose}."),
        None => "It is not known to be stable for ever.".to_owned(),
    }];
    if outcome.past_limit {
        let source = if is_replayed(answer) {
            "this replay"
        } else {
            "the simulated runs"
        };
        sentences.push(format!("The step is for this budget only, and its error is that of {source}, not an expectation."));
        if let Some(step) = tuning.stable_step.map(at_most) {
            let replay = replayed_filter(answer).and_then(|filter| filter.stable_replay.as_ref());
            let result = replay.map_or(cell(tuning.stable_error), |replay| level(replay.decibels));
            sentences.push(format!(
                "The best step below the limit is {step}, which gives {result}."
            ));
        }
    } else if outcome.heavy_tails && !is_replayed(answer) {
        sentences.push("It starts past the fourth-moment limit, so the tails are heavy and rare runs end far worse.".to_owned());
    }
    sentences.extend(outcome.risk.map(|risk| {
        format!(
            "The chance that a run has a burst within the budget is at most {}% (at 95%).",
            short(round_up(100.0 * risk, 1))
        )
    }));
    if !is_known_stable && is_replayed(answer) {
        let burst = tuning.burst_step.map(|step| significant(step, 2));
        sentences.extend(burst.map(|step| format!("The least step tried that bursts is {step}.")));
    }
    sentences
}

/// What the log or the recording leaves open.
fn on_data(answer: &Answer, tuning: &Tuning) -> Vec<String> {
    let mut sentences = Vec::new();
    let data = match answer.problem.kind {
        Kind::Lms => "recording",
        Kind::Td | Kind::Lsa => "log",
    };
    if let Some([lower, upper]) = tuning.step_interval {
        // The recommended step has two digits, and must not seem to lie outside its interval.
        let ends = interval([round_down(lower, 2), round_up(upper, 2)]);
        sentences.push(format!(
            "On resampled data the best constant step is {ends}."
        ));
    }
    let is_resampled = !is_replayed(answer) && !criterion(answer).in_episodes;
    if let Some(observations) = answer.problem.observations.filter(|_| is_resampled) {
        let passes = significant(tuning.steps as f64 / observations as f64, 2);
        sentences.push(match passes.as_str() {
            "1" => format!("The budget goes through the {data} once."),
            _ => format!("The budget goes through the {data} {passes} times."),
        });
    }
    sentences.extend(drift(answer, tuning));
    let limit = answer.mean_square_limit();
    let [lowest, _] = limit.and_then(|one| one.data_interval).unwrap_or_default();
    sentences.extend(tuning.doubts.iter().map(|doubt| match doubt {
        Doubt::UnstableResamples => format!("But this {data} cannot show that any step is stable: some resamples of it have none. Only more data can tell."),
        Doubt::PastDataInterval => format!("But on other data like this {data} the limit may be as low as {}, which is below the step.", at_most(lowest)),
        Doubt::MeanUnchecked => "But the log is too large to check that its mean update converges; `--effort thorough` tries.".to_owned(),
    }));
    sentences
}

/// Whether the best weights change as the recording goes on.
fn drift(answer: &Answer, tuning: &Tuning) -> Option<String> {
    let filter = answer.filter.as_ref()?;
    let fixed = filter.decibels(filter.minimum_error);
    let gain = filter
        .replay
        .as_ref()
        .and_then(|replay| Some(replay.decibels? - fixed));
    let is_whole = Some(tuning.steps as usize) == answer.problem.observations;
    match (filter.drift, gain.filter(|&gain| gain > NOTABLE_DECIBELS && is_whole)) {
        (Some(_), _) if is_replayed(answer) => Some("The recording drifts, and the step is one that follows it.".to_owned()),
        (Some(_), _) => Some("The recording drifts, and resampling hides that, so a larger step may do better on it.".to_owned()),
        // Drift that is faster than the parts of the test looks like noise that can be predicted.
        (None, Some(gain)) => Some(format!("The recording drifts quickly, or its noise is predictable: this step beats the best fixed filter by {}.", level(Some(gain)))),
        (None, None) => None,
    }
}
