//! What the paper's step limit means, beside the true one.

use surestep_bounds::{Analysis, AssumptionName, Stability};

use surestep_answer::number::{round_down, short};
use surestep_answer::{Answer, Limit, Method};

pub(super) fn paragraphs(analysis: &Analysis, moment: f64, answer: &Answer) -> Vec<String> {
    let mut paragraphs = analysis.notes.clone();
    paragraphs.push(match &analysis.stability {
        Some(stability) => paper_limit(stability, analysis.is_proved()),
        None => no_limit(analysis),
    });
    let limit = answer.mean_square_limit();
    paragraphs.push(true_limit(analysis.stability.as_ref(), moment, limit));
    let certificate = answer
        .certificate
        .get()
        .and_then(|proof| Some((proof.step, proof.rate, proof.constant?)));
    paragraphs.extend(certificate.map(|(step, rate, constant)| {
        // Rounded so that the inequality shown still holds.
        let [step, rate] = [step, rate].map(|value| short(round_down(value, 3)));
        format!(
            "The same kind of guarantee is proved at steps that can be used: for every non-increasing \
             schedule up to {step}, E‖Γv‖² ≤ C·exp(−r·Σα)·‖v‖² with r = {rate} and C = {}.",
            short(constant * 1.005)
        )
    }));
    paragraphs
}

fn paper_limit(stability: &Stability, proved: bool) -> String {
    let limit = stability.step_limit();
    let standing = if proved {
        "It proves that a safe step exists"
    } else {
        "In this form it is not proved"
    };
    let far = if limit.allows(1e-300) {
        ""
    } else {
        ": even a step of 1e-300 is far above it"
    };
    format!(
        "The paper's limit is α_∞,p = {limit:.1}, where term {} of (88) binds. {standing}, and it is not advice{far}.",
        stability.binding + 1
    )
}

fn no_limit(analysis: &Analysis) -> String {
    let needed = || {
        analysis.assumptions.iter().filter(|assumption| {
            [AssumptionName::UE1, AssumptionName::A1, AssumptionName::A2].contains(&assumption.name)
        })
    };
    let failed: Vec<String> = needed()
        .filter(|one| one.holds == Some(false))
        .map(|one| one.name.to_string())
        .collect();
    let reason = match (&failed[..], needed().find(|one| one.holds.is_none())) {
        ([], Some(open)) => format!("{} could not be shown", open.name),
        ([], None) => "its constants have no value".into(),
        ([one], _) => format!("{one} fails"),
        (several, _) => format!("{} fail", several.join(" and ")),
    };
    format!("Theorem 2 gives no step limit for this problem, as {reason}.")
}

fn true_limit(stability: Option<&Stability>, moment: f64, limit: Option<Limit>) -> String {
    let limit = match limit {
        None => return "For the true limit and a step to use, run `surestep analyze`.".into(),
        Some(limit) if limit.value <= 0.0 => return "No step is safe.".into(),
        Some(limit) => limit,
    };
    let step = limit.value;
    let shown = short(round_down(step, 3));
    // What is proved is the certificate's step, a little below the limit itself.
    let method = if limit.method == Method::Estimate {
        "estimate"
    } else {
        "exact"
    };
    let mut text = format!("The true mean-square limit is {shown} ({method})");
    if let Some(stability) = stability {
        text += &format!(
            ", which is 10^({:.1}) times α_∞,p",
            stability.step_limit().decades_below(step)
        );
    }
    if moment != 2.0 {
        let side = if moment > 2.0 { "lower" } else { "higher" };
        text += &format!("; the true limit at p = {} may be {side}", moment);
    }
    text + ". For a step to use, run `surestep analyze`."
}
