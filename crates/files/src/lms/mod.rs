//! The `[lms]` section: a filter on a recording, or on a model of its signals.

mod keys;
mod model;
mod recording;
mod series;
mod symbols;

use surestep_formats::{Error, Key, given};
use surestep_problem::Problem;

pub(crate) use self::keys::Keys;
use self::keys::Section;
use crate::run::Theta0;

pub(crate) fn load(keys: Key<Keys>, theta0: Theta0) -> Result<Problem, Error> {
    let section = Section::new(keys, theta0)?;
    let has_signals = section.input.is_some() || section.desired.is_some();
    let mut problem = match (&section.series, &section.ar, &section.symbols) {
        (None, Some(ar), None) => model::on_autoregression(&section, ar)?,
        (None, None, Some(symbols)) => model::on_channel(&section, symbols)?,
        (series, None, None) if series.is_some() || has_signals => recording::load(&section)?,
        _ => {
            return Err(section.not_exactly_one(&[
                ("series", given(&section.series)),
                ("input", None),
                ("ar", given(&section.ar)),
                ("symbols", given(&section.symbols)),
            ]));
        }
    };
    let is_complex = problem.setting.is_some_and(|setting| setting.is_complex());
    if is_complex {
        let note = "The samples are complex, so each weight is listed as its real and then its imaginary part.";
        problem.notes.push(note.to_owned());
    }
    if section.taps > 1 {
        let parts = 1 + usize::from(is_complex);
        let newest = &problem.labels[0];
        let oldest = &problem.labels[parts * section.taps - 1];
        let others = if problem.labels.len() >= 2 * parts * section.taps {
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
