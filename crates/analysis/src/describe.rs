//! The part `problem` of an answer: the problem in a few numbers.

use surestep_answer::number::significant;
use surestep_answer::{
    Answer, Importance, Kind, Loss, Mixing, Note, ProblemSummary, Reason, Stage, ValueTarget,
};
use surestep_linalg::{singular_values, symmetric_eigen};
use surestep_lms::Recording;
use surestep_markov::GaussianAutoregression;
use surestep_problem::{Data, Solution};
use surestep_rule::{BuiltIn, Family, Parameter};
use surestep_sa::{Row, Source};
use surestep_stacked::RuleMeans;
use surestep_td::ErrorTarget;

use crate::blocks::Block;
use crate::context::Context;
use crate::measure;

/// The seconds that the singular values of a matrix take, over the cube of its order.
const SINGULAR_VALUE_SECONDS: f64 = 5e-10;
/// How far out a Gaussian state starts for its mixing time, and along how many axes.
const DEVIATIONS: f64 = 3.0;
const AXES_TRIED: usize = 8;
/// Up to this dimension that takes a fraction of a second.
const MAX_GAUSSIAN_STATE: usize = 64;

/// An answer with the problem, and the notes on its data.
pub fn begin(context: &Context<'_>) -> Answer {
    let problem = &context.problem;
    let lsa = context.lsa();
    let theta_star = lsa.and_then(|lsa| lsa.theta_star().ok());
    let mut summary = ProblemSummary {
        initial_error: None,
        name: problem.name.clone(),
        kind: problem.kind,
        algorithm: algorithm(context),
        states: problem.states(),
        dimension: problem.dimension(),
        span: lsa.map(|lsa| lsa.span().recurrent()),
        labels: problem.labels.clone(),
        theta_star: theta_star.map(<[f64]>::to_vec),
        initial_mse: context.start_error(Loss::Parameter),
        initial_value_error: context.measured_start_error(Loss::Prediction),
        observations: problem.data().observations(),
        sampled_steps: lsa
            .and_then(RuleMeans::of)
            .and_then(RuleMeans::sampled_steps),
        value_target: value_target(context),
        condition_number: None,
        mixing: None,
    };
    let criterion = context.goal.criterion;
    let chosen = match criterion.loss {
        Loss::Parameter => summary.initial_mse,
        Loss::Prediction => summary.initial_value_error,
        Loss::Projected => context.start_error(Loss::Projected),
    };
    summary.initial_error = chosen.map(|square| measure::of_square(criterion, square));
    let notes = problem
        .notes
        .iter()
        .map(|note| Note::Text(Importance::Data, note.clone()));
    let mut answer = Answer::new(summary, notes.collect());
    answer.criterion = Some(criterion);
    add_data_notes(context, &mut answer);
    if answer.problem.states.is_none() {
        answer.explain(&["problem.states"], Reason::ContinuousState);
    }
    match lsa.map(|lsa| lsa.theta_star()) {
        None => answer.explain(&["problem.theta_star", "problem.span"], Reason::PastBudget),
        Some(Err(error)) => {
            answer.obstacle = Some(error.to_string());
            answer.explain(&["problem.theta_star"], Reason::failed(error));
        }
        Some(Ok(_)) => {}
    }
    answer
}

fn add_data_notes(context: &Context<'_>, answer: &mut Answer) {
    let mut notes = Vec::new();
    let about_data = |text: String| Note::Text(Importance::Data, text);
    match (context.problem.data(), context.solution()) {
        (Data::FeatureLog { episodes, .. }, solution) => {
            let of_solution = match solution {
                Some(Solution::Td(td)) => &td.notes,
                _ => episodes.notes(),
            };
            let of_returns = context.folds.iter().flat_map(|folds| folds.notes());
            for note in of_solution.iter().chain(of_returns) {
                notes.push(about_data(note.describe(&|state| state.to_string())));
            }
        }
        (_, Some(Solution::Td(td))) if context.problem.is_plain() => {
            let on_accuracy = td.notes.iter().filter(|note| note.is_about_accuracy());
            notes.extend(on_accuracy.map(|note| about_data(note.to_string())));
        }
        (_, Some(Solution::Filter(_))) => {
            let dimension = answer.problem.dimension;
            let span = answer.problem.span.filter(|&span| span < dimension);
            notes.extend(span.map(|span| Note::Span { span, dimension }));
        }
        _ => {}
    }
    let means = context.lsa().and_then(RuleMeans::of);
    if let Some(steps) = answer.problem.sampled_steps {
        notes.push(about_data(format!(
            "The rule's mean update has no closed form on these data. θ* and the errors that are \
             measured from it are estimates, from one simulated path of {steps} steps."
        )));
    }
    if means.is_some() && answer.problem.value_target == Some(ValueTarget::ThetaStar) {
        let text = "The true values are not known, so the value error is measured against the θ* of plain TD(λ).";
        notes.push(about_data(text.to_owned()));
    }
    let silent = context.recording().map(Recording::silent_windows);
    notes.extend(silent.filter(|&silent| silent > 0).map(Note::SilentWindows));
    notes.extend(match (context.block, answer.problem.observations) {
        (Some(Block { length, checked }), _) => Some(Note::Blocks { length, checked }),
        (None, transitions) => transitions.map(|transitions| Note::FittedToLog { transitions }),
    });
    notes.into_iter().for_each(|note| answer.note(note));
}

fn value_target(context: &Context<'_>) -> Option<ValueTarget> {
    match context.solution() {
        _ if context.problem.kind == Kind::Lms => Some(ValueTarget::DesiredOutput),
        _ if context.holds_out() => Some(ValueTarget::HeldOutReturns),
        Some(Solution::Td(td)) => td.error_target().map(|target| match target {
            ErrorTarget::TrueValues => ValueTarget::TrueValues,
            ErrorTarget::Returns => ValueTarget::Returns,
            ErrorTarget::FixedPoint => ValueTarget::ThetaStar,
        }),
        _ => None,
    }
}

/// A rule by its name and parameters, with the plain algorithm that it is or replaces.
fn algorithm(context: &Context<'_>) -> String {
    let problem = &context.problem;
    let plain = plain_algorithm(context);
    let Some((rule, setting)) = problem.rule().zip(problem.setting) else {
        return plain;
    };
    if rule == BuiltIn::plain(setting.family()).rule() {
        return plain;
    }
    let mut settings: Vec<String> = (rule.parameters())
        .map(|(name, value)| match value {
            Parameter::Number(number) => format!("{name} = {}", significant(*number, 6)),
            Parameter::List(list) => format!("{name} of length {}", list.len()),
            Parameter::SameAs(other) => format!("{name} = {other}"),
        })
        .collect();
    if setting.family() == Family::Td {
        let (lambda, length) = setting.trace();
        settings.push(format!("λ = {}", significant(lambda, 6)));
        settings.extend(length.map(|length| format!("a trace of {length}")));
    }
    settings.extend(setting.epsilon().map(|_| "normalized".to_owned()));
    let mut name = rule.name().to_owned();
    if !settings.is_empty() {
        name += &format!(" ({})", settings.join(", "));
    }
    if problem.is_plain() {
        name += &format!(", which here is {plain}");
    }
    name
}

fn plain_algorithm(context: &Context<'_>) -> String {
    match (context.problem.kind, context.source.data()) {
        (Kind::Td, Source::RankOne(source)) => {
            let trace = source.trace();
            let (lambda, length) = match trace.is_none() {
                true => (0.0, None),
                false => (trace.decay() / source.discount(), trace.length()),
            };
            let data = (source.resampling()).map_or_else(|| source.edges(), |own| own.data());
            let is_off_policy = data.iter().any(|edge| edge.weight != 1.0);
            let policy = if is_off_policy { "off-policy " } else { "" };
            let cut = length.map_or(String::new(), |terms| format!(" with a trace of {terms}"));
            format!("{policy}TD({}){cut}", significant(lambda, 6))
        }
        (Kind::Td, _) => "TD".to_owned(),
        (Kind::Lsa, _) => "linear stochastic approximation".to_owned(),
        (Kind::Lms, _) if context.epsilon().is_some() => "NLMS".to_owned(),
        (Kind::Lms, _) => "LMS".to_owned(),
    }
}

/// Adds the two things that make learning slow: the conditioning of `A` and the mixing time.
pub fn add_conditioning_and_mixing(context: &Context<'_>, answer: &mut Answer) {
    context.monitor.report(Stage::Describing, 0.0);
    let problem = &context.problem;
    let conditioning = || {
        let lsa = context.lsa()?;
        let seconds = SINGULAR_VALUE_SECONDS * (lsa.span().recurrent() as f64).powi(3);
        let mean = (seconds <= context.budget.seconds(Stage::Describing))
            .then(|| lsa.span_mean().ok())??;
        let values = singular_values(mean).ok()?;
        Some(values.first()? / values.last()?).filter(|ratio| ratio.is_finite())
    };
    let mixing = || match (&problem.autoregression, problem.data()) {
        (Some(kernel), _) => gaussian_mixing(kernel),
        // Where the states are the rows of a log or a recording, their mixing is the bootstrap's own.
        (None, Data::FeatureLog { .. } | Data::Recording { .. }) => None,
        (None, _) => {
            let chain = context.source.data().finite_chain()?;
            let time = chain.kernel().mixing_time(chain.start(), 0.25).ok()?;
            Some(Mixing {
                steps: time.steps,
                exact: time.exact,
                period: time.period,
                deviations: None,
            })
        }
    };
    (answer.problem.condition_number, answer.problem.mixing) = rayon::join(conditioning, mixing);
}

fn gaussian_mixing(kernel: &GaussianAutoregression) -> Option<Mixing> {
    let small = Some(kernel).filter(|kernel| kernel.dimension() <= MAX_GAUSSIAN_STATE)?;
    let (variances, axes) = symmetric_eigen(small.stationary_covariance()).ok()?;
    let mut steps = 0;
    for (axis, variance) in variances.iter().enumerate().rev().take(AXES_TRIED) {
        let mut start = vec![0.0; variances.len()];
        Row::Dense(axes.col_as_slice(axis)).add_to(DEVIATIONS * variance.sqrt(), &mut start);
        steps = steps.max(kernel.mixing_time(&start, 0.25).ok()?);
    }
    Some(Mixing {
        steps: steps as f64,
        exact: true,
        period: 1,
        deviations: Some(DEVIATIONS),
    })
}
