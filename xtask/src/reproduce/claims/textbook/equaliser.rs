use std::f64::consts::TAU;

use anyhow::{Context, Result};
use rand::RngExt;
use rand_distr::StandardNormal;
use surestep_answer::Quantiles;
use surestep_files::Problem;
use surestep_markov::Rng;
use surestep_report::plot::Axis;
use surestep_sa::Estimate;

use super::{add, dot, ratio};
use crate::reproduce::claims::Claim;
use crate::reproduce::figure::Figure;
use crate::reproduce::findings::Findings;
use crate::reproduce::findings::Requirement::Near;
use crate::reproduce::measure::Effort;

pub const CLAIM: Claim = Claim {
    name: "equaliser",
    title: "Haykin's adaptive equaliser",
    statement: "At the step 0.075, a wider channel is learned more slowly and less well. At W = 2.9 the excess error after 500 steps is about 0.0018.",
    method: "Random signs pass through the raised-cosine channel of width W, with noise of variance 0.001, into 11 taps. The\n\
        curves are the mean squared output errors of `surestep predict`. A plain loop of 40,000 runs repeats their ends.\n\
        At W = 3.5 a few runs carry the mean, so that curve is rough, and two simulations of it do not settle on one number.\n\
        There the loop repeats the quantiles of the weights' squared error at the end, which do settle.",
    run,
};

const STEP: f64 = 0.075;
const STEPS: usize = 500;
const TAPS: usize = 11;
const DELAY: usize = 6;
const NOISE: f64 = 0.001;
/// Past this width, the mean error at the end has too heavy a tail to be estimated.
const WIDEST_LIGHT: f64 = 3.3;
const RUNS: usize = 40_000;

fn run(effort: &Effort, findings: &mut Findings) -> Result<()> {
    let mut figure = Figure::new(
        "equaliser",
        "Learning curves of the equaliser",
        Axis::linear("steps n"),
        Axis::log("mean squared output error"),
    );
    let mut first = None;
    for width in [2.9, 3.1, 3.3, 3.5] {
        let side = side_tap(width);
        let keys = format!(
            "[lms]\nsymbols = 'bpsk'\nchannel = [{side}, 1, {side}]\nnoise_variance = {NOISE}\ndesired_delay = {DELAY}\ntaps = {TAPS}"
        );
        let problem = Problem::from_memory(&keys, Vec::<(&str, &[u8])>::new())?;
        let options = format!(
            "--step {STEP} --steps {STEPS} --checkpoints 50 --replicas {}",
            100_000 * effort.multiple
        );
        let answer = effort.ask(&problem, "predict", &options)?;
        let filter = answer.filter.as_ref().context("there is no filter")?;
        let minimum = filter.minimum_error;
        let prediction = answer.prediction.get().context("there is no prediction")?;
        let points = prediction
            .curve
            .iter()
            .filter_map(|at| Some((at.steps as f64, (minimum + at.errors.value_error?).into())));
        figure.curve(format!("W = {width}"), points.collect());

        let runs = prediction
            .simulated
            .context("the prediction is not simulated")?;
        let (error, standard_error) = prediction
            .errors
            .value_error
            .zip(runs.standard_errors().value_error)
            .context("there is no error")?;
        let excess = Estimate::around(error, standard_error, runs.replicas as u64);
        let whole = excess.map(|excess| minimum + excess);
        if width > WIDEST_LIGHT {
            judge_quantiles(effort, findings, &problem, &filter.wiener, width)?;
            continue;
        }
        let plain = effort.replicate(RUNS, |rng| Ok(vec![plain_run(side, rng).0]))?;
        findings.claim(
            format!("a plain loop over the output error, W = {width}"),
            Near(1.0, 0.15),
            ratio(&plain[0], whole.into()),
        );
        match first {
            None => findings.claim(
                format!("excess error, W = {width}"),
                Near(0.0018, 0.0001),
                excess,
            ),
            Some(first) => findings.control(
                format!("a plain loop at W = {width} over the error at 2.9"),
                Near(1.0, 0.15),
                ratio(&plain[0], first),
            ),
        }
        first.get_or_insert(whole.into());
    }
    findings.figures.push(figure);
    Ok(())
}

/// The first and the last of the channel's three taps.
fn side_tap(width: f64) -> f64 {
    0.5 * (1.0 + (TAU / width).cos())
}

/// Counts the runs of a plain loop that end above each simulated quantile of the weights' error.
fn judge_quantiles(
    effort: &Effort,
    findings: &mut Findings,
    problem: &Problem,
    wiener: &[f64],
    width: f64,
) -> Result<()> {
    let replicas = 100_000 * effort.multiple;
    let options = format!("--step {STEP} --steps {STEPS} --replicas {replicas}");
    let answer = effort.ask(problem, "simulate", &options)?;
    let runs = answer.simulation.get().and_then(|all| all.first());
    let Quantiles {
        median, p90, p99, ..
    } = runs.context("there are no runs")?.quantiles;
    let plain = effort.replicate(RUNS, |rng| {
        let (_, mut weights) = plain_run(side_tap(width), rng);
        add(&mut weights, -1.0, wiener);
        Ok(vec![dot(&weights, &weights)])
    })?;
    for (name, quantile, share) in [("50%", median, 0.5), ("90%", p90, 0.1), ("99%", p99, 0.01)] {
        let quantile = quantile.context("there is no quantile")?;
        let above: Vec<f64> = (plain[0].iter())
            .map(|&error| f64::from(error > quantile))
            .collect();
        findings.claim(
            format!("the share of a plain loop's runs above the {name} point, W = {width}"),
            Near(share, 0.04 * f64::sqrt(share)),
            Estimate::of_mean(&above),
        );
    }
    Ok(())
}

/// The squared output error of the last step before its update, and the weights after it.
fn plain_run(side: f64, rng: &mut Rng) -> (f64, [f64; TAPS]) {
    let mut symbols = [0.0; DELAY + 1];
    let mut window = [0.0; TAPS];
    let mut weights = [0.0; TAPS];
    let mut error = 0.0;
    // The window fills before the filter starts.
    let filling = TAPS + 2;
    for time in 0..filling + STEPS {
        symbols.copy_within(..DELAY, 1);
        symbols[0] = if rng.random() { 1.0 } else { -1.0 };
        window.copy_within(..TAPS - 1, 1);
        window[0] =
            dot(&[side, 1.0, side], &symbols) + NOISE.sqrt() * rng.sample::<f64, _>(StandardNormal);
        if time >= filling {
            error = symbols[DELAY] - dot(&weights, &window);
            add(&mut weights, STEP * error, &window);
        }
    }
    (error * error, weights)
}
