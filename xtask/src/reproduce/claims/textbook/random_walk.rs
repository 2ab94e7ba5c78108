use anyhow::{Context, Result};
use rand::RngExt;
use surestep_answer::Compared;
use surestep_files::Problem;
use surestep_markov::Rng;
use surestep_report::plot::Axis;

use super::{add, measured, ratio};
use crate::reproduce::claims::Claim;
use crate::reproduce::figure::Figure;
use crate::reproduce::findings::Findings;
use crate::reproduce::findings::Requirement::Near;
use crate::reproduce::measure::Effort;

pub const CLAIM: Claim = Claim {
    name: "random-walk",
    title: "Sutton and Barto, figures 12.6 and 12.8",
    statement: "On the 19-state walk at λ = 0.8, the root mean square error over the first ten episodes is about 0.264 for TD(λ) at the step 0.3, and 0.256 for true online TD(λ) at 0.4.",
    method: "The curves are those of `surestep compare` with `--episodes 10 --measure mean --root`, and every state has the\n\
        same weight. A plain loop of 4,000 runs repeats the two points.",
    run,
};

const PROBLEM: &str = "[td]\ntransitions = 'walk.csv'\nfeatures = 'tabular'\ndiscount = 1\nstart = '10'\nstate_weights = 'uniform'";
const TRANSITIONS: &[u8] =
    include_bytes!("../../../../../crates/files/problems/random-walk-19/transitions.csv");
const STUDY: &str = "--algorithms td,true-online --vary lambda=0,0.4,0.8,0.9 --episodes 10 --measure mean --root \
    --step 0.02,0.05,0.1,0.15,0.2,0.3,0.4,0.5,0.6,0.7,0.8,0.9,1 --effort quick";
const STATES: usize = 19;
const EPISODES: usize = 10;
const LAMBDA: f64 = 0.8;
/// The book's plots end at this error.
const HIGHEST: f64 = 0.55;

fn run(effort: &Effort, findings: &mut Findings) -> Result<()> {
    let problem = Problem::from_memory(PROBLEM, [("walk.csv", TRANSITIONS)])?;
    let mut rows = effort.ask(&problem, "compare", STUDY)?.comparison;
    let lambda = |row: &Compared| crate::parameter(row, "lambda").unwrap_or(f64::NAN);
    rows.sort_by(|a, b| lambda(a).total_cmp(&lambda(b)));
    let panels = [
        ("td", "walk-td", "TD(λ) on the 19-state walk", 0.3, 0.264),
        (
            "true-online",
            "walk-true-online",
            "True online TD(λ) on the 19-state walk",
            0.4,
            0.256,
        ),
    ];
    for (algorithm, name, title, step, printed) in panels {
        let error = Axis::linear("root error, first ten episodes").range(0.24, HIGHEST);
        let mut figure = Figure::new(name, title, Axis::linear("step α").range(0.0, 1.0), error);
        for row in rows.iter().filter(|row| row.algorithm == algorithm) {
            let points = row
                .best
                .sweep
                .iter()
                .map(|point| (point.step, point.figure.value.into()));
            figure.curve(format!("λ = {}", lambda(row)), points.collect());
        }
        findings.figures.push(figure);

        let keys = format!("{PROBLEM}\nlambda = {LAMBDA}\n[algorithm]\nname = '{algorithm}'");
        let alone = Problem::from_memory(&keys, [("walk.csv", TRANSITIONS)])?;
        let options = format!(
            "--step {step} --episodes 10 --measure mean --root --replicas {}",
            10_000 * effort.multiple
        );
        let answer = effort.ask(&alone, "simulate", &options)?;
        let runs = answer
            .simulation
            .get()
            .and_then(|runs| runs.first())
            .context("nothing was simulated")?;
        let (error, standard_error) = runs
            .errors
            .error
            .zip(runs.precision.standard_errors().error)
            .context("there is no error")?;
        let ours =
            surestep_sa::Estimate::around(error, standard_error, runs.precision.replicas as u64);
        findings.claim(
            format!("{algorithm} at the step {step}"),
            Near(printed, 0.005),
            ours,
        );

        let is_true_online = algorithm == "true-online";
        let plain = effort.replicate(4000, |rng| {
            Ok(vec![
                plain_run(is_true_online, step, rng),
                plain_run(!is_true_online, 0.4, rng),
            ])
        })?;
        findings.claim(
            format!("a plain loop over that, {algorithm}"),
            Near(1.0, 0.015),
            ratio(&plain[0], ours.into()),
        );
        let row = rows
            .iter()
            .find(|row| row.algorithm == algorithm && lambda(row) == LAMBDA);
        let point = row
            .and_then(|row| row.best.sweep.iter().find(|point| point.step == step))
            .context("the curve lacks that step")?;
        findings.claim(
            format!("a plain loop over the curve's point, {algorithm}"),
            Near(1.0, 0.08),
            ratio(&plain[0], measured(point.figure)),
        );
        if is_true_online {
            findings.control(
                "a plain loop of TD(λ) over true online TD(λ), at 0.4",
                Near(1.0, 0.015),
                ratio(&plain[1], ours.into()),
            );
        }
    }
    Ok(())
}

/// The mean of the root errors at the ends of the episodes, by the book's two boxed algorithms.
fn plain_run(is_true_online: bool, step: f64, rng: &mut Rng) -> f64 {
    // The ends of the walk are the entries 0 and 20, which stay 0.
    let mut values = [0.0; STATES + 2];
    let mut total = 0.0;
    for _ in 0..EPISODES {
        let mut trace = [0.0; STATES + 2];
        let mut state = STATES.div_ceil(2);
        let mut old = 0.0;
        while (1..=STATES).contains(&state) {
            let next = if rng.random() { state + 1 } else { state - 1 };
            let reward = f64::from(next > STATES) - f64::from(next == 0);
            let [value, following] = [values[state], values[next]];
            let delta = reward + following - value;
            trace.iter_mut().for_each(|entry| *entry *= LAMBDA);
            if is_true_online {
                trace[state] += 1.0 - step * trace[state];
                add(&mut values, step * (delta + value - old), &trace);
                values[state] -= step * (value - old);
                old = following;
            } else {
                trace[state] += 1.0;
                add(&mut values, step * delta, &trace);
            }
            state = next;
        }
        let squares =
            (1..=STATES).map(|state| (values[state] - (state as f64 - 10.0) / 10.0).powi(2));
        total += (squares.sum::<f64>() / STATES as f64).sqrt();
    }
    total / EPISODES as f64
}
