use anyhow::{Context, Result};
use rand::RngExt;
use surestep_files::Problem;
use surestep_markov::Rng;
use surestep_report::plot::Axis;
use surestep_rule::Rule;

use super::{add, dot, ratio};
use crate::reproduce::claims::Claim;
use crate::reproduce::figure::Figure;
use crate::reproduce::findings::Findings;
use crate::reproduce::findings::Requirement::{AtLeast, AtMost, Near};
use crate::reproduce::measure::Effort;

pub const CLAIM: Claim = Claim {
    name: "baird",
    title: "Sutton and Barto, figure 11.5",
    statement: "On Baird's example, TDC brings the projected Bellman error near 0 within 1,000 steps, while the root value error stays above 1.9.",
    method: "The steps are the book's: α = 0.005, and ten times that for the second weights. The book shows one run. The\n\
        curves here are the roots of the exact expected errors, from `surestep predict`. A plain loop of 40,000 runs\n\
        repeats them after 100 and 1,000 steps.",
    run,
};

const STEP: f64 = 0.005;
const ETA: f64 = 10.0;
const DISCOUNT: f64 = 0.99;
const STATES: usize = 7;
const TIMES: [u64; 2] = [100, 1000];

fn run(effort: &Effort, findings: &mut Findings) -> Result<()> {
    let mut problem = Problem::example("baird")?;
    problem.contents = problem
        .contents
        .with_rule(Rule::built_in("tdc")?.with_parameter("eta", ETA)?)?;
    let plain = effort.replicate(40_000, |rng| Ok(plain_run(rng)))?;
    let mut figure = Figure::new(
        "baird-tdc",
        "TDC on Baird's example",
        Axis::linear("steps n"),
        Axis::linear("root of the expected error"),
    );
    let losses = [
        ("prediction", "value error", AtLeast(1.9)),
        ("projected", "projected error", AtMost(0.2)),
    ];
    for (column, (loss, name, at_the_end)) in losses.into_iter().enumerate() {
        let answer = effort.ask(
            &problem,
            "predict",
            &format!("--step {STEP} --steps 1000 --checkpoints 200 --loss {loss}"),
        )?;
        let prediction = answer
            .prediction
            .get()
            .filter(|prediction| prediction.simulated.is_none())
            .context("there is no exact prediction")?;
        let curve: Vec<(u64, f64)> = prediction
            .curve
            .iter()
            .filter_map(|at| Some((at.steps, at.errors.error.or(at.errors.value_error)?)))
            .collect();
        let exact = |time: u64| Some(curve.iter().find(|point| point.0 == time)?.1);
        for (row, time) in TIMES.into_iter().enumerate() {
            let exact = exact(time).context("the curve lacks a point")?;
            findings.claim(
                format!("a plain loop over the exact {name}, {time} steps"),
                Near(1.0, 0.05),
                ratio(&plain[2 * row + column], exact.into()),
            );
        }
        let last = exact(TIMES[1]).context("the curve lacks its end")?;
        findings.claim(
            format!("root {name} after 1000 steps"),
            at_the_end,
            last.sqrt(),
        );
        if loss == "prediction" {
            findings.control(
                "the value error also falls near 0",
                AtMost(0.2),
                last.sqrt(),
            );
        }
        let points = answer
            .problem
            .initial_error
            .map(|error| (0, error))
            .into_iter()
            .chain(curve);
        figure.curve(
            name,
            points
                .map(|(time, error)| (time as f64, error.sqrt().into()))
                .collect(),
        );
    }
    findings.figures.push(figure);
    Ok(())
}

/// The value error and the projected error at each of the times.
fn plain_run(rng: &mut Rng) -> Vec<f64> {
    let mut features = [[0.0; STATES + 1]; STATES];
    for (state, row) in features.iter_mut().enumerate() {
        [row[state], row[STATES]] = if state < STATES - 1 {
            [2.0, 1.0]
        } else {
            [1.0, 2.0]
        };
    }
    let mut theta = [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 10.0, 1.0];
    let mut second = [0.0; STATES + 1];
    let mut state = rng.random_range(0..STATES);
    let mut errors = Vec::new();
    for time in 1..=TIMES[1] {
        let next = rng.random_range(0..STATES);
        let rho = if next == STATES - 1 {
            STATES as f64
        } else {
            0.0
        };
        let [x, following] = [&features[state], &features[next]];
        let delta = DISCOUNT * dot(following, &theta) - dot(x, &theta);
        let expected = dot(x, &second);
        add(&mut theta, STEP * rho * delta, x);
        add(&mut theta, -STEP * rho * DISCOUNT * expected, following);
        add(&mut second, ETA * STEP * (rho * delta - expected), x);
        state = next;
        if TIMES.contains(&time) {
            // Every true value is 0. The features span all functions, so the projection changes nothing.
            let values = features.map(|row| dot(&row, &theta));
            let residuals = values.map(|value| DISCOUNT * values[STATES - 1] - value);
            errors.extend([values, residuals].map(|errors| dot(&errors, &errors) / STATES as f64));
        }
    }
    errors
}
