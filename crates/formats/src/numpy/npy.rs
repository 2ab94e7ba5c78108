//! NumPy's `.npy` format.

use std::io::{BufReader, Cursor, Read};

use npyz::half::f16;
use npyz::num_complex::Complex;
use npyz::{DType, Deserialize, NpyFile, Order, TypeChar};

use super::cause::Cause;
use crate::domain::Domain;
use crate::error::{Error, Place};
use crate::input::read_head;
use crate::limits;
use crate::quote::Quoted;

/// NumPy's header for an array of numbers is 128 bytes long.
const HEAD_BYTES: usize = 1024;

/// The error for an entry of an array that is out of its range.
#[derive(Debug, thiserror::Error)]
#[error("the entry {index:?} must be {expected}, but is {value:?}")]
pub struct WrongEntry {
    /// Its index along each axis.
    pub index: Vec<usize>,
    /// The range, in words.
    pub expected: &'static str,
    /// The entry.
    pub value: f64,
}

/// The numbers of a `.npy` file, whatever their type and order were.
pub struct Npy {
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The last axis runs fastest. They may be infinite or NaN.
    pub entries: Vec<f64>,
    /// The imaginary parts, if the type is complex.
    pub imaginary: Option<Vec<f64>>,
}

impl Npy {
    /// Refuses too many entries from the header, before any is read.
    pub fn read(bytes: impl Read, place: &Place) -> Result<Self, Error> {
        let file = open(bytes, place)?;
        let shape = shape_of(&file);
        // An empty axis must not hide the size of the others.
        let count = shape
            .iter()
            .fold(1, |count: usize, &size| count.saturating_mul(size.max(1)));
        limits::ENTRIES.check(count, || place.clone())?;
        let order = file.order();
        let (entries, imaginary) = read_entries(file).map_err(|cause| place.error(cause))?;
        let arrange = |stored: Vec<f64>| match order {
            Order::C => stored,
            Order::Fortran => {
                let offset = |flat| {
                    let axes = index_of(flat, &shape).zip(shape.iter().rev());
                    axes.fold(0, |offset, (index, size)| offset * size + index)
                };
                (0..stored.len()).map(|flat| stored[offset(flat)]).collect()
            }
        };
        Ok(Self {
            entries: arrange(entries),
            imaginary: imaginary.map(arrange),
            shape,
        })
    }

    /// The shape alone, from the header.
    pub(super) fn shape(bytes: impl Read, place: &Place) -> Result<Vec<usize>, Error> {
        Ok(shape_of(&open(bytes, place)?))
    }

    /// The entries, which must not be complex.
    pub fn into_real(self, place: &Place) -> Result<Vec<f64>, Error> {
        match self.imaginary {
            Some(_) => Err(place.error(Cause::Complex)),
            None => Ok(self.entries),
        }
    }
}

/// Refuses the first entry outside the `domain`. Each comes with its flat position in the `shape`.
pub(crate) fn check_entries(
    entries: impl Iterator<Item = (usize, f64)>,
    shape: &[usize],
    domain: Domain,
    place: &Place,
) -> Result<(), Error> {
    for (flat, value) in entries {
        if let Err(expected) = domain.check(value) {
            let mut index: Vec<usize> = index_of(flat, shape).collect();
            index.reverse();
            return Err(place.error(WrongEntry {
                index,
                expected,
                value,
            }));
        }
    }
    Ok(())
}

/// The entries of an array of text.
pub(super) fn read_texts(bytes: impl Read, place: &Place) -> Result<Vec<String>, Error> {
    let file = open(bytes, place)?;
    let length = match file.dtype() {
        DType::Plain(plain) => usize::try_from(plain.size_field()).unwrap_or(usize::MAX),
        _ => 0,
    };
    limits::LINE_BYTES.check(length, || place.clone())?;
    let count = shape_of(&file).into_iter().fold(1, usize::saturating_mul);
    limits::LOG_ROWS.check(count, || place.clone())?;
    file.into_vec().map_err(|error| place.error(damaged(error)))
}

fn open<R: Read>(mut bytes: R, place: &Place) -> Result<NpyFile<impl Read + use<R>>, Error> {
    let broken = |error| place.error(damaged(error));
    let head = read_head(&mut bytes, HEAD_BYTES).map_err(broken)?;
    if !has_plain_header(&head) {
        let reason = "its header does not describe one array of numbers";
        return Err(place.error(Cause::Npy(reason.to_owned())));
    }
    NpyFile::new(BufReader::new(Cursor::new(head).chain(bytes))).map_err(broken)
}

fn shape_of(file: &NpyFile<impl Read>) -> Vec<usize> {
    let size = |&size: &u64| usize::try_from(size).unwrap_or(usize::MAX);
    file.shape().iter().map(size).collect()
}

/// The indices of the entry at `flat`, from the last axis to the first.
fn index_of(flat: usize, shape: &[usize]) -> impl Iterator<Item = usize> {
    shape.iter().rev().scan(flat, |rest, &size| {
        let index = *rest % size;
        *rest /= size;
        Some(index)
    })
}

/// The parser of headers draws its errors over several lines, of which the first says enough.
fn damaged(error: impl ToString) -> Cause {
    let message = error.to_string();
    let first_line = message.split(char::is_control).next();
    Cause::Npy(first_line.unwrap_or_default().to_owned())
}

/// False for headers on which the parser would allocate or backtrack without bound.
fn has_plain_header(head: &[u8]) -> bool {
    let (start, length) = match *head {
        [_, _, _, _, _, _, 1, _, a, b, ..] => (10, u32::from_le_bytes([a, b, 0, 0])),
        [_, _, _, _, _, _, 2 | 3, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d])),
        _ => return false,
    };
    let is_plain = |text: &[u8]| text.iter().filter(|byte| b"([{".contains(byte)).count() <= 2;
    head[start..].get(..length as usize).is_some_and(is_plain)
}

/// The real parts, and the imaginary ones if there are any.
type Parts = (Vec<f64>, Option<Vec<f64>>);

fn read_entries(file: NpyFile<impl Read>) -> Result<Parts, Cause> {
    fn real<T: Deserialize>(file: NpyFile<impl Read>, widen: fn(T) -> f64) -> Result<Parts, Cause> {
        let entries = file
            .data::<T>()
            .map_err(damaged)?
            .map(|entry| entry.map(widen));
        Ok((entries.collect::<Result<_, _>>().map_err(damaged)?, None))
    }
    fn complex<T: Into<f64>>(file: NpyFile<impl Read>) -> Result<Parts, Cause>
    where
        Complex<T>: Deserialize,
    {
        let entries = file.data::<Complex<T>>().map_err(damaged)?;
        let parts = entries.map(|entry| entry.map(|entry| (entry.re.into(), entry.im.into())));
        let (real, imaginary) = parts.collect::<Result<_, _>>().map_err(damaged)?;
        Ok((real, Some(imaginary)))
    }
    let dtype = file.dtype();
    let kind = match &dtype {
        DType::Plain(plain) => Some((plain.type_char(), plain.size_field())),
        _ => None,
    };
    match kind {
        Some((TypeChar::Float, 8)) => real::<f64>(file, f64::from),
        Some((TypeChar::Float, 4)) => real::<f32>(file, f64::from),
        Some((TypeChar::Float, 2)) => real::<f16>(file, f64::from),
        Some((TypeChar::Int, 8)) => real::<i64>(file, |entry| entry as f64),
        Some((TypeChar::Int, 4)) => real::<i32>(file, f64::from),
        Some((TypeChar::Int, 2)) => real::<i16>(file, f64::from),
        Some((TypeChar::Int, 1)) => real::<i8>(file, f64::from),
        Some((TypeChar::Uint, 8)) => real::<u64>(file, |entry| entry as f64),
        Some((TypeChar::Uint, 4)) => real::<u32>(file, f64::from),
        Some((TypeChar::Uint, 2)) => real::<u16>(file, f64::from),
        Some((TypeChar::Uint, 1)) => real::<u8>(file, f64::from),
        Some((TypeChar::Bool, 1)) => real::<bool>(file, f64::from),
        Some((TypeChar::Complex, 16)) => complex::<f64>(file),
        Some((TypeChar::Complex, 8)) => complex::<f32>(file),
        _ => Err(Cause::NpyType(Quoted::new(&dtype.descr()))),
    }
}
