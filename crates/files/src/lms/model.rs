//! A filter on a model of its signals: a Gaussian autoregression, or symbols through a channel.

use surestep_linalg::Complex;
use surestep_lms::Filter;
use surestep_markov::GaussianAutoregression;
use surestep_problem::Problem;
use surestep_sa::source::{Autoregression, Channel, ComplexEqualiser, SignalBuilder, SignalModel};

use super::keys::{Keys, Settings};
use super::symbols;
use crate::model_error::model_error;
use crate::run::Theta0;
use surestep_formats::array::Array;
use surestep_formats::error::{Error, Place};
use surestep_formats::keys::{Document, Key, NotNegative, Value, given};

pub(super) fn on_autoregression(
    document: &Document,
    keys: &Key<Keys>,
    ar: &Key<Value>,
    settings: &Settings,
    theta0: Theta0<'_>,
) -> Result<Problem, Error> {
    forbid_recording_keys(document, keys)?;
    document.forbid(&keys.channel, "with `symbols`")?;
    let coefficients = Array::vector(document, ar, None)?;
    let variance = keys.variance.as_ref().map_or(1.0, |variance| variance.0);
    let autoregression = GaussianAutoregression::companion(&coefficients, variance).ok();
    let input = Autoregression::new(coefficients, variance)
        .map_err(|error| model_error(&document.place(ar), error))?;
    let model = match &keys.response {
        Some(response) => SignalModel::identifier(input, Array::vector(document, response, None)?)
            .noise_variance(or_zero(&keys.noise_variance))
            .drift_variance(or_zero(&keys.drift_variance)),
        None => {
            document.forbid(&keys.noise_variance, "with `response` or `symbols`")?;
            document.forbid(&keys.drift_variance, "with `response`")?;
            SignalModel::predictor(input)
        }
    };
    let mut problem = solve(model, settings, theta0, &document.place(keys))?;
    problem.autoregression = autoregression;
    if or_zero(&keys.drift_variance) > 0.0 {
        problem.notes.push(
            "The response drifts. θ* is where it starts, and errors are measured from where it is."
                .to_owned(),
        );
    }
    Ok(problem)
}

pub(super) fn on_channel(
    document: &Document,
    keys: &Key<Keys>,
    symbols: &Key<Value>,
    settings: &Settings,
    theta0: Theta0<'_>,
) -> Result<Problem, Error> {
    forbid_recording_keys(document, keys)?;
    keys.forbid_those_of_ar(document)?;
    let channel = document.require(keys, "channel", &keys.channel)?;
    let response = symbols::numbers(document, channel)?;
    let symbols = symbols::constellation(document, symbols)?;
    let noise_variance = or_zero(&keys.noise_variance);
    let place = document.place(keys);
    let explain = |error| model_error(&place, error);
    if let (Some(symbols), Some(response)) = (real(&symbols), real(&response)) {
        let channel = Channel::new(symbols, response)
            .and_then(|channel| channel.with_noise_variance(noise_variance))
            .map_err(explain)?;
        return solve(SignalModel::equaliser(channel), settings, theta0, &place);
    }
    let model = ComplexEqualiser::new(symbols, response, settings.taps)
        .and_then(|model| model.with_noise_variance(noise_variance))
        .and_then(|model| model.with_delays(settings.input_delay, settings.desired_delay))
        .map_err(explain)?;
    let theta0 = theta0.read(2 * settings.taps)?;
    let filter = Filter::on_complex_equaliser(model, settings.normalization, theta0);
    Ok(Problem::from_filter(filter.map_err(explain)?))
}

/// The real parts, if no number has another.
fn real(numbers: &[Complex]) -> Option<Vec<f64>> {
    let part = |number: &Complex| (number.im == 0.0).then_some(number.re);
    numbers.iter().map(part).collect()
}

fn solve(
    model: SignalBuilder,
    settings: &Settings,
    theta0: Theta0<'_>,
    place: &Place,
) -> Result<Problem, Error> {
    let theta0 = theta0.read(settings.taps)?;
    let model = model
        .input_delay(settings.input_delay)
        .desired_delay(settings.desired_delay);
    let filter = model
        .build(settings.taps)
        .and_then(|signal| Filter::on_signal(signal, settings.normalization, theta0));
    Ok(Problem::from_filter(
        filter.map_err(|error| model_error(place, error))?,
    ))
}

fn forbid_recording_keys(document: &Document, keys: &Keys) -> Result<(), Error> {
    let unused = [
        given(&keys.input),
        given(&keys.desired),
        given(&keys.intercept),
        given(&keys.center),
        given(&keys.block),
    ];
    document.forbid_all(&unused, "to a recording, and not with `ar` or `symbols`")
}

fn or_zero(variance: &Option<Key<NotNegative>>) -> f64 {
    variance.as_ref().map_or(0.0, |variance| variance.0)
}
