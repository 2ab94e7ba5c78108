//! The summary of simulated runs, and its warnings.

use surestep_sim::{self as simulate, Samples, Statistics, Summary};

use surestep_answer::number::count;
use surestep_answer::{
    Answer, Errors, Part, Plan, Precision, Quantiles, Simulated, SimulatedPoint, Tails,
};

const WARNINGS: [(Tails, &str, &str); 3] = [
    (
        Tails::Unstable,
        "Past the mean-square limit",
        "There the expected error can grow without bound while most runs look calm, and the standard error of a simulated mean means nothing.",
    ),
    (
        Tails::Heavy,
        "Past the fourth-moment limit",
        "There the tails are heavy, so a simulated mean is usually too low and its standard error means nothing. Trust the quantiles.",
    ),
    (
        Tails::Unknown,
        "Not known to be below the fourth-moment limit",
        "Past it a standard error means nothing; `surestep limits` takes the time to look for it.",
    ),
];

/// Adds the summary of `samples` and its warnings. A merge calls this too, and so gives the same answer.
pub(crate) fn add_simulation(answer: &mut Answer, plans: &[Plan], samples: &Samples, seconds: f64) {
    for (tails, heading, warning) in WARNINGS {
        let steps: Vec<String> = plans
            .iter()
            .filter(|plan| plan.tails == tails)
            .map(|plan| plan.step.to_string())
            .collect();
        if !steps.is_empty() {
            answer.note(format!("{heading}: {}. {warning}", steps.join(", ")));
        }
    }
    let runs = plans
        .iter()
        .zip(samples.summaries())
        .map(|(plan, summary)| summarise(plan, &summary, samples.seed(), seconds));
    let runs: Vec<Simulated> = runs.collect();
    runs.iter().for_each(|run| remark(answer, run));
    answer.simulation = Part::Present(runs);
}

fn remark(answer: &mut Answer, run: &Simulated) {
    let (step, replicas) = (&run.step, run.precision.replicas as f64);
    let worst = run
        .quantiles
        .max
        .zip(run.errors.mse)
        .map_or(0.0, |(largest, mean)| largest / (mean * replicas));
    if run.diverged > 0 {
        let [diverged, replicas] =
            [run.diverged, run.precision.replicas].map(|number| count(number as u64));
        answer.note(format!(
            "At the step {step}, {diverged} of {replicas} runs diverged. They stay in every mean."
        ));
    } else if worst > 0.25
        && worst * replicas > 25.0
        && matches!(run.tails, Tails::Light | Tails::Unknown)
    {
        let percent = (100.0 * worst).round();
        answer.note(format!("At the step {step}, one run carries {percent}% of the mean, so its interval may be too narrow."));
    }
    explain_errors(answer, &run.errors);
    if run.quantiles.max.is_some_and(f64::is_infinite) {
        answer.explain(
            &["simulation.mse"],
            "a run overflowed, which the other null numbers of that step also show",
        );
    }
    if run.precision.replicas == 1 {
        let fields = [
            "mse_stderr",
            "averaged_mse_stderr",
            "value_error_stderr",
            "averaged_value_error_stderr",
        ];
        answer.explain(&fields, "one run says nothing of the spread");
    }
}

/// Says why there is no prediction loss, where there is none.
pub(super) fn explain_errors(answer: &mut Answer, errors: &Errors) {
    if errors.value_error.is_none() {
        let fields = [
            "value_error",
            "averaged_value_error",
            "value_error_stderr",
            "averaged_value_error_stderr",
        ];
        answer.explain(&fields, "the problem has no true values to predict");
    }
}

fn summarise(plan: &Plan, summary: &Summary, seed: u64, seconds: f64) -> Simulated {
    let all = [
        Some(summary.error),
        Some(summary.averaged_error),
        summary.loss,
        summary.averaged_loss,
    ];
    let [mse, averaged_mse, value_error, averaged_value_error] =
        all.map(|statistics| Some(statistics?.mean));
    let [
        mse_stderr,
        averaged_mse_stderr,
        value_error_stderr,
        averaged_value_error_stderr,
    ] = all.map(|statistics| Some(statistics?.standard_error));
    let point = |point: &simulate::CurvePoint| SimulatedPoint {
        steps: point.steps,
        mse: Some(point.error.mean),
        mse_stderr: Some(point.error.standard_error),
        quantiles: quantiles(point.error),
        value_error: point.loss.map(|loss| loss.mean),
        value_error_stderr: point.loss.map(|loss| loss.standard_error),
        value_error_quantiles: point.loss.map(quantiles),
    };
    Simulated {
        step: plan.step.clone(),
        steps: summary.curve.last().map_or(0, |point| point.steps),
        seed,
        errors: Errors {
            mse,
            averaged_mse,
            value_error,
            averaged_value_error,
        },
        precision: Precision {
            replicas: summary.error.count,
            mse_stderr,
            averaged_mse_stderr,
            value_error_stderr,
            averaged_value_error_stderr,
        },
        quantiles: quantiles(summary.error),
        value_error_quantiles: summary.loss.map(quantiles),
        diverged: summary.diverged,
        tails: plan.tails,
        seconds,
        curve: summary.curve.iter().map(point).collect(),
    }
}

fn quantiles(statistics: Statistics) -> Quantiles {
    let simulate::Quantiles {
        p10,
        median,
        p90,
        p99,
        max,
    } = statistics.quantiles;
    let [p10, median, p90, p99, max] = [p10, median, p90, p99, max].map(Some);
    Quantiles {
        p10,
        median,
        p90,
        p99,
        max,
    }
}
