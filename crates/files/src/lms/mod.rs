//! The `[lms]` section: a filter on a recording, or on a model of its signals.

mod keys;
mod model;
mod recording;
mod series;
mod symbols;

use surestep_problem::Problem;

pub(crate) use self::keys::Keys;
use self::keys::Settings;
use crate::run::Theta0;
use surestep_formats::error::Error;
use surestep_formats::keys::{Document, Key, given};

pub(crate) fn load(
    document: &Document,
    keys: &Key<Keys>,
    theta0: Theta0<'_>,
) -> Result<Problem, Error> {
    let settings = Settings::read(document, keys)?;
    let mut problem = match (&keys.series, &keys.ar, &keys.symbols) {
        (None, Some(ar), None) => model::on_autoregression(document, keys, ar, &settings, theta0)?,
        (None, None, Some(symbols)) => {
            model::on_channel(document, keys, symbols, &settings, theta0)?
        }
        (series, None, None)
            if series.is_some() || keys.input.is_some() || keys.desired.is_some() =>
        {
            recording::load(document, keys, &settings, theta0)?
        }
        _ => {
            let recording = ("series", given(&keys.series));
            let files = ("input", None);
            let models = [("ar", given(&keys.ar)), ("symbols", given(&keys.symbols))];
            return Err(document.not_exactly_one(keys, &[[recording, files], models].concat()));
        }
    };
    let is_complex = problem.setting.is_some_and(|setting| setting.is_complex());
    if is_complex {
        let note = "The samples are complex, so each weight is listed as its real and then its imaginary part.";
        problem.notes.push(note.to_owned());
    }
    if settings.taps > 1 {
        let parts = 1 + usize::from(is_complex);
        let newest = &problem.labels[0];
        let oldest = &problem.labels[parts * settings.taps - 1];
        let others = if problem.labels.len() >= 2 * parts * settings.taps {
            ", one input after another"
        } else {
            ""
        };
        problem.notes.push(format!(
            "The weights are listed newest sample first, from {newest} to {oldest}{others}."
        ));
    }
    Ok(problem)
}
