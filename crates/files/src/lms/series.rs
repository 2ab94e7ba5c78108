//! The key `series`: the input of a filter and its desired output, from a table or a WAV file.

use super::wav;
use crate::document::{Domain, Section, Value};
use crate::error::list;
use crate::files::Input;
use crate::table::{Rows, Table};
use crate::{Cause, Error, Place, limits};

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
        let input = section.optional("input", Value::text)?;
        let desired = section.optional("desired", Value::text)?;
        let names: Vec<&str> = input.into_iter().chain(desired).collect();
        let mut table = Table::open(file, &names)?;
        let file = table.header.place.file.clone();
        let mut columns = Vec::new();
        for name in names {
            columns.push(table.header.require(name)?);
        }
        if input.is_none() {
            columns = table.numeric_columns()?;
            if desired.is_some() || columns.is_empty() {
                section.require("input")?;
            }
            if columns.len() > 1 {
                let names = list(columns.iter().map(|&column| table.header.name(column)), 6);
                return Err(section.place().error(Cause::WhichColumn(names)));
            }
        }
        let name = input
            .unwrap_or_else(|| table.header.name(columns[0]))
            .replace(char::is_control, " ");
        table.header.is_series = true;
        let parse = |rows: &mut Rows<'_>, batch: &mut [Vec<f64>; 2]| {
            for (&column, samples) in columns.iter().zip(batch) {
                let first = samples.len();
                samples.resize(first + rows.len(), 0.0);
                // A failed run comes back row by row.
                match rows.numbers(column, Domain::FINITE, samples[first..].iter_mut()) {
                    Err(_) if rows.row(0).is_missing(column) => {
                        return Err(rows.row(0).place().error(Cause::Gap));
                    }
                    outcome => outcome?,
                }
            }
            Ok(())
        };
        let mut samples = [Vec::new(), Vec::new()];
        table.in_batches(parse, |batch| {
            samples
                .iter_mut()
                .zip(batch)
                .for_each(|(all, more)| all.append(more));
            limits::SAMPLES.check(samples[0].len(), || Place::file(&file))
        })?;
        let [input, desired] = samples;
        Ok(Self {
            file,
            name,
            input,
            desired: (columns.len() == 2).then_some(desired),
            notes: Vec::new(),
        })
    }
}
