use anyhow::{Context, Result};
use rand::RngExt;
use surestep_answer::Judge;
use surestep_answer::number::short;
use surestep_files::Problem;
use surestep_markov::Rng;
use surestep_report::plot::Axis;

use super::{add, dot, measured, ratio};
use crate::parameter;
use crate::reproduce::claims::Claim;
use crate::reproduce::figure::Figure;
use crate::reproduce::findings::Findings;
use crate::reproduce::findings::Requirement::{AtMost, Near};
use crate::reproduce::measure::Effort;
use crate::table::Table;

pub const CLAIM: Claim = Claim {
    name: "collision",
    title: "The Collision study of Ghiassian and Sutton (2021)",
    statement: "At λ = 0, emphatic TD has a far lower error than the other off-policy rules. At λ = 0.9 TD nearly catches up.",
    method: "`surestep compare` tunes seven rules at λ = 0 and 0.9 and at η = 1/4, 1 and 4, on one set of features, for the mean\n\
        value error over 20,000 steps. The study itself takes the root of that error. The table has each rule at its\n\
        best η, and a plain loop of 1,200 runs repeats each of its rows. The plots leave out TDRC, whose curve is close to TD's.",
    run,
};

const RULES: [&str; 7] = ["td", "gtd2", "tdc", "htd", "etd", "vtrace", "tdrc"];
const STEPS: usize = 20_000;
const DISCOUNT: f64 = 0.9;
const FEATURES: [[f64; 6]; 8] = [
    [0.0, 0.0, 1.0, 1.0, 1.0, 0.0],
    [1.0, 1.0, 0.0, 1.0, 0.0, 0.0],
    [1.0, 0.0, 1.0, 0.0, 1.0, 0.0],
    [1.0, 1.0, 0.0, 0.0, 0.0, 1.0],
    [0.0, 0.0, 1.0, 1.0, 0.0, 1.0],
    [0.0, 0.0, 1.0, 0.0, 1.0, 1.0],
    [1.0, 0.0, 0.0, 1.0, 0.0, 1.0],
    [1.0, 0.0, 0.0, 0.0, 1.0, 1.0],
];
/// The visits of each state in 8 episodes, which take 35 steps.
const VISITS: [f64; 8] = [2.0, 4.0, 6.0, 8.0, 8.0, 4.0, 2.0, 1.0];

fn run(effort: &Effort, findings: &mut Findings) -> Result<()> {
    let study = format!(
        "--algorithms {} --vary lambda=0,0.9 --vary eta=0.25,1,4 --measure mean",
        RULES.join(",")
    );
    let rows = effort
        .ask(&Problem::example("collision")?, "compare", &study)?
        .comparison;
    let best = |rule: &str, lambda: f64| {
        rows.iter()
            .find(|row| row.algorithm == rule && parameter(row, "lambda") == Some(lambda))
            .context("a row is missing")
    };
    let error =
        |rule: &str, lambda: f64| best(rule, lambda)?.best.error.context("a rule has no step");
    let mut table = Table::new("rule | λ | η | best step | error | known by");
    let panels = [
        (0.0, "collision-0", "The Collision task at λ = 0"),
        (0.9, "collision-0.9", "The Collision task at λ = 0.9"),
    ];
    for (lambda, name, title) in panels {
        let mut figure = Figure::new(
            name,
            title,
            Axis::log("step α"),
            Axis::log("mean value error").range(2e-3, 0.7),
        );
        for rule in RULES {
            let row = best(rule, lambda)?;
            let step = row.best.step.context("a rule has no step")?;
            let eta = parameter(row, "eta");
            let plain = effort.replicate(1200, |rng| {
                Ok(vec![plain_run(rule, lambda, eta.unwrap_or(0.0), step, rng)])
            })?;
            let [lower, upper] = row
                .best
                .error_interval
                .map_or([None; 2], |ends| ends.map(Some));
            let ours = measured(surestep_answer::Figure {
                value: error(rule, lambda)?,
                lower,
                upper,
                method: row.best.method,
            });
            findings.claim(
                format!("a plain loop over the error, {rule}, λ = {lambda}"),
                Near(1.0, 0.08),
                ratio(&plain[0], ours),
            );
            if rule == "td" && lambda == 0.0 {
                findings.control(
                    "a plain loop of TD at λ = 0 over its error at 0.9",
                    Near(1.0, 0.08),
                    ratio(&plain[0], error("td", 0.9)?.into()),
                );
            }
            let known_by = match row.best.judged_by {
                Some(Judge::Exact) => "exact",
                _ => "runs",
            };
            let eta = eta.map(short).unwrap_or_default();
            let [step, error] = [step, error(rule, lambda)?].map(short);
            table.push(format!(
                "{rule} | {lambda} | {eta} | {step} | {error} | {known_by}"
            ));
            if rule != "tdrc" {
                let sweep = row.best.sweep.iter();
                let points = sweep.map(|point| (point.step, measured(point.figure)));
                figure.curve(rule, points.collect());
            }
        }
        findings.figures.push(figure);
    }
    let others = RULES
        .into_iter()
        .filter(|&rule| rule != "etd")
        .map(|rule| error(rule, 0.0))
        .collect::<Result<Vec<f64>>>()?;
    let least = others.into_iter().fold(f64::INFINITY, f64::min);
    findings.claim(
        "emphatic TD over the best other rule, λ = 0",
        AtMost(0.5),
        error("etd", 0.0)? / least,
    );
    findings.claim(
        "TD over emphatic TD, λ = 0.9",
        AtMost(1.5),
        error("td", 0.9)? / error("etd", 0.9)?,
    );
    findings.tables.push(table);
    Ok(())
}

/// The mean value error of one run.
fn plain_run(rule: &str, lambda: f64, eta: f64, step: f64, rng: &mut Rng) -> f64 {
    let truth: [f64; 8] = std::array::from_fn(|state| DISCOUNT.powi(7 - state as i32));
    let [mut theta, mut second, mut trace, mut plain_trace] = [[0.0; 6]; 4];
    let mut follow_on = 0.0;
    // The last importance ratio, which is 0 at the start of an episode.
    let mut before: f64 = 0.0;
    let mut state = rng.random_range(0..4);
    let mut total = 0.0;
    for _ in 0..STEPS {
        let turns = state >= 4 && rng.random();
        let rho = if turns {
            0.0
        } else if state >= 4 {
            2.0
        } else {
            1.0
        };
        let ends = turns || state == 7;
        let x = &FEATURES[state];
        let next = if ends {
            &[0.0; 6]
        } else {
            &FEATURES[state + 1]
        };
        let delta = f64::from(state == 7 && !turns) + DISCOUNT * dot(next, &theta) - dot(x, &theta);
        follow_on = 1.0 + DISCOUNT * before * follow_on;
        let emphasis = if rule == "etd" {
            lambda + (1.0 - lambda) * follow_on
        } else {
            1.0
        };
        let kept = if rule == "vtrace" {
            before.min(1.0)
        } else {
            before
        };
        // The trace is held without the present ratio.
        trace = std::array::from_fn(|k| DISCOUNT * lambda * kept * trace[k] + emphasis * x[k]);
        plain_trace =
            std::array::from_fn(|k| DISCOUNT * lambda * before.min(1.0) * plain_trace[k] + x[k]);
        let [on_x, on_trace, on_plain] = [
            dot(x, &second),
            rho * dot(&trace, &second),
            dot(&plain_trace, &second),
        ];
        match rule {
            "gtd2" => add(&mut theta, step * on_x, x),
            _ => add(&mut theta, step * rho * delta, &trace),
        }
        if rule == "tdrc" {
            second = second.map(|entry| (1.0 - eta * step) * entry);
        }
        add(&mut second, eta * step * rho * delta, &trace);
        if rule == "htd" {
            let change: [f64; 6] = std::array::from_fn(|k| x[k] - DISCOUNT * next[k]);
            add(&mut theta, step * (on_trace - on_plain), &change);
            add(&mut second, -eta * step * on_plain, &change);
        } else {
            // With η = 0 the second weights stay 0, and nothing is corrected.
            add(
                &mut theta,
                -step * DISCOUNT * (1.0 - lambda) * on_trace,
                next,
            );
            add(&mut second, -eta * step * on_x, x);
        }
        total += (0..8)
            .map(|state| VISITS[state] * (dot(&FEATURES[state], &theta) - truth[state]).powi(2))
            .sum::<f64>();
        before = if ends { 0.0 } else { rho };
        state = if ends {
            rng.random_range(0..4)
        } else {
            state + 1
        };
    }
    total / 35.0 / STEPS as f64
}
