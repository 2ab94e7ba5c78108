//! Arrays of numbers, typed in the problem file or saved by NumPy.

use std::io::{self, BufReader, Read};

use npyz::{DType, Deserialize, NpyFile, Order, TypeChar};

use super::document::{Domain, Value};
use super::files::Input;
use super::{Cause, Error, Place, Quoted, limits};

/// An array of any number of axes.
pub(super) struct Array<'a> {
    pub shape: Vec<usize>,
    /// The last axis runs fastest.
    pub entries: Vec<f64>,
    value: Value<'a>,
    file: Option<Place>,
}

impl<'a> Array<'a> {
    /// Reads nested lists, or the `.npy` file that `value` names.
    pub fn read(value: Value<'a>, domain: Domain) -> Result<Self, Error> {
        let mut array = Self {
            shape: Vec::new(),
            entries: Vec::new(),
            value,
            file: None,
        };
        if value.as_text().is_some() {
            array.read_npy(value.open()?, domain)?;
        } else {
            let mut first = Some(value);
            while let Some(mut list) = first.and_then(Value::as_list) {
                array.shape.push(list.len());
                first = list.next();
            }
            array.read_nested(value, 0, domain)?;
        }
        Ok(array)
    }

    /// Reads a list of finite numbers, of the given length if there is one. A list of one needs no brackets.
    pub fn vector(value: Value<'a>, length: Option<usize>) -> Result<Vec<f64>, Error> {
        let array = Self::read(value, Domain::FINITE)?;
        match (array.shape.as_slice(), length) {
            ([], None | Some(1)) => Ok(array.entries),
            (&[found], _) if length.is_none_or(|length| length == found) => Ok(array.entries),
            (_, Some(length)) => {
                Err(array.wrong_shape(format!("[{length}], a list of that many numbers")))
            }
            (_, None) => Err(array.wrong_shape("[n], a list of numbers".to_owned())),
        }
    }

    pub fn wrong_shape(&self, expected: String) -> Error {
        self.value.error(Cause::Shape {
            key: self.value.key.to_owned(),
            expected,
            found: self.shape.clone(),
        })
    }

    /// Where the entry `index` of the first axis stands.
    pub fn place_of(&self, index: usize) -> Place {
        let typed = || {
            self.value
                .as_list()
                .and_then(|mut list| list.nth(index))
                .unwrap_or(self.value)
                .place()
        };
        self.file.clone().unwrap_or_else(typed)
    }

    fn read_nested(&mut self, value: Value<'a>, axis: usize, domain: Domain) -> Result<(), Error> {
        let Some(&expected) = self.shape.get(axis) else {
            self.entries.push(value.number(domain)?);
            return Ok(());
        };
        let mut list = value
            .as_list()
            .ok_or_else(|| value.wrong("a list, like the first at its depth"))?;
        if list.len() != expected {
            return Err(value.error(Cause::Ragged {
                key: value.key.to_owned(),
                found: list.len(),
                expected,
            }));
        }
        list.try_for_each(|item| self.read_nested(item, axis + 1, domain))
    }

    fn read_npy(&mut self, mut input: Input, domain: Domain) -> Result<(), Error> {
        let place = input.place();
        let broken = |error| place.error(Cause::Npy(error));
        let mut head = Vec::new();
        input.read_up_to(HEAD_BYTES, &mut head)?;
        check_header(&head).map_err(broken)?;
        let file =
            NpyFile::new(BufReader::new(head.as_slice().chain(input.bytes))).map_err(broken)?;
        self.shape = file.shape().iter().map(|&size| size as usize).collect();
        limits::ENTRIES.check(file.len() as usize, || place.clone())?;
        let (order, strides) = (file.order(), file.strides().to_vec());
        let stored = read_entries(file).map_err(|cause| place.error(cause))?;
        self.entries = match order {
            Order::C => stored,
            Order::Fortran => {
                let offset = |flat| {
                    self.axes(flat)
                        .zip(strides.iter().rev())
                        .map(|(i, &s)| i * s as usize)
                        .sum()
                };
                (0..stored.len())
                    .map(offset)
                    .map(|at: usize| stored[at])
                    .collect()
            }
        };
        if let Some(flat) = self
            .entries
            .iter()
            .position(|&entry| !(domain.contains)(entry))
        {
            let mut index: Vec<usize> = self.axes(flat).collect();
            index.reverse();
            return Err(place.error(Cause::WrongEntry {
                index,
                expected: domain.words,
                value: self.entries[flat],
            }));
        }
        self.file = Some(place);
        Ok(())
    }

    /// The indices of the entry at `flat`, from the last axis to the first.
    fn axes(&self, flat: usize) -> impl Iterator<Item = usize> {
        self.shape.iter().rev().scan(flat, |rest, &size| {
            let index = *rest % size;
            *rest /= size;
            Some(index)
        })
    }
}

/// NumPy's header for an array of numbers is 128 bytes long.
const HEAD_BYTES: usize = 1024;

/// Refuses headers on which the parser would allocate or backtrack without bound.
fn check_header(head: &[u8]) -> io::Result<()> {
    let (start, length) = match *head {
        [_, _, _, _, _, _, 1, _, a, b, ..] => (10, u32::from_le_bytes([a, b, 0, 0])),
        [_, _, _, _, _, _, 2 | 3, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d])),
        _ => (0, u32::MAX),
    };
    let header = head[start..].get(..length as usize);
    let plain = |text: &[u8]| text.iter().filter(|byte| b"([{".contains(byte)).count() <= 2;
    if header.is_some_and(plain) {
        Ok(())
    } else {
        Err(io::Error::other(
            "its header does not describe one array of numbers",
        ))
    }
}

fn read_entries(file: NpyFile<impl Read>) -> Result<Vec<f64>, Cause> {
    fn convert<T: Deserialize>(
        file: NpyFile<impl Read>,
        widen: fn(T) -> f64,
    ) -> Result<Vec<f64>, Cause> {
        let claimed = file
            .shape()
            .iter()
            .try_fold(1, |count: u64, &size| count.checked_mul(size));
        if claimed != Some(file.len()) {
            return Err(limits::ENTRIES.cause());
        }
        let entries = file
            .data::<T>()
            .map_err(|error| Cause::Npy(io::Error::other(error)))?;
        entries
            .map(|entry| entry.map(widen).map_err(Cause::Npy))
            .collect()
    }
    let dtype = file.dtype();
    let kind = match &dtype {
        DType::Plain(plain) => Some((plain.type_char(), plain.size_field())),
        _ => None,
    };
    match kind {
        Some((TypeChar::Float, 8)) => convert::<f64>(file, f64::from),
        Some((TypeChar::Float, 4)) => convert::<f32>(file, f64::from),
        Some((TypeChar::Int, 8)) => convert::<i64>(file, |entry| entry as f64),
        Some((TypeChar::Int, 4)) => convert::<i32>(file, f64::from),
        Some((TypeChar::Int, 2)) => convert::<i16>(file, f64::from),
        Some((TypeChar::Int, 1)) => convert::<i8>(file, f64::from),
        Some((TypeChar::Uint, 8)) => convert::<u64>(file, |entry| entry as f64),
        Some((TypeChar::Uint, 4)) => convert::<u32>(file, f64::from),
        Some((TypeChar::Uint, 2)) => convert::<u16>(file, f64::from),
        Some((TypeChar::Uint, 1)) => convert::<u8>(file, f64::from),
        Some((TypeChar::Bool, 1)) => convert::<bool>(file, f64::from),
        _ => Err(Cause::NpyType(Quoted::new(&dtype.descr()))),
    }
}
