//! The key `series`: the input of a filter and its desired output, from a table or a WAV file.

use super::wav;
use crate::problem::document::{Domain, Section, Value};
use crate::problem::files::Input;
use crate::problem::table::Table;
use crate::problem::{Cause, Error, Place, limits};

pub(super) struct Series {
    pub file: String,
    /// What the input is called.
    pub name: String,
    pub input: Vec<f64>,
    pub desired: Option<Vec<f64>>,
    pub notes: Vec<String>,
}

impl Series {
    pub fn read(section: &Section<'_>, value: Value<'_>) -> Result<Self, Error> {
        let file = value.open()?;
        if file.has_extension("wav") {
            wav::read(section, file)
        } else {
            Self::from_table(section, file)
        }
    }

    fn from_table(section: &Section<'_>, file: Input) -> Result<Self, Error> {
        let mut names = vec![section.require("input")?.text()?];
        names.extend(section.optional("desired", Value::text)?);
        let mut table = Table::open(file, &names)?;
        let file = table.header.place.file.clone();
        let columns = names
            .iter()
            .map(|name| table.header.require(name))
            .collect::<Result<Vec<_>, _>>()?;
        let mut samples = [Vec::new(), Vec::new()];
        table.for_each(|row| {
            if let Some(line) = row.gap {
                return Err(Place::line(&file, line).error(Cause::Gap));
            }
            limits::SAMPLES.check(samples[0].len() + 1, || row.place())?;
            for (&column, samples) in columns.iter().zip(&mut samples) {
                let sample = row.number(column, Domain::FINITE);
                samples.push(sample.map_err(|error| {
                    if row.is_missing(column) {
                        row.place().error(Cause::Gap)
                    } else {
                        error
                    }
                })?);
            }
            Ok(())
        })?;
        let [input, desired] = samples;
        let name = names[0].replace(char::is_control, " ");
        Ok(Self {
            file,
            name,
            input,
            desired: (names.len() == 2).then_some(desired),
            notes: Vec::new(),
        })
    }
}
