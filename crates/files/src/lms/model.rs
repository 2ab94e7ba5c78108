//! A filter on a model of its signals: a Gaussian autoregression, or symbols through a channel.

use surestep_formats::{Array, Error, Key, NotNegative, Value, forbid};
use surestep_linalg::Complex;
use surestep_lms::Filter;
use surestep_markov::GaussianAutoregression;
use surestep_problem::Problem;
use surestep_sa::source::{Autoregression, Channel, ComplexEqualiser, SignalBuilder, SignalModel};

use super::keys::{Keys, Section};
use super::symbols;
use crate::model_error::model_error;

pub(super) fn on_autoregression(section: &Section, ar: &Key<Value>) -> Result<Problem, Error> {
    forbid_recording_keys(section)?;
    forbid(&section.channel, "with `symbols`")?;
    let coefficients = Array::vector(ar, None)?;
    let variance = section.variance.as_ref().map_or(1.0, |variance| variance.0);
    let autoregression = GaussianAutoregression::companion(&coefficients, variance).ok();
    let input = Autoregression::new(coefficients, variance)
        .map_err(|error| model_error(&ar.place(), error))?;
    let model = match &section.response {
        Some(response) => SignalModel::identifier(input, Array::vector(response, None)?)
            .noise_variance(or_zero(&section.noise_variance))
            .drift_variance(or_zero(&section.drift_variance)),
        None => {
            forbid(&section.noise_variance, "with `response` or `symbols`")?;
            forbid(&section.drift_variance, "with `response`")?;
            SignalModel::predictor(input)
        }
    };
    let mut problem = solve(section, model)?;
    problem.autoregression = autoregression;
    if or_zero(&section.drift_variance) > 0.0 {
        let note =
            "The response drifts. θ* is where it starts, and errors are measured from where it is.";
        problem.notes.push(note.to_owned());
    }
    Ok(problem)
}

pub(super) fn on_channel(section: &Section, symbols: &Key<Value>) -> Result<Problem, Error> {
    forbid_recording_keys(section)?;
    section.forbid_those_of_ar()?;
    let channel = section.require("channel", &section.channel)?;
    let response = symbols::numbers(channel)?;
    let symbols = symbols::constellation(symbols)?;
    let noise_variance = or_zero(&section.noise_variance);
    let explain = |error| model_error(&section.place(), error);
    if let (Some(symbols), Some(response)) = (real(&symbols), real(&response)) {
        let channel = Channel::new(symbols, response)
            .and_then(|channel| channel.with_noise_variance(noise_variance))
            .map_err(explain)?;
        return solve(section, SignalModel::equaliser(channel));
    }
    let model = ComplexEqualiser::new(symbols, response, section.taps)
        .and_then(|model| model.with_noise_variance(noise_variance))
        .and_then(|model| model.with_delays(section.input_delay, section.desired_delay))
        .map_err(explain)?;
    let theta0 = section.theta0.read(2 * section.taps)?;
    let filter = Filter::on_complex_equaliser(model, section.normalization, theta0);
    Ok(Problem::from_filter(filter.map_err(explain)?))
}

/// The real parts, if no number has another.
fn real(numbers: &[Complex]) -> Option<Vec<f64>> {
    let part = |number: &Complex| (number.im == 0.0).then_some(number.re);
    numbers.iter().map(part).collect()
}

fn solve(section: &Section, model: SignalBuilder) -> Result<Problem, Error> {
    let theta0 = section.theta0.read(section.taps)?;
    let model = model
        .input_delay(section.input_delay)
        .desired_delay(section.desired_delay);
    let filter = model
        .build(section.taps)
        .and_then(|signal| Filter::on_signal(signal, section.normalization, theta0));
    let filter = filter.map_err(|error| model_error(&section.place(), error))?;
    Ok(Problem::from_filter(filter))
}

fn forbid_recording_keys(section: &Keys) -> Result<(), Error> {
    let when = "to a recording, and not with `ar` or `symbols`";
    forbid(&section.input, when)?;
    forbid(&section.desired, when)?;
    forbid(&section.intercept, when)?;
    forbid(&section.center, when)?;
    forbid(&section.block, when)
}

fn or_zero(variance: &Option<Key<NotNegative>>) -> f64 {
    variance.as_ref().map_or(0.0, |variance| variance.0)
}
