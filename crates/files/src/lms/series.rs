//! The key `series`: the input of a filter and its desired output, from a table or a WAV file.

use super::keys::Keys;
use super::wav;
use crate::domain::Domain;
use crate::error::{Error, Place};
use crate::input::{Format, Input};
use crate::keys::{Document, Key, Value};
use crate::limits;
use crate::quote::list;
use crate::table::{Text, Width};

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("the series has a gap here; fill in the sample, or delete the row if none is missing")]
    Gap,
    #[error(
        "[lms] needs the key `input`, to choose among the columns that the first row names: {0}"
    )]
    WhichColumn(String),
    #[error(
        "this 0 could be a sample, or the name that pandas gives a column; \
         write it as 0.0 if it is a sample, or else set input = \"0\""
    )]
    ZeroOrName,
}

pub(super) struct Series {
    pub file: String,
    /// What the input is called.
    pub name: String,
    pub input: Vec<f64>,
    pub desired: Option<Vec<f64>>,
    pub notes: Vec<String>,
}

impl Series {
    pub fn read(document: &Document, keys: &Key<Keys>, series: &Key<Value>) -> Result<Self, Error> {
        let file = document.open(series)?;
        if file.format != Format::Wav {
            return Self::from_table(document, keys, file);
        }
        let name = file.name.clone();
        let ([input, desired], note) = wav::read(document, keys, file)?;
        Ok(Self {
            file: name,
            name: "x".to_owned(),
            input,
            desired: keys.desired.is_some().then_some(desired),
            notes: vec![note],
        })
    }

    fn from_table(document: &Document, keys: &Key<Keys>, file: Input) -> Result<Self, Error> {
        if keys.desired.is_some() {
            document.require(keys, "input", &keys.input)?;
        }
        let names = keys
            .input
            .iter()
            .chain(&keys.desired)
            .map(|key| document.text(key));
        let names: Vec<&str> = names.collect::<Result<_, _>>()?;
        let text = Text::new(file)?;
        let file = text.file().to_owned();
        let mut table = match names[..] {
            [] => text.with_numbers(Width::One)?,
            _ => text.with_columns(&names)?,
        };
        let columns = names.iter().map(|name| table.header.require(name));
        let mut columns: Vec<_> = columns.collect::<Result<_, _>>()?;
        if names.is_empty() {
            columns = table.numeric_columns();
            let [only] = columns[..] else {
                let names = list(
                    table
                        .header
                        .unused()
                        .map(|column| table.header.name(column)),
                    6,
                );
                return Err(document.place(keys).error(Cause::WhichColumn(names)));
            };
            table.header.take(only);
        }
        let name = names
            .first()
            .copied()
            .unwrap_or_else(|| table.header.name(columns[0]))
            .replace(char::is_control, " ");
        // A blank row may be a missing sample, unless another column such as the time would show that.
        let hides_gaps = table
            .header
            .columns()
            .all(|column| columns.contains(&column));
        let is_named = table.header.is_named;
        let mut samples = [Vec::new(), Vec::new()];
        while let Some(row) = table.next_row()? {
            if !is_named && samples[0].is_empty() && row.text(columns[0]) == "0" {
                return Err(row.place().error(Cause::ZeroOrName));
            }
            if let Some(blanks) = row.blanks_above.filter(|_| hides_gaps) {
                return Err(Place::line(&file, blanks.first_line).error(Cause::Gap));
            }
            for (&column, samples) in columns.iter().zip(&mut samples) {
                if row.is_missing(column) {
                    return Err(row.place().error(Cause::Gap));
                }
                samples.push(row.number(column, Domain::FINITE)?);
            }
            limits::SAMPLES.check(samples[0].len(), || row.place())?;
        }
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
