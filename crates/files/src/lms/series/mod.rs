//! Series of samples, from the columns of a table or an array, or the channels of an audio file.

mod array;
mod audio;
mod columns;
mod dates;
mod table;

pub(super) use self::columns::{Choice, Series};
use crate::error::{Error, Place};
use crate::input::{Format, Input};
use crate::keys::Document;

/// Sums of as many squares as a filter can add up stay finite below this size.
const LARGEST_SAMPLE: f64 = 1e145;

#[derive(Debug, thiserror::Error)]
#[error("{0:e} is too large, as sums of such squares overflow; divide the numbers by a constant")]
struct TooLarge(f64);

/// Reads the chosen series, in the order of the choice.
pub(super) fn read(
    document: &Document,
    file: Input,
    choice: &Choice<'_>,
) -> Result<Vec<Series>, Error> {
    let found = match file.format {
        Format::Text => table::read(document, file, choice)?,
        Format::Npy => array::read(document, file, choice)?,
        Format::Wav | Format::Flac => audio::read(document, file, choice)?,
        Format::Npz => return Err(file.wrong_format("a table, a .npy file, or a WAV or FLAC file")),
    };
    for series in &found {
        check_power(&series.samples, || Place::file(&series.file))?;
    }
    Ok(found)
}

/// Refuses numbers whose squares could overflow.
pub(super) fn check_power(samples: &[f64], place: impl FnOnce() -> Place) -> Result<(), Error> {
    let large = samples.iter().find(|sample| sample.abs() > LARGEST_SAMPLE);
    large.map_or(Ok(()), |&sample| Err(place().error(TooLarge(sample))))
}
