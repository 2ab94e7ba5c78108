//! Series as a `.npy` file: a vector, or a matrix with a series in each column.

use surestep_formats::{Error, Input, Npy, WrongEntry};

use super::columns::{Choice, Series, numbered};
use crate::limits;

#[derive(Debug, thiserror::Error)]
#[error("the array has the shape {0:?}, and series need [samples] or [samples, columns]")]
struct Shape(Vec<usize>);

pub(super) fn read(file: Input, choice: &Choice<'_>) -> Result<Vec<Series>, Error> {
    let place = file.place();
    let npy = Npy::read(file.bytes, &place)?;
    let (rows, columns) = match npy.shape[..] {
        [rows] if rows > 0 => (rows, 1),
        [rows, columns] if rows > 0 && columns > 0 => (rows, columns),
        _ => return Err(place.error(Shape(npy.shape))),
    };
    // Audio libraries differ in which axis they put first, but there are more samples than channels.
    let in_rows = rows < columns;
    let count = rows.min(columns);
    limits::SAMPLES.check(rows.max(columns), || place.clone())?;
    if let Some(flat) = npy.entries.iter().position(|entry| entry.is_infinite()) {
        return Err(place.error(WrongEntry {
            index: [flat / columns, flat % columns][..npy.shape.len()].to_vec(),
            expected: "a finite sample, or NaN for a missing one",
            value: npy.entries[flat],
        }));
    }
    let indices = choice.indices(count, "column")?;
    limits::ENTRIES.check(indices.len() * rows.max(columns), || place.clone())?;
    let mut found = numbered(&place.file, &indices);
    for (series, index) in found.iter_mut().zip(indices) {
        let column = |entries: &[f64]| match in_rows {
            true => entries[index * columns..][..columns].to_vec(),
            false => entries[index..].iter().step_by(columns).copied().collect(),
        };
        series.imaginary = npy.imaginary.as_deref().map(column);
        series.samples = column(&npy.entries);
    }
    if in_rows && count > 1 {
        found[0].notes.push(format!(
            "{} has more columns than rows, so each row is read as a series.",
            place.file
        ));
    }
    Ok(found)
}
