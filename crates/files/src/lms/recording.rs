//! A filter on a recording, whose signals are columns of one file or files of their own.

use std::path::Path;

use itertools::Itertools;
use surestep_formats::{Error, Format, Key, Place, Quoted, Value, forbid, if_given};
use surestep_lms::Recording;
use surestep_problem::Problem;

use super::keys::{Part, Section};
use super::series::{self, Choice, Series};
use crate::limits;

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

pub(super) fn load(section: &Section) -> Result<Problem, Error> {
    section.forbid_those_of_ar()?;
    forbid(&section.channel, "with `symbols`")?;
    forbid(&section.noise_variance, "with `ar` or `symbols`")?;
    let intercept = section.intercept.as_deref() == Some(&true);
    let check_inputs = |count: usize| {
        if count > 1 {
            section.require("desired", &section.desired)?;
        }
        let weights = count * section.taps + usize::from(intercept);
        limits::DIMENSION.check(weights, || section.place())
    };
    let inputs = match &section.input {
        Some(key) if key.items().is_empty() => return Err(key.wrong("one input or more")),
        None if section.desired.is_none() => &[],
        input => section.require("input", input)?.items(),
    };
    check_inputs(inputs.len())?;
    let signals = match &section.series {
        Some(file) => Signals::in_one_file(section, file, inputs)?,
        None => Signals::in_files(inputs, &section.desired)?,
    };
    check_inputs(signals.inputs.len())?;
    signals.check_lengths(section)?;
    signals.check_order(section)?;
    let sample_rate = signals.sample_rate()?;
    let notes = signals.notes();

    let place = Place::file(&signals.inputs[0].file);
    let mut builder = Recording::builder(section.taps)
        .intercept(intercept)
        .input_delay(section.input_delay)
        .desired_delay(section.desired_delay)
        .center(section.center.as_deref() == Some(&true))
        .normalization(section.normalization);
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
    let left_out = recording.left_out();
    let all = left_out + recording.windows();
    let gaps = (left_out > 0).then(|| {
        format!("Windows that are left out because they miss a sample: {left_out} of {all}.")
    });
    let theta0 = section.theta0.read(recording.dimension())?;
    let mut problem = Problem::from_recording(recording, theta0)
        .with_block(section.block.as_ref().map(|block| block.0));
    problem.notes = gaps.into_iter().chain(notes).collect();
    Ok(problem)
}

impl Signals {
    fn in_one_file(
        section: &Section,
        file: &Key<Value>,
        inputs: &[Key<Value<Part>>],
    ) -> Result<Self, Error> {
        let choice = match inputs {
            [] => Choice::Only {
                asker: section.place(),
                remedy: "[lms] needs the key `input`".to_owned(),
                or_matrix: false,
            },
            _ => Choice::Listed(inputs.iter().chain(&section.desired).collect()),
        };
        let file = file.open()?;
        let is_numbered = !file.format.is_table();
        let mut inputs = series::read(file, &choice)?;
        let desired = section.desired.as_ref().and_then(|_| inputs.pop());
        if let [only] = &mut inputs[..]
            && is_numbered
        {
            only.name = "x".to_owned();
        }
        Ok(Self { inputs, desired })
    }

    fn in_files(
        inputs: &[Key<Value<Part>>],
        desired: &Option<Key<Value<Part>>>,
    ) -> Result<Self, Error> {
        let mut found: Vec<Series> = Vec::new();
        for key in inputs {
            found.extend(own_file(key, true)?);
            let entries = found.iter().map(|series| series.samples.len()).sum();
            limits::ENTRIES.check(entries, || key.place())?;
        }
        Ok(Self {
            inputs: found,
            desired: if_given(desired, |key| Ok(own_file(key, false)?.remove(0)))?,
        })
    }

    fn all(&self) -> impl Iterator<Item = &Series> {
        self.inputs.iter().chain(&self.desired)
    }

    /// The shortest series, if they differ in length.
    fn shortest(&self) -> Option<&Series> {
        let length = |series: &&Series| series.samples.len();
        let (shortest, longest) = self.all().minmax_by_key(length).into_option()?;
        (length(&shortest) < length(&longest)).then_some(shortest)
    }

    /// Refuses unsorted dates, unless each window is one row, as in a regression.
    fn check_order(&self, section: &Section) -> Result<(), Error> {
        let is_regression = self.desired.is_some()
            && section.taps == 1
            && section.input_delay == section.desired_delay;
        let unsorted = |series: &Series| Some(Place::line(&series.file, series.unsorted_row?));
        match self.all().find_map(unsorted) {
            Some(place) if !is_regression => Err(place.error(Cause::Unsorted)),
            _ => Ok(()),
        }
    }

    fn check_lengths(&self, section: &Section) -> Result<(), Error> {
        // Reading such a row wrongly would shift one file against the other.
        let empty_row = |series: &Series| Some(Place::line(&series.file, series.empty_row?));
        if let Some(place) = self.shortest().and(self.all().find_map(empty_row)) {
            return Err(place.error(Cause::EmptyRow));
        }
        let input_delay = section.input_delay + usize::from(self.desired.is_none());
        // The first window needs this many samples of each signal.
        let reach = section.taps + input_delay;
        let for_input = section.taps + section.desired_delay.saturating_sub(reach - 1);
        let for_desired = reach.saturating_sub(section.desired_delay).max(1);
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
            .filter_map(|one| Some((&one.file, one.sample_rate?)));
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
        let own = self.all().flat_map(|series| series.notes.clone());
        cut.into_iter().chain(own).unique().collect()
    }
}

/// The series in the file that a value names. As an input, a matrix gives one for each column.
fn own_file(key: &Key<Value<Part>>, is_input: bool) -> Result<Vec<Series>, Error> {
    if let Value::Table(part) = &key.value {
        return series::read(part.file.open()?, &Choice::Listed(vec![&part.column]));
    }
    let path = key.as_text().unwrap_or_default();
    if !path.is_empty() && !path.contains('.') && !key.names_file() {
        return Err(key.error(Cause::NoSeries(Quoted::new(path))));
    }
    let file = key.open()?;
    let remedy = format!("write {{ file = {path:?}, column = … }}");
    let choice = match file.format {
        Format::Npy if is_input => Choice::All,
        _ => Choice::Only {
            asker: key.place(),
            remedy,
            or_matrix: is_input,
        },
    };
    let mut found = series::read(file, &choice)?;
    let stem = Path::new(path).file_stem().unwrap_or_default().display();
    let count = found.len();
    for (index, series) in found.iter_mut().enumerate() {
        series.name = match count {
            1 => stem.to_string(),
            _ => format!("{stem}{index}"),
        };
    }
    Ok(found)
}
