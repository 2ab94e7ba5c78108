//! The `[lms]` section: a filter on a recording, or on a Gaussian autoregression.

mod series;
mod wav;

use surestep_lms::{Filter, Normalization, Recording};
use surestep_markov::GaussianAutoregression;
use surestep_sa::source::{Autoregression, SignalModel};

use self::series::Series;
use super::array::Array;
use super::document::{Domain, Section, Value};
use super::run::Theta0;
use super::{Cause, Error, Place, limits};
use surestep_problem::Problem;

pub(super) const KEYS: &[&str] = &[
    "series",
    "ar",
    "input",
    "taps",
    "desired",
    "normalized",
    "epsilon",
    "center",
    "block",
    "variance",
    "response",
    "noise_variance",
];

/// The keys that both kinds of signal share.
struct Settings {
    taps: usize,
    normalization: Normalization,
    theta0: Option<Vec<f64>>,
}

pub(super) fn load(section: &Section<'_>, theta0: Theta0<'_>) -> Result<Problem, Error> {
    let data = section.one_of(&["series", "ar"])?;
    let taps = section.require("taps")?;
    limits::DIMENSION.check(taps.count()?, || taps.place())?;
    let normalization = if section.optional("normalized", Value::flag)? == Some(true) {
        let epsilon = section.optional("epsilon", |value| value.number(Domain::NOT_NEGATIVE))?;
        epsilon.map_or(Normalization::DefaultEpsilon, Normalization::Epsilon)
    } else {
        section.forbid(&["epsilon"], "with `normalized = true`")?;
        Normalization::None
    };
    let taps = taps.count()?;
    let settings = Settings {
        taps,
        normalization,
        theta0: theta0.read(taps)?,
    };
    if data.key == "series" {
        on_recording(section, data, settings)
    } else {
        on_signal(section, data, settings)
    }
}

fn on_recording(
    section: &Section<'_>,
    value: Value<'_>,
    settings: Settings,
) -> Result<Problem, Error> {
    section.forbid(&["variance", "response", "noise_variance"], "with `ar`")?;
    let center = section.optional("center", Value::flag)?.unwrap_or(false);
    let given_block = section.optional("block", |value| value.number(Domain::BLOCK))?;
    let Series {
        file,
        name,
        input,
        desired,
        notes,
    } = Series::read(section, value)?;
    let (place, predicts) = (Place::file(&file), desired.is_none());
    let needed = settings.taps + usize::from(predicts);
    if input.len() < needed {
        return Err(place.error(Cause::ShortSeries {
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
    section: &Section<'_>,
    value: Value<'_>,
    settings: Settings,
) -> Result<Problem, Error> {
    section.forbid(&["input", "desired", "center", "block"], "with `series`")?;
    let ar = Array::vector(value, None)?;
    let variance = section
        .optional("variance", |value| value.number(Domain::POSITIVE))?
        .unwrap_or(1.0);
    let noise = section.optional("noise_variance", |value| value.number(Domain::NOT_NEGATIVE))?;
    let system = section.optional("response", |value| Array::vector(value, None))?;
    let predicts = system.is_none();
    if predicts {
        section.forbid(&["noise_variance"], "with `response`")?;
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
    let filter = filter.map_err(|error| value.error(error))?;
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
