//! The parts `limits` and `certificate` of an answer.

use surestep_answer::{
    Answer, Certificate, ErrorBound, Importance, Limit, Limits, Method, Note, Part, Reason, Stage,
};
use surestep_limits::{Bracket, Finder, Wanted};
use surestep_moments::certificate::{self, certify};
use surestep_sa::Schedule;
use surestep_stacked::RuleMeans;

use crate::bootstrap::{self, Spread};
use crate::context::Context;
use crate::error::Error;
use crate::request::Goal;

/// The mean-square limit, and the one past which the tails are heavy.
pub const WITH_TAILS: Wanted = Wanted {
    fourth_moment: true,
    ..Wanted::MEAN_SQUARE
};

/// What the search for a step needs to know of stability.
pub struct Stability {
    pub limits: Limits,
    /// Whether even the mean fails to converge, so that no step is of any use.
    pub mean_diverges: bool,
    /// How far the best step moves between resamples of the data.
    pub step_spread: Option<Spread>,
}

fn finder<'a>(context: &'a Context<'_>) -> Finder<'a> {
    let finder = match context.lsa() {
        Some(lsa) => Finder::new(lsa),
        None => Finder::of_source(&context.source),
    };
    let seconds = context.budget.seconds(Stage::Limits);
    let finder = finder.seconds(seconds).seed(context.seed());
    (context.monitor.cancel).map_or(finder, |flag| finder.cancel(flag))
}

/// The limits as their search gives them, with no interval over the data.
pub fn find(context: &Context<'_>, wanted: Wanted) -> Result<surestep_limits::Limits, Error> {
    context.monitor.begin(Stage::Limits)?;
    let progress = |_, share| context.monitor.report(Stage::Limits, share);
    let finder = finder(context).wanted(wanted).progress(&progress);
    let finder = context.model().map_or(finder, |model| finder.model(model));
    Ok(finder.find()?)
}

/// Adds the limits, with their intervals over the data where the model is fitted to any.
pub fn add_limits(
    context: &Context<'_>,
    answer: &mut Answer,
    wanted: Wanted,
    goal: Option<Goal>,
) -> Result<Stability, Error> {
    let found = find(context, wanted)?;
    let mut limits = in_answer(context, &found);
    answer.obstacle = found.obstacle.map(|obstacle| obstacle.to_string());
    for note in &found.notes {
        answer.note(Note::Text(Importance::Method, note.to_string()));
    }
    if wanted.certificate {
        let proof = found.mean_square.and_then(|bracket| bracket.certificate);
        answer.certificate = proof.as_ref().map(stated).into();
        if proof.is_none() {
            let reason = (found.obstacle).map_or(Reason::NotProved, |_| Reason::NoStableStep);
            answer.explain(&["certificate"], reason);
        }
    }
    let step_spread = bootstrap::add_data_intervals(context, answer, &mut limits, goal)?;
    let asked = [
        wanted.mean,
        wanted.mean_square,
        wanted.fourth_moment,
        wanted.almost_sure,
        wanted.independent,
    ];
    for ((name, limit), asked) in limits.named().into_iter().zip(asked) {
        let (field, reason) = match limit {
            None if asked => (name.to_owned(), Reason::PastBudget),
            None => (name.to_owned(), Reason::LeftToLimits),
            Some(Limit { upper: None, .. }) => (format!("{name}.upper"), Reason::NoUnstableStep),
            Some(_) => continue,
        };
        answer.explain_in("limits", &[&field], reason);
    }
    answer.limits = Some(limits.clone());
    Ok(Stability {
        limits,
        mean_diverges: (found.obstacle).is_some_and(|obstacle| obstacle.is_in_the_mean()),
        step_spread,
    })
}

/// Says so if no step is stable.
pub fn add_obstacle(context: &Context<'_>, answer: &mut Answer) -> Result<(), Error> {
    let obstacle = finder(context).obstacle()?;
    answer.obstacle = obstacle.map(|obstacle| obstacle.to_string());
    Ok(())
}

/// The limits that decide on a simulation's warnings, as far as they are cheap to find.
pub fn for_warnings(context: &Context<'_>) -> Limits {
    let found = finder(context).wanted(WITH_TAILS).find();
    in_answer(context, &found.unwrap_or_default())
}

/// Replaces the certificate by one for the schedule's first step, with the bound that follows.
pub fn certify_schedule(
    context: &Context<'_>,
    answer: &mut Answer,
    schedule: &Schedule,
) -> Result<(), Error> {
    let step = schedule.largest_step();
    let limit = answer.mean_square_limit();
    let model = match answer.certificate.get() {
        _ if limit.is_some_and(|limit| step >= limit.value) => Err(Reason::PastLimit),
        Some(widest) if step <= widest.step => context.model(),
        Some(_) => Err(Reason::NearLimit),
        None => Err(Reason::NotProved),
    };
    let Ok(model) =
        model.inspect_err(|reason| answer.note(Note::NoCertificate(step, reason.clone())))
    else {
        return Ok(());
    };
    let proof = certify(model, step)?;
    let steps = context.goal.steps;
    let error_bound = match proof.error_bound(model, schedule, steps) {
        Err(error @ surestep_moments::Error::PathDependent) => {
            answer.note(Note::NoErrorBound(Reason::failed(error)));
            None
        }
        mse => Some(ErrorBound {
            step: schedule.into(),
            steps,
            mse: Some(mse?),
        }),
    };
    answer.certificate = Part::Present(Certificate {
        error_bound,
        ..stated(&proof)
    });
    Ok(())
}

/// The limits as an answer states them.
pub fn in_answer(context: &Context<'_>, found: &surestep_limits::Limits) -> Limits {
    let means = context.lsa().and_then(RuleMeans::of);
    let rests_on_sample = means.is_some_and(|means| means.sampled_steps().is_some())
        && (found.obstacle).is_some_and(|obstacle| obstacle.is_in_the_mean());
    let is_estimated = context.problem.data().observations().is_some() || rests_on_sample;
    let limit = |bracket: Option<Bracket>| {
        let bracket = bracket.filter(|bracket| bracket.value().is_finite())?;
        let method = match bracket.method() {
            surestep_limits::Method::Proved if !is_estimated => Method::Proved,
            surestep_limits::Method::Exact if !is_estimated => Method::Exact,
            _ => Method::Estimate,
        };
        Some(Limit {
            value: bracket.value(),
            lower: Some(bracket.lower.step),
            upper: bracket.upper.map(|end| end.step),
            method,
            lower_evidence: Some(bracket.lower.evidence),
            upper_evidence: bracket.upper.map(|end| end.evidence),
            stable_up_to: bracket.proved.step,
            data_interval: None,
        })
    };
    Limits {
        mean: limit(found.mean),
        mean_square: limit(found.mean_square),
        fourth_moment: limit(found.fourth_moment),
        almost_sure: limit(found.almost_sure),
        independent: limit(found.independent),
    }
}

fn stated(proof: &certificate::Certificate) -> Certificate {
    Certificate {
        step: proof.step(),
        rate: proof.rate(),
        constant: Some(proof.constant()),
        error_bound: None,
    }
}
