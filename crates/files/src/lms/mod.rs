//! The `[lms]` section: a filter on a recording, or on a Gaussian autoregression.

mod keys;
mod series;
mod wav;

use surestep_lms::{Filter, Normalization, Recording};
use surestep_markov::GaussianAutoregression;
use surestep_sa::source::{Autoregression, SignalModel};

use surestep_problem::Problem;

pub(crate) use self::keys::Keys;
use self::series::Series;
use crate::array::Array;
use crate::error::{Error, Place};
use crate::keys::{Document, Key, Value, given};
use crate::limits;
use crate::run::Theta0;

#[derive(Debug, thiserror::Error)]
#[error("the series has {samples} samples, and the filter needs at least {needed}")]
struct ShortSeries {
    samples: usize,
    needed: usize,
}

/// The keys that both kinds of signal share.
struct Settings {
    taps: usize,
    normalization: Normalization,
    theta0: Option<Vec<f64>>,
}

pub(crate) fn load(
    document: &Document,
    keys: &Key<Keys>,
    theta0: Theta0<'_>,
) -> Result<Problem, Error> {
    let taps = document.require(keys, "taps", &keys.taps)?;
    limits::DIMENSION.check(taps.0, || document.place(taps))?;
    let normalization = if keys.normalized {
        let epsilon = keys.epsilon.as_ref().map(|epsilon| epsilon.0);
        epsilon.map_or(Normalization::DefaultEpsilon, Normalization::Epsilon)
    } else {
        document.forbid(&keys.epsilon, "with `normalized = true`")?;
        Normalization::None
    };
    let settings = Settings {
        taps: taps.0,
        normalization,
        theta0: theta0.read(taps.0)?,
    };
    match (&keys.series, &keys.ar) {
        (Some(series), None) => on_recording(document, keys, series, settings),
        (None, Some(ar)) => on_signal(document, keys, ar, settings),
        _ => Err(document.not_exactly_one(
            keys,
            &[("series", given(&keys.series)), ("ar", given(&keys.ar))],
        )),
    }
}

fn on_recording(
    document: &Document,
    keys: &Key<Keys>,
    series: &Key<Value>,
    settings: Settings,
) -> Result<Problem, Error> {
    for key in [
        given(&keys.variance),
        given(&keys.response),
        given(&keys.noise_variance),
    ] {
        document.forbid(&key, "with `ar`")?;
    }
    let center = keys.center.as_deref() == Some(&true);
    let given_block = keys.block.as_ref().map(|block| block.0);
    let Series {
        file,
        name,
        input,
        desired,
        notes,
    } = Series::read(document, keys, series)?;
    let (place, predicts) = (Place::file(&file), desired.is_none());
    let needed = settings.taps + usize::from(predicts);
    if input.len() < needed {
        return Err(place.error(ShortSeries {
            samples: input.len(),
            needed,
        }));
    }
    let builder = Recording::builder(settings.taps)
        .input(&name, input)
        .center(center)
        .normalization(settings.normalization);
    let recording = desired
        .into_iter()
        .fold(builder, |builder, desired| builder.desired(desired))
        .build()
        .map_err(|error| place.error(error))?;
    let problem = Problem::from_recording(recording, settings.theta0);
    Ok(assemble(
        problem.with_block(given_block),
        &name,
        predicts,
        notes,
    ))
}

fn on_signal(
    document: &Document,
    keys: &Keys,
    key: &Key<Value>,
    settings: Settings,
) -> Result<Problem, Error> {
    for key in [
        given(&keys.input),
        given(&keys.desired),
        given(&keys.center),
        given(&keys.block),
    ] {
        document.forbid(&key, "with `series`")?;
    }
    let ar = Array::vector(document, key, None)?;
    let variance = keys.variance.as_ref().map_or(1.0, |variance| variance.0);
    let noise = keys.noise_variance.as_ref().map(|noise| noise.0);
    let system = keys
        .response
        .as_ref()
        .map(|key| Array::vector(document, key, None))
        .transpose()?;
    let predicts = system.is_none();
    if predicts {
        document.forbid(&keys.noise_variance, "with `response`")?;
    }
    let autoregression = GaussianAutoregression::companion(&ar, variance).ok();
    let filter = Autoregression::new(ar, variance)
        .and_then(|input| {
            match system {
                Some(response) => {
                    SignalModel::identifier(input, response).noise_variance(noise.unwrap_or(0.0))
                }
                None => SignalModel::predictor(input),
            }
            .build(settings.taps)
        })
        .and_then(|signal| Filter::on_signal(signal, settings.normalization, settings.theta0));
    let filter = filter.map_err(|error| document.place(key).model_error(error))?;
    let mut problem = assemble(Problem::from_filter(filter), "x", predicts, Vec::new());
    problem.autoregression = autoregression;
    Ok(problem)
}

/// Names each weight by the sample that it multiplies, where the filter's target is at `n`.
fn assemble(problem: Problem, input: &str, predicts: bool, mut notes: Vec<String>) -> Problem {
    let taps = problem.labels.len();
    let label = |tap: usize| match tap + usize::from(predicts) {
        0 => format!("{input}[n]"),
        lag => format!("{input}[n-{lag}]"),
    };
    if taps > 1 {
        notes.push(format!(
            "The weights are listed newest sample first, from {} to {}.",
            label(0),
            label(taps - 1)
        ));
    }
    let labels = (0..taps).map(label).collect();
    problem.described(labels, notes)
}
