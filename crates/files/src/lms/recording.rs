//! A filter on a recording, whose signals are columns of one file or files of their own.

use std::path::Path;

use surestep_lms::Recording;
use surestep_problem::Problem;

use super::keys::{Keys, Part, Settings};
use super::series::{self, Choice, Series};
use crate::limits;
use crate::run::Theta0;
use surestep_formats::error::{Error, Place};
use surestep_formats::input::Format;
use surestep_formats::keys::{Document, Key, Value};
use surestep_formats::quote::Quoted;

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(
        "the dates are out of order here; sort the rows by date, or remove the dates if the rows \
         are in the order that you mean"
    )]
    Unsorted,
    #[error("the series has {samples} samples, and the filter needs at least {needed}")]
    Short { samples: usize, needed: usize },
    #[error(
        "its sample rate is {rate} Hz, and that of {other} is {other_rate} Hz; resample one of them"
    )]
    Rates {
        rate: u32,
        other: String,
        other_rate: u32,
    },
    #[error(
        "an empty row here may or may not be a missing sample, and the files differ in length; \
         write NaN if it is one, or else delete the row"
    )]
    EmptyRow,
    #[error("{0} names no file; if it is a column, name its table with the key `series`")]
    NoSeries(Quoted),
}

/// The signals of a recording.
struct Signals {
    inputs: Vec<Series>,
    desired: Option<Series>,
}

pub(super) fn load(
    document: &Document,
    keys: &Key<Keys>,
    settings: &Settings,
    theta0: Theta0<'_>,
) -> Result<Problem, Error> {
    keys.forbid_those_of_ar(document)?;
    document.forbid(&keys.channel, "with `symbols`")?;
    document.forbid(&keys.noise_variance, "with `ar` or `symbols`")?;
    let intercept = keys.intercept.as_deref() == Some(&true);
    let check_inputs = |count: usize| {
        if count > 1 {
            document.require(keys, "desired", &keys.desired)?;
        }
        let weights = count
            .saturating_mul(settings.taps)
            .saturating_add(usize::from(intercept));
        limits::DIMENSION.check(weights, || document.place(keys))
    };
    let inputs = match &keys.input {
        Some(key) if key.items().is_empty() => return Err(document.wrong(key, "one input or more")),
        Some(key) => key.items(),
        None if keys.desired.is_some() => document.require(keys, "input", &keys.input)?.items(),
        None => &[],
    };
    check_inputs(inputs.len())?;
    let signals = match &keys.series {
        Some(file) => Signals::in_one_file(document, keys, file, inputs)?,
        None => Signals::in_files(document, inputs, keys.desired.as_ref())?,
    };
    check_inputs(signals.inputs.len())?;
    signals.check_lengths(settings)?;
    signals.check_order(settings)?;
    let sample_rate = signals.sample_rate()?;
    let mut notes = signals.notes();

    let place = Place::file(&signals.inputs[0].file);
    let mut builder = Recording::builder(settings.taps)
        .intercept(intercept)
        .input_delay(settings.input_delay)
        .desired_delay(settings.desired_delay)
        .center(keys.center.as_deref() == Some(&true))
        .normalization(settings.normalization);
    for input in signals.inputs {
        let name = input.name.replace(char::is_control, " ");
        builder = match input.imaginary {
            Some(parts) => builder.complex_input(name, input.samples, parts),
            None => builder.input(name, input.samples),
        };
    }
    if let Some(desired) = signals.desired {
        builder = match desired.imaginary {
            Some(parts) => builder.complex_desired(desired.samples, parts),
            None => builder.desired(desired.samples),
        };
    }
    if let Some(rate) = sample_rate {
        builder = builder.sample_rate(f64::from(rate));
    }
    let recording = builder.build().map_err(|error| place.error(error))?;
    if recording.left_out() > 0 {
        let left_out = recording.left_out();
        let all = left_out + recording.windows();
        notes.insert(
            0,
            format!("Windows that are left out because they miss a sample: {left_out} of {all}."),
        );
    }
    let theta0 = theta0.read(recording.dimension())?;
    let mut problem = Problem::from_recording(recording, theta0)
        .with_block(keys.block.as_ref().map(|block| block.0));
    problem.notes = notes;
    Ok(problem)
}

impl Signals {
    fn in_one_file(
        document: &Document,
        keys: &Key<Keys>,
        file: &Key<Value>,
        inputs: &[Key<Value<Part>>],
    ) -> Result<Self, Error> {
        let choice = match inputs {
            [] => Choice::Only {
                asker: document.place(keys),
                remedy: "[lms] needs the key `input`".to_owned(),
                or_matrix: false,
            },
            _ => Choice::Listed(inputs.iter().chain(&keys.desired).collect()),
        };
        let file = document.open(file)?;
        let is_numbered = !file.format.is_table();
        let mut inputs = series::read(document, file, &choice)?;
        let desired = keys.desired.as_ref().and_then(|_| inputs.pop());
        if let [only] = &mut inputs[..]
            && is_numbered
        {
            only.name = "x".to_owned();
        }
        Ok(Self { inputs, desired })
    }

    fn in_files(
        document: &Document,
        inputs: &[Key<Value<Part>>],
        desired: Option<&Key<Value<Part>>>,
    ) -> Result<Self, Error> {
        let mut signals = Self {
            inputs: Vec::new(),
            desired: None,
        };
        let mut entries = 0;
        for key in inputs {
            let found = own_file(document, key, true)?;
            entries += found
                .iter()
                .map(|series| series.samples.len())
                .sum::<usize>();
            limits::ENTRIES.check(entries, || document.place(key))?;
            signals.inputs.extend(found);
        }
        if let Some(key) = desired {
            signals.desired = own_file(document, key, false)?.pop();
        }
        Ok(signals)
    }

    fn all(&self) -> impl Iterator<Item = &Series> {
        self.inputs.iter().chain(&self.desired)
    }

    /// The shortest series, if they differ in length.
    fn shortest(&self) -> Option<&Series> {
        let shortest = self.all().min_by_key(|series| series.samples.len())?;
        self.all()
            .any(|series| series.samples.len() > shortest.samples.len())
            .then_some(shortest)
    }

    /// Refuses unsorted dates, unless each window is one row, as in a regression.
    fn check_order(&self, settings: &Settings) -> Result<(), Error> {
        let is_regression = self.desired.is_some()
            && settings.taps == 1
            && settings.input_delay == settings.desired_delay;
        let unsorted = |series: &Series| Some(Place::line(&series.file, series.unsorted_row?));
        match self.all().find_map(unsorted) {
            Some(place) if !is_regression => Err(place.error(Cause::Unsorted)),
            _ => Ok(()),
        }
    }

    fn check_lengths(&self, settings: &Settings) -> Result<(), Error> {
        // Reading such a row wrongly would shift one file against the other.
        let doubtful = self
            .all()
            .find_map(|series| Some(Place::line(&series.file, series.empty_row?)));
        if let Some(place) = doubtful.filter(|_| self.shortest().is_some()) {
            return Err(place.error(Cause::EmptyRow));
        }
        let input_delay = settings.input_delay + usize::from(self.desired.is_none());
        let for_input = settings.taps
            + settings
                .desired_delay
                .saturating_sub(input_delay + settings.taps - 1);
        let for_desired = (settings.taps + input_delay)
            .saturating_sub(settings.desired_delay)
            .max(1);
        let inputs = self.inputs.iter().map(|input| (input, for_input));
        let desired = self.desired.as_ref().unwrap_or(&self.inputs[0]);
        for (series, needed) in [(desired, for_desired)].into_iter().chain(inputs) {
            let samples = series.samples.len();
            if samples < needed {
                return Err(Place::file(&series.file).error(Cause::Short { samples, needed }));
            }
        }
        Ok(())
    }

    fn sample_rate(&self) -> Result<Option<u32>, Error> {
        let mut rates = self
            .all()
            .filter_map(|series| Some((&series.file, series.sample_rate?)));
        let Some((other, other_rate)) = rates.next() else {
            return Ok(None);
        };
        match rates.find(|&(_, rate)| rate != other_rate) {
            Some((file, rate)) => Err(Place::file(file).error(Cause::Rates {
                rate,
                other: other.clone(),
                other_rate,
            })),
            None => Ok(Some(other_rate)),
        }
    }

    fn notes(&self) -> Vec<String> {
        let cut = self.shortest().map(|Series { file, samples, .. }| {
            format!("The files differ in length. They start together, and end with the {} samples of {file}.", samples.len())
        });
        let mut notes: Vec<String> = cut.into_iter().collect();
        for note in self.all().flat_map(|series| &series.notes) {
            if !notes.contains(note) {
                notes.push(note.clone());
            }
        }
        notes
    }
}

/// The series in the file that a value names. As an input, a matrix gives one for each column.
fn own_file(
    document: &Document,
    key: &Key<Value<Part>>,
    is_input: bool,
) -> Result<Vec<Series>, Error> {
    if let Value::Table(part) = &key.value {
        return series::read(
            document,
            document.open(&part.file)?,
            &Choice::Listed(vec![&part.column]),
        );
    }
    let path = key.as_text().unwrap_or_default();
    if !path.is_empty() && !path.contains('.') && !document.has_file(path) {
        return Err(document
            .place(key)
            .error(Cause::NoSeries(Quoted::new(path))));
    }
    let file = document.open(key)?;
    let remedy = format!("write {{ file = {path:?}, column = … }}");
    let choice = match file.format {
        Format::Npy if is_input => Choice::All,
        _ => Choice::Only {
            asker: document.place(key),
            remedy,
            or_matrix: is_input,
        },
    };
    let mut found = series::read(document, file, &choice)?;
    let stem = Path::new(path)
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy();
    let several = found.len() > 1;
    for (index, series) in found.iter_mut().enumerate() {
        series.name = if several {
            format!("{stem}{index}")
        } else {
            stem.to_string()
        };
    }
    Ok(found)
}
