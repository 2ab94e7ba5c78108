//! Series of samples, from the columns of a table or an array, or the channels of an audio file.

mod array;
mod audio;
mod columns;
mod dates;
mod table;

use itertools::chain;
use surestep_formats::{Domain, Error, Format, Input, Place};

pub(super) use self::columns::{Choice, Series};
pub(super) use self::table::complex_sample;

#[derive(Debug, thiserror::Error)]
#[error("a sample must be {expected}, but is {value:e}")]
struct WrongSample {
    expected: &'static str,
    value: f64,
}

/// Reads the chosen series, in the order of the choice.
pub(super) fn read(file: Input, choice: &Choice<'_>) -> Result<Vec<Series>, Error> {
    let found = match file.format {
        Format::Text | Format::Frame => table::read(file, choice)?,
        Format::Npy => array::read(file, choice)?,
        Format::Wav | Format::Flac => audio::read(file, choice)?,
        Format::Npz => return Err(file.wrong_format("a table, a .npy file, or a WAV or FLAC file")),
    };
    for series in &found {
        let parts = chain(&series.samples, series.imaginary.iter().flatten());
        for &value in parts.filter(|sample| !sample.is_nan()) {
            let wrong = |expected| Place::file(&series.file).error(WrongSample { expected, value });
            Domain::FEATURE.check(value).map_err(wrong)?;
        }
    }
    Ok(found)
}
